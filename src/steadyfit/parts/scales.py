"""Robust centres and scales."""

from typing import Any

import numpy as np

from steadyfit.support.arrays import Floats

MAD_TO_SD = 1.4826
# The variance of a standard normal under `taper(t, 2, 3)`.
_TRIMMED_VARIANCE = 0.89924


def median(values: Floats) -> Any:
    """Along the first axis. Several times faster than NumPy's, which also searches for NaN."""
    half = len(values) // 2
    parted = np.partition(values, half, axis=0)
    return parted[half] if len(values) % 2 else (parted[half] + parted[:half].max(axis=0)) / 2


def mad(values: Floats) -> Any:
    return MAD_TO_SD * median(np.abs(values - median(values)))


def center_and_spread(matrix: Floats) -> tuple[Floats, Floats]:
    """Each column's median and MAD; where over half its values tie, the typical distance of the others."""
    center = median(matrix)
    deviations = np.abs(matrix - center)
    spread = MAD_TO_SD * median(deviations)
    for j in np.flatnonzero(spread == 0):
        others = deviations[deviations[:, j] > 0, j]
        spread[j] = median(others) if len(others) else 0.0
    return center, spread


def taper(sizes: Floats, full: float, none: float) -> Floats:
    """One up to `full`, falling in a straight line to zero at `none`."""
    return ((none - sizes) / (none - full)).clip(0.0, 1.0)


def tie_proof_scale(sizes: Floats, floor: float) -> float:
    """The MAD about zero. If over half the sizes are zero, their upper quartile; at least `floor`."""
    scale = MAD_TO_SD * float(median(sizes))
    return scale if scale > floor else max(float(np.quantile(sizes, 0.75)) / 1.1503, floor)


def trimmed_scale(residuals: Floats, n_fitted: float, floor: float) -> float:
    """The root mean square of the residuals within 2 to 3 scales of zero.

    It is steadier than the MAD, and rows beyond the cut do not inflate it at all.
    """
    sizes = np.abs(residuals)
    freedom = len(sizes) / max(len(sizes) - n_fitted, 1.0)
    first = scale = tie_proof_scale(sizes, floor) * np.sqrt(freedom)
    for _ in range(4):
        weights = taper(sizes / scale, 2.0, 3.0)
        variance = (weights * sizes) @ sizes / weights.sum() * freedom / _TRIMMED_VARIANCE
        # A spike of ties at zero would otherwise draw the scale down round after round.
        scale = max(float(np.sqrt(variance)), 0.6 * first, floor)
    return scale
