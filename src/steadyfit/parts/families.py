"""Response families: which values a response may take, and how its variance follows its mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from steadyfit.errors import InputError, choose
from steadyfit.parts.links import ETA_LIMIT, LINKS, Identity, Link, Log, Logit
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.display import number

FAMILIES: dict[str, type["Family"]] = {}


@dataclass(frozen=True)
class Family:
    """A new family supplies `name`, `usual_link`, `variance` and `half_deviance`. Defining it makes the name known."""

    name: ClassVar[str]
    usual_link: ClassVar[Link]
    canonical_link: ClassVar[Link | None] = None  # Under it the mean's derivative is the variance.
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # Of the mean.
    requirement: ClassVar[str] = "The response must be in its family's range"  # What `invalid` checks.
    advice: ClassVar[str] = ""
    labelled: ClassVar[bool] = False  # The response is one of two labels.
    known_variance: ClassVar[bool] = False  # The mean fixes the variance, whatever the data.

    link: Link
    dispersion: float = 1.0  # Multiplies the variance in the estimating equation.

    def __init_subclass__(cls) -> None:
        FAMILIES.setdefault(cls.name, cls)

    @property
    def linear(self) -> bool:
        """Whether the response is the predictor plus an error, so that it can be shifted and rescaled."""
        return False

    @cached_property
    def canonical(self) -> bool:
        return self.link == self.canonical_link

    def variance(self, mean: Floats) -> Floats:
        raise NotImplementedError

    def half_deviance(self, y: Floats, eta: Floats) -> Any:
        """At a dispersion of one."""
        raise NotImplementedError

    def invalid(self, y: Floats) -> Flags:
        return (y < self.bounds[0]) | (y > self.bounds[1])

    def starting_mean(self, y: Floats) -> float:
        """A mean inside the bounds, from which an iteration can start."""
        return float(y.sum() + 0.5 * (y == self.bounds[0]).any()) / (len(y) + (y == self.bounds[0]).any())

    def moments(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, its standard deviation, and the gain: the mean's derivative over that deviation."""
        mean, derivative = self.link.inverse(eta), self.link.inverse_derivative(eta)
        if self.canonical and self.dispersion == 1:
            # The variance from the mean would cancel to zero near a bound.
            deviation = np.sqrt(derivative)
            return mean, deviation, deviation
        deviation = np.sqrt(self.dispersion * np.maximum(self.variance(mean), 1e-300))
        return mean, deviation, derivative / deviation

    def pearson_scale(self, y: Floats, mean: Floats, weights: Floats | None) -> float:
        """The root of the dispersion that these residuals show."""
        if self.known_variance:
            return 1.0
        return float(np.sqrt(np.average((y - mean) ** 2 / self.variance(mean), weights=weights)))

    def with_dispersion_of(self, y: Floats, eta: Floats, weights: Floats | None) -> Self:
        """The family to solve with, given a fit. Its dispersion frees lambda from the response's units."""
        return replace(self, dispersion=max(self.pearson_scale(y, self.link.inverse(eta), weights) ** 2, 1e-200))

    def surprise(self, y: Floats, eta: Floats) -> Floats:
        """Each response's signed distance from its mean, on a scale where honest errors are about even."""
        return np.sign(y - self.link.inverse(eta)) * np.sqrt(2 * np.maximum(self.half_deviance(y, eta), 0.0))

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        """The mean of a Pearson residual clipped at `c`: subtracting it keeps a Huber fit consistent."""
        raise InputError(f'Huber\'s loss does not apply to the {self.name} family. Use loss="robust" or "squared".')

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        return f"{self.name}; coefficients are on the {self.link.name} scale; dispersion {number(scale**2)}"


class Gaussian(Family):
    name = "gaussian"
    usual_link = canonical_link = Identity()

    @property
    def linear(self) -> bool:
        return self.canonical

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        return 0.5 * (y - self.link.inverse(eta)) ** 2

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return np.zeros_like(mean)

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        return f"{self.name}, with error scale {number(scale)}" if self.linear else super().describe(scale, labels)


class Binomial(Family):
    name = "binomial"
    usual_link = canonical_link = Logit()
    bounds = (0.0, 1.0)
    requirement = "A binomial response holds only 0 and 1"
    labelled = known_variance = True

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        if self.canonical:
            return np.maximum(eta, 0.0) - y * eta + np.log1p(np.exp(-np.abs(eta)))
        mean = self.link.inverse(eta)
        return special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean)

    def invalid(self, y: Floats) -> Flags:
        return (y != 0) & (y != 1)

    def with_dispersion_of(self, y: Floats, eta: Floats, weights: Floats | None) -> Self:
        return self

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return mean * np.minimum((1 - mean) / deviation, c) - (1 - mean) * np.minimum(mean / deviation, c)

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        other, event = labels or (0, 1)
        meaning = "log odds" if self.canonical else f"on the {self.link.name} scale, for the chance"
        return f"{self.name}; coefficients are {meaning} of the event {event!r}, against {other!r}"


class Poisson(Family):
    name = "poisson"
    usual_link = canonical_link = Log()
    bounds = (0.0, np.inf)
    requirement = "A count is a whole number and not negative"
    advice = " For a rate, model the count with log exposure as the offset."

    def variance(self, mean: Floats) -> Floats:
        return mean

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        mean = self.link.inverse(eta)
        log_mean = np.minimum(eta, ETA_LIMIT) if self.canonical else np.log(mean)
        return y * (np.log(np.maximum(y, 1e-300)) - log_mean - 1) + mean

    def invalid(self, y: Floats) -> Flags:
        return (y < 0) | (y != np.round(y))

    def with_dispersion_of(self, y: Floats, eta: Floats, weights: Floats | None) -> Self:
        """Counts have no units, and Huber's correction is exact at a dispersion of one."""
        return self

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        # Past this mean the correction is below 2e-5, and its terms cancel to rounding noise.
        mean = np.minimum(mean, 1e7)
        deviation = np.sqrt(mean)
        low, high = np.floor(mean - c * deviation), np.floor(mean + c * deviation)
        reachable = low >= 0
        low = np.maximum(low, 0)

        def mass(count: Floats) -> Floats:
            return np.exp(count * np.log(mean) - mean - special.gammaln(count + 1))

        tails = special.pdtrc(high, mean) - reachable * special.pdtr(low, mean)
        return c * tails + deviation * (reachable * mass(low) - mass(high))


GAUSSIAN = Gaussian(Identity())


def as_family(name: str, link: str | None = None) -> Family:
    kind = choose("family", name, FAMILIES)
    return kind(kind.usual_link if link is None else choose("link", link, LINKS)())
