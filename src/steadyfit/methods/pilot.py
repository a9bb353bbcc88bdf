"""Learn the scale, the correlation and the row weights, before any lambda is tried.

They come from a pilot that depends on the loss but not on the penalty, the criterion or the solver, so a
lambda means the same in every fit of the same data.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.methods.robust.reweighting import reweigh
from steadyfit.methods.robust.starting import leverage_guard, robust_start
from steadyfit.methods.robust.trust import by_association
from steadyfit.methods.setting import Nuisance, Setting
from steadyfit.parts.criteria import EBIC
from steadyfit.parts.losses import Loss, Quantile, Ramp, Reweighted, Squared
from steadyfit.parts.penalties import SCAD
from steadyfit.parts.scales import median, tie_proof_scale
from steadyfit.select.evidence import Evidence, measure_evidence, quantile_bandwidth
from steadyfit.select.search import Search, best_step
from steadyfit.solve.path import TOLERANCE, solve_unpenalized
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

_MOST_ROUNDS = 100
_BIG_MATRIX = 1 << 22
_SCAD = SCAD()


@dataclass(frozen=True, eq=False)
class Pilot:
    nuisance: Nuisance
    theta: Floats  # In the response's units.
    support: Flags
    # The default estimator's weights from residuals and from covariates, known for every robust loss.
    trust: Floats | None = None
    guard: Floats | None = None
    settled: bool = True

    @property
    def n_rows(self) -> float:
        """The rows that count: rejected ones do not."""
        trust = self.nuisance.trust
        return self.nuisance.precision.clusters.n_rows if trust is None else max(float(trust.sum()), 2.0)

    def evidence(self, setting: Setting, problem: Problem) -> Evidence:
        nuisance = self.nuisance
        state = problem.equation.at(setting.matrix @ (self.theta / nuisance.scale))
        # Classical criteria on plain independent rows keep their textbook charges.
        empirical = self.trust is not None or setting.weights is not None or not setting.clusters.all_single
        least = (setting.floor / nuisance.scale) ** 2
        return measure_evidence(
            problem, state, self.n_rows, int(setting.groups.sizes[self.support].sum()), least, empirical
        )


def run_pilot(setting: Setting, loss: Loss, leverage: bool, penalized: bool) -> Pilot:
    n_rows, width = setting.matrix.shape
    if isinstance(loss, Squared):
        if penalized and width > max(n_rows / 10, min(10, n_rows / 3)):
            return _sparse_classical(setting, leverage)
        everything = np.ones(len(setting.groups.factors), dtype=bool)
        start = solve_unpenalized(setting.problem(setting.independent(loss, 1.0, setting.weights)), tolerance=1e-3)
        return _iterate(
            setting, loss, leverage, Pilot(setting.independent(loss, 1.0, None), start.theta, everything), not penalized
        )
    if isinstance(loss, Reweighted):
        return _reweighted(setting, leverage, penalized)
    pilot = _reweighted(setting, True, penalized)
    # An exact quantile fit does not depend on the scale, so it has nothing to iterate.
    if not penalized and not (isinstance(loss, Quantile) and setting.structure == "independence"):
        return _iterate(setting, loss, leverage, pilot)
    if isinstance(loss, Quantile):
        theta = pilot.theta.copy()
        theta[0] += np.quantile(setting.y - setting.matrix @ theta, loss.tau) / setting.matrix[0, 0]
        pilot = replace(pilot, theta=theta)
    return replace(pilot, nuisance=_moments(setting, loss, leverage, pilot.theta))


def array_pilot(problem: Problem, y: Floats) -> tuple[float, Floats]:
    """The error scale and a robust fit, for independent Gaussian rows."""
    matrix, equation, width = problem.matrix, problem.equation, problem.matrix.shape[1]
    # The pilot expects standardized columns, which these may not be.
    spread = np.sqrt(np.vecdot(matrix.T, matrix.T) / len(matrix))
    spread = np.where((spread > 0.3) & (spread < 1e3) | (spread == 0), 1.0, spread)
    spread[0] = matrix[0, 0]
    matrix = matrix if (spread == 1).all() else matrix / spread
    clusters, weights = equation.precision.clusters, equation.precision.weights
    columns = np.arange(width)
    setting = Setting(
        matrix, problem.groups, y, equation.family, clusters, weights, width, columns, matrix, columns[1:]
    )
    pilot = run_pilot(setting, equation.loss, leverage=False, penalized=True)
    return pilot.nuisance.scale, pilot.theta / spread


def _select(setting: Setting, pilot: Pilot) -> Pilot:
    """The SCAD path's best model by EBIC, refitted without penalty."""
    problem, scale = setting.problem(pilot.nuisance), pilot.nuisance.scale
    search = Search.over(
        problem, _SCAD, pilot.evidence(setting, problem), pilot.theta / scale, setting.parents, True, True
    )
    steps = search.walk(EBIC(), None)
    theta = steps[best_step(np.array([step.score for step in steps]))].theta
    return replace(pilot, theta=theta * scale, support=setting.groups.support(theta))


def _refit(setting: Setting, pilot: Pilot, tolerance: float = TOLERANCE) -> Pilot:
    problem, scale = setting.problem(pilot.nuisance), pilot.nuisance.scale
    if 0.3 < setting.groups.spread(pilot.support).mean() < 1 and setting.matrix.size > _BIG_MATRIX:
        problem = problem.reduced(pilot.theta / scale)  # Cheaper than a copy of most of the matrix.
    return replace(pilot, theta=scale * solve_unpenalized(problem, pilot.support, pilot.theta / scale, tolerance).theta)


def _reweighted(setting: Setting, leverage: bool, penalized: bool) -> Pilot:
    start, start_support, core = robust_start(setting)
    guard = leverage_guard(setting, start, start_support, core)

    def weighed(theta: Floats, support: Flags, core: Flags | None = None) -> Pilot:
        nuisance = reweigh(setting, theta, support, guard if leverage else None, core)
        assert nuisance.trust is not None
        return Pilot(
            nuisance, theta, support, nuisance.trust, by_association(guard, nuisance.trust, setting.distances.far)
        )

    pilot = weighed(start, start_support, core)
    if not penalized:
        steps: list[Callable[[Setting, Pilot], Pilot]] = [_refit] * 4
        pilot = replace(pilot, support=np.ones_like(pilot.support))
    elif pilot.support.all():
        steps = [_refit, _select, _refit]
    else:
        steps = [_select, _refit, _select, _refit]
    for step in steps:
        pilot = step(setting, pilot)
        pilot = weighed(pilot.theta, pilot.support)
    return pilot


def _sparse_classical(setting: Setting, leverage: bool) -> Pilot:
    """With many columns the full model overfits, and would understate the scale and the correlation."""
    support, plain = setting.groups.factors == 0, setting.independent(Squared(), 1.0, setting.weights)
    theta = solve_unpenalized(setting.problem(plain), support).theta
    pilot = Pilot(_moments(replace(setting, structure="independence"), Squared(), leverage, theta), theta, support)
    for _ in range(1 if setting.clusters.all_single and setting.family.linear else 2):
        pilot = _select(setting, pilot)
        pilot = replace(pilot, nuisance=_moments(setting, Squared(), leverage, pilot.theta))
    return pilot


def _iterate(setting: Setting, loss: Loss, leverage: bool, pilot: Pilot, by_pair: bool = False) -> Pilot:
    """Alternate between the coefficients and the moments until neither moves."""
    # A smoothed quantile fit would chase its own bandwidth.
    rounds = 3 if isinstance(loss, Quantile) else _MOST_ROUNDS
    for count in range(rounds):
        nuisance, before = _moments(setting, loss, leverage, pilot.theta, by_pair), pilot.theta
        if count == 1:
            setting = replace(setting, structure=nuisance.correlation.name) if setting.structure == "auto" else setting
        pilot = _refit(setting, replace(pilot, nuisance=nuisance), 0.01 * TOLERANCE)
        if isinstance(nuisance.loss, Ramp) and not _solves(setting, pilot):
            # A scale learned from a fit that has run away would make it look like a solution.
            return replace(pilot, theta=before, settled=False)
        moved = np.abs(setting.matrix @ (pilot.theta - before)) / nuisance.scale
        if median(moved) < 1e-7:
            return pilot
        if count > 20:
            # A median can hop between two rows for ever. Averaging the two fits ends that.
            pilot = replace(pilot, theta=(pilot.theta + before) / 2)
    return replace(pilot, settled=isinstance(loss, Quantile) or median(moved) < 1e-4)


def _solves(setting: Setting, pilot: Pilot) -> bool:
    problem = setting.problem(pilot.nuisance)
    state = problem.equation.at(setting.matrix @ (pilot.theta / pilot.nuisance.scale))
    return bool(np.abs(problem.gradient(state)).max() < 1e-3)


def _moments(setting: Setting, loss: Loss, leverage: bool, theta: Floats, by_pair: bool = False) -> Nuisance:
    """The papers' estimates: the MAD, and moments of psi. For the classical fit, those of geepack."""
    eta, weights, scale = setting.matrix @ theta, setting.weights, 1.0
    if setting.family.linear:
        residuals = setting.y - eta
        if isinstance(loss, Squared):
            scale = max(float(np.sqrt(np.average(residuals**2, weights=weights))), setting.floor)
        else:
            scale = tie_proof_scale(np.abs(residuals - median(residuals)), setting.floor)
    equation = setting.problem(setting.independent(loss, scale, weights)).equation
    state = equation.at(eta / scale)
    # The signs of a perfect fit's residuals are rounding error, and show no correlation.
    perfect = isinstance(loss, Quantile) and scale <= 2 * setting.floor
    correlation = setting.correlation(equation.precision.whiten(equation.psi(state)) * (not perfect), by_pair=by_pair)
    precision = correlation.precision(setting.clusters, weights, None)
    if isinstance(loss, Quantile) and (perfect or setting.clusters.all_single or precision.diagonal):
        precision = equation.precision
    elif isinstance(loss, Quantile):
        # A correlated equation in a step function has no exact root.
        loss = loss.smoothed(0.5 * quantile_bandwidth(state.residual, loss.tau))
    return Nuisance(loss, scale, correlation, precision, setting.distances.mallows() if leverage else None)
