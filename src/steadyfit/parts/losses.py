"""Losses of a standardized residual: the value rho, the score psi and its slope."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from steadyfit.errors import require_between
from steadyfit.parts.families import Family
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.compiled import kernel


@dataclass(frozen=True)
class Loss:
    """A new loss supplies `rho`, `score` and `slope`."""

    meaning: ClassVar[str] = ""  # For the summary.
    convex: ClassVar[bool] = True
    smooth: ClassVar[bool] = True  # The score is continuous.
    quadratic: ClassVar[bool] = False
    stiff: ClassVar[bool] = False  # Few rows hold all the curvature, so coordinate descent crawls.
    needs_linear: ClassVar[bool] = True  # No correction keeps it consistent under a link or a changing variance.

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

    def best_length(self, t: Floats, fall: Floats, weights: Floats | None, toll: float) -> float:
        """The share of a Newton step to try first. The whole step lowers `t` by `fall`, and adds `toll` to `total`."""
        return 1.0

    def expected_slope(self, t: Floats) -> Floats:
        """The slope for standard errors and criteria."""
        return self.slope(t).astype(float)

    def expected_score(self, family: Family, mean: Floats, deviation: Floats) -> Floats | None:
        """The score's mean at a Pearson residual, or None if that is zero."""
        return None

    def signed_root(self, t: Floats) -> Floats | None:
        """For GCV: the root of the bounded loss, or None if the score itself grows with the residual."""
        return None

    def weight(self, t: Floats) -> Floats:
        """How much a row counts, beside one with a small residual."""
        size = np.maximum(np.abs(t), 1e-12)
        return self.score(size) / size

    @property
    def models_centre(self) -> bool:
        return True


@dataclass(frozen=True)
class Squared(Loss):
    """Least squares, or the classical fit of a family."""

    meaning = "the classical fit, with no protection from outliers"
    quadratic, needs_linear = True, False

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
class Huber(Loss):
    """Quadratic up to `c` error scales, linear beyond."""

    c: float = 1.345
    meaning, needs_linear = "large residuals count less", False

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

    def expected_score(self, family: Family, mean: Floats, deviation: Floats) -> Floats:
        return family.expected_huber(mean, deviation, self.c)

    def __str__(self) -> str:
        return f"Huber (c = {self.c:g})"


@dataclass(frozen=True)
class Tukey(Loss):
    """The biweight: a residual beyond `c` error scales has no influence."""

    c: float = 4.685
    meaning, convex = "very large residuals do not count", False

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

    def signed_root(self, t: Floats) -> Floats:
        return np.sign(t) * np.sqrt(2 * self.value(t))

    def __str__(self) -> str:
        return f"Tukey (c = {self.c:g})"


def quantile_bandwidth(residuals: Floats, tau: float) -> float:
    """Hall and Sheather's half-width, on the scale of the residuals."""
    z = special.ndtri(tau)
    share = (1.96**2 * 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1) / len(residuals)) ** (1 / 3)
    low, high = np.quantile(residuals, np.clip((tau - share, tau + share), 0.2 * tau, 1 - 0.2 * (1 - tau)))
    return max(float(high - low) / 2, 1e-3)


class Corner(Loss):
    """A loss whose score steps from one of its two `constants` to the other near zero."""

    def expected_slope(self, t: Floats) -> Floats:
        """The step's height times a kernel density of the residuals at zero."""
        low, high = self.constants
        # Rows that the fit passes through sit at zero by construction, and say nothing of the density there.
        free = np.abs(t) > 1e-8
        free |= free.sum() < len(free) / 2
        width = 0.7 * quantile_bandwidth(t[free], high / (high - low))
        density = np.exp(-0.5 * (t / width).clip(-40, 40) ** 2) / (width * np.sqrt(2 * np.pi))
        average = max(float(density[free].mean()), 1e-12)
        return (high - low) * (0.9 * np.where(free, density, average) + 0.1 * average)

    def signed_root(self, t: Floats) -> Floats:
        return np.sign(t) * np.sqrt(Quantile.rho(t.clip(-4, 4), *self.constants))

    def weight(self, t: Floats) -> Floats:
        return 1 / np.maximum(np.abs(t), 1.0)


@dataclass(frozen=True)
class Quantile(Corner):
    """The check loss, whose fit is the `tau` quantile of the response."""

    tau: float = 0.5
    meaning, smooth = "a model of that quantile of the response", False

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

    @property
    def models_centre(self) -> bool:
        return False

    def smoothed(self, half_width: float) -> "Ramp":
        """The score's jump spread evenly over `-half_width` to `half_width`."""
        low, high = self.constants
        return Ramp(low, high, (low + high) / 2, (high - low) / (2 * half_width))

    def __str__(self) -> str:
        return f"quantile ({self.tau:g})"


@dataclass(frozen=True)
class LAD(Quantile):
    """Absolute error: twice the check loss at the median."""

    meaning = "least absolute deviations, a model of the median"

    @property
    def models_centre(self) -> bool:
        return True

    @property
    def constants(self) -> tuple[Any, ...]:
        return (-1.0, 1.0)

    def __str__(self) -> str:
        return "LAD"


@dataclass(frozen=True, eq=False)
class Ramp(Corner):
    """A check loss with its corner rounded: the score is `at_zero + steepness * t`, clipped."""

    low: Any
    high: Any
    at_zero: Any
    steepness: float
    stiff = True

    @property
    def constants(self) -> tuple[Any, ...]:
        return (self.low, self.high)

    def value(self, t: Floats) -> Floats:
        score = self.score(t)
        return score * t - (score - self.at_zero) ** 2 / (2 * self.steepness)

    def total(self, t: Floats, score: Floats, weights: Floats | None) -> float:
        values = score * t - (score - self.at_zero) ** 2 * (0.5 / self.steepness)
        return float(values.sum() if weights is None else values @ weights)

    def best_length(self, t: Floats, fall: Floats, weights: Floats | None, toll: float) -> float:
        if np.ndim(self.low):
            return 1.0
        unclipped, gains = self.at_zero + self.steepness * t, fall if weights is None else fall * weights
        return _ramp_minimum(unclipped, self.steepness * fall, gains, self.low, self.high, toll)

    def score(self, t: Floats) -> Floats:
        return (self.at_zero + self.steepness * t).clip(self.low, self.high)

    def slope(self, t: Floats) -> Floats:
        return self.steepness * self.is_inside(self.at_zero + self.steepness * t)

    def is_inside(self, score: Floats) -> Flags:
        return (score > self.low) & (score < self.high)

    def held(self) -> "Ramp":
        """With no row allowed onto the ramp or off it."""
        free = np.where(self.is_inside(self.at_zero), np.inf, 0.0)
        return Ramp(self.at_zero - free, self.at_zero + free, self.at_zero, self.steepness)


@kernel
def _ramp_minimum(scores: Floats, falls: Floats, gains: Floats, low: float, high: float, toll: float) -> float:
    """The length in (0, 1] at which `gains @ clip(scores - length * falls)` has dropped to `toll`."""
    moving, count = np.empty(len(scores), np.int64), 0
    for i in range(len(scores)):
        first, last = min(max(scores[i], low), high), min(max(scores[i] - falls[i], low), high)
        moving[count] = i
        count += first != last
        toll -= gains[i] * first * (first == last)
    short, long = 0.0, 1.0
    for attempt in range(30):
        length, pull = (short + long) / 2 if attempt else 1.0, 0.0
        for i in moving[:count]:
            pull += gains[i] * min(max(scores[i] - length * falls[i], low), high)
        short, long = (length, long) if pull >= toll else (short, length)
        if long - short <= 0.01 * long:
            break
    # So near the whole step, take it: only there do coefficients land on exact zeros. No gain at all is rounding.
    return long if 0 < short < 0.97 else 1.0


LOSSES: dict[str, Callable[..., Loss]] = {
    "squared": Squared,
    "huber": Huber,
    "tukey": Tukey,
    "lad": lambda: LAD(),  # Takes no setting.
    "quantile": Quantile,
}
