"""Robust centres and scales."""

from typing import Any

import numpy as np

from steadyfit.support.arrays import Floats
from steadyfit.support.compiled import kernel

MAD_TO_SD = 1.4826
_TIE = 1e-8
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
    columns = np.require(values.T, float, ["C", "W"]).reshape(-1, len(values))
    return _medians(columns)[0] if values.ndim == 1 else _medians(columns)


@kernel
def _medians(columns: Floats) -> Floats:
    """Quickselect without branches. Each round splits the values between the two ends of a spare row."""
    size = columns.shape[1]
    medians, spare = np.empty(len(columns)), np.empty((2, size))
    for j in range(len(columns)):
        values, rank, lower, side = columns[j], size // 2, np.nan, 0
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
        if size % 2 or rank > low:
            lower = pivot
        elif low:
            lower = parted[0]
            for i in range(low):
                lower = max(lower, parted[i])
        medians[j] = pivot if lower == pivot else (pivot + lower) / 2
    return medians


def mad(values: Floats, counts: Floats | None = None) -> Any:
    return MAD_TO_SD * median(np.abs(values - median(values, counts)), counts)


def center_and_spread(matrix: Floats, counts: Floats | None = None, is_sorted: bool = False) -> tuple[Floats, Floats]:
    """Each column's median and MAD; where over half its values tie, the typical distance of the others."""
    center = median(matrix, counts, is_sorted)
    deviations = np.subtract(matrix, center, order="F", dtype=float)
    np.abs(deviations, out=deviations)
    spread = MAD_TO_SD * median(deviations, counts)
    noise = _TIE * deviations.max(axis=0, initial=0.0)
    for j in np.flatnonzero(spread <= noise):
        # Rounding noise on tied values is no spread. A real spread only looks like it beside one or two absurd values.
        others = deviations[:, j] > (noise[j] if spread[j] else 0.0)
        if others.any() and (spread[j] == 0 or others.sum() > max(2, len(others) / 100)):
            spread[j] = median(deviations[others, j], None if counts is None else counts[others])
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
    for _ in range(4):
        weights = taper(sizes / scale, 2.0, 3.0) * (1.0 if counts is None else counts)
        variance = (weights * sizes) @ sizes / weights.sum() * freedom / _TRIMMED_VARIANCE
        # A spike of ties at zero would otherwise draw the scale down round after round.
        scale = max(float(np.sqrt(variance)), 0.6 * first, floor)
    return scale
