"""Rows grouped into independent units."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import kernel

# A series has this many blocks, times the root of its number of distinct times.
_BLOCKS = 1.5


@dataclass(frozen=True, eq=False)
class Clusters:
    """Unit `i` is rows `starts[i]` to `starts[i + 1]`, in order of `time`."""

    starts: Ints
    time: Floats | None = None

    @classmethod
    def of(cls, n_rows: int, subject: Ints | None = None, time: Floats | None = None) -> "Clusters":
        """Rows with a time and no subject are one series."""
        if subject is None:
            return cls(np.arange(n_rows + 1)) if time is None else cls(np.array([0, n_rows]), time)
        return cls(np.r_[0, np.flatnonzero(np.diff(subject)) + 1, n_rows], time)

    @classmethod
    def blocks(cls, time: Floats, share: float = 1.0) -> "Clusters":
        """Stretches of one series, which grow in both length and number with it. `share` scales their number."""
        firsts = np.r_[0, np.flatnonzero(np.diff(time)) + 1]
        count = min(int(np.ceil(share * _BLOCKS * np.sqrt(len(firsts)))), len(firsts))
        return cls(np.r_[firsts[np.arange(count) * len(firsts) // count], len(time)], time)

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

    @property
    def all_single(self) -> bool:
        return self.count == self.n_rows

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def follows(self) -> Flags:
        """Whether each row has an earlier row in its unit."""
        follows = np.ones(self.n_rows, dtype=bool)
        follows[self.starts[:-1]] = False
        return follows

    @cached_property
    def gaps(self) -> Floats:
        """The time since the unit's previous row, for the rows that have one."""
        assert self.time is not None
        return np.diff(self.time)[self.follows[1:]]

    @cached_property
    def times(self) -> Floats:
        """The distinct times, in order."""
        assert self.time is not None
        return np.unique(self.time)

    def total(self, values: Floats) -> Floats:
        return values if self.all_single else np.add.reduceat(values, self.starts[:-1])

    def spread(self, per_unit: Floats) -> Floats:
        """Each unit's value, once for each of its rows."""
        return per_unit if self.all_single else np.repeat(per_unit, self.sizes, axis=0)

    def weighted_totals(self, matrix: Floats, weights: Floats) -> Floats:
        """Units x columns: the sums of `weights * matrix` within each unit."""
        if self.all_single:
            return (matrix.T * weights).T
        return _weighted_totals(np.ascontiguousarray(matrix.T), weights, self.starts).T

    def rows_of(self, units: Ints) -> Ints:
        """The rows of these units, one unit after another."""
        sizes = self.sizes[units]
        return np.repeat(self.starts[units] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())

    def by_size(self) -> Iterator[Ints]:
        """For each distinct size, the units x size table of row numbers."""
        for size in np.unique(self.sizes):
            yield self.starts[:-1][self.sizes == size, None] + np.arange(size)

    def chunks(self, rows_each: int) -> Iterator[slice]:
        """Runs of whole units, so that work on a big matrix needs no second copy of it."""
        firsts = self.starts[np.searchsorted(self.starts, np.arange(0, self.n_rows, rows_each))]
        cuts = sorted({*firsts.tolist(), self.n_rows})
        return map(slice, cuts[:-1], cuts[1:])

    def within(self, rows: slice) -> "Clusters":
        """The units of one of `chunks`."""
        first, last = np.searchsorted(self.starts, (rows.start, rows.stop))
        return Clusters(self.starts[first : last + 1] - rows.start)


@kernel
def _weighted_totals(columns: Floats, weights: Floats, starts: Ints) -> Floats:
    totals = np.empty((columns.shape[0], len(starts) - 1))
    for j in range(columns.shape[0]):
        for unit in range(len(starts) - 1):
            total, row = 0.0, starts[unit]
            while row < starts[unit + 1]:
                total += columns[j, row] * weights[row]
                row += 1
            totals[j, unit] = total
    return totals
