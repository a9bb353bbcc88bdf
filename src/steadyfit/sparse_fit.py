"""`fit` for a sparse matrix that is too large to fill in: only the columns that come near entering are."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from steadyfit.arguments import as_criterion
from steadyfit.array_api import Path, path
from steadyfit.design.blocks import Constants
from steadyfit.design.layout import Layout
from steadyfit.design.sparse import compressed_columns, sparse_design
from steadyfit.errors import FitWarning, InputError
from steadyfit.methods.screening import NoiseLimits, screened
from steadyfit.model.options import Options
from steadyfit.parts.criteria import EBIC, Auto, Information
from steadyfit.parts.penalties import AdaptiveLasso, as_penalty
from steadyfit.results.fit import Fit
from steadyfit.solve.columns import Matrix, squared_lengths
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.tune.estimate import Estimate

_MOST_COLUMNS = 2000
_FOLDS, _LAMBDAS = 5, 20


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
    layout, robust, x = Layout((Constants(np.arange(-1, width)),)), options["loss"] != "squared", compressed_columns(x)
    design = sparse_design(layout, x, weights, 1.0 * ~named, robust=robust)
    matrix, noise = design.matrix, NoiseLimits(design)
    tuned = np.size(options["lam"]) > 1 or options["lam"] is None

    def fit_quietly(taken: Flags, **own: Any) -> Fit:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            return fit(np.flatnonzero(taken[1:]), options | own)

    def fit_some(taken: Flags) -> tuple[Fit, Floats, Floats]:
        if taken.sum() > _MOST_COLUMNS:
            raise InputError(f"Over {_MOST_COLUMNS:,} sparse columns would enter. Use a larger lam, or steadyfit.path.")
        own = {"criterion": _EBICOfAll(int((~taken).sum()))} if tuned and isinstance(criterion, EBIC) else {}
        estimate = _estimate_of(result := fit_quietly(taken, **own))
        score = _score(estimate, estimate.pilot.problem.matrix @ estimate.theta, len(y))
        limits = np.full(len(taken), estimate.lam * _entry_level(estimate))
        if tuned and isinstance(criterion, Information):
            limits = np.minimum(limits, noise.limits(score, criterion))
        return result, score, limits

    result = screened(design, y, fit_some, _likely_confounders(matrix, named))[0]
    may_shrink = options["lam"] is None and isinstance(criterion, Auto) and not named.any()
    if may_shrink and (lasso := _better_lasso(_estimate_of(result), x, matrix)) is not None:
        result = fit_quietly(lasso[0], penalty="lasso", refit=False, lam=lasso[1])
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=4)
    return result


def _better_lasso(strict: Estimate, x: Any, matrix: Matrix) -> tuple[Flags, float] | None:
    """The columns and lambda of a cross-validated lasso, if the omitted columns are no noise and it predicts better."""
    pilot, model = strict.pilot, strict.model
    sample, family, eta = model.sample, model.options.family, pilot.problem.matrix @ strict.theta
    score, lengths = _score(strict, eta, len(matrix)), squared_lengths(matrix)
    squares = (score @ matrix)[lengths > 0] ** 2 / lengths[lengths > 0]
    noise = np.mean(score**2) * (len(squares) + 2 * np.sqrt(2 * len(squares)))
    if not (sample.independent and pilot.equation.classical) or squares.sum() <= noise:
        return None
    x, y, weights = x[sample.rows], sample.y, pilot.equation.precision.independent_weights
    # In standard errors of a score: any lower, and noise alone would fill the room for columns.
    depth = -special.ndtri(min(min(_MOST_COLUMNS, len(y) / 2) / len(lengths), 0.8) / 2)
    try:
        lasso, losses = _cross_validated(x, y, weights, model.options, depth * np.sqrt(np.mean(score**2) / len(y)))
    except InputError:  # So few events that a fold has none.
        return None
    best = int(np.argmin(np.where(np.count_nonzero(lasso.coef, axis=1) < _MOST_COLUMNS, losses, np.inf)))
    fitted = weights @ family.surprise(y, eta * pilot.scale + model.shift) ** 2
    active = np.r_[False, lasso.coef[best] != 0]
    if not active.any() or losses[best] > fitted * (1 + 2 * strict.n_fitted / len(y)):
        return None
    pulls = _score(strict, (x @ lasso.coef[best] + lasso.intercept[best] - model.shift) / pilot.scale, len(matrix))
    return active, float(np.median(np.abs(pulls @ matrix)[active])) / len(matrix) / _entry_level(strict)


def _cross_validated(x: Any, y: Floats, weights: Floats, options: Options, lowest: float) -> tuple[Path, Floats]:
    """A lasso path down to the `lowest` lambda, and its held-out deviances."""
    family, held_out = options.family, np.empty((len(y), _LAMBDAS))
    solve = partial(path, x, y, loss="squared", family=family.name, link=family.link.name, tol=1e-4)
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        top = solve(sample_weight=weights, n_lambdas=1)
        lambdas = np.geomspace(top.lambdas[0], min(top.lambdas[0], lowest), _LAMBDAS)
        solve = partial(solve, scale=top.scale, lambdas=lambdas)
        for held in np.array_split(np.random.default_rng(options.seed).permutation(len(y)), _FOLDS):
            fold = solve(sample_weight=weights * ~np.isin(np.arange(len(y)), held))
            held_out[held] = x[held] @ fold.coef.T + fold.intercept
        return solve(sample_weight=weights), weights @ family.surprise(y[:, None], held_out) ** 2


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


def _estimate_of(result: Fit) -> Estimate:
    return result._training("screening")[0].with_matrix()


def _score(estimate: Estimate, eta: Floats, n_rows: int) -> Floats:
    """Of each row of X, at a predictor in the equation's units."""
    score, equation = np.zeros(n_rows), estimate.pilot.equation
    score[estimate.model.sample.rows] = equation.at(eta).score * n_rows / equation.n
    return score


def _entry_level(estimate: Estimate) -> float:
    """The gradient at which a standardized column enters, at a lambda of one."""
    pilot, options = estimate.pilot, estimate.model.options
    assert options.penalty is not None
    # The search may scale columns by their information, which lets weaker gradients enter.
    balance = min(float(np.sqrt(np.median(pilot.information))), 1.0) if options.method.refits or options.refit else 1.0
    return options.penalty.entry_slope * balance
