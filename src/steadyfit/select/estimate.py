"""One tuned estimate of a sample. Bootstraps call this, and pay for no tables."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.design import Design
from steadyfit.options import Options
from steadyfit.parts.bases import Spline
from steadyfit.parts.criteria import CV, HoldoutAIC
from steadyfit.select.baseline import flat_baseline
from steadyfit.select.holdout import holdout_scores
from steadyfit.select.model import Model, build_model
from steadyfit.select.search import Step, best_step
from steadyfit.select.spline_size import choose_spline
from steadyfit.solve.dispatch import tolerance_of
from steadyfit.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    model: Model
    steps: list[Step]
    scores: Floats
    chosen: int
    theta: Floats
    kkt: float
    flat_baseline: bool
    fold_failures: int

    @property
    def lam(self) -> float:
        return self.steps[self.chosen].lam

    @property
    def converged(self) -> bool:
        return self.kkt <= tolerance_of(self.model.options.solver) and self.model.pilot.settled

    @property
    def unbounded(self) -> bool:
        """Whether nothing holds back a coefficient that the data push to infinity."""
        options = self.model.options
        return options.penalty is None or options.penalty.concave or options.refit or self.lam == 0

    @property
    def coef(self) -> Floats:
        coef, layout = self.model.to_coef(self.theta), self.model.design.layout
        if self.flat_baseline:
            coef[layout.baseline] = 0.0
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


def estimate(sample: Sample, options: Options, design: Design | None = None) -> Estimate:
    model = build_model(sample, options, design)
    if options.basis == Spline() and model.design.layout.basis is not None:
        # The pilot's own selection decides the size, so it is the same for every penalty and criterion.
        options = replace(options, basis=choose_spline(model))
        same = options.basis == Spline(model.design.layout.basis_size + 1)
        model = replace(model, options=options) if same else build_model(sample, options)
    held_out = options.criterion if options.tuned and isinstance(options.criterion, CV | HoldoutAIC) else None
    steps = model.walk(options.lambdas, swap=not held_out)
    scores, failures = np.array([step.score for step in steps]), 0
    if held_out:
        scores, failures = holdout_scores(model, steps, held_out)
    chosen = best_step(scores)
    if held_out and options.lambdas is None and chosen > 0:
        # Terms enter at slightly other lambdas in a fold, so the edge of a run of ties may be another model here.
        tied = np.isclose(scores[chosen:], scores[chosen], rtol=1e-7, atol=0)
        chosen += (int(np.cumprod(tied).sum()) - 1) // 2
    if held_out and options.refit:
        (steps[chosen],) = model.walk(np.array([steps[chosen].lam]), swap=True)
    step = steps[chosen]
    flat = flat_baseline(model, step.theta, step.lam)
    theta, kkt = (step.theta, step.kkt) if flat is None else (flat[0], max(flat[1], step.kkt))
    return Estimate(model, steps, scores, chosen, theta, kkt, flat is not None, failures)
