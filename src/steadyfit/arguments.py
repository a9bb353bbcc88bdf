"""From the names and numbers that users type to the objects that they stand for."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steadyfit.data import Prepared
from steadyfit.errors import InputError, build_named, choose
from steadyfit.papers.anneal import Anneal
from steadyfit.papers.holdout_aic import HoldoutAIC
from steadyfit.papers.mm import MM
from steadyfit.parts.bases import distinct_values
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


_VALUES_TO_BEND = 10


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


def bending_terms(smooth: Any, prepared: Prepared, varying: Any) -> tuple[str, ...]:
    """The names of the terms that the option `smooth` lets bend. A term bends or varies, and not both."""
    sample, named = prepared.sample, varying if isinstance(varying, tuple) else ()
    if smooth is None or (isinstance(smooth, bool | np.bool_) and not smooth):
        return ()
    plain = {
        term.name: len(distinct_values(sample.x[:, term.columns[0]]))
        for term, product in zip(sample.terms, prepared.encoding._model.products, strict=True)
        if len(product) == len(term.columns) == 1 and term.curve is None and term.name != sample.index_name
    }
    if isinstance(smooth, bool | np.bool_):
        # Where the formula gives a variable several forms, it has already said how that bends.
        written = Counter(name for own in prepared.encoding._model.products if len(own) == 1 for name in own[0].columns)
        alone = (
            term.name
            for term, (first, *_) in zip(sample.terms, prepared.encoding._model.products, strict=True)
            if all(written[name] == 1 for name in first.columns)
        )
        return tuple(name for name in alone if plain.get(name, 0) >= _VALUES_TO_BEND and name not in named)
    names = prepared.encoding.term_names(smooth, "smooth")
    for name in names:
        if name in named:
            raise InputError(f"{name!r} is in both smooth and varying. A term can bend or vary, but not both.")
        if plain.get(name, 0) < 3:
            raise InputError(
                f"smooth names {name!r}, which cannot bend. That takes a plain number with three or more values, "
                "other than the index."
            )
    return names
