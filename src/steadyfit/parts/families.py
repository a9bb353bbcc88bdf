"""Response families: which values a response may take, and how its variance follows its mean."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from steadyfit.errors import InputError, choose, listing
from steadyfit.parts import distributions
from steadyfit.parts.links import ETA_LIMIT, LINKS, Identity, Link, Log, Logit
from steadyfit.parts.scales import median
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.display import number

FAMILIES: dict[str, type["Family"]] = {}
# Where a link lets the mean cross a bound, the variance stops falling this close to it, in typical means.
# The equation then pushes the mean back, as a constraint would.
_MARGIN = 1e-9
_NEAR_EDGE = 1e-5


def is_whole(values: Floats) -> Flags:
    """Up to the rounding error of a product or a quotient."""
    return np.abs(values - np.round(values)) <= 1e-14 * np.abs(values)


@dataclass(frozen=True)
class Family:
    """A new family supplies `name`, `usual_link`, `variance` and `divergence`. Defining it makes the name known."""

    name: ClassVar[str]
    usual_link: ClassVar[Link]
    canonical_link: ClassVar[Link | None] = None  # Under it the mean's derivative is the variance.
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # Of the mean.
    requirement: ClassVar[str] = "The response must be in its family's range"  # What `invalid` checks.
    advice: ClassVar[str] = ""
    labelled: ClassVar[bool] = False  # The response is one of two labels.
    takes_trials: ClassVar[bool] = False
    known_variance: ClassVar[bool] = False  # The mean fixes the variance, whatever the data.
    unit_dispersion: ClassVar[bool] = False  # The distribution has no dispersion, so model-based errors use one.
    has_scale: ClassVar[bool] = True  # The equation has a dispersion or a shape, which `with_dispersion_of` learns.

    link: Link
    dispersion: float = 1.0  # Multiplies the variance in the estimating equation.
    _: KW_ONLY
    typical: float = 1.0  # The size of a response, which gives the response's units.
    held: bool = False  # The scale is given, and is not learned again.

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

    def saturated(self, y: Floats) -> Floats:
        """The quasi-likelihood of a mean equal to y. Less `divergence`, it is that of any mean."""
        return np.zeros_like(y)

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        """The integral of `(y - t) / variance(t)` from the mean to y."""
        raise NotImplementedError

    def invalid(self, y: Floats) -> Flags:
        return (y < self.bounds[0]) | (y > self.bounds[1])

    def for_response(self, y: Floats, trials: Floats | None = None) -> "Family":
        """The family to fit to these valid responses: in their units, and in the form that their values call for."""
        if self.linear or np.isfinite(self.bounds[1]):
            return self
        if not y.mean() > self.link.reach[0]:
            raise InputError(f"The {self.link.name} link needs a positive mean, but the response's is {y.mean():g}.")
        typical = median(np.abs(y[y != 0]))
        # Until a fit gives a better one, the dispersion at which an error is as large as the mean.
        dispersion = 1.0 if self.unit_dispersion else float(typical**2 / self.variance(typical))
        return replace(self, typical=float(typical), dispersion=dispersion)

    @cached_property
    def unit(self) -> float:
        """The step in the predictor that changes a typical mean by its own size. One under a log link."""
        if self.linear or np.isfinite(self.bounds[1]) or self.link == Log():
            return 1.0
        return self.typical / abs(float(self.link.inverse_derivative(self.link(np.array([self.typical])))[0]))

    @cached_property
    def edges(self) -> tuple[float, float]:
        """The bounds that a finite predictor can reach. Infinite where the link keeps the mean inside."""
        (low, high), (least, most) = self.bounds, self.link.reach
        return low if least < low else -np.inf, high if most > high else np.inf

    def at_edge(self, eta: Floats) -> Flags:
        mean = self.link.inverse(eta)
        return self._inside(mean, _NEAR_EDGE) != mean

    def _inside(self, mean: Floats, margin: float = _MARGIN) -> Floats:
        if self.edges == (-np.inf, np.inf):
            return mean
        return mean.clip(self.edges[0] + margin * self.typical, self.edges[1] - margin * self.typical)

    def half_deviance(self, y: Floats, eta: Floats) -> Any:
        """At a dispersion of one."""
        mean = self.link.inverse(eta)
        if (inside := self._inside(mean)) is mean:
            return self.divergence(y, mean)
        beyond = (mean - inside) * (mean + inside - 2 * y) / (2 * self.variance(inside))
        return self.divergence(y, inside) + beyond

    def half_deviance_at(self, y: Floats, eta: Floats, mean: Floats, saturated: Callable[[], Floats]) -> Floats:
        """`half_deviance`, for a caller that has the mean at hand and keeps `saturated(y)`."""
        return self.half_deviance(y, eta)

    def starting_mean(self, y: Floats) -> float:
        """A mean inside the bounds and the link's reach, from which an iteration can start."""
        low = max(self.bounds[0], self.link.reach[0])
        on_bound = bool((y == low).any() or (y == self.bounds[1]).all())
        mean = float(y.sum() + 0.5 * self.typical * on_bound) / (len(y) + on_bound)
        return mean if mean > low else self.typical

    def moments(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, its standard deviation, and the gain: the mean's derivative over that deviation."""
        mean, derivative = self.link.inverse_and_derivative(eta)
        if self.canonical and self.dispersion == 1:
            # The variance from the mean would cancel to zero near a bound.
            deviation = np.sqrt(derivative)
            return mean, deviation, deviation
        deviation = np.sqrt(self.dispersion * np.maximum(self._variance_at(eta, mean), 1e-300))
        return mean, deviation, derivative / deviation

    def _variance_at(self, eta: Floats, mean: Floats) -> Floats:
        return self.variance(self._inside(mean))

    def pearson_scale(self, y: Floats, mean: Floats, weights: Floats | None) -> float:
        """The scale that these residuals show: the root of their dispersion."""
        if self.known_variance:
            return 1.0
        variance = np.maximum(self.variance(self._inside(mean)), 1e-300)
        return float(np.sqrt(np.average((y - mean) ** 2 / variance, weights=weights)))

    @property
    def scale(self) -> float:
        return self.dispersion**0.5

    def with_scale(self, scale: float) -> Self:
        # With less, rounding in the response would pass for evidence.
        least = 1e-14 * self.typical**2 / float(self.variance(np.array([self.typical]))[0])
        return replace(self, dispersion=max(scale**2, least))

    def with_dispersion_of(self, y: Floats, eta: Floats, weights: Floats | None) -> Self:
        """The family to solve with, given a fit. Its dispersion frees lambda from the response's units."""
        if self.held or not self.has_scale:
            return self
        return self.with_scale(self.pearson_scale(y, self.link.inverse(eta), weights))

    def surprise(self, y: Floats, eta: Floats) -> Floats:
        """Each response's signed distance from its mean, on a scale where honest errors are about even."""
        return np.sign(y - self.link.inverse(eta)) * np.sqrt(2 * np.maximum(self.half_deviance(y, eta), 0.0))

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        """The mean of a Pearson residual clipped at `c`: subtracting it keeps a Huber fit consistent."""
        raise InputError(
            f"Huber's loss needs the response's whole distribution, which the {self.name} family leaves open. "
            'Use loss="squared", or in fit the default loss="robust".'
        )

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

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        return 0.5 * (y - mean) ** 2

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return np.zeros_like(mean)

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        return f"{self.name}, with error scale {number(scale)}" if self.linear else super().describe(scale, labels)


class QuasiBinomial(Family):
    """Proportions."""

    name = "quasibinomial"
    usual_link = canonical_link = Logit()
    bounds = (0.0, 1.0)
    requirement = "A binomial response lies between 0 and 1"
    advice = " For a count of events, name the column of trials in the option trials."
    takes_trials = True
    has_scale = False  # Proportions have no units, and lambda means what it does for their single trials.

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def _variance_at(self, eta: Floats, mean: Floats) -> Floats:
        return mean * self.link.complement(eta) if self.link.reach == self.bounds else super()._variance_at(eta, mean)

    def saturated(self, y: Floats) -> Floats:
        return -special.entr(y) - special.entr(1 - y)

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        return special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        if self.link.reach != self.bounds:
            return super().half_deviance(y, eta)
        return special.rel_entr(y, self.link.inverse(eta)) + special.rel_entr(1 - y, self.link.complement(eta))

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        return f"{self.name}, for proportions; coefficients are {self._meaning} of the event"

    @property
    def _meaning(self) -> str:
        return "log odds" if self.canonical else f"on the {self.link.name} scale, for the chance"


class GroupedBinomial(QuasiBinomial):
    """Events out of trials, as proportions. They may still be overdispersed."""

    name = "grouped_binomial"
    unit_dispersion = True

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        return f"binomial, for events out of trials; coefficients are {self._meaning} of the event"


class Binomial(QuasiBinomial):
    name = "binomial"
    labelled = known_variance = unit_dispersion = True

    def for_response(self, y: Floats, trials: Floats | None = None) -> Family:
        if trials is not None:
            return GroupedBinomial(self.link)
        return self if ((y == 0) | (y == 1)).all() else QuasiBinomial(self.link)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        if self.canonical:
            return np.maximum(eta, 0.0) - y * eta + np.log1p(np.exp(-np.abs(eta)))
        return super().half_deviance(y, eta)

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return mean * np.minimum((1 - mean) / deviation, c) - (1 - mean) * np.minimum(mean / deviation, c)

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        other, event = labels or (0, 1)
        return f"{self.name}; coefficients are {self._meaning} of the event {event!r}, against {other!r}"


class QuasiPoisson(Family):
    """Amounts, in any units, whose variance is proportional to their mean."""

    name = "quasipoisson"
    usual_link = canonical_link = Log()
    bounds = (0.0, np.inf)
    requirement = "A Poisson response is not negative"

    def variance(self, mean: Floats) -> Floats:
        return mean

    def saturated(self, y: Floats) -> Floats:
        return y * (np.log(np.maximum(y, 1e-300)) - 1)

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        return special.kl_div(y, mean)

    def half_deviance(self, y: Floats, eta: Floats) -> Floats:
        if not self.canonical:
            return super().half_deviance(y, eta)
        return self.half_deviance_at(y, eta, self.link.inverse(eta), lambda: self.saturated(y))

    def half_deviance_at(self, y: Floats, eta: Floats, mean: Floats, saturated: Callable[[], Floats]) -> Floats:
        return saturated() - y * np.minimum(eta, ETA_LIMIT) + mean if self.canonical else self.half_deviance(y, eta)


class Poisson(QuasiPoisson):
    name = "poisson"
    unit_dispersion = True
    has_scale = False  # Counts have no units, and Huber's correction is exact at a dispersion of one.

    def for_response(self, y: Floats, trials: Floats | None = None) -> Family:
        return super().for_response(y) if is_whole(y).all() else QuasiPoisson(self.link).for_response(y)

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return distributions.clipped_poisson_mean(self._inside(mean), c)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """The variance is `mean + mean ** 2 / shape`, and the scale is `shape ** -0.5`."""

    name = "negative_binomial"
    usual_link = Log()
    bounds = (0.0, np.inf)
    requirement = "A count is a whole number and not negative"
    advice = ' For a rate, model the count with log exposure as the offset. family="poisson" takes any amount.'
    unit_dispersion = True

    shape: float = 1.0

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.shape

    def saturated(self, y: Floats) -> Floats:
        shape = self.shape
        ways = -special.betaln(y + 1, shape) - np.log(y + shape)
        return ways + special.xlogy(y, y / (y + shape)) - shape * np.log1p(y / shape)

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        change = (y - mean) / (mean + self.shape)
        # The first form keeps its digits for a large shape, and the second for a mean far above the count.
        growth = np.where(change > -0.5, np.log1p(change.clip(-0.5)), np.log((y + self.shape) / (mean + self.shape)))
        return special.rel_entr(y, mean) - (y + self.shape) * growth

    def invalid(self, y: Floats) -> Flags:
        return (y < 0) | ~is_whole(y)

    def pearson_scale(self, y: Floats, mean: Floats, weights: Floats | None) -> float:
        return distributions.negative_binomial_shape(y, self._inside(mean), weights) ** -0.5

    @property
    def scale(self) -> float:
        return self.shape**-0.5

    def with_scale(self, scale: float) -> Self:
        return replace(self, shape=scale**-2)

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return distributions.clipped_negative_binomial_mean(self._inside(mean), self.shape, c)

    def describe(self, scale: float, labels: tuple[Any, Any] | None) -> str:
        finite = scale**-2 < 0.5 * distributions.LARGEST_SHAPE
        shape = f"shape {number(scale**-2)}" if finite else "no overdispersion, so the fit is Poisson's"
        return f"negative binomial; coefficients are on the {self.link.name} scale; {shape}"


class Gamma(Family):
    name = "gamma"
    usual_link = Log()
    bounds = (0.0, np.inf)
    requirement = "A gamma response is above 0"
    advice = ' For amounts that can be 0, use family="poisson".'

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def saturated(self, y: Floats) -> Floats:
        return -1 - np.log(y)

    def divergence(self, y: Floats, mean: Floats) -> Floats:
        return y / mean - 1 - np.log(y / mean)

    def invalid(self, y: Floats) -> Flags:
        return y <= 0

    def expected_huber(self, mean: Floats, deviation: Floats, c: float) -> Floats:
        return np.full_like(mean, distributions.clipped_gamma_mean(1 / self.dispersion, c))


GAUSSIAN = Gaussian(Identity())
_OTHER_SPELLINGS = dict.fromkeys(("negative.binomial", "negbin", "nb"), "negative_binomial") | {"Gamma": "gamma"}
# As in binomial(link = "probit").
_CALL = re.compile(r"""\s*([\w.]+)\s*\(\s*(?:link\s*=\s*)?["']?([A-Za-z]*)["']?\s*\)\s*""")


def as_family(name: str, link: str | None = None) -> Family:
    if isinstance(name, str) and (call := _CALL.fullmatch(name)):
        if call[2] and link not in (None, call[2]):
            raise InputError(f"family={name!r} and link={link!r} name different links.")
        name, link = call[1], call[2] or link
    if name == "Gamma" and link is None:
        raise InputError('Write family="gamma". Its link is the log, where that of R\'s Gamma is the inverse.')
    kind = choose("family", _OTHER_SPELLINGS.get(name, name) if isinstance(name, str) else name, FAMILIES)
    if link is None:
        return kind(kind.usual_link)
    chosen = choose("link", link, LINKS)
    suitable = [known for known, other in LINKS.items() if other.reach[1] >= kind.bounds[1]]
    if link not in suitable:
        raise InputError(f"The {link} link does not apply to the {kind.name} family. Use {listing(suitable)}.")
    return kind(chosen())
