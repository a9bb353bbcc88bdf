"""Keep terms and shrink them: an elastic net whose levels are learned, group by group, from the data."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit.parts.penalties import LassoAndRidge, Penalty
from steadyfit.select.regime import noise_of
from steadyfit.select.search import Search, Step
from steadyfit.select.spread import Noise, Spread
from steadyfit.select.swaps import with_lower_terms
from steadyfit.select.working import beyond, linearized
from steadyfit.solve.path import null_solution, solve_path, solve_unpenalized
from steadyfit.solve.problem import Groups, Problem, Solution
from steadyfit.support.arrays import Flags, Floats

# The degrees of freedom of the Student prior, whose tails spare large effects.
_TAILS = 4.0
_ROUNDS = 4
_MOST_LINEARIZATIONS = 6
# The prior's pull is split between a lasso, which gives the zeros, and a ridge.
_LASSO_SHARE = _RIDGE_SHARE = 0.5
_LASSO_MULTIPLES = np.geomspace(8, 1, 10)
_CHARGE = 1.5
_MOST_SHARE = 0.5  # Of the rows: how many columns a wide model may hold.
_MOST_PRODUCTS = 2e10


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """`problem` has the design's columns divided by `column_scale`, so that one penalty serves every group."""

    problem: Problem
    column_scale: Floats
    lasso: float
    ridge: float
    variance: float

    def penalty(self, lam: float) -> Penalty:
        return LassoAndRidge(self.ridge / lam)

    def solve(self, problem: Problem, lam: float, start: Solution) -> Solution:
        return next(solve_path(problem, self.penalty(lam), np.array([lam]), start._replace(lam=np.inf)))


def shrunken_path(search: Search, strict: Solution) -> tuple[Shrinkage, list[Step]]:
    """The ridge stays at its learned level, and the lasso comes down to its own. Scores are Mallows's Cp."""
    shrinkage, theta, working = _learn(search, strict)
    problem, margins = shrinkage.problem, search.pilot.model.design.margins
    equation, groups, rescale = problem.equation, problem.groups, search.column_scale / shrinkage.column_scale
    near = theta / rescale
    solution = first = Solution(np.inf, near, np.inf, equation.at(problem.matrix @ near))
    if equation.quadratic:
        solution = null_solution(problem, shrinkage.penalty(1.0))
    # A wide path starts where it is still sparse, so that it can stop before it holds more columns than rows allow.
    top = max(solution.lam / shrinkage.lasso, 8) if problem.wide and equation.quadratic else 8
    steps: list[Step] = []
    for lam in shrinkage.lasso * np.r_[np.geomspace(top, 8, int(np.log(top / 8) / 0.3), False), _LASSO_MULTIPLES]:
        solution = shrinkage.solve(problem, lam, solution)
        model = with_lower_terms(problem, margins, solution, shrinkage.solve)
        used = np.flatnonzero(model.theta)
        if (
            steps
            and len(used) > search.pilot.n_rows * _MOST_SHARE
            and problem.matrix.shape[1] > search.pilot.n_rows / 1.5
        ):
            break
        columns = working.matrix[:, used] * rescale[used]
        gram = columns.T @ columns / equation.n
        ridge = shrinkage.ridge * groups.spread(groups.factors)[used] + 1e-12 * gram.diagonal() + 1e-200
        freedom = np.trace(np.linalg.solve(gram + np.diag(ridge), gram))
        deviance = 2 * equation.n * equation.rise_in_stages(first.state, model.state) / shrinkage.variance
        objective = np.nan if model.state.objective is None else model.state.objective
        objective += groups.penalty(shrinkage.penalty(lam), lam, model.theta)
        theta, score = model.theta / shrinkage.column_scale, deviance + _CHARGE * freedom
        steps.append(Step(lam, theta, model.kkt, score, objective, freedom=float(freedom)))
    return shrinkage, steps


def _learn(search: Search, strict: Solution) -> tuple[Shrinkage, Floats, Problem]:
    """Also a fit near the answer, in the search's units, and the least-squares problem around it."""
    problem, groups = search.problem, search.problem.groups
    free, support = groups.factors == 0, groups.support(strict.theta)
    noise, widths, theta = noise_of(search, strict, free), np.ones(len(free)), strict.theta
    if not problem.equation.linear:
        theta = solve_unpenalized(problem, free).theta  # The strict fit may be infinite.
    for _ in range(_MOST_LINEARIZATIONS):
        working = linearized(problem, theta)
        working = working if working is problem else working.reduced(theta)
        if problem.equation.linear and not support.all():
            columns, y = beyond(working, support)
            omitted = Spread(
                columns * search.column_scale[groups.spread(~support)], y, noise_of(search, strict, support)
            )
            widths = _widths(groups, (theta / search.column_scale) ** 2 / (omitted.ratio * omitted.variance), support)
        widths, spread = _learn_widths(working, search.column_scale, widths, noise)
        shrinkage = _shrinkage(search, widths, spread)
        if problem.equation.linear:
            break
        near, before = theta * shrinkage.column_scale / search.column_scale, problem.matrix @ theta
        start = Solution(np.inf, near, np.inf, problem.equation.at(before))
        solution = shrinkage.solve(shrinkage.problem, shrinkage.lasso, start)
        theta = solution.theta * search.column_scale / shrinkage.column_scale
        moved = np.average(np.abs(solution.state.eta - before), weights=problem.equation.counts)
        if moved < 0.05 * problem.equation.family.unit:
            break
    return shrinkage, theta, working


def _widths(groups: Groups, second_moments: Floats, where: Flags) -> Floats:
    """Each group's prior variance over the common one. `second_moments` are in units of the common one."""
    return np.where(where, (_TAILS + groups.total(second_moments)) / (_TAILS + groups.sizes), 1.0)


def _learn_widths(working: Problem, column_scale: Floats, widths: Floats, noise: Noise) -> tuple[Floats, Spread]:
    groups, free = working.groups, working.groups.factors == 0
    (columns, y), penalized = beyond(working, free), groups.spread(~free)
    moments = np.zeros(len(penalized))
    for rounds_left in range(min(_ROUNDS, int(_MOST_PRODUCTS / columns.size / min(columns.shape))), -1, -1):
        own = groups.spread(widths)[penalized]
        spread = Spread(columns * (column_scale[penalized] * np.sqrt(own)), y, noise)
        if rounds_left:
            moments[penalized] = own * spread.second_moments()
            widths = _widths(groups, moments, ~free)
    return widths, spread


def _shrinkage(search: Search, widths: Floats, spread: Spread) -> Shrinkage:
    problem, groups, n = search.problem, search.problem.groups, search.problem.equation.n
    # Where only some of the columns can be in the model, each of those must carry more of the signal.
    ratio = spread.ratio * max(spread.columns.shape[1] / (_MOST_SHARE * search.pilot.n_rows), 1.0)
    # With these factors a group's lasso grows as the root of its size, and its ridge does not.
    factors = groups.sizes * (groups.factors > 0.0)
    stretch = groups.spread(np.where(factors > 0, np.sqrt(widths * factors * ratio * n), 1.0))
    scaled = replace(problem, matrix=problem.matrix * (search.column_scale * stretch)).with_factors(1.0 * factors)
    lasso = _LASSO_SHARE * np.sqrt(spread.variance / n)
    return Shrinkage(scaled, 1 / stretch, float(lasso), _RIDGE_SHARE, spread.variance)
