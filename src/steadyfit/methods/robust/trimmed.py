"""A high-breakdown linear fit: trimmed least squares from a few deterministic subsets of central rows."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.gram import KeptGram
from steadyfit.model.distance import Distances, thinned
from steadyfit.parts.scales import median, taper, trimmed_scale
from steadyfit.solve.cholesky import solve_positive
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.compiled import kernel

_MOST_NEIGHBOURS = 80
# Trimmed rows keep a trace of weight. Where they alone hold a rare factor level, it takes their middle value.
_TRACE = 1e-7
_WELL_DETERMINED = 1e-2


def _determined_fit(cross: KeptGram, y: Floats, weights: Floats) -> Floats | None:
    """Weighted least squares. None unless these rows determine the fit so well that no trace would matter."""
    gram, theta = cross.under(weights), (weights * y) @ cross.matrix
    least = _WELL_DETERMINED * gram.diagonal()
    return theta if solve_positive(gram, theta) and (gram.diagonal() ** 2 > least).all() else None


def _nudged_fit(matrix: Floats, y: Floats, weights: Floats) -> Floats:
    roots = np.sqrt(weights)
    rooted = matrix.T * roots
    gram = rooted @ rooted.T
    gram.ravel()[:: len(gram) + 1] += 1e-13 * gram.diagonal() + 1e-30
    return np.linalg.solve(gram, rooted @ (y * roots))


def central_rows(distances: Distances, n_columns: int) -> Flags:
    """Rows that cannot be leverage points, provided that enough remain to fit."""
    core = distances.within(constants.CENTRAL) & ~distances.extreme
    least = min(len(core), max(len(core) // 2, 2 * n_columns))
    return core if core.sum() >= least else distances.squared <= np.sort(distances.squared)[least - 1]


def trimmed_fit(matrix: Floats, y: Floats, core: Flags, squared: Floats, floor: float) -> Floats:
    """Candidates are compared on the `core` rows alone, where a far clump of leverage points has no vote.

    `squared` holds the rows' distances in the covariates.
    """
    width = matrix.shape[1]
    kept = min(int(core.sum()), (int(core.sum()) + width) // 2 + 1)
    trace, cross = _TRACE / (1 + np.einsum("ij,ij->i", matrix, matrix) / width), KeptGram(np.asfortranarray(matrix))

    def refit(weights: Floats, sizes: Floats, scale: float) -> tuple[Floats, Floats]:
        if (theta := _determined_fit(cross, y, 1.0 * weights)) is None:
            # No huge residual or covariate can make up for a weight that shrinks with both.
            theta = _nudged_fit(matrix, y, weights + trace / (1 + sizes / scale))
        return theta, np.abs(y - matrix @ theta)

    def concentrate(sizes: Floats, steps: int) -> Floats:
        for _ in range(steps):
            cut = max(np.partition(sizes[core], kept - 1)[kept - 1] * (1 + 1e-9), floor)
            sizes = refit(core * (sizes <= cut), sizes, cut)[1]
        return sizes

    centered = y - median(y[core])
    deviations = np.abs(centered)
    spread = trimmed_scale(deviations[core], 1, floor)
    plausible = core & (deviations < constants.PLAUSIBLE * spread)
    subsets = [plausible, plausible & (squared <= median(squared))]
    white, fitted = _whiten(matrix[plausible], centered[plausible] / spread)
    room, votes = _elbow_room(white, white[:, -1] + fitted), 1.0 * core
    # A fit through a tight clump has many tiny residuals, so near-copies of one row share their vote.
    votes[plausible] = np.minimum((room + 1e-9) / (constants.TIGHT * median(room) + 1e-9), 1.0)
    for outlyingness in (np.vecdot(white, white), -room, *_skewed_projections(white, fitted)):
        subsets.append(plausible.copy())
        subsets[-1][plausible] = outlyingness <= np.partition(outlyingness, (k := 2 * len(outlyingness) // 3))[k]
    candidates = [concentrate(refit(subset, deviations, spread)[1], 2) for subset in subsets]
    cap = constants.TRIMMED_CAP * max(min(median(sizes[core]) for sizes in candidates), floor)
    sizes = concentrate(min(candidates, key=lambda sizes: float(votes @ np.minimum(sizes, cap) ** 2)), 2)
    for _ in range(3):
        scale = trimmed_scale(sizes[core], width, floor)
        theta, sizes = refit(core * taper(sizes / scale, *constants.TRIMMED), sizes, scale)
    return theta


def _whiten(matrix: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The (x, y) rows with an identity covariance, the residual last; and the standardized fitted values."""
    joint = np.column_stack((matrix[:, 1:], y))
    joint -= joint.mean(axis=0)
    gram = joint.T @ joint / len(joint)
    gram.ravel()[:: len(gram) + 1] += 1e-9 * gram.diagonal() + 1e-30
    white = joint @ np.linalg.inv(np.linalg.cholesky(gram)).T
    # A lone far row, such as a rare level, would claim every direction for itself.
    white *= np.sqrt(np.minimum((2 * len(gram) + 20) / np.maximum(np.vecdot(white, white), 1e-300), 1.0))[:, None]
    fitted = white[:, :-1] @ (joint[:, -1] @ white[:, :-1])
    return white, fitted / max(fitted.std(), 1e-300)


def _elbow_room(white: Floats, key: Floats) -> Floats:
    """Each row's squared distance to its nearest sixteenth. Whitening brings a clump in, but leaves it tight."""
    peers = white[thinned(key, _MOST_NEIGHBOURS)]
    nearest = _smallest(white @ (-2 * peers.T), np.vecdot(peers, peers), len(peers) // 16 + (len(peers) > 1))
    return np.maximum(nearest + np.vecdot(white, white), 0.0)


@kernel
def _smallest(values: Floats, added: Floats, rank: int) -> Floats:
    """In each row of `values + added`, the one of this low rank."""
    least, carried = np.empty((rank + 1, len(values))), np.empty(len(values))
    least[:] = np.inf
    for j in range(len(added)):
        for i in range(len(values)):
            carried[i] = values[i, j] + added[j]
        for own in least:
            for i in range(len(values)):
                own[i], carried[i] = (carried[i], own[i]) if carried[i] < own[i] else (own[i], carried[i])
    return least[rank]


def _skewed_projections(white: Floats, fitted: Floats) -> list[Floats]:
    """A shifted group makes some direction skewed, however much it has inflated the covariance."""
    projections = np.column_stack([first * white[:, -1] + second * fitted for first in (1, -1) for second in (1, -1)])
    for _ in range(8):
        directions = white.T @ np.maximum(projections, 0) ** 2
        projections = white @ (directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300))
    agreement = np.triu(projections.T @ projections / len(projections), 1)
    return list(projections.T[agreement.max(axis=0) < 0.9])
