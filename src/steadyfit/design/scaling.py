"""Centre and scale columns, and make groups orthonormal."""

from itertools import pairwise

import numpy as np

from steadyfit.parts.scales import center_and_spread, median
from steadyfit.solve.banded import Banded
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import for_kernel, inlined, kernel
from steadyfit.support.products import stacked_products

# Robust moments pull values in to this many robust spreads of the median.
REACH = 5.0
ROUNDING, FAR_BEYOND_ROUNDING = 1e-7, 1e6
_CHUNK_VALUES = 1 << 17


def _anchor_and_spread(columns: Floats, counts: Floats | None) -> tuple[Floats, Floats]:
    """Values that differ by rounding alone count as ties, or a dummy with such noise would take the noise's scale."""
    anchor, spread = center_and_spread(columns, counts)
    for j in np.flatnonzero(spread < ROUNDING * np.maximum(np.abs(anchor), 1.0)):
        deviations = np.abs(columns[:, j] - anchor[j])
        if (apart := deviations > FAR_BEYOND_ROUNDING * spread[j]).any():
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
    step = max(1, _CHUNK_VALUES // n_rows if robust else width)
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    if not x.flags.f_contiguous:
        # Transposing by blocks of rows reads each cache line once.
        for start in range(0, n_rows, 256):
            out[start : start + 256] = x[start : start + 256]
        x = out
    if not rescale:
        center = shares @ x
        np.subtract(x, center, out=out)
        return center, scale, reach
    for start in range(0, width, step):
        part = slice(start, start + step)
        source = for_kernel(x.T[part])
        # Subtracting a value of the column itself is exact, so a constant column becomes exactly zero.
        anchor, spread = _anchor_and_spread(source.T, counts) if robust else (source[:, 0].copy(), reach[part])
        center[part], scale[part] = _write(source, anchor, REACH * spread, shares, out.T[part])
        if robust:
            reach[part] = np.maximum(REACH * spread / scale[part], REACH)
    return center, scale, reach


@kernel
def _write(columns: Floats, anchors: Floats, limits: Floats, shares: Floats, out: Floats) -> tuple[Floats, Floats]:
    """Standardize by the moments of the values held within `limits` of their `anchors`, and return those moments."""
    centers, scales = np.empty(len(columns)), np.empty(len(columns))
    for j in range(len(columns)):
        column, written, anchor, limit, shift, variance = columns[j], out[j], anchors[j], limits[j], 0.0, 0.0
        for i in range(len(column)):
            shift += shares[i] * _held(column[i] - anchor, limit)
        for i in range(len(column)):
            variance += shares[i] * (_held(column[i] - anchor, limit) - shift) ** 2
        centers[j], scales[j] = (
            anchor + shift,
            np.inf if np.sqrt(variance) <= 4e-16 * abs(anchor) else np.sqrt(variance),
        )
        inverse = 1 / scales[j]
        for i in range(len(column)):
            written[i] = column[i] - anchor
        # A loop of its own, or the compiler would add the shift to the anchor first, and lose its digits.
        for i in range(len(column)):
            written[i] = (written[i] - shift) * inverse
    return centers, scales


@inlined
def _held(value: float, limit: float) -> float:
    value = limit if value > limit else value
    return -limit if value < -limit else value


def intercept_size(centers: Floats, rescale: bool) -> float:
    """Undoing the centring multiplies the intercept's violation by the centres, so it is held that much tighter."""
    return 1.0 if rescale else float(np.abs(centers).max(initial=1.0).clip(max=1e4))


def discount(columns: Floats, reach: Floats) -> Floats:
    """Row weights under which no standardized value counts for more than one at `reach`."""
    return 1 / np.maximum((np.abs(columns) / reach).max(axis=1), 1.0) ** 2


def equal_runs(sizes: Ints, n_rows: int) -> list[tuple[int, int]]:
    """Ranges of groups with one size above one, short enough to be rotated together in the cache."""
    edges = np.flatnonzero(np.diff(sizes, prepend=0, append=0)).tolist()
    return [
        (first, min(first + step, stop))
        for start, stop in pairwise(edges)
        if sizes[start] > 1
        for step in [max(1, _CHUNK_VALUES // (n_rows * int(sizes[start])))]
        for first in range(start, stop, step)
    ]


def whitening(covariance: Floats) -> Floats:
    """T such that T' covariance T is the identity, for one matrix or a stack of them."""
    variances, axes = np.linalg.eigh(covariance)
    # Directions without variance, from collinear columns, become zero columns.
    real = variances > 1e-14 * variances[..., -1:]
    return axes * np.where(real, 1 / np.sqrt(np.where(real, variances, 1.0)), 0.0)[..., None, :]


def orthonormalize(block: Floats, weights: Floats) -> Floats:
    """Rotate `block` in place to an identity covariance. Returns T, where new = old @ T. Blocks may be stacked."""
    stacked = block.mT if block.ndim == 3 else block.mT[None]
    rows = weights.reshape(len(stacked), -1)
    transforms = whitening(stacked_products(stacked, rows) / rows.shape[1])
    step = max(_CHUNK_VALUES // (stacked.size // rows.shape[1]), 1000)
    for start in range(0, rows.shape[1], step):
        stacked[..., start : start + step] = transforms.mT @ stacked[..., start : start + step]
    return transforms if block.ndim == 3 else transforms[0]


def orthonormalize_banded(block: Floats, banded: Banded, weights: Floats) -> Floats:
    """`orthonormalize`, for a `block` that equals `banded`."""
    transform = whitening(banded.cross_products(banded, weights) / len(block))
    (banded @ transform).write(block)
    return transform
