"""One tuned estimate of a sample. Bootstraps call this, and pay for no tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadyfit.model.model import Model, build_model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline
from steadyfit.parts.criteria import HeldOut
from steadyfit.select.search import Search, Step, best_step
from steadyfit.support.arrays import Floats
from steadyfit.tune.baseline import flat_baseline
from steadyfit.tune.holdout import holdout_scores
from steadyfit.tune.spline_size import choose_spline


@dataclass(frozen=True)
class Convergence:
    """Every iteration behind one estimate."""

    kkt: float
    tolerance: float
    pilot_settled: bool
    path_failures: int
    fold_failures: int

    @property
    def converged(self) -> bool:
        return self.kkt <= self.tolerance and self.pilot_settled

    def problems(self) -> Iterator[str]:
        if self.kkt > self.tolerance:
            yield f"The fit did not converge: its kkt is {self.kkt:.2g}, and the tolerance is {self.tolerance:g}."
        elif self.path_failures:
            yield f"{self.path_failures} other lambda(s) did not converge, which may have affected the choice."
        if not self.pilot_settled:
            yield "The scale and the correlation did not converge."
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

    @property
    def model(self) -> Model:
        return self.pilot.model

    @property
    def lam(self) -> float:
        return self.steps[self.chosen].lam

    @property
    def unbounded(self) -> bool:
        """Whether nothing holds back a coefficient that the data push to infinity."""
        options = self.model.options
        return options.penalty is None or options.penalty.concave or options.refit or self.lam == 0

    @property
    def coef(self) -> Floats:
        coef = self.pilot.to_coef(self.theta)
        if self.flat_baseline:
            coef[self.model.design.layout.baseline] = 0.0
        return coef

    @property
    def structure(self) -> dict[str, str]:
        design = self.model.design
        support = design.groups.support(self.theta)
        names = [term.name for term in self.model.sample.terms] + ["Intercept"]
        labels = {"Intercept": "constant"} | dict.fromkeys(names[:-1], "zero")
        for term, varies in zip(design.group_term[support], design.group_varies[support], strict=True):
            labels[names[term]] = "varying" if varies else "constant"
        return labels | ({"Intercept": "constant"} if self.flat_baseline else {})

    def without_matrix(self) -> Self:
        """The standardized matrix is as large as the data, so a fit does not keep it."""
        model = replace(self.model, design=replace(self.model.design, matrix=np.empty((0, 0))))
        return replace(self, pilot=replace(self.pilot, model=model))

    def with_matrix(self) -> Self:
        model = build_model(self.model.sample, self.model.options, self.model.design.layout)
        return replace(self, pilot=replace(self.pilot, model=model))


def estimate(model: Model) -> Estimate:
    options, basis = model.options, model.design.layout.basis
    pilot = options.method.pilot(model)
    if options.basis == Spline() and basis is not None:
        # The pilot's own selection decides the size, so it is the same for every penalty and criterion.
        options = replace(options, basis=choose_spline(pilot))
        if options.basis == Spline(basis.size + 1):
            pilot = replace(pilot, model=replace(model, options=options))
        else:
            pilot = options.method.pilot(build_model(model.sample, options))
    held_out = options.criterion if options.tuned and isinstance(options.criterion, HeldOut) else None
    search = Search(pilot)
    steps, fold_failures = search.walk(options.lambdas, swap=not held_out), 0
    if held_out:
        scores, fold_failures = holdout_scores(pilot, steps, held_out)
        steps = [step._replace(score=score) for step, score in zip(steps, scores, strict=True)]
    chosen = best_step(steps, middle_of_ties=bool(held_out) and options.lambdas is None)
    if held_out and options.refit:
        steps[chosen] = search.walk(np.array([steps[chosen].lam]), swap=True)[0]._replace(score=scores[chosen])
    step, tolerance = steps[chosen], options.tolerance
    flat = flat_baseline(search, step.theta, step.lam)
    theta, kkt = (step.theta, step.kkt) if flat is None else (flat[0], max(flat[1], step.kkt))
    convergence = Convergence(kkt, tolerance, pilot.settled, sum(step.kkt > tolerance for step in steps), fold_failures)
    return Estimate(pilot, steps, chosen, theta, flat is not None, convergence)
