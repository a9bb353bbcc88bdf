"""A pooled logistic model of coming back after each visit, and the weights that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.support.arrays import Flags, Floats, Ints

# A faint prior on the standardized slopes keeps them finite when some history always ends in leaving.
_RIDGE = 0.05
_LEAVERS_FOR_EACH_SLOPE = 8
_MOST_INTERACTING = 50


@dataclass(frozen=True, eq=False)
class Staying:
    """Each has an entry, or a row, for each row of the sample."""

    weights: Floats  # The inverse chance of still being in the study.
    gradients: Floats  # Of the log of that chance, in the model's parameters.
    moves: Floats  # The row's share of the parameters' error.


def fit_staying(clusters: Clusters, y: Floats, trusted: Flags, covariates: Floats) -> Staying | None:
    """None if nobody leaves early. A response that is not `trusted` gives way to the subject's one before.

    The model has a level for each visit and the last response. Score tests add the earlier responses, the
    covariates, a bend in the last response, and its products with the covariates.
    """
    assert clusters.time is not None
    visit, stays = np.searchsorted(clusters.times, clusters.time), np.r_[clusters.follows[1:], False]
    shares = np.bincount(visit, stays) / np.bincount(visit)
    # Where all stay, or none does, there is no chance to estimate.
    open_visits = np.flatnonzero((shares > 0) & (shares < 1))
    if not len(rows := np.flatnonzero(np.isin(visit, open_visits))):
        return None
    last = _history(clusters, visit, y, trusted)
    before = np.where(clusters.follows, np.roll(last, 1), last)
    count = _sums_before(clusters, np.ones(len(y)))
    earlier = np.column_stack((before, (_sums_before(clusters, last) + last) / (count + 1)))[rows]
    last, covariates = _standardized(last[rows, None]), _standardized(covariates[rows])
    plain = np.hstack((earlier, covariates))
    products = last * np.hstack((last, covariates if covariates.shape[1] <= _MOST_INTERACTING else last[:, :0]))
    # A bend or a product moves the largest weights most, so it needs stronger evidence.
    limits = [
        np.full(part.shape[1], max(2 * np.log(part.shape[1]), least)) for part, least in ((plain, 2.0), (products, 6.0))
    ]
    levels = 1.0 * (visit[rows, None] == open_visits)
    candidates = _standardized(np.hstack((plain, products)))
    columns, chances, information = _forward(levels, last, candidates, np.concatenate(limits), stays[rows])

    logs, (gradients, moves) = np.zeros(len(y)), np.zeros((2, len(y), columns.shape[1]))
    logs[rows], gradients[rows] = np.log(chances), columns * (1 - chances)[:, None]
    moves[rows] = np.linalg.solve(information, columns.T * (stays[rows] - chances)).T
    return Staying(np.exp(-_sums_before(clusters, logs)), _sums_before(clusters, gradients), moves)


def _history(clusters: Clusters, visit: Ints, y: Floats, trusted: Flags) -> Floats:
    means = (np.bincount(visit, np.where(trusted, y, 0.0)) / np.maximum(np.bincount(visit, trusted), 1))[visit]
    source = np.maximum.accumulate(np.where(trusted | ~clusters.follows, np.arange(len(y)), 0))
    return np.where(trusted, y, means + np.where(trusted, y - means, 0.0)[source])


def _sums_before(clusters: Clusters, values: Floats) -> Floats:
    """Over each row's earlier rows in its subject."""
    sums = np.cumsum(values, axis=0) - values
    return sums - clusters.spread(sums[clusters.starts[:-1]])


def _standardized(columns: Floats) -> Floats:
    """A constant column becomes zero."""
    varies = np.ptp(columns, axis=0) > 0
    return (columns - columns.mean(axis=0)) / np.where(varies, columns.std(axis=0), np.inf)


def _forward(
    levels: Floats, first: Floats, candidates: Floats, limits: Floats, stays: Flags
) -> tuple[Floats, Floats, Floats]:
    """The chosen columns, their fitted chances and their information."""
    columns, room = np.hstack((levels, first)), min(stays.sum(), (~stays).sum()) / _LEAVERS_FOR_EACH_SLOPE
    while True:
        chances, information = _logistic(columns, stays, levels.shape[1])
        variances = chances * (1 - chances)
        shared, lengths = (columns.T * variances) @ candidates, variances @ candidates**2
        left = lengths - (shared * np.linalg.solve(information, shared)).sum(axis=0)
        # The margin leaves out a column that is in the model already, of which only the prior leaves a trace.
        merits = ((stays - chances) @ candidates) ** 2 / np.where(left > 2 * _RIDGE, left, np.inf) / limits
        if merits.max() <= 1 or columns.shape[1] - levels.shape[1] + 1 > room:
            return columns, chances, information
        columns = np.column_stack((columns, candidates[:, merits.argmax()]))


def _logistic(columns: Floats, stays: Flags, n_levels: int) -> tuple[Floats, Floats]:
    ridge = np.where(np.arange(columns.shape[1]) < n_levels, 1e-9, _RIDGE)
    theta, signs = np.zeros(len(ridge)), 1.0 - 2.0 * stays

    def misfit(point: Floats) -> float:
        return float(np.logaddexp(0, signs * (columns @ point)).sum() + ridge @ point**2 / 2)

    for _ in range(100):
        chances = special.expit(columns @ theta)
        information = (columns.T * (chances * (1 - chances))) @ columns + np.diag(ridge)
        step = np.linalg.solve(information, (stays - chances) @ columns - ridge * theta)
        if np.abs(step).max() < 1e-9:
            break
        limit = misfit(theta) * (1 + 1e-12)
        while misfit(theta + step) > limit:
            step /= 2
        theta = theta + step
    return chances.clip(1e-12), information
