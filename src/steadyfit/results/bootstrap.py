"""A bootstrap of the whole fit, selection included."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.design.blocks import Bend
from steadyfit.errors import FitWarning, InputError, require_between, require_count
from steadyfit.inference.resampling import resample
from steadyfit.parts.criteria import HeldOut
from steadyfit.results.curves import grids, long_curves
from steadyfit.results.record import Record
from steadyfit.support.arrays import Floats
from steadyfit.tune.estimate import Estimate

_LABELS = ("zero", "constant", "varying")


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Intervals are percentiles over the draws that converged."""

    structure: pd.DataFrame  # Terms x labels: the share of draws with each label.
    coef: pd.DataFrame | None  # Without an index: estimate, std_error, ci_low and ci_high by column.
    curves: pd.DataFrame | None  # With an index or a smooth term: the same along each curve.
    n_draws: int
    n_failed: int

    def __repr__(self) -> str:
        parts = [f"Bootstrap of {self.n_draws} draws, {self.n_failed} failed", self.structure, self.coef]
        return "\n\n".join(str(part) for part in parts if part is not None)


def run_bootstrap(
    record: Record,
    estimate: Estimate,
    n: int,
    at: Any,
    level: float,
    seed: int,
    n_jobs: int,
    progress: bool | None,
) -> Bootstrap:
    require_count("The number of draws", n, 2)
    require_count("seed", seed, 0)
    require_between("level", level, 0, 1)
    layout, options = record.layout, estimate.model.options
    wanted = grids(record, at) if layout.curve_blocks or at is not None else []
    places = [(trace, grid) for trace, grid in wanted if trace.span is None]
    grid = {trace.covariate: own for trace, own in places}
    if isinstance(options.criterion, HeldOut):
        # A subject drawn twice would sit in two folds, and reward overfitting.
        options = replace(options, lambdas=np.array([record.lam]))
    units = estimate.with_matrix().model.units_by_content()
    draws = [draw for draw in resample(estimate.model.sample, options, units, grid, n, seed, n_jobs, progress) if draw]
    if len(draws) < 2:
        raise InputError(f"{n - len(draws)} of {n} bootstrap draws did not converge, which leaves no distribution.")
    if len(draws) < n:
        message = f"{n - len(draws)} of {n} bootstrap draws did not converge and are left out."
        warnings.warn(message, FitWarning, stacklevel=3)

    labels = pd.DataFrame([draw.structure for draw in draws])
    bends = bool(options.smooth) or any(term.curve and not term.curve.multiplies for term in record.encoding.terms)
    structure = pd.DataFrame({label: (labels == label).mean() for label in _LABELS + Bend.labels * bends})
    coef = curves = None
    if layout.basis is None:
        count = layout.n_covariates
        columns = _spread(record.coef[:count], [draw.constants for draw in draws], level)
        coef = pd.DataFrame(columns, index=list(record.names[:count]))
    if places:
        along = (trace.along(record, own) for trace, own in places)
        fitted = np.concatenate([multipliers @ record.coef[slots] for slots, multipliers in along])
        curves = long_curves(record, places, _spread(fitted, [draw.curves for draw in draws], level))
    return Bootstrap(structure, coef, curves, n, n - len(draws))


def _spread(estimate: Floats, draws: list[Floats], level: float) -> dict[str, Floats]:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {"estimate": estimate, "std_error": np.std(draws, axis=0, ddof=1), "ci_low": low, "ci_high": high}
