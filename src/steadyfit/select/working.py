"""Any equation near one fit, as plain least squares."""

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Squared
from steadyfit.solve.equation import Equation
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

_LARGEST_RESIDUAL = 10.0


def linearized(problem: Problem, theta: Floats) -> Problem:
    """Its score at `theta` is the equation's, and its Gram the expected Jacobian. `problem` is already reduced."""
    equation = problem.equation
    if equation.quadratic:
        return problem
    state = equation.at(problem.matrix @ theta)
    root = np.sqrt(max(float(np.average(equation.expected_slopes(state), weights=equation.counts)), 1e-6))
    psi = equation.psi(state) * (1.0 if equation.leverage is None else equation.leverage)
    gain: Floats | float = root
    if state.gain is not None:
        # A confident miss has a vast residual and no gain. Trading one for the other keeps its score.
        trade = np.maximum(np.abs(psi) / _LARGEST_RESIDUAL, 1.0) if equation.family.known_variance else 1.0
        gain, psi = root * (state.gain * trade)[:, None], psi / trade
    matrix = np.asfortranarray(equation.precision.whiten(problem.matrix * gain))
    y = matrix @ theta + equation.precision.whiten(psi) / root
    return Problem(matrix, problem.groups, Equation(y, Squared(), Precision(Clusters.of(len(y))), equation.n))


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
