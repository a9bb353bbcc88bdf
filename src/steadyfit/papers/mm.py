"""Fan and Xu's solver: the minorize-maximize iteration, from the independence least-squares fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.errors import InputError
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Loss, Squared
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.equation import State
from steadyfit.solve.path import Solver, solve_unpenalized
from steadyfit.solve.problem import Groups, Problem, Solution
from steadyfit.support.arrays import Floats

EPSILON = 1e-6
_PLAIN_STEPS, _MOST_STEPS = 10, 400


class MM(Solver):
    name, follows_path = "mm", False
    tolerance = 1e-4  # The iteration creeps near a threshold.

    def check(self, loss: Loss) -> None:
        if not loss.smooth:
            raise InputError(f'solver="mm" needs a differentiable loss, and {loss} is not. Use solver="auto".')

    def solutions(
        self, problem: Problem, penalty: Penalty, lambdas: Floats, null: Solution, near: Any, seed: int, tol: float
    ) -> Iterator[Solution]:
        equation = problem.equation
        if equation.loss.convex:
            plain = replace(equation, loss=Squared(), precision=Precision(equation.precision.clusters), leverage=None)
            near = solve_unpenalized(replace(problem, equation=plain)).theta
        return (_iterate(problem, penalty, lam, near) for lam in map(float, lambdas))


def _iterate(problem: Problem, penalty: Penalty, lam: float, theta: Floats) -> Solution:
    matrix, groups, equation = problem.matrix, problem.groups, problem.equation
    limits = lam * penalty.entry_slope * groups.factors
    state = equation.at(matrix @ theta)
    for count in range(1, _MOST_STEPS + 1):
        jacobian = equation.jacobian(state, matrix, np.maximum(equation.slopes(state), 1e-3))
        # Once steps are small the equation is linear, and repeats need no pass over the data.
        repeats = 1 if count <= _PLAIN_STEPS else 40
        step = _steps(jacobian, problem.gradient(state), theta, groups, penalty, lam, repeats)
        theta, state = _safe_step(problem, penalty, lam, theta, state, step)
        settled = np.abs(step).max() < 1e-8
        if settled or count >= _PLAIN_STEPS:
            # The iteration never reaches zero, nor leaves it: small groups are dropped, and revived if needed.
            gradient, sizes = problem.gradient(state), groups.norms(theta)
            alone = gradient + jacobian.diagonal() * theta
            pulls = groups.norms(alone)
            dropped = (sizes > 0) & (sizes < 0.1 * lam * groups.factors) & (pulls < limits)
            revived = (sizes == 0) & (pulls > limits + 1e-7)
            if settled and not (dropped | revived).any():
                break
            entry = groups.spread(1 - limits / np.maximum(pulls, 1e-300)) * alone / (jacobian.diagonal() + 1e-300)
            theta = np.where(groups.spread(dropped), 0.0, np.where(groups.spread(revived), entry, theta))
            state = equation.at(matrix @ theta)
    return Solution(lam, theta, groups.violation(penalty, lam, theta, problem.gradient(state)), state)


def _steps(
    jacobian: Floats, gradient: Floats, theta: Floats, groups: Groups, penalty: Penalty, lam: float, count: int
) -> Floats:
    """The sum of `count` steps `(D + Delta)^-1 (U - Delta theta)`, with U continued linearly."""
    live, total = np.flatnonzero(groups.spread(groups.support(theta))), np.zeros(len(theta))
    # By the time steps are repeated, zeros are handled apart, and epsilon would only bias small coefficients.
    system, epsilon = jacobian[np.ix_(live, live)], EPSILON if count == 1 else 1e-12
    for _ in range(count):
        ridge = groups.ridge_terms(penalty, lam, theta + total, epsilon)[live]
        step = np.linalg.solve(
            system + np.diag(ridge + 1e-12), (gradient - jacobian @ total)[live] - ridge * (theta + total)[live]
        )
        total[live] += step
        if np.abs(step).max() < 1e-10:
            break
    return total


def _safe_step(
    problem: Problem, penalty: Penalty, lam: float, theta: Floats, state: State, step: Floats
) -> tuple[Floats, State]:
    """Halve a step that overshoots, as one from a start that outliers have spoilt can."""
    groups = problem.groups
    # The iteration descends on a penalty that epsilon has rounded, which differs by about this much.
    before = (
        groups.penalty(penalty, lam, theta)
        + 10 * EPSILON * lam * min(float(np.abs(step).sum()) / EPSILON, len(step))
        + 1e-14
    )
    for _ in range(40):
        trial = problem.equation.at(problem.matrix @ (theta + step))
        if problem.equation.rise(state, trial) + groups.penalty(penalty, lam, theta + step) <= before:
            return theta + step, trial
        step = step / 2
    return theta, state
