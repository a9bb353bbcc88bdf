"""Centre and scale columns, and make groups orthonormal."""

import numpy as np

from steadyfit.parts.scales import center_and_spread, median
from steadyfit.support.arrays import Floats

# Robust moments pull values in to this many robust spreads of the median.
_REACH = 5.0
_ROUNDING, _FAR_BEYOND_ROUNDING = 1e-7, 1e6
_CHUNK_VALUES = 1 << 17


def _mean(columns: Floats, weights: Floats | None) -> Floats:
    weights = np.ones(len(columns)) if weights is None else weights
    return weights @ columns / weights.sum()


def _anchor_and_spread(columns: Floats, counts: Floats | None) -> tuple[Floats, Floats]:
    """Values that differ by rounding alone count as ties, or a dummy with such noise would take the noise's scale."""
    anchor, spread = center_and_spread(columns, counts)
    for j in np.flatnonzero(spread < _ROUNDING * np.maximum(np.abs(anchor), 1.0)):
        deviations = np.abs(columns[:, j] - anchor[j])
        if (apart := deviations > _FAR_BEYOND_ROUNDING * spread[j]).any():
            spread[j] = median(deviations[apart], None if counts is None else counts[apart])
    return anchor, spread


def standardize(
    x: Floats, out: Floats, weights: Floats | None, robust: bool, rescale: bool = True, counts: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Write the standardized columns of `x` to `out`, a few at a time so that they stay in the cache.

    Returns their centres, their scales (infinite for a constant column, which becomes zeros) and their reaches: how
    far a standardized value may lie from zero before robust moments discount it.
    """
    n_rows, width = x.shape
    center, scale, reach = np.zeros(width), np.ones(width), np.full(width, np.inf)
    step = max(1, _CHUNK_VALUES // n_rows)
    if not x.flags.f_contiguous:
        # Transposing by blocks of rows reads each cache line once.
        for start in range(0, n_rows, 256):
            out[start : start + 256] = x[start : start + 256]
        x = out
    if not rescale:
        center = _mean(x, weights)
        np.subtract(x, center, out=out)
        return center, scale, reach
    for start in range(0, width, step):
        part = slice(start, start + step)
        source, block = x[:, part], out[:, part]
        # Subtracting a value of the column itself is exact, so a constant column becomes exactly zero.
        anchor, spread = _anchor_and_spread(source, counts) if robust else (source[0].copy(), np.inf)
        np.subtract(source, anchor, out=block)
        bounded = block.clip(-_REACH * spread, _REACH * spread) if robust else block
        shift = _mean(bounded, weights)
        deviation = np.sqrt(_mean((bounded - shift) ** 2, weights))
        deviation[deviation <= 4e-16 * np.abs(anchor)] = np.inf
        block -= shift
        block *= 1 / deviation
        center[part], scale[part] = anchor + shift, deviation
        if robust:
            reach[part] = np.maximum(_REACH * spread / deviation, _REACH)
    return center, scale, reach


def discount(columns: Floats, reach: Floats) -> Floats:
    """Row weights under which no standardized value counts for more than one at `reach`."""
    return 1 / np.maximum((np.abs(columns) / reach).max(axis=1), 1.0) ** 2


def orthonormalize(block: Floats, weights: Floats) -> Floats:
    """Rotate `block` in place to an identity covariance. Returns T, where new = old @ T."""
    variances, axes = np.linalg.eigh((block.T * weights) @ block / len(block))
    # Directions without variance, from collinear columns, become zero columns.
    real = variances > 1e-14 * variances[-1]
    transform = axes * np.where(real, 1 / np.sqrt(np.where(real, variances, 1.0)), 0.0)
    block[:] = (transform.T @ block.T).T
    return transform
