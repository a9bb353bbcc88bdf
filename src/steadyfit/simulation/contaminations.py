"""Ways to spoil a data set. Each changes `x` and `y` in place and returns the rows it changed."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from steadyfit.support.arrays import Floats, Ints


class Contamination(Protocol):
    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints: ...


def _pick(rng: Generator, total: int, share: float) -> Ints:
    return rng.permutation(total)[: max(1, round(share * total))]


@dataclass(frozen=True)
class FewOutliers:
    """Fan and Xu's: every x of some rows gets +5, and the y of some others +10."""

    in_x: int
    in_y: int

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = rng.permutation(len(y))[: self.in_x + self.in_y]
        x[rows[: self.in_x]] += 5
        y[rows[self.in_x :]] += 10
        return rows


@dataclass(frozen=True)
class ShiftedResponses:
    """A share of the responses gets +10."""

    share: float

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = _pick(rng, len(y), self.share)
        y[rows] += 10
        return rows


@dataclass(frozen=True)
class ShiftedCovariates:
    """A share of the rows moves in `columns`, or in all of them, and keeps its response."""

    share: float
    shift: float = 5.0
    columns: tuple[int, ...] | None = None

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = _pick(rng, len(y), self.share)
        x[rows if self.columns is None else np.ix_(rows, np.array(self.columns))] += self.shift
        return rows


@dataclass(frozen=True)
class WrongUnit:
    """In a share of the rows x1 is multiplied by `factor`. It was measured with this `mean`, and centred afterwards."""

    share: float
    factor: float
    mean: float = 0.0

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = _pick(rng, len(y), self.share)
        x[rows, 0] = (x[rows, 0] + self.mean) * self.factor - self.mean
        return rows


@dataclass(frozen=True)
class TightCluster:
    """A share of the rows shrinks to a tenth of its spread around x = 3, y = 0, where a fit can reach all."""

    share: float

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = _pick(rng, len(y), self.share)
        x[rows] = 3 + 0.1 * rng.standard_normal(x[rows].shape)
        y[rows] = 0.1 * rng.standard_normal(len(rows))
        return rows


@dataclass(frozen=True)
class ShiftedSubjects:
    """Every response of a share of the subjects gets +10."""

    share: float

    def __call__(self, rng: Generator, x: Floats, y: Floats, subject: Ints) -> Ints:
        rows = np.flatnonzero(np.isin(subject, _pick(rng, subject[-1] + 1, self.share)))
        y[rows] += 10
        return rows
