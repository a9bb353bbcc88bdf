"""A pooled logistic model of coming back after each visit, and the weights that follow from it."""

from dataclasses import dataclass
from typing import NamedTuple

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
    last, levels = _standardized(last[rows, None]), 1.0 * (visit[rows, None] == open_visits)
    candidates = _candidates(last, earlier, _standardized(covariates[rows]), _groups(clusters, covariates))
    columns, chances, information = _forward(levels, last, candidates, stays[rows])

    logs, (gradients, moves) = np.zeros(len(y)), np.zeros((2, len(y), columns.shape[1]))
    logs[rows], gradients[rows] = np.log(chances), columns * (1 - chances)[:, None]
    moves[rows] = np.linalg.solve(information, columns.T * (stays[rows] - chances)).T
    return Staying(np.exp(-_sums_before(clusters, logs)), _sums_before(clusters, gradients), moves)


class _Candidates(NamedTuple):
    columns: Floats
    limits: Floats  # The score statistic that each must exceed.
    margins: Ints  # The column that each brings with it: a product's covariate, and otherwise itself.


def _groups(clusters: Clusters, covariates: Floats) -> Flags:
    """The columns that split the subjects in two, as a trial's arm does."""
    two_valued = ((covariates == covariates.min(axis=0)) | (covariates == covariates.max(axis=0))).all(axis=0)
    return two_valued & (covariates == clusters.spread(covariates[clusters.starts[:-1]])).all(axis=0)


def _candidates(last: Floats, earlier: Floats, covariates: Floats, groups: Flags) -> _Candidates:
    """A needless column costs little, and a missing one biases the estimates, so with few the limit is AIC's.

    Bends and products move the largest weights most, and need stronger evidence. A product with a group does not:
    leaving for different reasons in two arms is what biases their difference.
    """
    width = covariates.shape[1]
    crossed = np.flatnonzero(groups | (width <= _MOST_INTERACTING))
    columns = _standardized(np.hstack((covariates, earlier, last**2, last * covariates[:, crossed])))
    strict = np.r_[np.zeros(width + earlier.shape[1], dtype=bool), True, ~groups[crossed]]
    limits = np.where(strict, max(2 * np.log(strict.sum()), 6.0), max(2 * np.log((~strict).sum() / 5), 2.0))
    return _Candidates(columns, limits, np.r_[np.arange(len(strict) - len(crossed)), crossed])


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


def _forward(levels: Floats, last: Floats, candidates: _Candidates, stays: Flags) -> tuple[Floats, Floats, Floats]:
    """The chosen columns, their fitted chances and their information."""
    offered, room = candidates.columns, min(stays.sum(), (~stays).sum()) / _LEAVERS_FOR_EACH_SLOPE
    chosen = np.zeros(offered.shape[1], dtype=bool)
    while True:
        columns = np.hstack((levels, last, offered[:, chosen]))
        chances, information = _logistic(columns, stays, levels.shape[1])
        variances = chances * (1 - chances)
        shared = (columns.T * variances) @ offered
        left = variances @ offered**2 - (shared * np.linalg.solve(information, shared)).sum(axis=0)
        # Of a column that the model already spans, only the prior leaves a trace.
        merits = ((stays - chances) @ offered) ** 2 / np.where(left > 2 * _RIDGE, left, np.inf) / candidates.limits
        best = int(np.argmax(merits * ~chosen))
        if chosen[best] or merits[best] <= 1 or chosen.sum() + 2 > room:
            return columns, chances, information
        chosen[[best, candidates.margins[best]]] = True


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
