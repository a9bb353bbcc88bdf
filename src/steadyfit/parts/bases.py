"""Bases for the varying part of a coefficient: what the user asks for, and what is learned from the index."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from steadyfit.errors import InputError, build_named, require_between, require_count
from steadyfit.parts.splines import BSplines, quantile_knots
from steadyfit.support.arrays import Floats

_SAME_VALUE = 1e-7  # Of the range.


@dataclass(frozen=True)
class LearnedBasis:
    """Functions of the index, without the constant. Outside `low` to `high` they keep their end values.

    A "smooth" basis is rich, goes from its smoothest function to its roughest, and is meant for a roughness penalty.
    """

    kind: Literal["spline", "taylor", "levels", "smooth"]
    low: float
    high: float
    degree: int = 0
    knots: tuple[float, ...] = ()  # Inner knots of a spline.
    origin: float = 0.0  # Where a Taylor series is expanded.
    means: tuple[float, ...] = ()  # Subtracted, so that the constant part is the average effect.
    baseline_knots: tuple[float, ...] = ()  # Further knots, for the intercept's curve alone.
    period: float | None = None  # The functions wrap round instead of ending.
    mixing: tuple[float, ...] = ()  # B-splines x functions, row by row, if the functions are combinations of them.
    extremes: tuple[float, ...] = ()  # Of a bend's variable in the fit. They can lie beyond `low` and `high`.

    @cached_property
    def splines(self) -> BSplines:
        return BSplines(self.low, self.high, self.knots, self.degree, self.period)

    @cached_property
    def combinations(self) -> Floats:
        return np.reshape(self.mixing, (self.splines.count, -1))

    @property
    def penalized(self) -> bool:
        return self.kind == "smooth"

    @property
    def size(self) -> int:
        if self.mixing:
            return len(self.mixing) // self.splines.count
        return int(self.high) if self.kind == "levels" else self.degree + len(self.knots)

    @property
    def baseline_size(self) -> int:
        """The intercept uses every function; other terms use the first `size`."""
        return self.size + len(self.baseline_knots)

    def __call__(self, index: Floats, count: int | None = None) -> Floats:
        """Index values x the first `count` functions."""
        if self.mixing:
            return self.splines.combined(index, self.combinations[:, :count])
        index = np.clip(index, self.low, self.high)
        if self.kind == "levels":
            values = (index[:, None] == np.arange(1, self.size + 1)).astype(float)
        elif self.kind == "taylor":
            values = (index[:, None] - self.origin) ** np.arange(1, self.degree + 1)
        else:
            values = self.splines(index)[:, 1:]
            if self.baseline_knots:
                # Adding the finer B-spline that peaks at each new knot gives the space of all the knots.
                knots = np.sort(self.knots + self.baseline_knots)
                peaks = 2 + np.searchsorted(knots, self.baseline_knots)
                values = np.hstack((values, replace(self.splines, knots=tuple(knots))(index)[:, peaks]))
        return (values - np.array(self.means) if self.means else values)[:, :count]

    def centered(self, index: Floats, weights: Floats | None) -> "LearnedBasis":
        means = np.average(self(index), axis=0, weights=weights)
        return replace(self, means=tuple(means.tolist()))

    def column_labels(self, name: str, levels: tuple[str, ...] | None) -> list[str]:
        if levels is not None:
            return [f"{name}[{level}]" for level in levels[1:]]
        if self.kind == "taylor":
            return [name if power == 1 else f"{name}^{power}" for power in range(1, self.size + 1)]
        return [f"{name}[{number}]" for number in range(1, self.baseline_size + 1)]

    def __str__(self) -> str:
        if self.kind == "levels":
            return f"one value for each of {self.size + 1} levels"
        if self.kind == "taylor":
            return f"Taylor series of degree {self.degree} about {self.origin:.6g}"
        wraps = f", with a period of {self.period:g}" if self.period else ""
        if self.penalized:
            return f"penalized spline{wraps}"
        baseline = f" ({self.baseline_size + 1} for the intercept)" if self.baseline_knots else ""
        return f"spline with {self.size + 1} degrees of freedom{baseline}{wraps}"


@dataclass(frozen=True)
class Basis:
    def learn(self, index: Floats, weights: Floats | None, n_rows: int | None = None) -> LearnedBasis:
        """`n_rows` is given where rows stand for several."""
        raise NotImplementedError


@dataclass(frozen=True)
class Spline(Basis):
    """Cubic B-splines with knots at quantiles. Without `df`, each curve has a roughness penalty of its own.

    `df` counts the constant, and fixes the size. The intercept's curve then gets up to `baseline_df`, by splitting
    each interval between knots into equal parts. With a `period` the curves wrap round, and the knots are even.
    """

    df: int | None = None
    baseline_df: int | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        if self.period is not None:
            require_between("The spline's period", self.period, 0)
            if self.baseline_df is not None:
                raise InputError("The option baseline_df does not apply to a spline with a period.")
        if self.df is not None:
            require_count("The spline's df", self.df, 2)
        if self.baseline_df is not None:
            require_count("With baseline_df, the spline's df", self.df, 4)
            require_count("The spline's baseline_df", self.baseline_df, self.df or 4)

    def learn(self, index: Floats, weights: Floats | None, n_rows: int | None = None) -> LearnedBasis:
        if self.df is None or self.period:
            size = self.df or rich_df(n_rows or len(index))
            return ordered_basis(index, weights, size, self.period, "spline" if self.df else "smooth")
        # Quantiles of the distinct values never coincide, and leave data between any two knots.
        distinct = distinct_values(index)
        df = min(self.df, len(distinct))
        degree = min(3, df - 1)
        intervals = df - degree
        parts = max((min(self.baseline_df or df, len(distinct)) - degree) // intervals, 1)
        knots = quantile_knots(distinct, intervals * parts)
        shared = np.arange(1, len(knots) + 1) % parts == 0
        ends = (float(distinct[0]), float(distinct[-1]))
        basis = LearnedBasis(
            "spline", *ends, degree, tuple(knots[shared].tolist()), baseline_knots=tuple(knots[~shared].tolist())
        )
        return basis.centered(index, weights)


def ordered_basis(
    index: Floats, weights: Floats | None, df: int, period: float | None, kind: Literal["spline", "smooth"]
) -> LearnedBasis:
    """Centred functions from the smoothest to the roughest. Without a period, the first is a straight line."""
    if period:
        start = float(np.floor(index.min() / period) * period)
        count = max(min(df, len(distinct_values(index % period))), 2)
        splines = BSplines(start, start + period, tuple(start + period * np.arange(1, count) / count), 3, period)
    else:
        splines = BSplines.spread_over(distinct_values(index), df)
    mixing = tuple(splines.by_roughness(index, weights).ravel().tolist())
    knots = tuple(map(float, splines.knots))
    return LearnedBasis(kind, splines.low, splines.high, splines.degree, knots, period=period, mixing=mixing)


def rich_df(n_rows: int) -> int:
    """Enough that the roughness penalty, and not the basis, limits a curve: 22 at 200 rows, 41 at 5,000."""
    return min(round(7.5 * n_rows**0.2), 50)


def distinct_values(index: Floats) -> Floats:
    """In order. Values that differ by rounding error are one, and the two ends are kept exact."""
    values = np.unique(index)
    # The range of the middle values, since beside one absurd value the others would all look equal.
    middle = values[-1 - len(values) // 10] - values[len(values) // 10]
    merged = values[np.r_[True, np.diff(values) > _SAME_VALUE * middle]]
    return np.r_[merged[:-1], values[-1]]


def starting_df(n_rows: int) -> int:
    """Grows at the rate that suits twice-differentiable curves: 5 at 100 rows, 6 at 500, 8 at 5,000."""
    return max(4, round(2.3 + n_rows**0.2))


@dataclass(frozen=True)
class Taylor(Basis):
    """Powers of the index up to `degree`, about its mean or (`center=False`) about zero."""

    degree: int = 2
    center: bool = True

    def __post_init__(self) -> None:
        require_count("The Taylor degree", self.degree, 1)

    def learn(self, index: Floats, weights: Floats | None, n_rows: int | None = None) -> LearnedBasis:
        distinct = distinct_values(index)
        origin = float(np.average(index, weights=weights)) if self.center else 0.0
        degree = min(int(self.degree), len(distinct) - 1)
        return LearnedBasis("taylor", float(distinct[0]), float(distinct[-1]), degree, origin=origin)


@dataclass(frozen=True)
class Levels(Basis):
    """One value for each level of a categorical index."""

    count: int

    def learn(self, index: Floats, weights: Floats | None, n_rows: int | None = None) -> LearnedBasis:
        return LearnedBasis("levels", 0.0, self.count - 1.0).centered(index, weights)


_NAMED: dict[str, Callable[..., Basis]] = {
    "spline": Spline,
    "periodic": lambda period=0: Spline(period=period),
    "taylor": Taylor,
    "raw_taylor": lambda degree=2: Taylor(degree, center=False),
}


def as_basis(basis: "str | Basis") -> Basis:
    """A basis from its name, such as "spline:6" or "taylor"."""
    return basis if isinstance(basis, Basis) else build_named("basis", basis, _NAMED)
