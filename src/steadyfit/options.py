"""The options of one fit, checked against each other and turned into objects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.errors import InputError, choose, require_between
from steadyfit.papers.anneal import Anneal
from steadyfit.parts.bases import Basis
from steadyfit.parts.criteria import Criterion
from steadyfit.parts.families import Family
from steadyfit.parts.losses import Huber, Loss, Quantile, Reweighted, Squared
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.dispatch import Solver
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class CorrelationScreen:
    """Xiao and Zhu's screen: a term whose absolute correlation with y exceeds `threshold` stays constant."""

    threshold: float = 0.8

    def __post_init__(self) -> None:
        require_between("The screen's threshold", self.threshold, 0, 1)

    def passes(self, columns: Floats, y: Floats) -> bool:
        """Whether a term with these columns may vary."""
        columns, y = columns - columns.mean(axis=0), y - y.mean()
        limits = self.threshold * np.linalg.norm(columns, axis=0) * np.linalg.norm(y)
        return bool((np.abs(y @ columns) <= limits).all())


@dataclass(frozen=True, eq=False)
class Options:
    family: Family
    loss: Loss
    leverage: bool
    penalty: Penalty | None
    refit: bool
    keep: tuple[str, ...]
    grouped: bool
    basis: Basis | None
    varying: tuple[str, ...] | CorrelationScreen | None  # None lets every term vary.
    correlation: str
    criterion: Criterion
    lambdas: Floats | None  # Decreasing. One value is a fixed lambda.
    solver: Solver
    seed: int
    n_jobs: int
    progress: bool | None

    @property
    def reweighted(self) -> bool:
        return isinstance(self.loss, Reweighted)

    @property
    def classical(self) -> bool:
        return isinstance(self.loss, Squared)

    @property
    def tuned(self) -> bool:
        return self.penalty is not None and (self.lambdas is None or len(self.lambdas) > 1)


def as_solver(solver: Any) -> Solver:
    named: dict[str, Solver] = {"auto": "auto", "mm": "mm", "anneal": Anneal()}
    return solver if isinstance(solver, Anneal) else choose("solver", solver, named)


def as_lambdas(option: str, values: Any) -> Floats:
    try:
        lambdas = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        lambdas = np.empty(0)
    if lambdas.ndim != 1 or not len(lambdas) or not (np.isfinite(lambdas) & (lambdas >= 0)).all():
        raise InputError(f"{option} must be a finite number of at least 0, or a sequence of them, not {values!r}.")
    return lambdas


def check_loss(loss: Loss, family: Family, solver: Solver) -> None:
    if not family.linear and not isinstance(loss, Reweighted | Squared | Huber):
        raise InputError(
            f"The {loss} loss does not apply to the {family.name} family. "
            'Use loss="robust", "huber" or "squared" (the classical fit).'
        )
    if solver == "mm" and isinstance(loss, Quantile):
        raise InputError(f'solver="mm" needs a differentiable loss, and {loss} is not. Use solver="auto".')
