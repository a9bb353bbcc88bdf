"""B-splines: their knots, their values, and their combinations in order of roughness."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel

# Knots move this far from the quantiles towards even spacing, so that sparse stretches get some too.
_EVEN_SHARE = 0.3
# The share of the measure that is spread evenly, so that a function has a size even where there are no rows.
_EVERYWHERE = 0.01
_CACHED_ROWS = 64


def quantile_knots(distinct: Floats, intervals: int) -> Floats:
    """Starting one value in from each end keeps a spline with a knot for every value from swinging between them."""
    return np.interp(np.linspace(1, len(distinct) - 2, intervals + 1)[1:-1], np.arange(len(distinct)), distinct)


@dataclass(frozen=True)
class BSplines:
    low: float
    high: float
    knots: tuple[float, ...]  # The inner ones. With a period they are evenly spaced.
    degree: int
    period: float | None = None

    @classmethod
    def spread_over(cls, distinct: Floats, df: int) -> Self:
        df = min(df, len(distinct))
        degree = min(3, df - 1)
        first, last = distinct[[len(distinct) // 10, -1 - len(distinct) // 10]]
        even = np.linspace(max(distinct[0], 2 * first - last), min(distinct[-1], 2 * last - first), df - degree + 1)
        share = _EVEN_SHARE * (1 - df / len(distinct))
        knots = (1 - share) * quantile_knots(distinct, df - degree) + share * even[1:-1]
        return cls(float(distinct[0]), float(distinct[-1]), tuple(knots), degree)

    @property
    def count(self) -> int:
        return len(self.knots) + 1 + (0 if self.period else self.degree)

    @cached_property
    def _all_knots(self) -> Floats:
        beyond = np.arange(self.degree + 1) * (self.period or 0.0) / self.count
        return np.concatenate((self.low - beyond[::-1], self.knots, self.high + beyond))

    @cached_property
    def peaks(self) -> Floats:
        """About where each is largest. As coefficients, these give a straight line."""
        return np.convolve(self._all_knots[1:-1], np.ones(self.degree) / self.degree, "valid")[: self.count]

    def live(self, index: Floats) -> tuple[Ints, Floats]:
        """Which splines are not zero at each value, and their values there, by the Cox-de Boor recursion."""
        index = self.low + (index - self.low) % self.period if self.period else index.clip(self.low, self.high)
        knots, ends = self._all_knots, self.degree + 1
        span = np.searchsorted(knots[ends:-ends], index, side="right")
        near = knots[span + np.arange(1, 2 * self.degree + 1)[:, None]]
        live = np.zeros((ends, len(index)))
        live[0] = 1.0
        for order in range(1, ends):
            left, right = near[self.degree - order : self.degree], near[self.degree : self.degree + order]
            shares = live[:order] * (index - left) / (right - left)
            live[:order] -= shares
            live[1 : order + 1] += shares
        return (span + np.arange(ends)[:, None]) % self.count, live

    def __call__(self, index: Floats) -> Floats:
        return self.combined(index, np.eye(self.count))

    def combined(self, index: Floats, mixing: Floats) -> Floats:
        """Index values x the columns of `mixing`, in time that does not grow with the number of splines."""
        values = np.empty((len(index), mixing.shape[1]), order="F")
        mix_rows(mixing, *self.live(index), values)
        return values

    def by_roughness(self, index: Floats, weights: Floats | None) -> Floats:
        """Splines x functions that have a mean of zero and about a variance of one over the rows.

        Without a period they are uncorrelated too (Demmler and Reinsch's basis). With one they are waves.
        """
        (places, live), count = self.live(index), self.count
        weighted = live / len(index) if weights is None else live * (weights / weights.sum())
        means = np.bincount(places.ravel(), weighted.ravel(), count)
        if self.period:
            number = np.arange(1, count)
            angles = 2 * np.pi * np.outer(np.arange(count), (number + 1) // 2) / count
            mixing = np.sqrt(2) * np.where(number % 2, np.cos(angles), np.sin(angles))
            return mixing - means @ mixing
        gram = _EVERYWHERE * np.eye(count) / count
        for own, values in zip(places, weighted, strict=True):
            gram += np.bincount((own * count + places).ravel(), (values * live).ravel(), count**2).reshape(count, -1)
        # Changes of slope, each over the length of its own stretch, so that sparse stretches are the stiffer.
        gaps = np.diff(self.peaks)
        slopes = np.diff(np.eye(count), axis=0) / gaps[:, None]
        bends = np.diff(slopes, axis=0) * (2 / (1 / gaps[1:] + 1 / gaps[:-1]))[:, None]
        root = np.linalg.inv(np.linalg.cholesky(gram))
        curved = root.T @ np.linalg.svd(bends @ root.T, full_matrices=False)[2][::-1].T
        line = self.peaks - means @ self.peaks
        mixing = np.column_stack((line / np.sqrt(line @ gram @ line), curved * np.where(curved[-1] < 0, -1, 1)))
        return mixing - means @ mixing


def mix_rows(table: Floats, places: Ints, shares: Floats, out: Floats) -> None:
    """Row `i` of the column-major `out` becomes `shares[:, i] @ table[places[:, i]]`."""
    _mix_rows(np.array(table, order="C"), np.ascontiguousarray(places), np.ascontiguousarray(shares), out.T)


@kernel
def _mix_rows(table: Floats, places: Ints, shares: Floats, columns: Floats) -> None:
    """A few rows are mixed along the table's rows, which vectorizes, and then turned into the columns."""
    width, n_rows = columns.shape
    tile = np.empty((_CACHED_ROWS, width))
    for start in range(0, n_rows, _CACHED_ROWS):
        count = min(_CACHED_ROWS, n_rows - start)
        for i in range(count):
            for j in range(width):
                tile[i, j] = 0.0
            for k in range(len(shares)):
                share, place = shares[k, start + i], np.uintp(places[k, start + i])
                for j in range(width):
                    tile[i, j] += share * table[place, j]
        for j in range(width):
            column = columns[j, start:]
            for i in range(count):
                column[i] = tile[i, j]
