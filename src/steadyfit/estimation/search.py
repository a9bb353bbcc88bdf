"""Walk a path and score each solution by a criterion that needs no held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyfit.arrays import Floats
from steadyfit.criteria import AIC, EBIC, GCV, Criterion, HoldoutAIC, Information
from steadyfit.equation import State
from steadyfit.estimation.evidence import Evidence, expected_slopes
from steadyfit.losses import Quantile, Ramp
from steadyfit.penalties import AdaptiveLasso, Penalty
from steadyfit.solvers.dispatch import Solver, solutions
from steadyfit.solvers.mm import effective_df
from steadyfit.solvers.path import adapted, null_solution, solve_unpenalized
from steadyfit.solvers.problem import Problem, Solution

_GRID_RATIO = 0.87


class Step(NamedTuple):
    """One lambda of a path. `theta` is for the design's own columns."""

    lam: float
    theta: Floats
    kkt: float
    score: float
    objective: float


@dataclass(frozen=True, eq=False)
class Search:
    """A path over one problem. `column_scale` is what `problem`'s columns have been divided by."""

    problem: Problem
    penalty: Penalty
    evidence: Evidence
    near: Floats
    column_scale: Floats
    refit: bool
    solver: Solver
    seed: int

    @classmethod
    def over(
        cls,
        problem: Problem,
        penalty: Penalty,
        evidence: Evidence,
        near: Floats,
        balance: bool,
        refit: bool,
        solver: Solver = "auto",
        seed: int = 0,
    ) -> "Search":
        """With `balance`, columns are rescaled in the fit's own metric and enter in the order that EBIC likes."""
        original, problem, groups = problem, problem.reduced(near), problem.groups
        column_scale = np.ones(len(near))
        if balance:
            column_scale = groups.spread(np.sqrt(evidence.information))
            charges = EBIC().charges(
                np.r_[1, groups.sizes], evidence.n_rows, np.count_nonzero(groups.factors)
            )
            factors = (groups.factors > 0) * np.sqrt(charges[1:] / charges[0] * evidence.excess)
            shared = np.may_share_memory(problem.matrix, original.matrix)
            matrix = np.divide(problem.matrix, column_scale, out=None if shared else problem.matrix)
            problem, near = replace(problem, matrix=matrix).with_factors(factors), near * column_scale
        problem = adapted(problem, penalty, None if problem.equation.loss.convex else near)
        return cls(problem, penalty, evidence, near, column_scale, refit, solver, seed)

    def walk(self, criterion: Criterion, lambdas: Floats | None, rows: Problem) -> list[Step]:
        """Without `lambdas`, the grid is chosen here and left once the criterion is clearly past its best.

        `rows` is the same problem before any reduction.
        """
        problem, groups = self.problem, self.problem.groups
        null = null_solution(problem, self.penalty, None if problem.equation.loss.convex else self.near)
        grid = self._grid(null.lam, criterion, lambdas)
        scorer = _Scorer(
            self, criterion if isinstance(criterion, Information | GCV) else AIC(), null.state, rows
        )
        steps: list[Step] = []
        best, best_count, refits = np.inf, 0, {}
        for solution in solutions(problem, self.penalty, grid, null, self.solver, self.seed, self.near):
            support = groups.support(solution.theta)
            count, size = int(support.sum()), int(groups.sizes @ support)
            automatic = lambdas is None and not isinstance(criterion, HoldoutAIC)
            if (
                automatic
                and steps
                and size > self.evidence.n_rows / 2
                and len(self.near) > self.evidence.n_rows / 1.5
            ):
                break
            objective = solution.state.objective
            objective = (
                np.nan
                if objective is None
                else objective + groups.penalty(self.penalty, solution.lam, solution.theta)
            )
            if not self.refit:
                final, score = solution, scorer.score(solution)
            elif (key := support.tobytes()) in refits:
                final, score = refits[key]
            else:
                fits = size < self.evidence.n_rows
                final = solve_unpenalized(problem, support, solution.theta) if fits else solution
                final, score = refits[key] = final, scorer.score(final)
            steps.append(
                Step(
                    solution.lam,
                    final.theta / self.column_scale,
                    max(solution.kkt, final.kkt),
                    score,
                    objective,
                )
            )
            if score < best:
                best, best_count = score, count
            if automatic and self._finished(solution, count, best_count):
                break
        return steps if lambdas is None else steps[-len(lambdas) :]

    def _grid(self, largest: float, criterion: Criterion, lambdas: Floats | None) -> Floats:
        if lambdas is None and isinstance(criterion, HoldoutAIC):
            return largest * np.arange(criterion.n_lambdas, 0, -1) / criterion.n_lambdas
        if lambdas is not None and (self.solver != "auto" or not self.penalty.concave):
            return lambdas
        # The grid must reach below the noise, however far above it the signal is.
        noise = np.sqrt(self.evidence.dispersion / self.problem.equation.n) / self.penalty.entry_slope
        lowest = (
            0.02 * min(noise, largest) * (min(noise, 1) if isinstance(self.penalty, AdaptiveLasso) else 1)
        )
        lowest = max(lowest / (max(largest, 1) if self.penalty.has_ridge else 1), 1e-12 * largest)
        grid = largest * _GRID_RATIO ** np.arange(np.ceil(np.log(lowest / largest) / np.log(_GRID_RATIO)) + 1)
        # A concave penalty's solution depends on the way there, so a given lambda is reached by the same way.
        return grid if lambdas is None else np.r_[grid[grid > lambdas[0] * (1 + 1e-9)], lambdas]

    def _finished(self, solution: Solution, count: int, best_count: int) -> bool:
        groups, n = self.problem.groups, self.problem.equation.n
        if count == len(groups.factors):
            slopes = self.penalty.derivatives(groups.norms(solution.theta), solution.lam * groups.factors)[0]
            return self.refit or not slopes.any()
        if count <= 2 * best_count + 15:
            return False
        noise = np.sqrt(solution.state.score @ solution.state.score) / n
        return bool(solution.lam * self.penalty.entry_slope < 2.5 * noise)


class _Scorer:
    def __init__(self, search: Search, criterion: Information | GCV, start: State, rows: Problem) -> None:
        self._search, self._criterion, self._rows = search, criterion, rows
        self._previous, self._deviance = start, 0.0
        groups, evidence = search.problem.groups, search.evidence
        if isinstance(criterion, Information):
            charges = criterion.charges(groups.sizes, evidence.n_rows, np.count_nonzero(groups.factors))
            self._charges = charges * evidence.excess * (groups.factors > 0)

    def score(self, solution: Solution) -> float:
        problem, evidence = self._search.problem, self._search.evidence
        equation, support, n_rows = problem.equation, problem.groups.support(solution.theta), evidence.n_rows
        if isinstance(self._criterion, GCV):
            return self._gcv(solution, self._criterion)
        share = float(problem.groups.sizes @ support) / n_rows
        if share >= 1:
            return np.inf
        charge = float(self._charges @ support)
        if equation.quadratic and solution.state.objective is not None:
            # The scale is profiled out. Each column then costs more as the residual degrees of freedom run out.
            variance = max(2 * solution.state.objective, evidence.least_variance)
            return float(n_rows * np.log(variance) - charge * np.log1p(-share) / share)
        # Differences of deviance at a fixed scale: an outlier adds the same to every model, and drops out.
        self._deviance += 2 * equation.n * equation.rise(self._previous, solution.state) / evidence.dispersion
        self._previous = solution.state
        return self._deviance + charge

    def _gcv(self, solution: Solution, criterion: GCV) -> float:
        search, equation = self._search, self._rows.equation
        groups = search.problem.groups
        slopes = np.maximum(expected_slopes(search.problem.equation, solution.state), 0)
        df = effective_df(search.problem, search.penalty, solution, slopes)
        state = solution.state
        if search.problem.equation is not equation:
            state = equation.at(self._rows.matrix @ (solution.theta / search.column_scale))
        if isinstance(equation.loss, Quantile | Ramp):
            # A quantile's psi has the same size wherever the fit is, so use the root of the bounded loss.
            psi = np.sign(state.residual) * np.sqrt(
                Quantile.rho(state.residual.clip(-4, 4), *equation.loss.constants)
            )
        elif not equation.loss.convex:
            psi = np.sign(state.residual) * np.sqrt(2 * equation.loss.value(state.residual))
        else:
            psi = equation.psi(state)
        psi = psi if equation.leverage is None else psi * np.sqrt(equation.leverage)
        if criterion.decorrelate:
            psi, support = equation.precision.whiten(psi), groups.support(solution.theta)
            df *= np.average(search.evidence.excess[support], weights=groups.sizes[support])
        else:
            psi = equation.precision.weigh_only(psi)
        n_rows = search.evidence.n_rows
        return float(psi @ psi / n_rows / (1 - df / n_rows) ** 2) if df < n_rows else np.inf


def best_step(scores: Floats) -> int:
    """The lowest score; among ties within rounding, the largest lambda."""
    scores = np.where(np.isnan(scores), np.inf, scores)
    return int(np.argmax(scores <= scores.min() + 1e-7 * min(abs(scores.min()), 100)))
