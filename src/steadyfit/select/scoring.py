"""The value of an information criterion, or of GCV, at a solution."""

from dataclasses import dataclass

import numpy as np

from steadyfit.model.pilot import Pilot
from steadyfit.parts.criteria import EBIC, GCV, Information
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.equation import State
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Flags, Floats


class InformationScorer:
    """Scores are comparable only within one scorer: deviance is counted from the first solution that it sees."""

    def __init__(self, criterion: Information, problem: Problem, pilot: Pilot, information: Floats) -> None:
        self.problem, self.pilot, self._information = problem, pilot, information
        groups, self._hierarchy = problem.groups, pilot.model.design.hierarchy
        self._least_variance = (pilot.model.floor / pilot.scale) ** 2  # Less is rounding error.
        charges = criterion.charges(groups.sizes, pilot.n_rows, groups.n_penalized)
        self.charges = charges * pilot.excess * (groups.factors > 0)
        self._rebates = criterion.rebates(groups.n_penalized)
        self._previous: State | None = None
        self._deviance = 0.0

    def _charge(self, theta: Floats, support: Flags) -> float:
        """A group that another brings costs no more than it gains."""
        charges = self.charges * support
        if len(levels := np.flatnonzero(self._hierarchy.brought(support))):
            gains = self.problem.equation.n * self.problem.groups.norms(theta)[levels] ** 2 * self._information[levels]
            charges[levels] = np.minimum(charges[levels], gains / self.pilot.dispersion)
        return float(charges.sum() - self._rebates[np.count_nonzero(support & (self.charges > 0))])

    def dispersion(self, solution: Solution) -> float:
        """The unit in which `score` counts a fall in deviance near this solution."""
        equation, pilot, objective = self.problem.equation, self.pilot, solution.state.objective
        if not equation.quadratic or objective is None:
            return pilot.dispersion
        left = max(pilot.n_rows - 1 - np.count_nonzero(solution.theta[1:]), 1)
        return max(2 * objective, self._least_variance) * equation.n / left

    def score(self, solution: Solution) -> float:
        equation, groups, pilot = self.problem.equation, self.problem.groups, self.pilot
        support, state = groups.support(solution.theta), solution.state
        share = float(groups.sizes @ support) / pilot.n_rows
        if share >= 1:
            return np.inf
        if equation.quadratic and state.objective is not None:
            # The scale is profiled out. Each column then costs more as the residual degrees of freedom run out.
            variance = max(2 * state.objective, self._least_variance)
            return float(
                pilot.n_rows * np.log(variance) - self._charge(solution.theta, support) * np.log1p(-share) / share
            )
        # Differences of deviance at a fixed scale: an outlier adds the same to every model, and drops out.
        if self._previous is not None:
            self._deviance += 2 * equation.n * equation.rise_in_stages(self._previous, state) / pilot.dispersion
        self._previous = state
        return self._deviance + self._charge(solution.theta, support)


def profiled_score(pilot: Pilot, theta: Floats) -> float:
    """EBIC under a link with each model's own dispersion, for rows taken as independent."""
    model, groups = pilot.model, pilot.model.design.groups
    support, used = groups.support(theta), np.flatnonzero(theta)
    if (share := float(groups.sizes @ support) / pilot.n_rows) >= 1:
        return np.inf
    squares = model.options.family.surprise(model.y, theta[used] @ model.design.matrix.T[used] + model.offset) ** 2
    deviance = max(float(squares @ pilot.equation.precision.independent_weights), 1e-300)
    charge = EBIC().charges(groups.sizes, pilot.n_rows, groups.n_penalized) @ (support & (groups.factors > 0))
    return float(pilot.n_rows * np.log(deviance) - charge * np.log1p(-share) / share)


@dataclass(frozen=True, eq=False)
class GCVScorer:
    criterion: GCV
    problem: Problem
    pilot: Pilot  # Its problem is not reduced, nor are its columns divided by `column_scale`.
    column_scale: Floats
    penalty: Penalty

    def score(self, solution: Solution) -> float:
        equation, groups, state = self.pilot.equation, self.problem.groups, solution.state
        df, n_rows = self._effective_df(solution), self.pilot.n_rows
        if self.problem.equation is not equation:
            state = equation.at(self.pilot.problem.matrix @ (solution.theta / self.column_scale))
        psi = equation.signed_roots(state) * (1.0 if equation.leverage is None else np.sqrt(equation.leverage))
        if self.criterion.decorrelate:
            psi, support = equation.precision.whiten(psi), groups.support(solution.theta)
            df *= np.average(self.pilot.excess[support], weights=groups.sizes[support])
        else:
            psi = equation.precision.weigh_only(psi)
        return float(psi @ psi / n_rows / (1 - df / n_rows) ** 2) if df < n_rows else np.inf

    def _effective_df(self, solution: Solution) -> float:
        """trace((D + Delta)^-1 D) over the groups in the model."""
        groups, equation, state = self.problem.groups, self.problem.equation, solution.state
        support = groups.support(solution.theta)
        part, theta = self.problem.restricted(support), solution.theta[groups.spread(support)]
        jacobian = equation.jacobian(state, part.matrix, np.maximum(equation.expected_slopes(state), 0))
        ridge = np.diag(part.groups.ridge_terms(self.penalty, solution.lam, theta) + 1e-12)
        return float(np.trace(np.linalg.solve(jacobian + ridge, jacobian)))
