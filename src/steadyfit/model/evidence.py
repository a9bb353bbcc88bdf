"""How much a fall in the objective means for each group: the noise in its score, measured at the pilot."""

from typing import TYPE_CHECKING

import numpy as np

from steadyfit.support.arrays import Floats

if TYPE_CHECKING:
    from steadyfit.model.pilot import Pilot

_CHUNK_VALUES = 1 << 21


def measure_groups(pilot: "Pilot") -> tuple[Floats, Floats]:
    """The information and the excess. Scores are summed by subject, so that a wrong correlation gains nothing."""
    model, equation, state = pilot.model, pilot.equation, pilot.state
    groups, matrix, clusters = model.design.groups, model.design.matrix, model.clusters
    # Classical criteria on plain independent rows keep their textbook charges.
    empirical = pilot.trust is not None or model.weights is not None or not clusters.all_single
    information, variance, doubt = np.empty((3, matrix.shape[1]))
    step = max(1, _CHUNK_VALUES // len(matrix))
    for start in range(0, matrix.shape[1], step):
        part = slice(start, start + step)
        block = matrix[:, part]
        white = equation.precision.whiten(block if state.gain is None else block * state.gain[:, None])
        information[part] = np.vecdot(white.T, white.T)
        if empirical:
            scores = clusters.weighted_totals(block, state.score).T
            squares = (scores - scores.mean(axis=1, keepdims=True)) ** 2
            variance[part], doubt[part] = squares.sum(axis=1), squares.var(axis=1) * clusters.count
    slope = max(equation.expected_slopes(state).mean(), 1e-6)
    information = np.maximum(groups.total(information), 1e-12) * slope
    excess = np.ones(len(information))
    if empirical:
        expected = pilot.dispersion * information * max(pilot.n_rows - pilot.n_fitted, 1) / pilot.n_rows
        ratio, error = groups.total(variance) / expected, np.sqrt(groups.total(doubt)) / expected
        # Keeping only estimates above one would overstate them, so a large one gives up its standard error.
        excess = np.maximum(ratio - error.clip(max=ratio / 3), ratio.clip(1, 1.2))
    return information / groups.sizes / equation.n, excess
