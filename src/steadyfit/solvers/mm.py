"""Fan and Xu's solver: the minorize-maximize iteration, from the independence least-squares fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steadyfit.arrays import Floats
from steadyfit.correlations.precision import Precision
from steadyfit.equation import State
from steadyfit.losses import Squared
from steadyfit.penalties import Penalty
from steadyfit.solvers.path import solve_unpenalized
from steadyfit.solvers.problem import Groups, Problem, Solution

EPSILON = 1e-6
# The iteration's own epsilon keeps it from meeting the default solver's tolerance.
MM_TOLERANCE = 1e-4
_MOST_STEPS = 3000


def ridge_terms(groups: Groups, penalty: Penalty, lam: float, theta: Floats) -> Floats:
    """The diagonal of Delta: the quadratic that touches the penalty from above at `theta`."""
    sizes = groups.norms(theta)
    return groups.spread(penalty.derivatives(sizes, lam * groups.factors)[0] / (EPSILON + sizes))


def effective_df(problem: Problem, penalty: Penalty, solution: Solution, slopes: Floats | None) -> float:
    """trace((D + Delta)^-1 D) over the groups in the model."""
    support = problem.groups.support(solution.theta)
    part, theta = problem.restricted(support), solution.theta[problem.groups.spread(support)]
    jacobian = part.equation.jacobian(solution.state, part.matrix, slopes)
    ridge = np.diag(ridge_terms(part.groups, penalty, solution.lam, theta) + 1e-12)
    return float(np.trace(np.linalg.solve(jacobian + ridge, jacobian)))


def solve_path_mm(
    problem: Problem, penalty: Penalty, lambdas: Floats, near: Floats | None
) -> Iterator[Solution]:
    equation = problem.equation
    if near is None:
        plain = replace(
            equation, loss=Squared(), precision=Precision(equation.precision.clusters), leverage=None
        )
        near = solve_unpenalized(replace(problem, equation=plain)).theta
    for lam in map(float, lambdas):
        yield _iterate(problem, penalty, lam, near)


def _iterate(problem: Problem, penalty: Penalty, lam: float, theta: Floats) -> Solution:
    matrix, groups, equation = problem.matrix, problem.groups, problem.equation
    limits = lam * penalty.entry_slope * groups.factors
    state = equation.at(matrix @ theta)
    for count in range(1, _MOST_STEPS + 1):
        gradient = problem.gradient(state)
        jacobian = equation.jacobian(state, matrix, np.maximum(equation.slopes(state), 1e-3))
        ridge = ridge_terms(groups, penalty, lam, theta)
        live = np.flatnonzero(groups.spread(groups.support(theta)))
        step = np.zeros(len(theta))
        system = (jacobian + np.diag(ridge + 1e-12))[np.ix_(live, live)]
        step[live] = np.linalg.solve(system, (gradient - ridge * theta)[live])
        theta, state = _safe_step(problem, ridge, theta, state, step)
        settled = np.abs(step).max() < 1e-8
        if settled or count % 10 == 0:
            # The iteration never reaches zero, nor leaves it: small groups are dropped, and revived if needed.
            gradient, sizes = problem.gradient(state), groups.norms(theta)
            alone = gradient + jacobian.diagonal() * theta
            pulls = groups.norms(alone)
            dropped = (sizes > 0) & (sizes < 0.1 * lam * groups.factors) & (pulls < limits)
            revived = (sizes == 0) & (pulls > limits + 1e-7)
            if settled and not (dropped | revived).any():
                break
            entry = groups.spread(1 - limits / np.maximum(pulls, 1e-300)) * alone / jacobian.diagonal()
            theta = np.where(groups.spread(dropped), 0.0, np.where(groups.spread(revived), entry, theta))
            state = equation.at(matrix @ theta)
    return Solution(lam, theta, groups.violation(penalty, lam, theta, problem.gradient(state)), state)


def _safe_step(
    problem: Problem, ridge: Floats, theta: Floats, state: State, step: Floats
) -> tuple[Floats, State]:
    """Halve a step that overshoots, as one from a start that outliers have spoilt can."""
    for _ in range(40):
        trial = problem.equation.at(problem.matrix @ (theta + step))
        if problem.equation.rise(state, trial) + ridge @ (step * (theta + 0.5 * step)) <= 1e-14:
            break
        step = step / 2
    else:
        return theta, state
    return theta + step, trial
