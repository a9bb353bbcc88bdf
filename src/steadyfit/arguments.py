"""From the names and numbers that users type to the objects that they stand for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steadyfit.errors import InputError, build_named, choose
from steadyfit.papers.anneal import Anneal
from steadyfit.papers.holdout_aic import HoldoutAIC
from steadyfit.papers.mm import MM
from steadyfit.parts.criteria import AIC, BIC, CV, EBIC, GCV, Auto, Criterion
from steadyfit.solve.path import Solver
from steadyfit.support.arrays import Floats

_CRITERIA: dict[str, Callable[..., Criterion]] = {
    "auto": Auto,
    "ebic": EBIC,
    "bic": BIC,
    "aic": AIC,
    "gcv": lambda: GCV(),
    "paper_gcv": lambda: GCV(decorrelate=False),
    "cv": CV,
    "cv_1se": partial(CV, rule="1se"),
    "holdout_aic": HoldoutAIC,
}


def as_criterion(criterion: str | Criterion) -> Criterion:
    """A criterion from its name, such as "bic" or "cv:10"."""
    return criterion if isinstance(criterion, Criterion) else build_named("criterion", criterion, _CRITERIA)


def as_solver(solver: str | Solver) -> Solver:
    if isinstance(solver, Solver):
        return solver
    return choose("solver", solver, {kind.name: kind for kind in (Solver, MM, Anneal)})()


def as_lambdas(option: str, values: Any) -> Floats:
    try:
        lambdas = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        lambdas = np.empty(0)
    if lambdas.ndim != 1 or not len(lambdas) or not (np.isfinite(lambdas) & (lambdas >= 0)).all():
        raise InputError(f"{option} must be a finite number of at least 0, or a sequence of them, not {values!r}.")
    return lambdas
