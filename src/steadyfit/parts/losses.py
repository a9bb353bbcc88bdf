"""Losses of a standardized residual: the value rho, the score psi and its slope."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from steadyfit.errors import build_named, require_between
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class Loss:
    """A new loss supplies `rho`, `score` and `slope`."""

    convex: ClassVar[bool] = True

    @staticmethod
    def rho(t: Any, *constants: Any) -> Any:
        """Valid for one number as for an array, so that the annealer can compile it."""
        raise NotImplementedError

    @property
    def constants(self) -> tuple[Any, ...]:
        return ()

    def value(self, t: Floats) -> Floats:
        return self.rho(t, *self.constants)

    def total(self, t: Floats, score: Floats, weights: Floats | None) -> float:
        """The weighted sum of `value`. The score at `t` is passed for losses that can reuse it."""
        return float(self.value(t).sum() if weights is None else self.value(t) @ weights)

    def score(self, t: Floats) -> Floats:
        raise NotImplementedError

    def slope(self, t: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class Squared(Loss):
    """Least squares, or the classical fit of a family."""

    @staticmethod
    def rho(t: Any, *constants: Any) -> Any:
        return 0.5 * t * t

    def score(self, t: Floats) -> Floats:
        return t

    def slope(self, t: Floats) -> Floats:
        return np.ones_like(t)

    def __str__(self) -> str:
        return "squared"


@dataclass(frozen=True)
class Reweighted(Loss):
    """The default: the classical fit under row weights that a high-breakdown start chose."""

    def __str__(self) -> str:
        return "robust"


@dataclass(frozen=True)
class Huber(Loss):
    """Quadratic up to `c` error scales, linear beyond."""

    c: float = 1.345

    def __post_init__(self) -> None:
        require_between("Huber's c", self.c, 0)

    @staticmethod
    def rho(t: Any, *constants: Any) -> Any:
        inner = np.minimum(np.abs(t), constants[0])
        return inner * (np.abs(t) - 0.5 * inner)

    @property
    def constants(self) -> tuple[Any, ...]:
        return (float(self.c),)

    def total(self, t: Floats, score: Floats, weights: Floats | None) -> float:
        weighted = score if weights is None else score * weights
        return float(weighted @ t - 0.5 * (weighted @ score))

    def score(self, t: Floats) -> Floats:
        return t.clip(-self.c, self.c)

    def slope(self, t: Floats) -> Floats:
        return np.abs(t) <= self.c

    def __str__(self) -> str:
        return f"Huber (c = {self.c:g})"


@dataclass(frozen=True)
class Tukey(Loss):
    """The biweight: a residual beyond `c` error scales has no influence."""

    c: float = 4.685
    convex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_between("Tukey's c", self.c, 0)

    @staticmethod
    def rho(t: Any, *constants: Any) -> Any:
        c = constants[0]
        room = 1.0 - np.minimum(np.abs(t) / c, 1.0) ** 2
        return c * c / 6.0 * (1.0 - room * room * room)

    @property
    def constants(self) -> tuple[Any, ...]:
        return (float(self.c),)

    def _room(self, t: Floats) -> Floats:
        return 1.0 - np.minimum(np.abs(t) / self.c, 1.0) ** 2

    def score(self, t: Floats) -> Floats:
        return t * self._room(t) ** 2

    def slope(self, t: Floats) -> Floats:
        room = self._room(t)
        return room * (5.0 * room - 4.0)

    def __str__(self) -> str:
        return f"Tukey (c = {self.c:g})"


@dataclass(frozen=True)
class Quantile(Loss):
    """The check loss, whose fit is the `tau` quantile of the response."""

    tau: float = 0.5

    def __post_init__(self) -> None:
        require_between("The quantile", self.tau, 0, 1)

    @staticmethod
    def rho(t: Any, *constants: Any) -> Any:
        return np.maximum(constants[0] * t, constants[1] * t)

    @property
    def constants(self) -> tuple[Any, ...]:
        """The score below zero and above it."""
        return (self.tau - 1.0, float(self.tau))

    def score(self, t: Floats) -> Floats:
        return np.where(t < 0, *self.constants)

    def smoothed(self, half_width: float) -> "Ramp":
        """The score's jump spread evenly over `-half_width` to `half_width`."""
        low, high = self.constants
        return Ramp(low, high, (low + high) / 2, (high - low) / (2 * half_width))

    def __str__(self) -> str:
        return f"quantile ({self.tau:g})"


@dataclass(frozen=True)
class LAD(Quantile):
    """Absolute error: twice the check loss at the median."""

    @property
    def constants(self) -> tuple[Any, ...]:
        return (-1.0, 1.0)

    def __str__(self) -> str:
        return "LAD"


@dataclass(frozen=True, eq=False)
class Ramp(Loss):
    """A check loss with its corner rounded: the score is `at_zero + steepness * t`, clipped."""

    low: float
    high: float
    at_zero: Any
    steepness: float

    @property
    def constants(self) -> tuple[Any, ...]:
        return (self.low, self.high)

    def value(self, t: Floats) -> Floats:
        score = self.score(t)
        return score * t - (score - self.at_zero) ** 2 / (2 * self.steepness)

    def score(self, t: Floats) -> Floats:
        return (self.at_zero + self.steepness * t).clip(self.low, self.high)

    def slope(self, t: Floats) -> Floats:
        score = self.score(t)
        return self.steepness * ((score > self.low) & (score < self.high))


_NAMED: dict[str, Callable[..., Loss]] = {
    "robust": Reweighted,
    "squared": Squared,
    "huber": Huber,
    "tukey": Tukey,
    "lad": lambda: LAD(),  # Takes no setting.
    "quantile": Quantile,
}


def as_loss(loss: "str | Loss") -> Loss:
    """A loss from its name, such as "huber" or "quantile:0.9"."""
    return loss if isinstance(loss, Loss) else build_named("loss", loss, _NAMED)
