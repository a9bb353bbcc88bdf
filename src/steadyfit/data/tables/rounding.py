"""Numbers that differ only through the way a computer stores them."""

from typing import Any

import numpy as np

from steadyfit.support.arrays import Floats

# Shares of the usual time between visits. Subtracting a start from an age leaves errors well below them.
_ERROR_IN_DOUBLE = 1e-6
_ERROR_IN_SINGLE = 3e-4


def precision_of(array: Any) -> np.dtype[Any]:
    """The float type that a NumPy or pandas array is stored in; float64 for all but narrower floats."""
    dtype = getattr(array.dtype, "numpy_dtype", array.dtype)
    return dtype if dtype.kind == "f" and dtype.itemsize < 8 else np.dtype(float)


def as_printed(values: Any, precision: np.dtype[Any]) -> Floats:
    """A float32 0.1 as 0.1, where widening it would give 0.10000000149."""
    numbers = np.asarray(values, precision)
    return numbers if precision.itemsize == 8 else numbers.astype(str).astype(float)


def merge_close_times(times: Floats, gaps: Floats, precision: np.dtype[Any]) -> Floats:
    """Times that differ by rounding error all become the commonest of them. `gaps` are those between visits."""
    distinct, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    if not (gaps > 0).any() or (distinct == np.round(distinct)).all():
        return times
    tolerance = np.median(gaps[gaps > 0]) * (_ERROR_IN_DOUBLE if precision.itemsize == 8 else _ERROR_IN_SINGLE)
    starts = np.r_[True, np.diff(distinct) > tolerance]
    run, first = np.cumsum(starts) - 1, np.flatnonzero(starts)
    commonest = distinct[np.lexsort([-counts, run])[first]]
    # Densely spread times form long runs of close neighbours, which are not one visit.
    is_one_visit = np.maximum.reduceat(distinct, first) - distinct[first] <= tolerance
    return as_printed(np.where(is_one_visit[run], commonest[run], distinct), precision)[places]
