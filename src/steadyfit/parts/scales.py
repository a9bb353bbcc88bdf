"""Robust centres and scales."""

from typing import Any

import numpy as np

from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.compiled import for_kernel, helper, kernel

MAD_TO_SD = 1.4826
_TIE = 1e-8
_MANY_VALUES = 1500
# The variance of a standard normal under `taper(t, 2, 3)`.
_TRIMMED_VARIANCE = 0.89924


def quantile(values: Floats, shares: Any, counts: Floats | None = None) -> Any:
    """Of a vector. Here and below, `counts` give the answer for rows repeated that many times."""
    if counts is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    rank = np.asarray(shares) * (ends[-1] - 1)
    below, above = (values[order[np.searchsorted(ends, at, side="right")]] for at in (np.floor(rank), np.ceil(rank)))
    return below + (above - below) * (rank % 1)


def average(values: Floats, weights: Floats) -> Any:
    """Of a vector. NumPy's checks take longer than a short sum, and its temporary longer than a long one."""
    return values @ weights / weights.sum()


def median(values: Floats, counts: Floats | None = None, is_sorted: bool = False) -> Any:
    """Along the first axis. Several times faster than NumPy's, which also searches for NaN."""
    if counts is not None:
        return np.apply_along_axis(quantile, 0, values, 0.5, counts)[()] if values.size else values.sum(axis=0)
    if is_sorted:
        return (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2
    medians = _medians(_as_rows(values), np.empty(0))[0]
    return medians[0] if values.ndim == 1 else medians


def _as_rows(values: Floats) -> Floats:
    return for_kernel(values.T).reshape(-1, len(values))


@kernel
def _medians(columns: Floats, centers: Floats) -> tuple[Floats, Flags]:
    """With `centers`, of the distances from them; then also whether each median is lost beside the largest."""
    size = columns.shape[1]
    medians, tiny, spare = np.empty(len(columns)), np.zeros(len(columns), np.bool_), np.empty((4, size + 1))
    for j in range(len(columns)):
        values = columns[j]
        if len(centers):
            column, center, values = columns[j], centers[j], spare[3, :size]
            for i in range(size):
                values[i] = abs(column[i] - center)
        near, below = _near_middle(values, spare)
        lower, upper = _select(near, size // 2 - below, spare)
        medians[j] = upper if size % 2 or lower == upper else (lower + upper) / 2
        far, limit = 0, MAD_TO_SD * medians[j] / _TIE
        for i in range(size if len(centers) else 0):
            far += values[i] >= limit
        tiny[j] = far > 0
    return medians, tiny


@helper
def _near_middle(values: Floats, spare: Floats) -> tuple[Floats, int]:
    """The values between two that a sample puts around the middle, and how many lie below. If it misses, all."""
    size, near = len(values), spare[2]
    if size < _MANY_VALUES:
        return values, 0
    count = int(size ** (2 / 3))
    for i in range(count):
        near[i] = values[i * (size // count)]
    margin = int(1.3 * np.sqrt(count))
    low = _select(near[:count], count // 2 - margin, spare)[1]
    high = _select(near[:count], count // 2 + margin, spare)[1]
    inside = below = 0
    for i in range(size):
        below += values[i] < low
    for i in range(size):
        value = near[np.uintp(inside)] = values[i]
        inside += (value >= low) & (value <= high)
    return (near[:inside], below) if below < size // 2 < below + inside else (values, 0)


@helper
def _select(values: Floats, rank: int, spare: Floats) -> tuple[float, float]:
    """The values of this rank and of the one before, by quickselect without branches.

    Each round splits the values between the two ends of one of the first two `spare` rows.
    """
    lower, side = np.nan, 0
    while True:
        count, parted = len(values), spare[side]
        a, b, c = values[count // 7], values[count // 2], values[count - 1 - count // 5]
        pivot, low, high = max(min(a, b), min(max(a, b), c)), 0, count - 1
        for i in range(count):
            value = parted[np.uintp(low)] = parted[np.uintp(high)] = values[i]
            low += value < pivot
            high -= value > pivot
        side = 1 - side
        if rank < low:
            values = parted[:low]
        elif rank > high:
            values, rank, lower = parted[high + 1 : count], rank - high - 1, pivot
        else:
            break
    if rank > low:
        return pivot, pivot
    for i in range(low):
        lower = max(lower, parted[i]) if i else parted[0]
    return lower, pivot


def mad(values: Floats, counts: Floats | None = None) -> Any:
    return MAD_TO_SD * median(np.abs(values - median(values, counts)), counts)


def center_and_spread(matrix: Floats, counts: Floats | None = None, is_sorted: bool = False) -> tuple[Floats, Floats]:
    """Each column's median and MAD; where over half its values tie, the typical distance of the others."""
    center = median(matrix, counts, is_sorted)
    if counts is None:
        middles, tiny = _medians(_as_rows(matrix), center.astype(float))
    else:
        deviations = np.abs(matrix - center)
        middles = median(deviations, counts)
        tiny = MAD_TO_SD * middles <= _TIE * deviations.max(axis=0, initial=0.0)
    spread = MAD_TO_SD * middles
    for j in np.flatnonzero(tiny):
        # Rounding noise on tied values is no spread. A real spread only looks like it beside one or two absurd values.
        deviations = np.abs(matrix[:, j] - center[j])
        others = deviations > (_TIE * deviations.max() if spread[j] else 0.0)
        if others.any() and (spread[j] == 0 or others.sum() > max(2, len(others) / 100)):
            spread[j] = median(deviations[others], None if counts is None else counts[others])
    return center, spread


def taper(sizes: Floats, full: float, none: float) -> Floats:
    """One up to `full`, falling in a straight line to zero at `none`."""
    return ((none - sizes) / (none - full)).clip(0.0, 1.0)


def tie_proof_scale(sizes: Floats, floor: float, counts: Floats | None = None) -> float:
    """The MAD about zero. If over half the sizes are zero, their upper quartile; at least `floor`."""
    scale = MAD_TO_SD * float(median(sizes, counts))
    return scale if scale > floor else max(float(quantile(sizes, 0.75, counts)) / 1.1503, floor)


def trimmed_scale(residuals: Floats, n_fitted: float, floor: float, counts: Floats | None = None) -> float:
    """The root mean square of the residuals within 2 to 3 scales of zero.

    It is steadier than the MAD, and rows beyond the cut do not inflate it at all.
    """
    sizes = np.abs(residuals)
    n_rows = len(sizes) if counts is None else counts.sum()
    freedom = n_rows / max(n_rows - n_fitted, 1.0)
    first = scale = tie_proof_scale(sizes, floor, counts) * np.sqrt(freedom)
    repeats = np.ones(len(sizes)) if counts is None else for_kernel(counts)
    for _ in range(4):
        variance = _trimmed_square(sizes, repeats, float(scale)) * freedom / _TRIMMED_VARIANCE
        # A spike of ties at zero would otherwise draw the scale down round after round.
        scale = max(variance**0.5, 0.6 * first, floor)
    return scale


@kernel
def _trimmed_square(sizes: Floats, counts: Floats, scale: float) -> float:
    squares = total = 0.0
    for i in range(len(sizes)):
        size = min(sizes[i], 3 * scale)
        weight = counts[i] * min(max(3 - sizes[i] / scale, 0.0), 1.0)
        squares, total = squares + weight * size * size, total + weight
    return squares / total
