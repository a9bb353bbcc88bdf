"""Whether the visits that are missing depend on the responses before them."""

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.scheduled import MOST_LIKELIHOOD_OCCASIONS
from steadyfit.support.arrays import Flags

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


def is_scheduled(clusters: Clusters) -> bool:
    """Whether the subjects share planned visits: few times, or times that a quarter of them attend on average."""
    count = len(clusters.times)
    attendance = clusters.n_rows / count
    return attendance >= 2 and (count <= MOST_LIKELIHOOD_OCCASIONS or attendance >= clusters.count / 4)


def left_early(clusters: Clusters) -> Flags:
    """For each subject, whether it misses the last visit; without a schedule, the last two usual gaps of time."""
    assert clusters.time is not None
    slack = 0.0 if is_scheduled(clusters) else 2 * np.median(clusters.gaps)
    return clusters.time[clusters.starts[1:] - 1] < clusters.times[-1] - slack
