"""Judge doubtful rows by a fit that they had no part in."""

import numpy as np

from steadyfit.methods.robust.start import trace_weights, weighted_fit
from steadyfit.methods.robust.trust import trust_of
from steadyfit.model.distance import thinned
from steadyfit.support.arrays import Flags, Floats

# The benefit of the doubt ends at this variance: a row far enough out could otherwise claim anything.
_MOST_DOUBT = 15.0
_MOST_PEERS = 200
# The variance, in squared error scales, of a clump's offset that is too small to matter however sure it is.
_CLUMP_ALLOWANCE = 0.1


def second_look(matrix: Floats, y: Floats, sizes: Floats, local: Floats, outside: Flags) -> Floats:
    """Each row's residual size in its own `local` scale, allowing for the error of predicting it.

    `y` is in common error scales, and `sizes` come from the present fit. A leverage point (`outside`) cannot
    vouch for itself, and is not blamed for being far away. Nor do rows stay rejected merely because the fit,
    lacking them, knows nothing about their corner of the data.
    """
    trust = trust_of(sizes)
    theta, gram = weighted_fit(matrix, y, trust * ~outside + trace_weights(matrix, sizes))
    doubtful = np.flatnonzero(outside | (trust < 1))
    rows, far, noise = matrix[doubtful], outside[doubtful], local[doubtful] ** 2
    solved = np.linalg.solve(gram, rows.T).T
    variances, judged = np.abs(np.vecdot(rows, solved)), sizes.copy()
    judged[doubtful] /= np.sqrt(1 + variances * (1 - trust[doubtful]) / noise)
    residuals = y[outside] - rows[far] @ theta
    judged[outside] = _far_sizes(residuals, rows[far], solved[far], variances[far], noise[far])
    return judged


def _far_sizes(residuals: Floats, rows: Floats, solved: Floats, variances: Floats, noise: Floats) -> Floats:
    """Rows that lie together and err together are judged together: each is doubtful, the clump plainly wrong."""
    allowed, lengths = np.minimum(variances, _MOST_DOUBT), np.sqrt(variances)
    sizes, peers = np.abs(residuals) / np.sqrt(noise + allowed), thinned(residuals, _MOST_PEERS)
    unsure = np.flatnonzero((np.abs(residuals) > 0.5) & (sizes < 10))
    for some in np.array_split(unsure, len(unsure) // 1000 + 1):
        alike = solved[some] @ rows[peers].T > 0.75 * np.outer(lengths[some], lengths[peers])
        alike &= np.abs(residuals[some, None] - residuals[peers]) < 3 * np.sqrt(noise[some, None])
        counts = np.maximum(alike.sum(axis=1), 1)
        error = np.sqrt(noise[some] * (1 / counts + _CLUMP_ALLOWANCE) + allowed[some])
        sizes[some] = np.maximum(sizes[some], np.abs(alike @ residuals[peers]) / counts / error)
    return sizes
