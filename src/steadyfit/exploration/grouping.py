"""Split the rows by the index."""

import numpy as np
import pandas as pd

from steadyfit.data import Encoding, Prepared
from steadyfit.data.tables.columns import show
from steadyfit.support.arrays import Floats, Ints


def group_rows(prepared: Prepared, count: int) -> dict[str, Ints]:
    """Each group's positions in the sample, in the index's order. Rows of one value share a group."""
    index = prepared.sample.index
    if index is None:
        return {}
    distinct, places, sizes = np.unique(index, return_inverse=True, return_counts=True)
    if prepared.sample.index_levels is None and len(distinct) > count:
        places = _even_ranges(sizes, count)[places]
    members = [np.flatnonzero(places == place) for place in range(places.max() + 1)]
    ends = np.array([(index[rows].min(), index[rows].max()) for rows in members])
    shown = _spell(ends, prepared.encoding)
    labels = [shown[low] if low == high else f"{shown[low]} to {shown[high]}" for low, high in ends]
    return dict(zip(labels, members, strict=True))


def _even_ranges(sizes: Ints, count: int) -> Ints:
    """A group for each distinct value. Each cut shares out the rows still left, so ties empty no group."""
    totals, starts = np.cumsum(np.r_[0, sizes]), [0]
    for groups_left in range(count, 1, -1):
        done = totals[starts[-1]]
        possible = np.arange(starts[-1] + 1, len(sizes) - groups_left + 2)
        misses = np.abs(totals[possible] - done - (totals[-1] - done) / groups_left)
        starts.append(int(possible[misses.argmin()]))
    return np.searchsorted(starts, np.arange(len(sizes)), side="right") - 1


def _spell(numbers: Floats, encoding: Encoding) -> dict[float, str]:
    """The index's values as its owner would write them, with enough digits to tell them apart."""
    distinct = np.unique(numbers)
    values = pd.Series(encoding.index_from_numbers(distinct))
    texts = [show(value) for value in values]
    if encoding.index_kind == "number":
        for digits in range(4, 16):
            rounded = [show(value if value.is_integer() else float(f"{value:.{digits}g}")) for value in values]
            if len(set(rounded)) == len(rounded):
                texts = rounded
                break
    return dict(zip(distinct, texts, strict=True))
