"""A bootstrap of the whole fit, selection included."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import FitWarning, InputError, require_between, require_count
from steadyfit.inference.resampling import resample
from steadyfit.parts.criteria import HeldOut
from steadyfit.results.record import Record
from steadyfit.results.tables import index_grid, long_curves
from steadyfit.tune.estimate import Estimate

_LABELS = ("zero", "constant", "varying")


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Intervals are percentiles over the draws that converged."""

    structure: pd.DataFrame  # Terms x (zero, constant, varying): the share of draws with each label.
    coef: pd.DataFrame | None  # Without an index: estimate, std_error, ci_low and ci_high by column.
    curves: pd.DataFrame | None  # With an index: the same by term and index value.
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
    grid = None if layout.basis is None and at is None else index_grid(record, at)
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
    structure = pd.DataFrame({label: (labels == label).mean() for label in _LABELS})
    values = np.array([draw.values for draw in draws])
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    spread = {"std_error": values.std(axis=0, ddof=1), "ci_low": low, "ci_high": high}
    if grid is None:
        columns = {"estimate": record.coef} | {name: array[:, 0] for name, array in spread.items()}
        return Bootstrap(structure, pd.DataFrame(columns, index=list(record.names)), None, n, n - len(draws))
    curves = long_curves(record, grid, {"estimate": layout.curves(record.coef, grid)} | spread)
    return Bootstrap(structure, None, curves, n, n - len(draws))
