"""Walk a path, refit its models if asked, and score each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit.model.options import Options
from steadyfit.model.pilot import Pilot
from steadyfit.parts.criteria import AIC, EBIC, GCV, Criterion, HeldOut, Information
from steadyfit.parts.penalties import SCAD, AdaptiveLasso, Penalty
from steadyfit.select.confounders import confounders
from steadyfit.select.scoring import GCVScorer, InformationScorer, profiled_score
from steadyfit.select.swaps import improve_by_swaps, prune, refit_on, with_lower_terms
from steadyfit.select.working import linearized
from steadyfit.solve.columns import is_array
from steadyfit.solve.path import TOLERANCE, adapted, null_solution, solve_unpenalized
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Flags, Floats

_GRID_RATIO = 0.87
_CLEARLY_BETTER = 4.0
_HOPELESS = 1e-2
_EXPLAINED = 0.7
_LEAST_INFORMATION = 0.5  # Of the intercept's.
# Each distinct model of a path and its score: by support if refitted, else by lambda.
_Models = dict[bytes | float, tuple[Solution, float]]


class Step(NamedTuple):
    """One lambda of a path. `theta` is for the design's own columns."""

    lam: float
    theta: Floats
    kkt: float
    score: float
    objective: float
    error: float = np.nan  # The standard error of a cross-validated score, from its spread over the folds.
    freedom: float = np.nan  # The effective degrees of freedom, where they are not the count of coefficients.


class Search:
    """The path of a pilot's problem, or of a `reduced` part of its rows. `options` are by default the model's own."""

    def __init__(self, pilot: Pilot, options: Options | None = None, reduced: Problem | None = None) -> None:
        self.pilot, self.options = pilot, options or pilot.model.options
        if (penalty := self.options.penalty) is None:
            return
        rows, near, information = pilot.problem, pilot.near, pilot.information
        problem = reduced or pilot.model.plain_problem(pilot.equation).reduced(near)
        if not is_array(problem.matrix):
            problem = rows.reduced(near)
        groups, column_scale = rows.groups, np.ones(len(near))
        if self._balances(penalty):
            if not (self.options.refit or pilot.equation.linear):
                # A level that the pilot separates has no information there, but must still be shrunk.
                information = np.maximum(information, _LEAST_INFORMATION * information[0])
            # Columns are scaled in the fit's own metric, and enter in EBIC's order of merit.
            column_scale, information = groups.spread(np.sqrt(information)), np.ones(len(information))
            charges = EBIC().charges(np.r_[1, groups.sizes], pilot.n_rows, groups.n_penalized)
            factors = (groups.factors > 0) * np.sqrt(charges[1:] / charges[0] * pilot.excess)
            matrix, shared = problem.matrix, np.may_share_memory(problem.matrix, rows.matrix)
            if np.abs(column_scale - 1).max() < 1e-12:
                column_scale = np.ones(len(near))  # As for unweighted least squares, which then needs no copy.
            else:
                matrix = np.divide(matrix, column_scale, out=None if shared else matrix)
            problem, near = replace(problem, matrix=matrix).with_factors(factors), near * column_scale
        if self.options.keep and self.options.tuned:
            problem = problem.with_factors(problem.groups.factors * ~confounders(pilot, linearized(problem, near)))
        # `problem` is reduced, and has its columns divided by `column_scale`.
        self.problem = adapted(problem, penalty, None if problem.equation.loss.convex else near)
        self.penalty, self.column_scale, self.information, self.near = penalty, column_scale, information, near
        self.hierarchy, self.refit, self.solver = pilot.model.design.hierarchy, self.options.refit, self.options.solver

    def _balances(self, penalty: Penalty) -> bool:
        """Within-subject columns carry far more information than subject-level ones, and curves than slopes of
        correlated columns. Unbalanced, a concave path takes in their noise before it reaches real effects.
        """
        options = self.options
        uneven = not self.pilot.equation.precision.diagonal or (options.basis is not None and options.grouped)
        return options.method.refits or options.refit or (uneven and penalty.concave and options.solver.follows_path)

    def _judge(self, criterion: Information) -> InformationScorer:
        return InformationScorer(criterion, self.problem, self.pilot, self.information)

    def _scorer(self, criterion: Criterion) -> InformationScorer | GCVScorer:
        if isinstance(criterion, GCV):
            return GCVScorer(criterion, self.problem, self.pilot, self.column_scale, self.penalty)
        # Held-out criteria score the path later. Until then AIC, the most lenient, says where to stop.
        return self._judge(criterion if isinstance(criterion, Information) else AIC())

    def walk(self, lambdas: Floats | None, swap: bool = False) -> list[Step]:
        """Without `lambdas`, the grid is chosen here, and left once the criterion is clearly past its best.

        With `swap`, the refitted models that could be chosen are first improved by exchanging terms.
        """
        if self.options.penalty is None:
            plain = self.pilot.model.plain_problem(self.pilot.equation)
            full = solve_unpenalized(plain, None, self.pilot.near, 1e-3 * TOLERANCE)
            objective = full.state.objective
            return [Step(0.0, full.theta, full.kkt, np.nan, np.nan if objective is None else objective)]
        problem, groups, n_rows, criterion = (
            self.problem,
            self.problem.groups,
            self.pilot.n_rows,
            self.options.criterion,
        )
        null = null_solution(problem, self.penalty, None if problem.equation.loss.convex else self.near)
        grid, scorer = self._grid(null.lam, criterion, lambdas), self._scorer(criterion)
        automatic = lambdas is None and criterion.grid is None
        scores = automatic or swap or not isinstance(criterion, HeldOut)
        unwanted = 0 if lambdas is None else len(grid) - len(lambdas)
        models: _Models = {}
        visited: list[tuple[float, float, float, bytes | float]] = []
        best, best_count = np.inf, 0
        for solution in self.solver.solutions(
            problem, self.penalty, grid, null, self.near, self.options.seed, TOLERANCE
        ):
            if (unwanted := unwanted - 1) >= 0:
                continue
            support = groups.support(solution.theta)
            count, size = int(support.sum()), int(groups.sizes @ support)
            if automatic and visited and size > n_rows / 2 and len(self.near) > n_rows / 1.5:
                break
            key = support.tobytes() if self.refit else solution.lam
            if key not in models:
                refit = self.refit and size < n_rows / 1.1
                model = refit_on(problem, support, self.hierarchy, solution.theta) if refit else self._whole(solution)
                # A correlated equation may have no root for a poor model, and then its score means nothing.
                solved = model.kkt < _HOPELESS or not self.solver.follows_path
                models[key] = model, scorer.score(model) if solved and scores else np.inf
                best, best_count = min((best, best_count), (models[key][1], count))
            visited.append((solution.lam, solution.kkt, self._objective(solution), key))
            if automatic and self._finished(solution, support, best_count):
                break
        if swap and self.refit:
            self._swap_the_best(models, scorer)
        if self.refit and len(models) > 1 and isinstance(criterion, Information):
            self._prune_the_last(models, self._judge(criterion))
        return [
            Step(lam, model.theta / self.column_scale, max(kkt, model.kkt), score, objective)
            for lam, kkt, objective, key in visited
            for model, score in [models[key]]
        ]

    def _whole(self, solution: Solution) -> Solution:
        margins = self.pilot.model.design.margins
        return with_lower_terms(self.problem, margins, solution, self._solve) if len(margins.upper) else solution

    def _solve(self, problem: Problem, lam: float, start: Solution) -> Solution:
        lambdas, seed = np.array([lam]), self.options.seed
        return next(self.solver.solutions(problem, self.penalty, lambdas, start, self.near, seed, TOLERANCE))

    def _swap_the_best(self, models: _Models, scorer: InformationScorer | GCVScorer) -> None:
        """Swaps follow EBIC whatever the criterion, so that a lambda gives the same model tuned or fixed."""
        judge = self._judge(EBIC())
        done: set[bytes | float] = set()
        while todo := [key for key in sorted(models, key=lambda key: models[key][1])[:2] if key not in done]:
            done.add(todo[0])
            model = improve_by_swaps(self.problem, models[todo[0]][0], self.hierarchy, judge)
            if model is not models[todo[0]][0]:
                models[todo[0]] = model, scorer.score(model)

    def _prune_the_last(self, models: _Models, judge: InformationScorer) -> None:
        """If pruning the path's largest model clearly beats its best one, the result takes the best one's place."""
        key = min(models, key=lambda key: models[key][1])
        (best, score), (last, _) = models[key], models[next(reversed(models))]
        before, rival = judge.score(best), prune(self.problem, last, self.hierarchy, judge)
        gain = before - judge.score(rival)
        if gain > _CLEARLY_BETTER:
            models[key] = rival, score - gain

    def _objective(self, solution: Solution) -> float:
        if solution.state.objective is None:
            return np.nan
        return solution.state.objective + self.problem.groups.penalty(self.penalty, solution.lam, solution.theta)

    def _grid(self, largest: float, criterion: Criterion, lambdas: Floats | None) -> Floats:
        if lambdas is None and criterion.grid is not None:
            return largest * criterion.grid
        if lambdas is not None and (not self.solver.follows_path or not self.penalty.concave):
            return lambdas
        # The grid must reach below the noise, however far above it the signal is.
        noise = np.sqrt(self.pilot.dispersion / self.problem.equation.n) / self.penalty.entry_slope
        lowest = 0.02 * min(noise, largest)
        if isinstance(self.penalty, AdaptiveLasso):
            lowest *= min(noise, 1)
        if self.penalty.has_ridge:
            # The ridge pulls in proportion to a coefficient, which a bounded score says nothing about.
            lowest /= max(largest, np.abs(self.near[1:]).max(initial=1))
        count = np.ceil(np.log(max(lowest / largest, 1e-12)) / np.log(_GRID_RATIO)) + 1
        grid = largest * _GRID_RATIO ** np.arange(count)
        # A concave penalty's solution depends on the way there, so a given lambda is reached by the same way.
        return grid if lambdas is None else np.r_[grid[grid > lambdas[0] * (1 + 1e-9)], lambdas]

    def _finished(self, solution: Solution, support: Flags, best_count: int) -> bool:
        groups, score = self.problem.groups, solution.state.score
        if support.all():
            slopes = self.penalty.derivatives(groups.norms(solution.theta), solution.lam * groups.factors)[0]
            return self.refit or not slopes.any()
        if support.sum() <= 2 * best_count + 15:
            return False
        equation = self.problem.equation
        repeats = self.pilot.model.counts.mean() if equation.quadratic else self.pilot.model.counts
        noise = np.sqrt(score @ (score / repeats)) / equation.n
        return bool(solution.lam * self.penalty.entry_slope < 2.5 * noise)


def best_step(steps: list[Step], middle_of_ties: bool = False) -> int:
    """The lowest score; among ties within rounding, the largest lambda or the middle one."""
    scores = np.nan_to_num([step.score for step in steps], nan=np.inf, posinf=np.inf)
    best = int(np.argmax(scores <= scores.min() + 1e-7 * min(abs(scores.min()), 100)))
    if middle_of_ties and best > 0:
        # Terms enter at slightly other lambdas in a fold, so the edge of a run of ties may be another model here.
        best += (int(np.cumprod(np.isclose(scores[best:], scores[best], rtol=1e-7, atol=0)).sum()) - 1) // 2
    return best


def selected(pilot: Pilot) -> Pilot:
    """The pilot at the SCAD path's best model by EBIC, refitted without penalty."""
    given = pilot.model.options
    options = Options(given.family, given.method, SCAD(), refit=True, criterion=EBIC())
    steps = Search(pilot, options).walk(None)
    if not (given.family.linear or given.family.known_variance):
        # An omitted effect inflates the dispersion, and by that dispersion it looks like noise.
        thetas = [step.theta for step in steps if np.isfinite(step.score)] or [pilot.near]
        richer = _moved(pilot, min(thetas, key=lambda theta: profiled_score(pilot, theta)))
        if richer.dispersion < _EXPLAINED * pilot.dispersion:
            steps = Search(richer, options).walk(None)
    return _moved(pilot, steps[best_step(steps)].theta)


def _moved(pilot: Pilot, theta: Floats) -> Pilot:
    return replace(pilot, theta=theta * pilot.scale, support=pilot.model.design.groups.support(theta))
