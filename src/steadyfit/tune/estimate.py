"""One tuned estimate of a sample. Bootstraps call this, and pay for no tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadyfit.design.blocks import Bend, Curves
from steadyfit.design.smoothed import Smoothing
from steadyfit.methods.series import without_idle_curves
from steadyfit.model.model import Model, build_model
from steadyfit.model.pilot import Pilot
from steadyfit.model.ridge import solve_with_ridge
from steadyfit.parts.criteria import AIC, Auto, HeldOut
from steadyfit.select.regime import omits_effects, strict_refit
from steadyfit.select.search import Search, Step, best_step
from steadyfit.select.shrinkage import shrunken_path
from steadyfit.support.arrays import Flags, Floats
from steadyfit.tune.baseline import baseline_constraint, flat_baseline
from steadyfit.tune.holdout import held_out_steps
from steadyfit.tune.smoothing import for_selection, smoothed, smoothed_model


@dataclass(frozen=True)
class Convergence:
    """Every iteration behind one estimate."""

    kkt: float
    tolerance: float
    pilot_settled: bool
    path_failures: int
    fold_failures: int
    weights_settled: bool

    @property
    def converged(self) -> bool:
        return self.kkt <= self.tolerance and self.pilot_settled and self.weights_settled

    def problems(self) -> Iterator[str]:
        if self.kkt > self.tolerance:
            yield f"The fit did not converge: its kkt is {self.kkt:.2g}, and the tolerance is {self.tolerance:g}."
        elif self.path_failures:
            yield f"{self.path_failures} other lambda(s) did not converge, which may have affected the choice."
        if not self.pilot_settled:
            yield "The scale and the correlation did not converge."
        if not self.weights_settled:
            yield "The row weights did not converge, so it is not settled which rows are outliers. See diagnostics()."
        if self.fold_failures:
            yield f"{self.fold_failures} solution(s) inside the validation folds did not converge."


@dataclass(frozen=True, eq=False)
class Estimate:
    pilot: Pilot
    steps: list[Step]
    chosen: int
    theta: Floats
    flat_baseline: bool
    convergence: Convergence
    lenient: bool = False  # "auto" found that the strict model omits real effects,
    shrunk: bool = False  # and `steps` are the path of its own elastic net, not of the options' penalty.
    # With a roughness penalty: the pilot whose curves are small and unpenalized, and the way from its design.
    rough: Pilot | None = None
    smoothing: Smoothing | None = None

    @property
    def n_fitted(self) -> int:
        """The intercept counts even at zero, where a median fit of the centred response leaves it."""
        return 1 + round(self.model.design.freedom(1 + np.flatnonzero(self.theta[1:])))

    @property
    def model(self) -> Model:
        return self.pilot.model

    @property
    def lam(self) -> float:
        return self.steps[self.chosen].lam

    @property
    def refitted(self) -> bool:
        """Whether the selected terms were estimated again without penalty."""
        return self.model.options.refit and not self.shrunk

    @property
    def selection_note(self) -> str:
        """For the summary: how the selected terms were estimated."""
        if self.shrunk:
            return "it left out real effects, so terms are kept and shrunk by a learned elastic net"
        note = "selected terms refitted without penalty" if self.refitted else "no refit"
        return f"lenient (AIC), since EBIC left out real effects; {note}" if self.lenient else note

    @property
    def unbounded(self) -> bool:
        """Whether nothing holds back a coefficient that the data push to infinity."""
        options = self.model.options
        return not self.shrunk and (options.penalty is None or options.penalty.concave or options.refit or not self.lam)

    @property
    def coef(self) -> Floats:
        coef = self.pilot.to_coef(self.theta)
        if self.flat_baseline:
            coef[self.model.design.layout.baseline] = 0.0
        return coef

    @property
    def support(self) -> Flags:
        """The groups in the model. Without a penalty that is all: an estimate of exactly zero is still an estimate."""
        support = self.model.design.groups.support(self.theta)
        return support | (self.model.options.penalty is None)

    @property
    def structure(self) -> dict[str, str]:
        design, support, terms = self.model.design, self.support, self.model.sample.terms
        flat, curved = np.zeros((2, len(terms) + 1), dtype=bool)
        flat[design.group_term[support & ~design.group_varies]] = True
        curved[design.group_term[support & design.group_varies]] = True
        labels = {"Intercept": "varying" if self.coef[design.layout.baseline].any() else "constant"}
        for number, term in enumerate(terms):
            bends = term.name in self.model.options.smooth or (term.curve is not None and not term.curve.multiplies)
            names = ("zero", *(Bend if bends else Curves).labels)
            labels[term.name] = names[2 if curved[number] else int(flat[design.layout.constant_terms[number]])]
        return labels

    def unsmoothed(self) -> "Estimate":
        """On the design in which curves have no penalty, at the pilot's fit."""
        if self.rough is None:
            return self
        return replace(self, pilot=self.rough, theta=self.rough.near, flat_baseline=False, rough=None, smoothing=None)

    def without_matrix(self) -> Self:
        """The standardized matrix is as large as the data, so a fit does not keep it."""

        def emptied(pilot: Pilot) -> Pilot:
            design = replace(pilot.model.design, matrix=np.empty((0, 0)), bands=None)
            return replace(pilot, model=replace(pilot.model, design=design))

        return replace(self, pilot=emptied(self.pilot), rough=self.rough and emptied(self.rough))

    def with_matrix(self) -> Self:
        model = build_model(self.model.sample, self.model.options, self.model.design.layout)
        if self.rough is None or self.smoothing is None:
            return replace(self, pilot=replace(self.pilot, model=model))
        pilot = replace(self.pilot, model=smoothed_model(model, self.smoothing))
        return replace(self, pilot=pilot, rough=replace(self.rough, model=model))


def estimate(model: Model) -> Estimate:
    return estimate_from(without_idle_curves(model.options.method.pilot(model)))


def estimate_from(pilot: Pilot, regrow: bool = True) -> Estimate:
    """Curves learn their smoothness first. Terms are then selected beside the directions that carry those curves."""
    if not pilot.model.design.layout.penalized.any():
        return _select(pilot)
    pilot, rough, smoothing = smoothed(pilot, regrow)
    design, (columns, narrow) = pilot.model.design, for_selection(pilot)
    found = _select(narrow)

    def widened(theta: Floats) -> Floats:
        whole = np.zeros(len(columns))
        whole[columns] = theta
        return whole

    used, theta, kkt = design.groups.spread(found.support), widened(found.theta), found.convergence.kkt
    if design.roughness is not None and design.roughness.ridge[used].any():
        held, mixing = widened(_selection_ridge(found)) * (design.roughness.ridge == 0), None
        if found.flat_baseline and (mixing := baseline_constraint(pilot.model, 1.0 * used)) is not None:
            used = used & ~design.baseline
            matrix, roughness = np.asfortranarray(design.matrix @ mixing), design.roughness.of(used)
            design = replace(design, matrix=matrix, slots=design.slots[used], roughness=roughness, bands=None)
        own = np.flatnonzero(used) if mixing is None else np.arange(used.sum())
        solution = solve_with_ridge(design, pilot.equation, own, theta[used], more=held[used])
        theta[used], kkt = solution.theta, max(solution.kkt, kkt * (pilot.model.options.penalty is not None))
        theta = theta if mixing is None else mixing @ solution.theta
    return replace(
        found,
        pilot=pilot,
        steps=[step._replace(theta=widened(step.theta)) for step in found.steps],
        theta=theta,
        convergence=replace(found.convergence, kkt=kkt),
        rough=rough,
        smoothing=smoothing,
    )


def _selection_ridge(found: Estimate) -> Floats:
    """By column, the ridge that pulls as the selection's penalty does at its solution."""
    problem, theta = found.pilot.problem, found.theta
    if found.refitted or found.model.options.penalty is None:
        return np.zeros(len(theta))
    groups, pulls = problem.groups, problem.gradient(problem.equation.at(problem.matrix @ theta)) * theta
    return groups.spread(np.maximum(groups.total(pulls), 0) / (groups.total(theta**2) + 1e-300) * (groups.factors > 0))


def _select(pilot: Pilot) -> Estimate:
    options = pilot.model.options
    held_out = options.criterion if options.tuned and isinstance(options.criterion, HeldOut) else None
    search = Search(pilot)
    steps, fold_failures = search.walk(options.lambdas, swap=not held_out), 0
    if held_out:
        steps, fold_failures = held_out_steps(pilot, steps, held_out)
    chosen = best_step(steps, middle_of_ties=bool(held_out) and options.lambdas is None)
    if held_out and (allowance := held_out.allowance(steps[chosen].error)) > 0:
        chosen = next(place for place, step in enumerate(steps) if step.score <= steps[chosen].score + allowance)
    if held_out and options.refit:
        (swapped,) = search.walk(np.array([steps[chosen].lam]), swap=True)
        steps[chosen] = swapped._replace(score=steps[chosen].score, error=steps[chosen].error)
    lenient, shrinkage = False, None
    if options.tuned and isinstance(options.criterion, Auto):
        strict = strict_refit(search, steps[chosen].theta)
        if lenient := omits_effects(search, strict):
            if search.penalty.concave and options.lambdas is None and options.solver.follows_path:
                shrinkage, steps = shrunken_path(search, strict)
            else:
                # A convex penalty already shrinks, and a given grid or solver must stay in use.
                steps = Search(pilot, replace(options, criterion=AIC())).walk(options.lambdas, swap=True)
            chosen = best_step(steps)
    step, tolerance = steps[chosen], options.tolerance
    flat = flat_baseline(search, step.theta, step.lam, shrinkage)
    theta, kkt = (step.theta, step.kkt) if flat is None else (flat[0], max(flat[1], step.kkt))
    path_failures = sum(step.kkt > tolerance for step in steps)
    convergence = Convergence(kkt, tolerance, pilot.settled, path_failures, fold_failures, pilot.weights_settled)
    return Estimate(pilot, steps, chosen, theta, flat is not None, convergence, lenient, shrinkage is not None)
