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
    """A new link supplies `name` and the three functions. Defining the class makes the name known."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        LINKS[cls.name] = cls

    def __call__(self, mean: Any) -> Any:
        raise NotImplementedError

    def inverse(self, eta: Floats) -> Floats:
        raise NotImplementedError

    def inverse_derivative(self, eta: Floats) -> Floats:
        raise NotImplementedError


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

    def __call__(self, mean: Any) -> Any:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta.clip(-ETA_LIMIT, ETA_LIMIT))

    inverse_derivative = inverse


class Logit(Link):
    name = "logit"

    def __call__(self, mean: Any) -> Any:
        return special.logit(mean)

    def inverse(self, eta: Floats) -> Floats:
        return 1.0 / (1.0 + np.exp(-eta.clip(-ETA_LIMIT, ETA_LIMIT)))

    def inverse_derivative(self, eta: Floats) -> Floats:
        return 0.25 / np.cosh(0.5 * eta.clip(-ETA_LIMIT, ETA_LIMIT)) ** 2
