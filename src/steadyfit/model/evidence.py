"""How much a fall in the objective means for each group: the noise in its score, measured at the pilot."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steadyfit.solve.columns import Matrix, squared_lengths, weighted_squares
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel

if TYPE_CHECKING:
    from steadyfit.model.pilot import Pilot

_CHUNK_VALUES = 1 << 21


class Evidence(NamedTuple):
    """By group."""

    information: Floats  # The mean diagonal of the Jacobian.
    ratio: Floats  # The score's variance over the model's,
    error: Floats  # and that ratio's standard error.

    @property
    def excess(self) -> Floats:
        """Keeping only ratios above one would overstate them, so a large one gives up its standard error."""
        return np.maximum(self.ratio - self.error.clip(max=self.ratio / 3), self.ratio.clip(1, 1.2))

    @property
    def wary_excess(self) -> Floats:
        """For a lenient threshold, which an underestimate would breach: a ratio clearly above one is rounded up."""
        return np.maximum(self.ratio + (self.ratio - 1 - 2 * self.error).clip(-self.error, self.error), 1.0)


def whitened_scores(equation: Equation, state: State) -> Floats:
    """Times the whitened columns, they split a series' score into parts that are uncorrelated over time."""
    psi = equation.psi(state)
    return equation.precision.whiten(psi if equation.leverage is None else psi * equation.leverage)


def measure_groups(pilot: "Pilot", matrix: Floats, groups: Groups) -> Evidence:
    """Scores are summed by unit, so that a wrong correlation gains nothing."""
    model, equation, state = pilot.model, pilot.equation, pilot.state
    clusters = model.units
    # Classical criteria on plain independent rows keep their textbook charges.
    weighted = model.sample.weights is not None and not np.array_equal(model.sample.weights, model.counts)
    empirical = pilot.trust is not None or weighted or not clusters.all_single
    copies = model.counts if clusters.all_single else np.ones(clusters.count)
    innovations = whitened_scores(equation, state) if model.sample.is_series else None
    curvature = equation.precision.independent_weights * (1.0 if state.gain is None else state.gain**2)
    information, variance, doubt = np.empty((3, len(groups.sizes)))
    step = max(1, _CHUNK_VALUES // len(matrix) // groups.sizes.max())
    for start in range(0, len(groups.sizes), step):
        part = slice(start, start + step)
        own = Groups.of_sizes(groups.sizes[part], groups.factors[part])
        block = matrix[:, groups.starts[start] : groups.starts[start] + own.starts[-1]]
        if equation.precision.diagonal and innovations is None:
            information[part] = own.total(weighted_squares(block, curvature))
        else:
            white = equation.precision.whiten(block if state.gain is None else block * state.gain[:, None])
            information[part] = own.total(squared_lengths(white))
        if empirical:
            scores, factors = (block, state.score) if innovations is None else (white, innovations)
            if not clusters.all_single:
                scores, factors = clusters.weighted_totals(scores, factors), copies
            variance[part], doubt[part] = _spread(np.ascontiguousarray(scores.T), factors / copies, copies, own.starts)
    slope = max(np.average(equation.expected_slopes(state), weights=model.counts), 1e-6)
    information = np.maximum(information, 1e-12) * slope
    ratio, error = np.ones(len(information)), np.zeros(len(information))
    if empirical:
        expected = pilot.dispersion * information * max(pilot.n_rows - pilot.n_fitted, 1) / pilot.n_rows
        ratio, error = variance / expected, np.sqrt(doubt) / expected
    return Evidence(information / groups.sizes / equation.n, ratio, error)


@kernel
def _spread(columns: Floats, factors: Floats, copies: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """By group, the sum of its units' squared centred scores `columns * factors`, and that sum's variance.

    A group's squares are summed first, which makes the variance the same in every coding of a factor.
    """
    sums, variances, squares, count = np.empty(len(starts) - 1), np.empty(len(starts) - 1), np.empty(len(copies)), 0.0
    for i in range(len(copies)):
        count += copies[i]
    for g in range(len(sums)):
        total = variance = 0.0
        for j in range(starts[g], starts[g + 1]):
            column, mean, first = columns[j], 0.0, j == starts[g]
            for i in range(len(copies)):
                mean += column[i] * factors[i] * copies[i]
            mean /= count
            for i in range(len(copies)):
                square = (column[i] * factors[i] - mean) ** 2
                squares[i] = square if first else squares[i] + square
                total += square * copies[i]
        for i in range(len(copies)):
            variance += (squares[i] - total / count) ** 2 * copies[i]
        sums[g], variances[g] = total, variance
    return sums, variances


def reweighting_excess(pilot: "Pilot", matrix: Matrix) -> Floats:
    """By column, the factor that Student's weights add to its variance, since they follow the fit."""
    equation, state, subjects = pilot.equation, pilot.state, pilot.model.clusters
    if not np.any(pilot.elasticity):
        return np.ones(matrix.shape[1])
    misfit = np.maximum(subjects.total(state.score * state.residual), 1e-300)
    pulls = np.broadcast_to(pilot.elasticity, len(matrix))[subjects.starts[:-1]] / misfit
    if subjects.all_single and equation.precision.diagonal:
        lost = weighted_squares(matrix, pulls * state.score**2)
        whole = weighted_squares(matrix, equation.precision.independent_weights)
    else:
        lost = weighted_squares(subjects.weighted_totals(matrix, state.score), pulls)
        whole = squared_lengths(equation.precision.whiten(matrix))
    return 1 / (1 - (lost / (whole + 1e-300)).clip(0, 0.7)) ** 2
