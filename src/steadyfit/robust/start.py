"""A high-breakdown linear fit: trimmed least squares from a few deterministic subsets of central rows."""

import numpy as np

from steadyfit.arrays import Flags, Floats
from steadyfit.robust.distance import Distances, thinned
from steadyfit.robust.scale import median, taper, trimmed_scale

_START_ROWS = 2000
# Trimmed rows keep a trace of weight. Where they alone hold a rare factor level, it takes their middle value.
_TRACE = 1e-7


def weighted_fit(matrix: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted least squares, and its cross-product matrix."""
    roots = np.sqrt(weights)
    rooted = matrix.T * roots
    gram = rooted @ rooted.T
    gram.ravel()[:: len(gram) + 1] += 1e-13 * gram.diagonal() + 1e-30
    return np.linalg.solve(gram, rooted @ (y * roots)), gram


def trace_weights(matrix: Floats, sizes: Floats) -> Floats:
    """Tiny weights that no huge residual or covariate can make up for."""
    return _TRACE / (1 + sizes) / (1 + np.einsum("ij,ij->i", matrix, matrix) / matrix.shape[1])


def central_rows(distances: Distances, n_columns: int) -> Flags:
    """Rows that cannot be leverage points, provided that enough remain to fit."""
    core = distances.within(0.99)
    least = min(len(core), max(len(core) // 2, 2 * n_columns))
    return core if core.sum() >= least else distances.squared <= np.sort(distances.squared)[least - 1]


def trimmed_fit(matrix: Floats, y: Floats, distances: Distances, floor: float) -> Floats:
    """Candidates are compared on the central rows alone, where a tight clump of leverage points has no vote."""
    width = matrix.shape[1]
    rows = thinned(y, max(_START_ROWS, 10 * width))
    core, squared = central_rows(distances, width)[rows], distances.squared[rows]
    matrix, y = np.asfortranarray(matrix[rows]), y[rows]
    kept = min(int(core.sum()), (int(core.sum()) + width) // 2 + 1)
    trace = trace_weights(matrix, np.zeros(len(y)))

    def refit(weights: Floats, sizes: Floats, scale: float) -> tuple[Floats, Floats]:
        theta = weighted_fit(matrix, y, weights + trace / (1 + sizes / scale))[0]
        return theta, np.abs(y - matrix @ theta)

    def concentrate(sizes: Floats, steps: int) -> tuple[float, Floats]:
        for step in range(steps + 1):
            cut = max(np.partition(sizes[core], kept - 1)[kept - 1] * (1 + 1e-9), floor)
            if step < steps:
                sizes = refit(core * (sizes <= cut), sizes, cut)[1]
        return float(np.mean(np.minimum(sizes[core], cut) ** 2)), sizes

    deviations = np.abs(y - median(y[core]))
    spread = trimmed_scale(deviations[core], 1, floor)
    plausible = core * taper(deviations / spread, 3, 4)
    joint = squared + (deviations / spread) ** 2 * max(distances.df / 2, 1)
    subsets = (
        plausible,
        core * (joint <= np.sort(joint[core])[kept - 1]),
        plausible * (squared <= median(squared)),
    )
    starts = [refit(subset, deviations, spread)[1] for subset in subsets]
    sizes = min((concentrate(sizes, 2) for sizes in starts), key=lambda candidate: candidate[0])[1]
    sizes = concentrate(sizes, 3)[1]
    for _ in range(4):
        scale = trimmed_scale(sizes[core], width, floor)
        theta, sizes = refit(core * taper(sizes / scale, 2.5, 3.5), sizes, scale)
    return theta


def held_out_residuals(matrix: Floats, y: Floats, trust: Floats, outside: Flags, sizes: Floats) -> Floats:
    """Residuals of the `outside` rows from a fit to the others, shrunk by the error of that extrapolation.

    A leverage point then cannot vouch for itself, and an honest one is not blamed for being far away.
    """
    theta, gram = weighted_fit(matrix, y, trust * ~outside + trace_weights(matrix, sizes))
    rows = matrix[outside]
    return (y[outside] - rows @ theta) / np.sqrt(1 + np.abs(np.vecdot(rows, np.linalg.solve(gram, rows.T).T)))
