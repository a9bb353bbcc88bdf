"""`fit` for a sparse matrix that is too large to fill in: only the columns that come near entering are."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from steadyfit.arguments import as_criterion
from steadyfit.design.blocks import Constants
from steadyfit.design.layout import Layout
from steadyfit.design.sparse import compressed_columns, sparse_design
from steadyfit.errors import FitWarning, InputError
from steadyfit.methods.screening import NoiseLimits, screened
from steadyfit.parts.criteria import EBIC, Information
from steadyfit.parts.penalties import AdaptiveLasso, as_penalty
from steadyfit.results.fit import Fit
from steadyfit.solve.columns import Matrix, squared_lengths
from steadyfit.support.arrays import Flags, Floats, Ints

_MOST_COLUMNS = 2000


@dataclass(frozen=True)
class _EBICOfAll(EBIC):
    """The columns that screening left out were candidates too."""

    n_left_out: int

    def charges(self, sizes: Ints, n_rows: float, n_groups: int) -> Floats:
        return super().charges(sizes, n_rows, n_groups + self.n_left_out)

    def rebates(self, n_groups: int) -> Floats:
        return super().rebates(n_groups + self.n_left_out)[: n_groups + 1]

    def __str__(self) -> str:
        return "EBIC"


def fit_screened(
    x: Any, y: Floats, weights: Floats | None, named: Flags, options: dict[str, Any], fit: Callable[..., Fit]
) -> Fit:
    """`fit(columns, options)` fits those columns. The `named` ones have a role, and are always among them."""
    criterion, width = as_criterion(options["criterion"]), x.shape[1]
    _refuse_what_needs_every_column(options, isinstance(criterion, Information))
    layout, robust = Layout((Constants(np.arange(-1, width)),)), options["loss"] != "squared"
    design = sparse_design(layout, compressed_columns(x), weights, 1.0 * ~named, robust=robust)
    groups, noise = design.groups, NoiseLimits(design.matrix, design.groups)
    tuned = np.size(options["lam"]) > 1 or options["lam"] is None

    def fit_some(taken: Flags) -> tuple[Fit, Floats, Floats]:
        if taken.sum() > _MOST_COLUMNS:
            raise InputError(f"Over {_MOST_COLUMNS:,} sparse columns would enter. Use a larger lam, or steadyfit.path.")
        own = {"criterion": _EBICOfAll(int((~taken).sum()))} if tuned and isinstance(criterion, EBIC) else {}
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            result = fit(np.flatnonzero(taken[1:]), options | own)
        score, limit = _score_and_limit(result, len(y))
        limits = np.full(len(taken), limit)
        if tuned and isinstance(criterion, Information):
            limits = np.minimum(limits, noise.limits(score, criterion))
        return result, score, limits

    result = screened(design.matrix, groups, y, fit_some, _likely_confounders(design.matrix, named))[0]
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=4)
    return result


def _likely_confounders(matrix: Matrix, named: Flags) -> Flags:
    """The columns that are more correlated with a named one than about one unrelated column would be."""
    lengths = np.sqrt(squared_lengths(matrix)) + 1e-100
    limit = -special.ndtri(0.5 / len(lengths)) / np.sqrt(len(matrix))
    found = np.zeros(len(lengths), dtype=bool)
    for column in (np.flatnonzero(named) + 1).tolist():
        found |= np.abs(matrix[:, column] @ matrix) > limit * lengths * lengths[column]
    return found


def _refuse_what_needs_every_column(options: dict[str, Any], by_information: bool) -> None:
    penalty = options["penalty"]
    for what, given in {
        "penalty=None": penalty in (None, "none"),
        "The adaptive lasso": penalty not in (None, "none") and isinstance(as_penalty(penalty), AdaptiveLasso),
        "This criterion": not by_information,
        "An index without a list in varying": options["index"] is not None and not isinstance(options["varying"], list),
        "smooth=True": options["smooth"] is True,
        'missing="drop"': options["missing"] == "drop",
    }.items():
        if given:
            raise InputError(f"{what} needs every column, and this sparse X is too large to fill in. Pass X.toarray().")


def _score_and_limit(result: Fit, n_rows: int) -> tuple[Floats, float]:
    """The score of each row of X, and the gradient at which a standardized column enters at the fit's lambda."""
    estimate = result._training("screening")[0].with_matrix()
    pilot, options = estimate.pilot, estimate.model.options
    assert options.penalty is not None
    score, equation = np.zeros(n_rows), pilot.equation
    score[pilot.model.sample.rows] = equation.at(pilot.problem.matrix @ estimate.theta).score * n_rows / equation.n
    # The search may scale columns by their information, which lets weaker gradients enter.
    balance = min(float(np.sqrt(np.median(pilot.information))), 1.0) if options.method.refits or options.refit else 1.0
    return score, estimate.lam * options.penalty.entry_slope * balance
