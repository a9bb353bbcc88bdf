"""What families need of their distributions: the mean of a clipped Pearson residual, and a shape's estimate."""

import numpy as np
from scipy import special

from steadyfit.support.arrays import Floats

# Stands for a Poisson distribution.
LARGEST_SHAPE = 1e12
_LEAST_SHAPE = 1e-4


def clipped_poisson_mean(mean: Floats, c: float) -> Floats:
    # Past this mean the correction is below 2e-5, and its terms cancel to rounding noise.
    mean = np.minimum(mean, 1e7)
    deviation = np.sqrt(mean)
    low, high = np.floor(mean - c * deviation), np.floor(mean + c * deviation)
    reachable = low >= 0
    low = np.maximum(low, 0)

    def mass(count: Floats) -> Floats:
        return np.exp(count * np.log(mean) - mean - special.gammaln(count + 1))

    tails = special.pdtrc(high, mean) - reachable * special.pdtr(low, mean)
    return c * tails + deviation * (reachable * mass(low) - mass(high))


def clipped_negative_binomial_mean(mean: Floats, shape: float, c: float) -> Floats:
    if shape > 1e7:
        return clipped_poisson_mean(mean, c)
    mean = np.minimum(mean, 1e7)
    deviation = np.sqrt(mean + mean**2 / shape)

    def up_to(count: Floats, size: float) -> Floats:
        return (count >= 0) * special.betainc(size, np.maximum(count, 0) + 1, shape / (shape + mean))

    low, high = np.floor(mean - c * deviation), np.floor(mean + c * deviation)
    below, not_above = up_to(low, shape), up_to(high, shape)
    # A count times its mass is the mean times the mass of one less, at a shape larger by one.
    middle = up_to(high - 1, shape + 1) - up_to(low - 1, shape + 1) - (not_above - below)
    return c * (1 - not_above - below) + mean * middle / deviation


def clipped_gamma_mean(shape: float, c: float) -> float:
    root = np.sqrt(shape)
    ends = np.array([max(shape - c * root, 0.0), shape + c * root])
    chances, shares = special.gammainc(shape, ends), special.gammainc(shape + 1, ends)
    return float(c * (1 - chances.sum()) + root * np.diff(shares - chances)[0])


def negative_binomial_shape(y: Floats, mean: Floats, weights: Floats | None) -> float:
    """By maximum likelihood, with the means held fixed."""
    from scipy.optimize import brentq

    weights = np.ones(len(y)) if weights is None else weights
    counts, places = np.unique(y, return_inverse=True)
    totals = np.bincount(places, weights)

    def score(log_shape: float) -> float:
        shape = np.exp(log_shape)
        of_counts = totals @ (special.digamma(counts + shape) - special.digamma(shape))
        return float(of_counts + weights @ ((mean - y) / (mean + shape) - np.log1p(mean / shape)))

    # Beyond this shape the extra variance is negligible, and the score is rounding error.
    ends = np.log([_LEAST_SHAPE, min(1e4 * max(np.average(y, weights=weights), 1.0), 0.1 * LARGEST_SHAPE)])
    if score(ends[0]) <= 0:
        return _LEAST_SHAPE
    return LARGEST_SHAPE if score(ends[1]) >= 0 else float(np.exp(brentq(score, *ends, xtol=1e-11)))
