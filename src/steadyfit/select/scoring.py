"""The value of an information criterion, or of GCV, at a solution."""

from dataclasses import dataclass

import numpy as np

from steadyfit.papers.mm import effective_df
from steadyfit.parts.criteria import GCV, Information
from steadyfit.parts.losses import Quantile, Ramp
from steadyfit.parts.penalties import Penalty
from steadyfit.select.evidence import Evidence, expected_slopes
from steadyfit.solve.equation import State
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Flags, Floats, Ints


class InformationScorer:
    """Scores are comparable only within one scorer: deviance is counted from the first solution that it sees."""

    def __init__(self, criterion: Information, problem: Problem, evidence: Evidence, parents: Ints) -> None:
        self.problem, self.evidence, groups = problem, evidence, problem.groups
        charges = criterion.charges(groups.sizes, evidence.n_rows, groups.n_penalized)
        self.charges = charges * evidence.excess * (groups.factors > 0)
        self._rebates = criterion.rebates(groups.n_penalized)
        self._children = np.flatnonzero(parents != np.arange(len(parents)))
        self._parents = parents[self._children]
        self._previous: State | None = None
        self._deviance = 0.0

    def _charge(self, theta: Floats, support: Flags) -> float:
        """A constant part that is in only because its term varies costs no more than it gains."""
        charges = self.charges * support
        if len(levels := self._parents[support[self._children]]):
            gains = (
                self.problem.equation.n
                * self.problem.groups.norms(theta)[levels] ** 2
                * self.evidence.information[levels]
            )
            charges[levels] = np.minimum(charges[levels], gains / self.evidence.dispersion)
        return float(charges.sum() - self._rebates[np.count_nonzero(support & (self.charges > 0))])

    def dispersion(self, solution: Solution) -> float:
        """The unit in which `score` counts a fall in deviance near this solution."""
        equation, evidence, objective = self.problem.equation, self.evidence, solution.state.objective
        if not equation.quadratic or objective is None:
            return evidence.dispersion
        left = max(evidence.n_rows - np.count_nonzero(solution.theta), 1)
        return max(2 * objective, evidence.least_variance) * equation.n / left

    def score(self, solution: Solution) -> float:
        equation, groups, evidence = self.problem.equation, self.problem.groups, self.evidence
        support, state = groups.support(solution.theta), solution.state
        share = float(groups.sizes @ support) / evidence.n_rows
        if share >= 1:
            return np.inf
        if equation.quadratic and state.objective is not None:
            # The scale is profiled out. Each column then costs more as the residual degrees of freedom run out.
            variance = max(2 * state.objective, evidence.least_variance)
            return float(
                evidence.n_rows * np.log(variance) - self._charge(solution.theta, support) * np.log1p(-share) / share
            )
        # Differences of deviance at a fixed scale: an outlier adds the same to every model, and drops out.
        if self._previous is not None:
            self._deviance += 2 * equation.n * equation.rise_in_stages(self._previous, state) / evidence.dispersion
        self._previous = state
        return self._deviance + self._charge(solution.theta, support)


@dataclass(frozen=True, eq=False)
class GCVScorer:
    criterion: GCV
    problem: Problem
    rows: Problem  # The same problem before it was reduced and its columns divided by `column_scale`.
    column_scale: Floats
    penalty: Penalty
    evidence: Evidence

    def score(self, solution: Solution) -> float:
        equation, groups, state = self.rows.equation, self.problem.groups, solution.state
        slopes = np.maximum(expected_slopes(self.problem.equation, state), 0)
        df, n_rows = effective_df(self.problem, self.penalty, solution, slopes), self.evidence.n_rows
        if self.problem.equation is not equation:
            state = equation.at(self.rows.matrix @ (solution.theta / self.column_scale))
        psi = self._bounded(state) * (1.0 if equation.leverage is None else np.sqrt(equation.leverage))
        if self.criterion.decorrelate:
            psi, support = equation.precision.whiten(psi), groups.support(solution.theta)
            df *= np.average(self.evidence.excess[support], weights=groups.sizes[support])
        else:
            psi = equation.precision.weigh_only(psi)
        return float(psi @ psi / n_rows / (1 - df / n_rows) ** 2) if df < n_rows else np.inf

    def _bounded(self, state: State) -> Floats:
        """Psi, unless its size does not grow with the residual's: then the root of the bounded loss."""
        equation, residual = self.rows.equation, state.residual
        if isinstance(equation.loss, Quantile | Ramp):
            return np.sign(residual) * np.sqrt(Quantile.rho(residual.clip(-4, 4), *equation.loss.constants))
        if equation.family.response == "binary":
            # Squared Pearson residuals average one under every calibrated model, however poor.
            halves = equation.family.half_deviance(equation.y, state.eta + equation.offset)
            return np.sign(residual) * np.sqrt(2 * halves.clip(0, np.inf if equation.classical else 8))
        if not equation.loss.convex:
            return np.sign(residual) * np.sqrt(2 * equation.loss.value(residual))
        return equation.psi(state)
