"""Functions that learn from the training rows: center, scale, poly and bs.

The fields of each class are the function's options in a formula, in their positional order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.errors import InputError, choose, require_between, require_count
from steadyfit.parts.scales import quantile
from steadyfit.support.arrays import Floats

Parameters = tuple[float, ...]
_HIGHEST_DEGREE = 20
_MOST_SPLINE_COLUMNS = 1000


class Transform:
    """Learns a few numbers from a variable, and then maps any values by them."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What each resulting column adds to the term's name."""
        return ("",)

    @property
    def n_parameters(self) -> int:
        raise NotImplementedError

    def learn(self, x: Floats, counts: Floats | None) -> Parameters:
        """`counts` say how many equal rows each stands for."""
        raise NotImplementedError

    def apply(self, x: Floats, parameters: Parameters) -> Floats:
        raise NotImplementedError

    def span(self, first: Floats, parameters: Parameters) -> tuple[float, float] | None:
        """If its columns together are a curve, the variable's range. `first` is its first column in the fit."""
        return None


@dataclass(frozen=True)
class Center(Transform):
    n_parameters = 1

    def learn(self, x: Floats, counts: Floats | None) -> Parameters:
        return (float(np.average(x, weights=counts)),)

    def apply(self, x: Floats, parameters: Parameters) -> Floats:
        return x - parameters[0]


@dataclass(frozen=True)
class Scale(Transform):
    center: bool = True
    scale: bool = True
    ddof: int = 1
    n_parameters = 2

    def __post_init__(self) -> None:
        _require_flag("center", self.center)
        _require_flag("scale", self.scale)
        require_count("ddof", self.ddof, 0)

    def learn(self, x: Floats, counts: Floats | None) -> Parameters:
        middle = float(np.average(x, weights=counts)) if self.center else 0.0
        # A constant stays a constant, to be reported like any other, instead of becoming 0 / 0.
        if not self.scale or x.min() == x.max():
            return middle, 1.0
        counts = np.ones(len(x)) if counts is None else counts
        return middle, float(np.sqrt(np.sum(counts * (x - middle) ** 2) / (counts.sum() - self.ddof)))

    def apply(self, x: Floats, parameters: Parameters) -> Floats:
        return (x - parameters[0]) / parameters[1]


@dataclass(frozen=True)
class Polynomial(Transform):
    degree: int = 1
    raw: bool = False

    def __post_init__(self) -> None:
        _require_degree(self.degree)
        _require_flag("raw", self.raw)

    @property
    def suffixes(self) -> tuple[str, ...]:
        # formulaic counts raw powers from 0 and orthogonal ones from 1.
        return tuple(f"[{position + (not self.raw)}]" for position in range(self.degree))

    @property
    def n_parameters(self) -> int:
        return 0 if self.raw else 2 * self.degree + 1

    def learn(self, x: Floats, counts: Floats | None) -> Parameters:
        if self.raw:
            return ()
        if (n_distinct := len(np.unique(x))) <= self.degree:
            raise InputError(f"The degree must be below the number of distinct values, {n_distinct}.")
        shifts: list[float] = []
        counts = np.ones(len(x)) if counts is None else counts
        norms, columns = [float(counts.sum())], [np.ones(len(x))]
        for _ in range(self.degree):
            shifts.append(float(np.sum(counts * x * columns[-1] ** 2) / norms[-1]))
            columns.append(_next_polynomial(x, columns, shifts, norms))
            norms.append(np.sum(counts * columns[-1] ** 2))
        return (*shifts, *map(float, norms))

    def apply(self, x: Floats, parameters: Parameters) -> Floats:
        if self.raw:
            return np.column_stack([np.power(x, power + 1) for power in range(self.degree)])
        shifts, norms = np.split(np.array(parameters), [self.degree])
        columns = [np.ones(len(x))]
        for _ in range(self.degree):
            columns.append(_next_polynomial(x, columns, shifts, norms))
        return np.column_stack(columns[1:]) / np.sqrt(norms[1:])

    def span(self, first: Floats, parameters: Parameters) -> tuple[float, float]:
        x = first if self.raw else first * np.sqrt(parameters[self.degree + 1]) + parameters[0]
        return float(x.min()), float(x.max())


def _next_polynomial(x: Floats, lower: list[Floats], shifts: Any, squared_norms: Any) -> Floats:
    """The three-term recurrence of orthogonal polynomials."""
    last = len(lower) - 1
    raised = (x - shifts[last]) * lower[last]
    return raised - squared_norms[last] / squared_norms[last - 1] * lower[last - 1] if last else raised


@dataclass(frozen=True)
class BSpline(Transform):
    df: int | None = None
    knots: tuple[float, ...] | None = None
    degree: int = 3
    lower_bound: float | None = None
    upper_bound: float | None = None
    extrapolation: str = "raise"

    def __post_init__(self) -> None:
        _require_degree(self.degree)
        choose("extrapolation", self.extrapolation, dict.fromkeys(["raise", "clip", "extend"]))
        if self.df is not None:
            require_count("df", self.df, self.degree)
            _require_at_most("df", self.df, _MOST_SPLINE_COLUMNS)
        if self.knots is not None and (self.df is not None or not isinstance(self.knots, tuple)):
            raise InputError("Give either df or a list of knots.")
        for limit in (*(self.knots or ()), self.lower_bound or 0, self.upper_bound or 0):
            require_between("A knot or bound", limit, -np.inf)

    @property
    def _n_inner_knots(self) -> int:
        return len(self.knots or ()) if self.df is None else self.df - self.degree

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f"[{position + 1}]" for position in range(self._n_inner_knots + self.degree))

    @property
    def n_parameters(self) -> int:
        return self._n_inner_knots + 2

    def learn(self, x: Floats, counts: Floats | None) -> Parameters:
        low = float(x.min() if self.lower_bound is None else self.lower_bound)
        high = float(x.max() if self.upper_bound is None else self.upper_bound)
        inside = (x >= low) & (x <= high)
        if low >= high or not inside.any():
            raise InputError("A spline needs values that differ, within its bounds.")
        shares = np.linspace(0, 1, self.n_parameters)[1:-1]
        inner = self.knots or quantile(x[inside], shares, None if counts is None else counts[inside])
        if not all(low <= knot <= high for knot in inner):
            raise InputError(f"The knots must lie between {low:g} and {high:g}.")
        return (low, *sorted(map(float, inner)), high)

    def apply(self, x: Floats, parameters: Parameters) -> Floats:
        from formulaic.transforms import basis_spline

        low, *inner, high = parameters
        if self.extrapolation == "raise" and (outside := x[(x < low) | (x > high)]).size:
            raise InputError(
                f"The value {outside[0]:g} is outside the spline's range, {low:g} to {high:g}. "
                "Fit with extrapolation='extend' or 'clip' inside bs() to allow that."
            )
        bounds = {"lower_bound": low, "upper_bound": high, "extrapolation": self.extrapolation}
        return np.column_stack(list(basis_spline(x, knots=inner, degree=self.degree, **bounds).values()))

    def span(self, first: Floats, parameters: Parameters) -> tuple[float, float]:
        return parameters[0], parameters[-1]


TRANSFORMS: dict[str, type[Transform]] = {"center": Center, "scale": Scale, "poly": Polynomial, "bs": BSpline}


def _require_degree(degree: object) -> None:
    require_count("degree", degree, 1)
    _require_at_most("degree", degree, _HIGHEST_DEGREE)


def _require_at_most(option: str, value: Any, most: int) -> None:
    if value > most:
        raise InputError(f"{option} can be at most {most:,}, not {value!r}.")


def _require_flag(option: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{option} must be True or False, not {value!r}.")
