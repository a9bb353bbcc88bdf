"""Any equation near one fit, as plain least squares."""

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Squared
from steadyfit.solve.columns import Matrix, bordered, bordered_gram, cross_products, is_array
from steadyfit.solve.equation import Equation
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

_LARGEST_RESIDUAL = 10.0


def linearized(problem: Problem, theta: Floats) -> Problem:
    """Its score at `theta` is the equation's, and its Gram the expected Jacobian. `problem` is already reduced."""
    equation = problem.equation
    if equation.quadratic:
        return problem
    gain, residual = _gain_and_residual(equation, problem.matrix @ theta)
    matrix = np.asfortranarray(equation.precision.whiten(problem.matrix * gain[:, None]))
    y = matrix @ theta + equation.precision.whiten(residual)
    return Problem(matrix, problem.groups, Equation(y, Squared(), Precision(Clusters.of(len(y))), equation.n))


def linearized_gram(equation: Equation, matrix: Matrix, eta: Floats) -> Floats:
    """The products of `linearized`'s columns and, last, its response. The predictor `eta` may lie outside them."""
    if equation.quadratic:
        return bordered_gram(matrix, equation.weighted_precision, equation.y)
    (gain, residual), precision = _gain_and_residual(equation, eta), equation.precision
    if is_array(matrix):
        return precision.gram(matrix * gain[:, None], gain * eta + residual)
    weights, y = precision.independent_weights, gain * eta + residual
    return bordered(cross_products(matrix, matrix, weights * gain**2), (weights * gain * y) @ matrix, weights @ y**2)


def _gain_and_residual(equation: Equation, eta: Floats) -> tuple[Floats, Floats]:
    state = equation.at(eta)
    root = np.sqrt(max(float(np.average(equation.expected_slopes(state), weights=equation.counts)), 1e-6))
    psi = equation.psi(state) * (1.0 if equation.leverage is None else equation.leverage)
    if state.gain is None:
        return np.full(len(eta), root), psi / root
    # A confident miss has a vast residual and no gain. Trading one for the other keeps its score.
    trade = np.maximum(np.abs(psi) / _LARGEST_RESIDUAL, 1.0) if equation.family.known_variance else 1.0
    return root * state.gain * trade, psi / trade / root


def axes_of(columns: Floats) -> Floats:
    """An orthonormal basis of their span."""
    lengths = np.sqrt(np.vecdot(columns.T, columns.T))
    axes, sizes, _ = np.linalg.svd(columns / np.maximum(lengths, 1e-150), full_matrices=False)
    return axes[:, sizes > 1e-9 * sizes.max(initial=0.0)]


def without(axes: Floats, values: Floats) -> Floats:
    return values - axes @ (axes.T @ values)


def beyond(problem: Problem, groups: Flags) -> tuple[Floats, Floats]:
    """The other columns of a least-squares problem, and its response, with these `groups` regressed out."""
    columns = problem.groups.spread(groups)
    axes = axes_of(problem.matrix[:, columns])
    return without(axes, problem.matrix[:, ~columns]), without(axes, problem.equation.y)
