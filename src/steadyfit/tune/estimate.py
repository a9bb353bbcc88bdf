"""One tuned estimate of a sample. Bootstraps call this, and pay for no tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadyfit.model.model import Model, build_model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline
from steadyfit.parts.criteria import AIC, Auto, HeldOut
from steadyfit.select.regime import omits_effects, strict_refit
from steadyfit.select.search import Search, Step, best_step
from steadyfit.select.shrinkage import shrunken_path
from steadyfit.support.arrays import Flags, Floats
from steadyfit.tune.baseline import flat_baseline
from steadyfit.tune.holdout import held_out_steps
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
    lenient: bool = False  # "auto" found that the strict model omits real effects,
    shrunk: bool = False  # and `steps` are the path of its own elastic net, not of the options' penalty.

    @property
    def n_fitted(self) -> int:
        """The intercept counts even at zero, where a median fit of the centred response leaves it."""
        return 1 + int(np.count_nonzero(self.theta[1:]))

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
        design = self.model.design
        support = self.support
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
    convergence = Convergence(kkt, tolerance, pilot.settled, sum(step.kkt > tolerance for step in steps), fold_failures)
    return Estimate(pilot, steps, chosen, theta, flat is not None, convergence, lenient, shrinkage is not None)
