"""Estimates, errors and tests that hold whatever was selected: from the full model, or by double selection."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steadyfit.design.smoothed import avoids_zero
from steadyfit.inference.controls import Controls, between_subjects, is_separated, response_model
from steadyfit.inference.submodel import Submodel
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.model.model import Model
from steadyfit.model.pilot import EVENTS_FOR_LITTLE_BIAS, Pilot
from steadyfit.solve.path import Solver
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.tune.estimate import Estimate, estimate_from
from steadyfit.tune.separation import separated_slots
from steadyfit.tune.smoothing import absent_freedom

# One fit needs this many rows for each column, and this many events where responses reach a bound.
_ROWS_EACH, EVENTS_EACH = 2, 4
# A model this small is fitted whole if it leaves this many rows over: so few rows could not guide a selection.
_SMALL_MODEL, _SPARE_ROWS = 20, 3
# A robust fit finds its own row weights with this many rows for each column. Past this many values, the selected
# model's weights are as good and cost nothing.
_ROWS_TO_REWEIGH, _MOST_VALUES_TO_REWEIGH = 5, 1 << 21

Source = Literal["fit", "full", "double", "given"]


@dataclass(frozen=True, eq=False)
class Inference:
    """`source` is "fit" without a penalty, and "given" for a loaded model that has only its conditional errors."""

    source: Source
    coef: Floats
    uncertainty: Uncertainty
    tests: Floats  # For the intercept and each term: F, df and p for "zero", then for "constant".
    # By slot, the mean of its function. In `coef`, an averaged covariate multiplies the functions less these.
    centres: Floats
    converged: bool = True
    influence: Floats | None = None  # Slots x units, which ties the fits of double selection together.


def infer(estimate: Estimate, averaged: Flags, given: Uncertainty, terms: Ints | None = None) -> Inference:
    """`averaged` marks the covariates to report as their average effect. Double selection does only `terms`."""
    result = _infer(estimate, averaged, given, terms)
    if estimate.rough is None:
        return result
    # A test must not depend on a smoothness that was learned from the same rows.
    rough = estimate.unsmoothed()
    tested = _infer(rough, averaged, given, terms, smoothed=True)
    unsolved = np.isnan(result.tests[:, 2:3])
    return replace(result, tests=np.where(unsolved, np.nan, tested.tests))


def _infer(
    estimate: Estimate, averaged: Flags, given: Uncertainty, terms: Ints | None, smoothed: bool = False
) -> Inference:
    """If the estimates come from a `smoothed` fit, only the tests count, and the pilot's own weights serve them."""
    pilot, model = estimate.pilot, estimate.model
    reader, everything = _Reader(model, averaged), np.arange(-1, len(model.sample.terms))
    if model.options.penalty is None:
        tests = reader.tests(_with_every_column(pilot) if smoothed else as_submodel(estimate), everything)
        tests[np.unique(model.design.layout.term[given.slots[np.isnan(given.root[:, 0])]]) + 1] = np.nan
        return Inference("fit", estimate.coef, given, tests, reader.centres)
    if allows_all(estimate) and not is_separated(
        full := _with_every_column(pilot) if smoothed else full_model(estimate)
    ):
        coef, uncertainty, _ = reader.estimates(full, everything)
        tests = reader.tests(full, everything)
        result = Inference(
            "full", reader.filled([uncertainty], [coef]), uncertainty, tests, reader.centres, full.converged
        )
        return _without_separated(result, estimate, full)
    return _by_double_selection(estimate, reader, pilot.room(EVENTS_EACH), everything[1:] if terms is None else terms)


def as_submodel(estimate: Estimate) -> Submodel:
    pilot, theta = estimate.pilot, estimate.theta
    state = pilot.equation.at(pilot.model.design.matrix @ theta)
    return Submodel(pilot, np.arange(len(theta)), theta, state, estimate.convergence.converged)


def allows_all(estimate: Estimate) -> bool:
    pilot = estimate.pilot
    model, room = pilot.model, pilot.room(EVENTS_FOR_LITTLE_BIAS)
    width = model.design.freedom(np.arange(len(model.design.slots)))
    if estimate.rough is not None:
        width += absent_freedom(estimate.rough.model.design, model.design)
    if width <= min(_SMALL_MODEL, pilot.counted_rows - _SPARE_ROWS):
        return True
    return width <= room and all(
        width <= level.count / _ROWS_EACH
        or model.design.freedom(between_subjects(model, level)) <= max(level.count / _ROWS_EACH, 1)
        for level in model.levels
    )


def full_model(estimate: Estimate) -> Submodel:
    pilot = estimate.rough or estimate.pilot
    model, matrix, options = pilot.model, pilot.model.design.matrix, pilot.model.options
    plain = replace(model, options=replace(options, penalty=None, refit=False, lambdas=None, solver=Solver()))
    roomy = not options.method.resists_outliers or _ROWS_TO_REWEIGH * matrix.shape[1] <= pilot.counted_rows
    if estimate.rough is not None:
        roomy &= allows_all(estimate.unsmoothed())
    if roomy and matrix.size <= _MOST_VALUES_TO_REWEIGH:
        return as_submodel(estimate_from(options.method.pilot(plain), regrow=False))
    if estimate.rough is not None:
        return as_submodel(estimate_from(replace(pilot, model=plain), regrow=False))
    return _with_every_column(pilot)


def _with_every_column(pilot: Pilot) -> Submodel:
    return Submodel.solved(pilot, np.arange(len(pilot.theta)), pilot.near)


def _without_separated(result: Inference, estimate: Estimate, fitted: Submodel) -> Inference:
    """A coefficient that runs to infinity has no estimate, and its term no test."""
    slots = separated_slots(replace(estimate, pilot=fitted.pilot, theta=fitted.whole_theta, flat_baseline=False))
    if not len(slots):
        return result
    coef, tests = result.coef.copy(), result.tests.copy()
    coef[slots], tests[estimate.model.design.layout.term[slots] + 1] = np.nan, np.nan
    return replace(result, coef=coef, uncertainty=result.uncertainty.without(slots), tests=tests)


def _by_double_selection(estimate: Estimate, reader: "_Reader", room: float, terms: Ints) -> Inference:
    model = estimate.model
    base, tests = response_model(estimate.pilot, room), np.full((len(model.sample.terms) + 1, 6), np.nan)
    if is_separated(base):
        nothing = np.full(len(model.design.layout.term), np.nan)
        return Inference("double", nothing, Uncertainty.unknown(np.arange(len(nothing))), tests, reader.centres)
    near, converged, answers = base.whole_theta, base.converged, []

    def answer(term: int, fitted: Submodel) -> None:
        coef, uncertainty, contrasts = reader.estimates(fitted, np.array([term]))
        if not fitted.converged:
            uncertainty = uncertainty.without(uncertainty.slots)
        else:
            tests[term + 1] = reader.tests(fitted, np.array([term]))[0]
        moves = np.full((len(coef), model.units.count), np.nan, dtype=np.float32)
        if fitted.has_errors:
            whole = fitted.sandwich.influence(contrasts)
            moves[:] = whole / np.linalg.norm(whole, axis=1, keepdims=True).clip(1e-300)
        answers.append((coef, uncertainty.by_covariate(model.design.layout.covariate), moves))

    answer(-1, base)
    for term, columns in Controls(base, room).of(terms):
        fitted = Submodel.solved(base.pilot, columns, near) if len(columns) < base.n_rows else None
        if fitted is not None:
            converged &= fitted.converged
            answer(term, fitted)
    coefs, parts, moves = map(list, zip(*answers, strict=True))
    influence = np.vstack(moves)[np.argsort(np.concatenate([part.slots for part in parts]))]
    coef = reader.filled(parts, coefs)
    result = Inference("double", coef, Uncertainty.gathered(parts), tests, reader.centres, converged, influence)
    return _without_separated(result, estimate, base)


class _Reader:
    """Reads the terms' estimates and tests off a fit."""

    def __init__(self, model: Model, averaged: Flags) -> None:
        self._model, self._layout, self._averaged = model, model.design.layout, averaged
        basis, index = self._layout.basis, model.sample.index
        self.centres = np.zeros(len(self._layout.term))
        if basis is not None and index is not None and basis.kind == "taylor":
            means = np.average(basis(index), axis=0, weights=model.weights)
            for block, start in self._layout.curve_of.values():
                self.centres[start : start + block.size] = means if block.shares_baseline else 0.0
        if basis is not None:
            self._distant = np.r_[False, avoids_zero(model.sample.x)][self._layout.covariate]
            for block, start in self._layout.curve_of.values():
                self._distant[start : start + block.size] &= block.shares_baseline
            self._means = np.r_[0.0, model.sample.x.mean(axis=0)]

    def filled(self, parts: list[Uncertainty], values: list[Floats]) -> Floats:
        """All the coefficients: zero if redundant, and NaN if not estimated."""
        coef = np.zeros(len(self._layout.term))
        coef[self._model.design.slots] = np.nan
        coef[np.concatenate([part.slots for part in parts])] = np.concatenate(values)
        return coef

    def estimates(self, fitted: Submodel, terms: Ints) -> tuple[Floats, Uncertainty, Floats]:
        """The coefficients of `terms`, their uncertainty, and the map to them from the fit's own."""
        layout, (slots, to_coef) = self._layout, fitted.to_coef
        own = np.isin(layout.term[slots], terms) & to_coef.any(axis=1)
        slots, to_coef = slots[own], to_coef[own]
        if self.centres.any():
            moved = np.flatnonzero(self._averaged[layout.covariate[slots]] & np.isin(layout.covariate[slots], slots))
            shares = self.centres[slots[moved], None] * to_coef[moved]
            np.add.at(to_coef, np.searchsorted(slots, layout.covariate[slots[moved]]), shares)
        coef = to_coef @ fitted.theta + (slots == 0) * self._model.shift
        return coef, fitted.uncertainty(slots, to_coef), to_coef

    def tests(self, fitted: Submodel, terms: Ints) -> Floats:
        layout, (slots, to_coef) = self._layout, fitted.to_coef
        if fitted.pilot.model.design.roughness is not None:
            return np.zeros((len(terms), 6))  # `infer` takes the tests from the unpenalized curves.
        if layout.basis is not None and terms[0] < 0:
            # The baseline is tested where there are data: a covariate that never nears zero is put at its mean.
            to_coef = to_coef.copy()
            for place in np.flatnonzero(self._distant[slots]):
                function = layout.function[slots[place]]
                partner = np.searchsorted(slots, function and layout.baseline.start + function - 1)
                to_coef[partner] += self._means[layout.covariate[slots[place]]] * to_coef[place]
        results, hypotheses = np.full((len(terms), 2, 3), np.nan), {}
        estimated = np.searchsorted(slots, self._model.design.slots[fitted.columns])
        for number, term in enumerate(terms):
            holder = (layout.term[slots[estimated]] == layout.constant_terms[term]) & (
                layout.function[slots[estimated]] == 0
            )
            own = estimated[(layout.term[slots[estimated]] == term) | holder]
            for kind, wanted in enumerate((own, own[layout.function[slots[own]] > 0])):
                if len(wanted):
                    hypotheses[number, kind] = to_coef[wanted]
        if hypotheses:
            results[tuple(np.transpose(list(hypotheses)))] = fitted.tests(list(hypotheses.values()))
        return results.reshape(-1, 6)
