"""A high-breakdown linear fit: trimmed least squares from a few deterministic subsets of central rows."""

import numpy as np

from steadyfit.arrays import Flags, Floats
from steadyfit.robust.distance import Distances, thinned
from steadyfit.robust.scale import median, taper, trimmed_scale

_MOST_NEIGHBOURS = 80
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
    core = distances.within(0.99) & ~distances.extreme()
    least = min(len(core), max(len(core) // 2, 2 * n_columns))
    return core if core.sum() >= least else distances.squared <= np.sort(distances.squared)[least - 1]


def trimmed_fit(matrix: Floats, y: Floats, core: Flags, squared: Floats, floor: float) -> Floats:
    """Candidates are compared on the `core` rows alone, where a far clump of leverage points has no vote.

    `squared` holds the rows' distances in the covariates.
    """
    width = matrix.shape[1]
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
        return float(np.mean(np.minimum(sizes[core], 2 * cut) ** 2)), sizes

    centered = y - median(y[core])
    deviations = np.abs(centered)
    spread = trimmed_scale(deviations[core], 1, floor)
    plausible = core & (deviations < 4 * spread)
    subsets = [plausible, plausible & (squared <= median(squared))]
    for outlyingness in _suspicions(matrix[plausible], centered[plausible] / spread):
        subsets.append(plausible.copy())
        subsets[-1][plausible] = outlyingness <= np.partition(outlyingness, (k := 2 * len(outlyingness) // 3))[k]
    starts = [refit(subset, deviations, spread)[1] for subset in subsets]
    sizes = min((concentrate(sizes, 2) for sizes in starts), key=lambda candidate: candidate[0])[1]
    sizes = concentrate(sizes, 2)[1]
    for _ in range(3):
        scale = trimmed_scale(sizes[core], width, floor)
        theta, sizes = refit(core * taper(sizes / scale, 2.25, 3.25), sizes, scale)
    return theta


def _suspicions(matrix: Floats, y: Floats) -> list[Floats]:
    """Orderings of the whitened (x, y) rows in which outliers that mask each other come last.

    A shifted group makes some direction skewed, however much it has inflated the covariance.
    """
    joint = np.column_stack((matrix[:, 1:], y))
    joint -= joint.mean(axis=0)
    gram = joint.T @ joint / len(joint)
    gram.ravel()[:: len(gram) + 1] += 1e-9 * gram.diagonal() + 1e-30
    white = joint @ np.linalg.inv(np.linalg.cholesky(gram)).T
    # A lone far row, such as a rare level, would claim every direction for itself.
    lengths = np.vecdot(white, white)
    white *= np.sqrt(np.minimum((2 * len(gram) + 20) / np.maximum(lengths, 1e-300), 1.0))[:, None]
    fitted = white[:, :-1] @ (joint[:, -1] @ white[:, :-1])
    fitted /= max(fitted.std(), 1e-300)
    projections = np.column_stack(
        (white[:, -1] + fitted, white[:, -1] - fitted, -white[:, -1] + fitted, -white[:, -1] - fitted)
    )
    projections = np.maximum(projections, 0)
    for _ in range(8):
        directions = white.T @ projections**2
        projections = white @ (directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300))
        signed, projections = projections, np.maximum(projections, 0)
    agreement = np.triu(signed.T @ signed / len(signed), 1)
    # A tight clump is near the centre once whitened, but each of its rows has close neighbours.
    peers = white[thinned(y, _MOST_NEIGHBOURS)]
    gaps = np.vecdot(peers, peers) - 2 * white @ peers.T
    crowding = -np.partition(gaps, len(peers) // 16, axis=1)[:, len(peers) // 16] - np.vecdot(white, white)
    return [lengths, crowding, *signed.T[agreement.max(axis=0) < 0.9]]
