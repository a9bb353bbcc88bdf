"""Response families, each with its canonical link, so that d mean / d eta equals the variance."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from steadyfit.errors import choose
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class Family:
    """The Gaussian family, and the interface of the others."""

    name: ClassVar[str] = "gaussian"
    response: ClassVar[Any] = "numeric"
    linear: ClassVar[bool] = True

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Any) -> Any:
        return mean

    def spread(self, eta: Floats) -> Floats:
        """The square root of the variance function."""
        return np.ones_like(eta)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        return 0.5 * (y - eta) ** 2

    def expected_huber(self, mean: Floats, spread: Floats, c: float) -> Floats:
        """The mean of a Pearson residual clipped at `c`: subtracting it keeps a Huber fit consistent."""
        return np.zeros_like(mean)


# Keeps variances away from zero and infinity while a solver tries a wild step.
_ETA_LIMIT = 100.0


@dataclass(frozen=True)
class Binomial(Family):
    name: ClassVar[str] = "binomial"
    response: ClassVar[Any] = "binary"
    linear: ClassVar[bool] = False

    def mean(self, eta: Floats) -> Floats:
        return 1.0 / (1.0 + np.exp(-eta.clip(-_ETA_LIMIT, _ETA_LIMIT)))

    def link(self, mean: Any) -> Any:
        return special.logit(mean)

    def spread(self, eta: Floats) -> Floats:
        return 0.5 / np.cosh(0.5 * eta.clip(-_ETA_LIMIT, _ETA_LIMIT))

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        return np.maximum(eta, 0.0) - y * eta + np.log1p(np.exp(-np.abs(eta)))

    def expected_huber(self, mean: Floats, spread: Floats, c: float) -> Floats:
        return mean * np.minimum((1 - mean) / spread, c) - (1 - mean) * np.minimum(mean / spread, c)


@dataclass(frozen=True)
class Poisson(Family):
    name: ClassVar[str] = "poisson"
    response: ClassVar[Any] = "count"
    linear: ClassVar[bool] = False

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta.clip(-_ETA_LIMIT, _ETA_LIMIT))

    def link(self, mean: Any) -> Any:
        return np.log(mean)

    def spread(self, eta: Floats) -> Floats:
        return np.sqrt(self.mean(eta))

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        return y * (np.log(np.maximum(y, 1e-300)) - np.minimum(eta, _ETA_LIMIT) - 1) + self.mean(eta)

    def expected_huber(self, mean: Floats, spread: Floats, c: float) -> Floats:
        # Past this mean the correction is below 2e-5, and its terms cancel to rounding noise.
        mean = np.minimum(mean, 1e7)
        spread = np.sqrt(mean)
        low, high = np.floor(mean - c * spread), np.floor(mean + c * spread)
        reachable = low >= 0
        low = np.maximum(low, 0)

        def mass(count: Floats) -> Floats:
            return np.exp(count * np.log(mean) - mean - special.gammaln(count + 1))

        tails = special.pdtrc(high, mean) - reachable * special.pdtr(low, mean)
        return c * tails + spread * (reachable * mass(low) - mass(high))


GAUSSIAN = Family()


def as_family(name: str) -> Family:
    return choose("family", name, {family.name: family for family in (GAUSSIAN, Binomial(), Poisson())})
