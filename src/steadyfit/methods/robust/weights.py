"""The fixed point: row weights under which the fit gives those same weights back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.covariates import detached_bodies, guard_against
from steadyfit.methods.robust.detachment import ramp
from steadyfit.methods.robust.errors import ErrorModel
from steadyfit.methods.robust.gram import KeptGram, KeptPrecision
from steadyfit.methods.robust.trends import level_groups
from steadyfit.parts.losses import Squared
from steadyfit.parts.scales import average, median
from steadyfit.solve.columns import row_products
from steadyfit.solve.path import solve_unpenalized
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

# Rejected rows keep a trace of weight, so that a level which only they hold is still fitted.
_TRACE = 1e-9


class _Fitted(NamedTuple):
    theta: Floats
    eta: Floats


class Weigher:
    """Judges rows by a fit of the groups in `support` that takes them as independent."""

    def __init__(self, errors: ErrorModel, support: Flags) -> None:
        self.errors, self.support, model = errors, support, errors.model
        self._problem = model.plain_problem(model.equation(Squared())).restricted(support)
        sources, self._used = (
            model.sources[model.design.groups.spread(support)],
            np.zeros(model.sample.x.shape[1], bool),
        )
        self._used[sources[sources >= 0]] = True
        matrix, sizes = self._problem.matrix, np.abs(model.y - median(model.y))
        self._bodies = detached_bodies(errors, self._used)
        # Under a link, no weight is small enough for a far row.
        near = ~(model.distances.extreme | np.any(self._bodies, axis=0))
        self._trace = (
            _TRACE * near / (1 + row_products(matrix, matrix) / matrix.shape[1]) / (1 + sizes / (1e7 * model.floor))
        )
        self._groups, self._suspect = level_groups(model, self._used), errors.suspects(self._used)
        self._kept = KeptGram(matrix)
        self._theta: Floats | None = None
        self._last: tuple[Floats, _Fitted] | None = None

    def fit(self, weights: Floats, blind: bool = False) -> Floats:
        """The predictor; if `blind`, that of the intercept alone."""
        if blind:
            problem = self._weighted(weights)
            return solve_unpenalized(problem, np.arange(len(problem.groups.factors)) == 0).state.eta
        return self._solve(weights).eta

    def theta(self, weights: Floats) -> Floats:
        """For all of the design's columns."""
        design = self.errors.model.design
        theta = np.zeros(design.matrix.shape[1])
        theta[design.groups.spread(self.support)] = self._solve(weights).theta
        return theta

    def _solve(self, weights: Floats) -> _Fitted:
        """Each fit starts from the one before, unless that ran away."""
        if self._last is None or (self._last[0] != weights).any():
            solution = solve_unpenalized(self._weighted(weights), None, self._theta)
            self._theta = solution.theta if solution.kkt < 1e-3 and np.abs(solution.theta[1:]).sum() < 20 else None
            self._last = weights, _Fitted(solution.theta, solution.state.eta)
        return self._last[1]

    def _weighted(self, weights: Floats) -> Problem:
        model, problem = self.errors.model, self._problem
        precision = KeptPrecision(model.clusters, model.times_weights(np.maximum(weights, self._trace)), self._kept)
        equation = replace(problem.equation, precision=precision)
        if not equation.linear:
            level = np.full(len(weights), equation.family.link(equation.family.starting_mean(model.y[weights > 0])))
            equation = replace(
                equation, family=equation.family.with_dispersion_of(model.y, level, equation.row_weights)
            )
        return replace(problem, equation=equation)

    def settle(self, weights: Floats, leverage: bool) -> tuple[Floats, Floats, bool]:
        """Each row's weight from its error, that from its covariates, and whether they settled."""
        ones, bodies = np.ones(len(weights)), self._bodies
        trust, settled = self._iterate(weights, 1 - np.max(bodies, axis=0) if bodies else ones)
        guard = ones
        if bodies:
            design = self.errors.model.design
            # A curve is local: where a body lies, it is rightly the only one with a say.
            everywhere = ~design.layout.penalized[design.slots[design.groups.spread(self.support)]]
            matrix = self._problem.matrix if everywhere.all() else self._problem.matrix[:, everywhere]
            guard = guard_against(bodies, self.errors, matrix, trust, self.fit)
            trust, settled = self._iterate(trust, guard if leverage else ones)
        pardon = self._is_a_class(trust * guard)
        return trust + pardon * (1 - trust), guard + pardon * (1 - guard), settled

    def _is_a_class(self, weights: Floats) -> float:
        """How far the rejected rows are so many, and so well fitted along with the others, that they are no errors."""
        counts = self.errors.model.counts
        share = 1 - average(weights, counts)
        if share <= constants.CLASS[0] or not self.errors.informative:
            return 0.0

        def cost(eta: Floats, rows: Floats) -> float:
            return np.log(average(self.errors.surprise(eta) ** 2, counts * rows) + 1e-300) / 2

        robust, lost = self.fit(weights), 1 - weights
        apart = (1 - share) * cost(robust, weights) + special.entr([share, 1 - share]).sum()
        apart += share * max(cost(robust, weights), min(cost(robust, lost), cost(self.fit(weights, blind=True), lost)))
        together = cost(self.fit(np.ones(len(weights))), np.ones(len(weights)))
        fits = ramp(apart - together, constants.TOGETHER)
        return float(max(fits * (ramp(share, constants.CLASS)), ramp(share, constants.MOST_REJECTED)))

    def _iterate(self, trust: Floats, guard: Floats) -> tuple[Floats, bool]:
        if not self.errors.informative:
            return np.ones(len(trust)), True
        pace, last = np.ones((2, len(trust)))
        for count in range(constants.MOST_ROUNDS):
            weights = trust * guard
            attached = self.errors.trust(self._kept, self.fit(weights), weights, self._groups, self._suspect)
            change = ramp(attached, constants.DECISION) - trust
            if count >= constants.FREE_ROUNDS:
                # A weight that turns back moves half as far from then on, which ends any cycle.
                pace[change * last < 0] /= 2
            trust, last = trust + pace * change, np.where(change != 0, change, last)
            if np.abs(pace * change).max() < constants.SETTLED:
                return trust, True
        return trust, bool(np.abs(pace * change).max() < 0.01)
