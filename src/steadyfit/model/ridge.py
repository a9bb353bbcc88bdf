"""The fit of some of a design's columns under their roughness penalty, and no other."""

from dataclasses import replace

import numpy as np

from steadyfit.design.design import Design
from steadyfit.parts.penalties import Penalty, Piece
from steadyfit.solve.columns import bordered_gram, is_array
from steadyfit.solve.equation import Equation
from steadyfit.solve.path import TOLERANCE, solve_path, solve_unpenalized
from steadyfit.solve.problem import Groups, Problem, Solution
from steadyfit.support.arrays import Floats, Ints


class _Ridge(Penalty):
    def pieces(self) -> list[Piece]:
        return [(np.inf, 0, 0, 1)]


def solve_with_ridge(
    design: Design,
    equation: Equation,
    columns: Ints,
    near: Floats | None = None,
    tolerance: float = TOLERANCE,
    *,
    eta: Floats | None = None,
    more: Floats | float = 0.0,
) -> Solution:
    """It starts at the coefficients `near`, or else close to the predictor `eta`. `more` is added to the ridge."""
    ridge = more + (np.zeros(len(columns)) if design.roughness is None else design.roughness.ridge[columns])
    matrix = design.matrix_for(equation) if equation.quadratic or not ridge.any() else design.matrix
    if len(columns) < len(design.slots):
        matrix = matrix.T[columns].T if is_array(matrix) else matrix[:, columns]
    problem = Problem(matrix, Groups(np.arange(len(columns) + 1), ridge), equation)
    if near is None and eta is not None and not equation.quadratic:
        near = _ridge_regression(bordered_gram(matrix, equation.precision, eta), equation.n * ridge)
    if not ridge.any():
        return solve_unpenalized(problem, None, near, tolerance)
    theta = np.zeros(len(columns)) if near is None else near
    if equation.quadratic:
        gram = bordered_gram(matrix, equation.weighted_precision, equation.y - matrix @ theta)
        gram[-1, :-1] -= equation.n * ridge * theta
        theta = theta + _ridge_regression(gram, equation.n * ridge)
        state = equation.at(matrix @ theta)
        if (kkt := float(np.abs(problem.gradient(state) - ridge * theta).max())) <= tolerance:
            return Solution(0.0, theta, kkt, state)
        problem = problem if is_array(matrix) else replace(problem, matrix=design.matrix.T[columns].T)
    start = Solution(np.inf, theta, np.inf, equation.at(matrix @ theta))
    return next(solve_path(problem, _Ridge(), np.ones(1), start, tolerance))._replace(lam=0.0)


def _ridge_regression(gram: Floats, ridge: Floats) -> Floats:
    """Of the last column on the others."""
    return np.linalg.solve(gram[:-1, :-1] + np.diag(ridge + 1e-15 * gram.diagonal()[:-1] + 1e-200), gram[-1, :-1])
