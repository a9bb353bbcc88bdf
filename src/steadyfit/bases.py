"""Bases for the varying part of a coefficient: what the user asks for, and what is learned from the index."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steadyfit.arrays import Floats
from steadyfit.errors import build_named, require_count


@dataclass(frozen=True)
class LearnedBasis:
    """Functions of the index, without the constant. Outside `low` to `high` they keep their end values."""

    kind: Literal["spline", "taylor", "levels"]
    low: float
    high: float
    degree: int = 0
    knots: tuple[float, ...] = ()  # Inner knots of a spline.
    origin: float = 0.0  # Where a Taylor series is expanded.
    means: tuple[float, ...] = ()  # Subtracted, so that the constant part is the average effect.

    @property
    def size(self) -> int:
        return int(self.high) if self.kind == "levels" else self.degree + len(self.knots)

    def __call__(self, index: Floats) -> Floats:
        index = np.clip(index, self.low, self.high)
        if self.kind == "levels":
            values = (index[:, None] == np.arange(1, self.size + 1)).astype(float)
        elif self.kind == "taylor":
            values = (index[:, None] - self.origin) ** np.arange(1, self.degree + 1)
        else:
            values = self._splines(index)
        return values - np.array(self.means) if self.means else values

    def _splines(self, index: Floats) -> Floats:
        from scipy.interpolate import BSpline

        ends = self.degree + 1
        knots = np.r_[[self.low] * ends, self.knots, [self.high] * ends]
        return BSpline(knots, np.eye(self.size + 1)[:, 1:], self.degree)(index)

    def centered(self, index: Floats, weights: Floats | None) -> "LearnedBasis":
        means = np.average(self(index), axis=0, weights=weights)
        return replace(self, means=tuple(means.tolist()))

    def column_labels(self, name: str, levels: tuple[str, ...] | None) -> list[str]:
        if levels is not None:
            return [f"{name}[{level}]" for level in levels[1:]]
        if self.kind == "taylor":
            return [name if power == 1 else f"{name}^{power}" for power in range(1, self.size + 1)]
        return [f"{name}[{number}]" for number in range(1, self.size + 1)]

    def __str__(self) -> str:
        if self.kind == "levels":
            return f"one value for each of {self.size + 1} levels"
        if self.kind == "taylor":
            return f"Taylor series of degree {self.degree} about {self.origin:.6g}"
        return f"spline with {self.size + 1} degrees of freedom"


@dataclass(frozen=True)
class Basis:
    def learn(self, index: Floats, weights: Floats | None) -> LearnedBasis:
        raise NotImplementedError


@dataclass(frozen=True)
class Spline(Basis):
    """Cubic B-splines with knots at quantiles. `df` counts the constant; None chooses it from the data."""

    df: int | None = None

    def __post_init__(self) -> None:
        if self.df is not None:
            require_count("The spline's df", self.df, 2)

    def learn(self, index: Floats, weights: Floats | None) -> LearnedBasis:
        # Quantiles of the distinct values never coincide, and leave data between any two knots.
        distinct = np.unique(index)
        df = min(self.df or starting_df(len(index)), len(distinct))
        degree = min(3, df - 1)
        shares = np.linspace(0, 1, df - degree + 1)[1:-1]
        knots = tuple(np.quantile(distinct, shares).tolist())
        basis = LearnedBasis("spline", float(distinct[0]), float(distinct[-1]), degree, knots)
        return basis.centered(index, weights)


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

    def learn(self, index: Floats, weights: Floats | None) -> LearnedBasis:
        distinct = np.unique(index)
        origin = float(np.average(index, weights=weights)) if self.center else 0.0
        degree = min(int(self.degree), len(distinct) - 1)
        return LearnedBasis("taylor", float(distinct[0]), float(distinct[-1]), degree, origin=origin)


@dataclass(frozen=True)
class Levels(Basis):
    """One value for each level of a categorical index."""

    count: int

    def learn(self, index: Floats, weights: Floats | None) -> LearnedBasis:
        return LearnedBasis("levels", 0.0, self.count - 1.0).centered(index, weights)


_NAMED: dict[str, Callable[..., Basis]] = {
    "spline": Spline,
    "taylor": Taylor,
    "raw_taylor": lambda degree=2: Taylor(degree, center=False),
}


def as_basis(basis: "str | Basis") -> Basis:
    """A basis from its name, such as "spline:6" or "taylor"."""
    return basis if isinstance(basis, Basis) else build_named("basis", basis, _NAMED)
