"""Links: the scale on which effects add up."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from steadyfit.support.arrays import Floats

# Keeps means away from their bounds while a solver tries a wild step.
ETA_LIMIT = 100.0
LINKS: dict[str, type["Link"]] = {}


@dataclass(frozen=True)
class Link:
    """A new link supplies `name`, `reach` and the three functions. Defining the class makes the name known."""

    name: ClassVar[str]
    reach: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # The means that it gives, as the predictor grows.

    def __init_subclass__(cls) -> None:
        LINKS[cls.name] = cls

    def __call__(self, mean: Any) -> Any:
        raise NotImplementedError

    def inverse(self, eta: Floats) -> Floats:
        raise NotImplementedError

    def inverse_derivative(self, eta: Floats) -> Floats:
        raise NotImplementedError

    def inverse_and_derivative(self, eta: Floats) -> tuple[Floats, Floats]:
        """For links whose two functions share their work."""
        return self.inverse(eta), self.inverse_derivative(eta)

    def complement(self, eta: Floats) -> Floats:
        """One minus the mean. A link for chances keeps its digits where the mean is nearly one."""
        return 1.0 - self.inverse(eta)


class Identity(Link):
    name = "identity"

    def __call__(self, mean: Any) -> Any:
        return mean

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def inverse_derivative(self, eta: Floats) -> Floats:
        return np.ones_like(eta)


class Log(Link):
    name = "log"
    reach = (0.0, np.inf)

    def __call__(self, mean: Any) -> Any:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta.clip(-ETA_LIMIT, ETA_LIMIT))

    inverse_derivative = inverse

    def inverse_and_derivative(self, eta: Floats) -> tuple[Floats, Floats]:
        return (mean := self.inverse(eta)), mean


class Logit(Link):
    name = "logit"
    reach = (0.0, 1.0)

    def __call__(self, mean: Any) -> Any:
        return special.logit(mean)

    def inverse(self, eta: Floats) -> Floats:
        return 1.0 / (1.0 + np.exp(-eta.clip(-ETA_LIMIT, ETA_LIMIT)))

    def inverse_derivative(self, eta: Floats) -> Floats:
        return self.inverse_and_derivative(eta)[1]

    def inverse_and_derivative(self, eta: Floats) -> tuple[Floats, Floats]:
        odds_against = np.exp(-eta.clip(-ETA_LIMIT, ETA_LIMIT))
        mean = 1.0 / (1.0 + odds_against)
        return mean, odds_against * mean * mean

    def complement(self, eta: Floats) -> Floats:
        return self.inverse(-eta)


class Probit(Link):
    name = "probit"
    reach = (0.0, 1.0)
    _limit = 20.0  # The chance there is 1e-89.

    def __call__(self, mean: Any) -> Any:
        return special.ndtri(mean)

    def inverse(self, eta: Floats) -> Floats:
        return special.ndtr(eta.clip(-self._limit, self._limit))

    def inverse_derivative(self, eta: Floats) -> Floats:
        return np.exp(-0.5 * eta.clip(-self._limit, self._limit) ** 2) / np.sqrt(2 * np.pi)

    def complement(self, eta: Floats) -> Floats:
        return self.inverse(-eta)


class ComplementaryLogLog(Link):
    name = "cloglog"
    reach = (0.0, 1.0)

    def __call__(self, mean: Any) -> Any:
        return np.log(-np.log1p(-mean))

    def inverse(self, eta: Floats) -> Floats:
        return -np.expm1(-self._hazard(eta))

    def inverse_derivative(self, eta: Floats) -> Floats:
        hazard = self._hazard(eta)
        return hazard * np.exp(-hazard)

    def complement(self, eta: Floats) -> Floats:
        return np.exp(-self._hazard(eta))

    @staticmethod
    def _hazard(eta: Floats) -> Floats:
        return np.exp(eta.clip(-ETA_LIMIT, np.log(2 * ETA_LIMIT)))
