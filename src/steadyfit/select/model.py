"""A sample made ready to solve: its design, its pilot and its equation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.design import Design, build_design
from steadyfit.design.layout import Layout
from steadyfit.methods.pilot import Pilot, run_pilot
from steadyfit.methods.setting import Setting
from steadyfit.options import CorrelationScreen, Options
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.scales import median
from steadyfit.select.evidence import Evidence
from steadyfit.select.search import Search, Step
from steadyfit.solve.path import TOLERANCE, solve_unpenalized
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Floats
from steadyfit.support.memory import require_memory


@dataclass(frozen=True, eq=False)
class Model:
    sample: Sample
    options: Options
    design: Design
    setting: Setting
    shift: float  # Taken off a Gaussian response.
    pilot: Pilot

    @cached_property
    def problem(self) -> Problem:
        return self.setting.problem(self.pilot.nuisance)

    @cached_property
    def evidence(self) -> Evidence:
        return self.pilot.evidence(self.setting, self.problem)

    @property
    def near(self) -> Floats:
        return self.pilot.theta / self.pilot.nuisance.scale

    @cached_property
    def search(self) -> Search:
        options = self.options
        assert options.penalty is not None
        # Within-subject columns carry far more information than subject-level ones, and curves than slopes of
        # correlated columns. Unbalanced, a concave path takes in their noise before it reaches real effects.
        uneven = not self.problem.equation.precision.diagonal or (options.basis is not None and options.grouped)
        balance = (
            options.reweighted or options.refit or (uneven and options.penalty.concave and options.solver == "auto")
        )
        settings = (balance, options.refit, options.solver, options.seed)
        return Search.over(self.problem, options.penalty, self.evidence, self.near, self.setting.parents, *settings)

    def walk(self, lambdas: Floats | None, swap: bool = False) -> list[Step]:
        if self.options.penalty is not None:
            return self.search.walk(self.options.criterion, lambdas, swap)
        solution = solve_unpenalized(self.problem, None, self.near, 1e-3 * TOLERANCE)
        objective = solution.state.objective
        return [Step(0.0, solution.theta, solution.kkt, np.nan, np.nan if objective is None else objective)]

    def to_coef(self, theta: Floats) -> Floats:
        """Coefficients in the data's units, for one solution or a column of them each."""
        coef = self.design.to_coef(theta) * self.pilot.nuisance.scale
        coef[0] += self.shift
        return coef


def unit_mean(weights: Floats | None) -> Floats | None:
    return None if weights is None else weights / weights.mean()


def layout_of(sample: Sample, options: Options) -> Layout:
    n_covariates = 1 + sample.x.shape[1]
    # A fold or a bootstrap draw can be left with a single value of the index.
    if options.basis is None or sample.index is None or np.ptp(sample.index) == 0:
        return Layout(n_covariates)
    rule, varying = options.varying, [0]
    for term in sample.terms:
        if isinstance(rule, CorrelationScreen):
            allowed = rule.passes(sample.x[:, term.columns], sample.y)
        else:
            allowed = rule is None or term.name in rule
        if allowed and term.name != sample.index_name:
            varying += [column + 1 for column in term.columns]
    if sample.index_levels is not None:
        count = len(sample.index_levels)
        require_memory(2.0 * len(sample.y) * count * len(varying), f"An index of {count:,} levels", "Merge levels.")
    return Layout(n_covariates, tuple(varying), options.basis.learn(sample.index, sample.weights))


def design_of(sample: Sample, options: Options, layout: Layout | None = None) -> Design:
    layout = layout or layout_of(sample, options)
    return build_design(sample, layout, unit_mean(sample.weights), options.keep, options.grouped, not options.classical)


def build_model(sample: Sample, options: Options, design: Design | None = None, pilot: Pilot | None = None) -> Model:
    design = design or design_of(sample, options)
    y, offset, shift = sample.y, 0.0 if sample.offset is None else sample.offset, 0.0
    if options.family.linear:
        shift = float(median(y - offset))
        y, offset = y - offset - shift, 0.0
    others = [sample.index, sample.time, None if sample.weights is None else np.log(sample.weights)]
    setting = Setting(
        matrix=design.matrix,
        groups=design.groups,
        y=y,
        family=options.family,
        clusters=Clusters.of(len(y), sample.subject, sample.time),
        weights=unit_mean(sample.weights),
        n_covariates=int(np.searchsorted(design.slots, design.layout.n_covariates)),
        sources=design.layout.covariate[design.slots] - 1,
        covariates=sample.x,
        measured=np.intersect1d(np.flatnonzero(sample.measured), design.slots - 1, assume_unique=True),
        offset=offset,
        structure=options.correlation,
        grouped=options.grouped,
        others=tuple(values for values in others if values is not None),
    )
    pilot = pilot or run_pilot(setting, options.loss, options.leverage, options.penalty is not None)
    return Model(sample, options, design, setting, shift, pilot)
