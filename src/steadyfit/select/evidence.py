"""How much a fall in the objective means: the noise in the equation, measured at the pilot fit."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.parts.losses import Quantile, Ramp
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Floats

_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Evidence:
    n_rows: float  # Rows that count: rejected ones do not.
    dispersion: float  # A noise column lowers twice the summed objective by about this times a chi-squared.
    information: Floats  # For each group, the mean diagonal of the Jacobian.
    excess: Floats  # For each group, how far its score's true variance exceeds the model's. At least one.
    least_variance: float  # Residual variance below this is rounding error.


def quantile_bandwidth(residuals: Floats, tau: float) -> float:
    """Hall and Sheather's half-width, on the scale of the residuals."""
    z = special.ndtri(tau)
    share = (1.96**2 * 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1) / len(residuals)) ** (1 / 3)
    low, high = np.quantile(residuals, np.clip((tau - share, tau + share), 0.2 * tau, 1 - 0.2 * (1 - tau)))
    return max(float(high - low) / 2, 1e-3)


def expected_slopes(equation: Equation, state: State) -> Floats:
    """The Jacobian's row slopes. For a quantile, whose score only jumps, they come from a kernel density."""
    if not isinstance(equation.loss, Quantile | Ramp):
        return equation.slopes(state).astype(float)
    low, high = equation.loss.constants
    # Rows that the fit passes through sit at zero by construction, and say nothing of the density there.
    free = np.abs(state.residual) > 1e-8
    free |= free.sum() < len(free) / 2
    width = 0.7 * quantile_bandwidth(state.residual[free], high / (high - low))
    density = np.exp(-0.5 * (state.residual / width).clip(-40, 40) ** 2) / (width * np.sqrt(2 * np.pi))
    average = max(float(density[free].mean()), 1e-12)
    slopes = (high - low) * (0.9 * np.where(free, density, average) + 0.1 * average)
    return slopes if equation.leverage is None else slopes * equation.leverage


def dispersion_of(equation: Equation, state: State, n_rows: float, n_fitted: int) -> float:
    """The variance of the score over its slope: one for least squares at the right scale."""
    if equation.classical and state.spread is not None and equation.family.response == "binary":
        # The variance is known. A weight scales a row's slope, and its square the row's variance.
        weights = equation.precision.independent_weights
        return float(np.average(weights, weights=weights * state.spread**2 + 1e-300))
    psi = equation.psi(state) * (1.0 if equation.leverage is None else equation.leverage)
    white = equation.precision.whiten(psi)
    slope = max(float(expected_slopes(equation, state).mean()), 1e-6)
    return max(float(white @ white) / max(n_rows - n_fitted, 1.0) / slope, 1e-12)


def measure_evidence(
    problem: Problem, state: State, n_rows: float, n_fitted: int, least_variance: float, empirical: bool
) -> Evidence:
    """With `empirical`, each group's score variance is summed by subject, so a wrong correlation gains nothing."""
    equation, groups, matrix = problem.equation, problem.groups, problem.matrix
    precision, clusters = equation.precision, equation.precision.clusters
    dispersion = dispersion_of(equation, state, n_rows, n_fitted)
    information, variance, doubt = np.empty((3, matrix.shape[1]))
    step = max(1, _CHUNK_VALUES // len(matrix))
    for start in range(0, matrix.shape[1], step):
        part = slice(start, start + step)
        block = matrix[:, part]
        white = precision.whiten(block if state.spread is None else block * state.spread[:, None])
        information[part] = np.vecdot(white.T, white.T)
        if empirical:
            scores = clusters.weighted_totals(block, state.score).T
            squares = (scores - scores.mean(axis=1, keepdims=True)) ** 2
            variance[part], doubt[part] = squares.sum(axis=1), squares.var(axis=1) * clusters.count
    information = np.maximum(groups.total(information), 1e-12) * max(expected_slopes(equation, state).mean(), 1e-6)
    excess = np.ones(len(information))
    if empirical:
        expected = dispersion * information * max(n_rows - n_fitted, 1) / n_rows
        ratio, error = groups.total(variance) / expected, np.sqrt(groups.total(doubt)) / expected
        # Keeping only estimates above one would overstate them, so a large one gives up its standard error.
        excess = np.maximum(ratio - error.clip(max=ratio / 3), ratio.clip(1, 1.2))
    return Evidence(n_rows, dispersion, information / groups.sizes / equation.n, excess, least_variance)
