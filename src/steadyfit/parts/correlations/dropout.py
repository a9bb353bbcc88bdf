"""Whether the visits that are missing depend on the responses before them."""

import numpy as np

from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.scheduled import MOST_LIKELIHOOD_OCCASIONS

_PERIODS = 10


def leaving_follows_residuals(residuals: Residuals, suspected: bool = False) -> bool:
    """A score test of missing the next visit, against a row's residual and against its change since the last.

    Rows are compared with others of their time. Without a schedule, the event is being the subject's last row.
    Less evidence suffices where it is already `suspected`.
    """
    clusters, values, time = residuals.clusters, residuals.values, residuals.clusters.time
    assert time is not None
    missed = ~np.r_[clusters.follows[1:], False]
    if len(clusters.times) <= MOST_LIKELIHOOD_OCCASIONS:
        period = np.searchsorted(clusters.times, time)
        missed[:-1] |= np.diff(period) > 1
    else:
        period = np.searchsorted(np.quantile(time, np.arange(1, _PERIODS) / _PERIODS), time)
    weights = residuals.weights

    def centred(column: np.ndarray) -> np.ndarray:
        return column - (np.bincount(period, weights * column) / (np.bincount(period, weights) + 1e-300))[period]

    change = np.diff(values, prepend=0) * clusters.follows * np.roll(residuals.trust, 1)
    scores = clusters.total((weights * centred(1.0 * missed) * np.array([centred(values), centred(change)])).T)
    limit = 2.0 if suspected else 2.5
    return bool((np.abs(scores.sum(axis=0)) > limit * np.linalg.norm(scores, axis=0) + 1e-8).any())
