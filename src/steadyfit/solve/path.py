"""The one path loop: warm starts from large lambda to small, on a working set that grows as needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Huber, Loss
from steadyfit.parts.penalties import AdaptiveLasso, Lasso, Penalty
from steadyfit.solve.columns import can_cross
from steadyfit.solve.multipliers import MultiplierSolver
from steadyfit.solve.newton import NewtonSolver
from steadyfit.solve.problem import Groups, Problem, Solution
from steadyfit.solve.simplex import SimplexSolver
from steadyfit.solve.working_set import SMALL_MATRIX, WorkingSet
from steadyfit.support.arrays import Flags, Floats

TOLERANCE = 1e-6
_STRICT = 1e-3 * TOLERANCE
_LASSO = Lasso()
# A longer jump in lambda wastes the warm start, and can leave a concave penalty in a poor local minimum.
_LONGEST_JUMP = 0.7


@dataclass(frozen=True)
class Solver:
    """The path loop, and the interface of the papers' solvers."""

    name: ClassVar[str] = "auto"
    tolerance: ClassVar[float] = 0.0  # The least violation that it can be held to.
    follows_path: ClassVar[bool] = True  # Each lambda starts from the solution before it.
    converges: ClassVar[bool] = True

    def check(self, loss: Loss) -> None:
        """Refuse a loss that the solver cannot handle."""

    def solutions(
        self, problem: Problem, penalty: Penalty, lambdas: Floats, null: Solution, near: Any, seed: int, tol: float
    ) -> Iterator[Solution]:
        """`near` is a robust fit, from which a redescending loss starts."""
        return solve_path(problem, penalty, lambdas, null, tol, None if problem.equation.loss.convex else near)


def _inner_solver(working: WorkingSet, penalty: Penalty, theta: Floats) -> Any:
    kinds: tuple[Any, ...] = (NewtonSolver, SimplexSolver, MultiplierSolver)
    return next(kind for kind in kinds if kind.handles(working.problem, penalty))(working, penalty, theta)


def solve_path(
    problem: Problem,
    penalty: Penalty,
    lambdas: Floats,
    start: Solution,
    tolerance: float = TOLERANCE,
    anchor: Floats | None = None,
) -> Iterator[Solution]:
    """Solutions for decreasing `lambdas`, one at a time so that the caller can stop early.

    `start` solves the problem at `start.lam`. With an `anchor`, each lambda below that starts there instead:
    a redescending loss finds the right minimum only from a robust fit.
    """
    groups, (n_rows, width) = problem.groups, problem.matrix.shape
    members = groups.support(start.theta if anchor is None else anchor)
    quantile = not problem.equation.loss.smooth
    small = n_rows * width < SMALL_MATRIX and width <= min(n_rows, 30 if quantile else 60)
    if small or n_rows == width + 1:
        members[:] = True
    order = np.flatnonzero(members)
    if penalty.concave:
        # Which of two rival columns wins depends on which is visited first, so the data set the order.
        pulls = groups.norms(problem.gradient(start.state))
        order = order[np.argsort(np.where(groups.factors > 0, -pulls, -np.inf)[order], kind="stable")]
    working = WorkingSet(problem, order)
    solver = _inner_solver(working, penalty, start.theta[working.columns])
    target, reached = 0.5 * tolerance, start.lam

    def solve(lam: float) -> float:
        if not penalty.concave and anchor is None:
            working.foresee(lam * penalty.entry_slope)
        while True:
            inside = solver.solve(lam, target)
            outside = working.admit(solver.state.score, lam * penalty.entry_slope, 0.01 * target)
            if outside <= 0.01 * target:
                return max(inside, outside)

    for lam in map(float, lambdas):
        if lam >= start.lam:
            yield start._replace(lam=lam)
            continue
        if lam == 0 and problem.equation.quadratic:
            yield solve_unpenalized(problem, tolerance=_STRICT)
            continue
        if anchor is not None:
            solver.move_to(anchor[working.columns])
        else:
            while max(lam, 1e-4 * start.lam) < _LONGEST_JUMP * reached < np.inf:
                reached *= _LONGEST_JUMP
                solve(reached)
        kkt, reached = solve(lam), lam
        theta = working.expand(solver.theta)
        yield Solution(lam, theta, kkt, solver.state)
        if anchor is not None or quantile or working.complete:
            continue
        swept = problem.equation.quadratic and not (can_cross(working.matrix) or penalty.concave)
        if swept and len(solver.theta) > width / 10:
            # So many sparse columns are swept in any case, and in their own order they are read fastest.
            working = WorkingSet(problem, np.arange(len(members)))
            solver = _inner_solver(working, penalty, theta)
        elif len(solver.theta) > (1.5 if penalty.concave else 3) * np.count_nonzero(solver.theta) + 100:
            # Under a concave penalty many groups come close and fall back, and every step pays for them.
            working.keep_only(np.flatnonzero(groups.support(theta)))
            solver = _inner_solver(working, penalty, theta[working.columns])


def solve_unpenalized(
    problem: Problem, support: Flags | None = None, near: Floats | None = None, tolerance: float = TOLERANCE
) -> Solution:
    """The fit without penalty on the groups in `support`. Its certificate covers those groups."""
    theta = np.zeros(problem.matrix.shape[1])
    columns = slice(None) if support is None else problem.groups.spread(support)
    part = problem if support is None else problem.restricted(support)
    matrix, equation = part.matrix, part.equation
    free = replace(part, groups=Groups(np.arange(matrix.shape[1] + 1), np.zeros(matrix.shape[1])))
    begin = theta[columns] if near is None else near[columns]
    if near is None and not equation.linear:
        mean = equation.family.starting_mean(equation.y)
        begin[0] = (equation.family.link(mean) - np.mean(equation.offset)) / matrix[0, 0]
    if equation.quadratic and can_cross(matrix):
        theta[columns] = _least_squares(free, begin, tolerance)
        state = equation.at(matrix @ theta[columns])
        return Solution(0.0, theta, float(np.abs(free.gradient(state)).max()), state)
    solver = _inner_solver(WorkingSet(free, np.arange(matrix.shape[1])), _LASSO, begin)
    kkt = solver.solve(0.0, 0.5 * tolerance)
    theta[columns] = solver.theta
    return Solution(0.0, theta, kkt, solver.state)


def _least_squares(problem: Problem, theta: Floats, tolerance: float) -> Floats:
    """Normal equations. A strict tolerance has them refined against the data, to the accuracy of QR."""
    matrix, equation = problem.matrix, problem.equation
    gram = problem.gram_with(equation.y - matrix @ theta if theta.any() else equation.y)
    gram, pull = gram[:-1, :-1], gram[-1, :-1]
    gram = gram + np.diag(1e-15 * gram.diagonal() + 1e-200)
    for _ in range(30):
        step = np.linalg.solve(gram, pull)
        theta = theta + step
        if tolerance > _STRICT or np.abs(step).max() <= 1e-11 * np.abs(theta).max():
            break
        pull = equation.at(matrix @ theta).score @ matrix
    return theta


def null_solution(
    problem: Problem, penalty: Penalty, near: Floats | None = None, tolerance: float = TOLERANCE
) -> Solution:
    """The fit with every penalized group at zero, labelled with the smallest lambda that it solves."""
    factors, equation = problem.groups.factors, problem.equation
    penalized, pulls = factors > 0, np.zeros(len(factors))
    # Far from the data a redescending score fades, and would understate lambda; Huber's does not.
    convex = [] if equation.loss.convex else [replace(problem, equation=equation.with_loss(Huber()))]
    for stage in (*convex, problem):
        null = solve_unpenalized(stage, ~penalized, near, 0.01 * tolerance)
        if not (null.kkt < 1e-2 or equation.precision.diagonal):
            # A correlated equation need not have a root this far from the data. The independent one has.
            apart = replace(stage, equation=replace(stage.equation, precision=Precision(equation.precision.clusters)))
            theta = solve_unpenalized(apart, ~penalized).theta
            null = null._replace(theta=theta, state=stage.equation.at(problem.matrix @ theta))
        pulls, near = np.maximum(pulls, problem.groups.norms(stage.gradient(null.state))), null.theta
    largest = np.max(pulls[penalized] / factors[penalized], initial=0.0) / penalty.entry_slope
    return null._replace(lam=max(float(largest), 1e-12))


def runs_away(problem: Problem, fit: Solution) -> bool:
    """Under separation a coefficient grows for as long as the tolerance is tightened."""
    if fit.state.gain is None or fit.state.gain.min() > 1e-2:
        return False
    return bool(np.abs(solve_unpenalized(problem, tolerance=10 * TOLERANCE).theta - fit.theta).max() > 0.05)


def adapted(problem: Problem, penalty: Penalty, near: Floats | None = None) -> Problem:
    """The problem with the adaptive lasso's factors; unchanged for any other penalty."""
    if not isinstance(penalty, AdaptiveLasso):
        return problem
    pilot = None if problem.wide else solve_unpenalized(problem, None, near, _STRICT)
    if pilot is None or runs_away(problem, pilot):
        null = null_solution(problem, _LASSO, near)
        noise = np.sqrt(np.mean(null.state.score**2) / problem.equation.n)
        lam = min(0.05 * null.lam, noise)
        (pilot,) = solve_path(problem, _LASSO, np.array([lam]), null, anchor=near)
    sizes = problem.groups.norms(pilot.theta)
    # A zero in the pilot gets a factor so large that the group stays out.
    sizes = np.maximum(sizes, 1e-12 * max(sizes.max(), 1e-12))
    return problem.with_factors(problem.groups.factors / sizes**penalty.gamma)
