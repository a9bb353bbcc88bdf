"""How far each row is believed, given its residual."""

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.families import Family
from steadyfit.parts.scales import median, taper, trimmed_scale
from steadyfit.support.arrays import Flags, Floats

FULL, NONE = 2.75, 4.0
# A row with less trust than this is reported as an outlier.
OUTLIER_TRUST = 0.5
_MOST_SCALE_FEATURES = 3


def trust_of(sizes: Floats) -> Floats:
    """From the size of a residual in error scales."""
    return taper(sizes, FULL, NONE)


def lost_slope(sizes: Floats) -> Floats:
    """How much less than its trust a row resists a move of the fit, because the move changes its trust."""
    return np.where((sizes > FULL) & (sizes < NONE), sizes / (NONE - FULL), 0.0)


def scale_features(columns: Floats) -> Floats:
    """What the error's size may depend on: each standardized column, and its distance from the centre."""
    bounded = columns.clip(-2.5, 2.5)
    return np.hstack((bounded, np.abs(bounded)))


def learn_local_scale(sizes: Floats, features: Floats, usable: Flags) -> tuple[list[int], Floats]:
    """A log-linear model of the residuals' size, on the few features for which the evidence is strong.

    Returns their numbers and the coefficients, the constant first. Rows are trimmed by their own local
    scale, so gross outliers never enter while an honest noisy end is won back round by round.
    """
    sizes, squares = sizes / np.sqrt(2 / np.pi), features**2
    chosen: list[int] = []
    basis, coefficients, local = np.ones((len(sizes), 1)), np.zeros(1), np.ones(len(sizes))
    threshold = 2 * np.log(features.shape[1]) + 6
    for _ in range(_MOST_SCALE_FEATURES):
        ratio = sizes / local
        weights = usable * trust_of(ratio * np.sqrt(2 / np.pi))
        if weights.sum() < 10 * basis.shape[1] + 10:
            break
        ratio = np.minimum(ratio, 2 * NONE)
        excess = ratio - weights @ ratio / weights.sum()
        weighted = basis.T * weights
        # The features' sums of squares after regression on the basis, without forming the residuals.
        shared = weighted @ features
        explained = np.linalg.lstsq(weighted @ basis, shared)[0]
        information = (weights @ squares - np.vecdot(shared.T, explained.T)).clip(0) + 1e-6
        pull = (weights * excess) @ features - (weighted @ excess) @ explained
        evidence = pull**2 / (information * (weights @ excess**2 / weights.sum()) + 1e-9)
        if evidence.max() < threshold:
            break
        chosen.append(int(evidence.argmax()))
        basis, coefficients = np.column_stack((basis, features[:, chosen[-1]])), np.append(coefficients, 0.0)
        for _ in range(8):
            ratio = sizes / local
            weighted = basis.T * (usable * trust_of(ratio * np.sqrt(2 / np.pi)))
            coefficients += np.linalg.lstsq(weighted @ basis, weighted @ (np.minimum(ratio, 2 * NONE) - 1))[0]
            local = np.exp((basis @ coefficients).clip(-4, 5))
    return chosen, coefficients


def by_association(leverage: Floats, trust: Floats, far: Flags) -> Floats:
    """Where many far rows prove bad, the others probably fit by luck, and lose most of their leverage weight."""
    bad_share = (1 - trust[far]).sum() / (far.sum() + 3)
    return np.where(far, leverage * max(float(taper(bad_share, 0.15, 0.45)), 0.02), leverage)


def subject_weights(standardized: Floats, precision: Precision, trust: Floats) -> Floats:
    """For each row, the weight of its subject: Huber's, on the length of the subject's whitened residuals."""
    clusters = precision.clusters
    misfit, visits = clusters.total(precision.whiten(standardized) ** 2), clusters.total(trust)
    df = np.maximum(visits, 1.0)
    # The cube root of chi-squared over its degrees of freedom is nearly Gaussian (Wilson and Hilferty).
    mean, deviation = 1 - 2 / (9 * df), np.sqrt(2 / (9 * df))
    scores = ((np.cbrt(misfit / df) - mean) / deviation)[visits > 1.5]
    # Where subjects plainly differ in noise, as under heavy tails, the noisier half is weighed down.
    unequal = (scores.var() - 1) * np.sqrt(len(scores) / 2) if len(scores) > 5 else 0.0
    limit = df * (mean + deviation * np.clip(2 - 0.8 * (unequal - 2), -0.5, 2)) ** 3
    weights = np.sqrt(np.minimum(limit / np.maximum(misfit, 1e-300), 1.0))
    return clusters.spread(np.where(clusters.sizes > 1, weights, 1.0))


def sizes_within(standardized: Floats, clusters: Clusters, usable: Flags) -> Floats:
    """How far each row is from its subject's `usable` rows, which a high correlation can make far more telling.

    The yardstick is generous, since subjects also differ in their trends.
    """
    gaps = np.zeros(len(standardized))
    for rows in clusters.by_size():
        counts = usable[rows].sum(axis=1, keepdims=True)
        rows, counts = rows[counts[:, 0] > 2], counts[counts[:, 0] > 2]
        ordered = np.sort(np.where(usable[rows], standardized[rows], np.inf), axis=1)
        middle = np.take_along_axis(ordered, np.hstack(((counts - 1) // 2, counts // 2)), axis=1)
        gaps[rows] = np.abs(standardized[rows] - middle.mean(axis=1, keepdims=True))
    apart = gaps[usable & (gaps > 0)]
    return gaps / (3 * trimmed_scale(apart, 0, 0.01)) if len(apart) > 20 else 0 * gaps


def count_sizes(y: Floats, mean: Floats, n_fitted: int) -> tuple[Floats, tuple[float, float]]:
    """Negative binomial deviance residuals, and the a and b in `variance = mean * (a + b mean)`.

    That form covers both usual kinds of overdispersion.
    """
    pearson = ((y - mean) ** 2 / mean).clip(max=1e12)
    freedom = len(y) / max(len(y) - n_fitted, 1)
    ratio = np.full(len(y), max(median(_count_deviance(y, mean, np.ones(len(y)))) / 0.455, 1.0))
    for _ in range(5):
        trust = trust_of(np.sqrt(_count_deviance(y, mean, ratio)))
        weights = trust / ratio**2 + 1e-300
        excess, level = pearson * freedom - 1, np.average(mean, weights=weights)
        average, spread = np.average(excess, weights=weights), weights @ (mean - level) ** 2
        slope = weights @ ((mean - level) * excess) / spread if spread > 1e-12 * level**2 * weights.sum() else 0.0
        slope = np.clip(slope, 0.0, max(average, 0.0) / level)
        constant = 1 + max(average - slope * level, 0.0)
        ratio = constant + slope * mean
    return np.sqrt(_count_deviance(y, mean, ratio)), (float(constant), float(slope))


def _count_deviance(y: Floats, mean: Floats, ratio: Floats) -> Floats:
    """Where events are rare, only the surprise beyond one event counts: rejecting those would bias the rate."""
    shape = mean / np.maximum(ratio - 1, 1e-6)

    def half(count: Floats | float) -> Floats:
        own = count * np.log(np.maximum(count, 1.0) / mean)
        return own - (count + shape) * np.log((count + shape) / (mean + shape))

    return 2 * np.maximum(half(y) - ((y > 0) & (mean < 1)) * half(1.0), 0.0)


def binary_sizes(y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """Deviance residuals, and the weight that the equation gives each row.

    Distrusting only the surprising label would inflate the slopes. Correcting for that comes to weighing a row
    by the trust that its less likely label would get, whichever label it has. A label that is rare everywhere
    is a surprise only as far as it is rarer here.
    """
    event_share = (y.sum() + 0.5) / (len(y) + 1)
    usual = np.minimum(2 * np.where(eta > 0, 1 - event_share, event_share), 1.0)
    surprise = np.sqrt(2 * np.maximum(np.logaddexp(0, np.abs(eta)) + np.log(usual), 0.0))
    sizes = np.where((eta > 0) == (y > 0), np.sqrt(2 * np.logaddexp(0, -np.abs(eta))), surprise)
    # The floor keeps rows in play that alone prevent separation.
    return sizes, np.maximum(taper(surprise, 2.25, 3.5), 0.01)


def link_sizes(family: Family, y: Floats, eta: Floats, n_fitted: int) -> Floats:
    return (binary_sizes(y, eta) if family.labelled else count_sizes(y, family.link.inverse(eta), n_fitted))[0]
