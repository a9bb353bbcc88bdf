"""The structures of one parameter: exchangeable and AR(1)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.independence import MARGIN, Correlation, widening_by
from steadyfit.parts.correlations.likelihood import Profile, added_variance, maximize
from steadyfit.parts.correlations.precision import Precision, SerialPrecision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.support.arrays import Floats

_FASTEST_DECAY = 200.0
# The logit of the share of its range that a parameter may reach.
_BOUND = float(np.log(1 / MARGIN))


@dataclass(frozen=True, eq=False)
class _OneParameter(Correlation):
    alpha: float = 0.0

    @classmethod
    def by_moments(cls, residuals: Residuals) -> Self:
        raise NotImplementedError

    @classmethod
    def by_likelihood(cls, residuals: Residuals) -> Correlation:
        start = cls.by_moments(residuals)
        point, best = maximize(partial(start._profile_at, residuals), start._point(residuals).clip(-4, 4), _BOUND)
        return replace(start._at(residuals, point), held=bool(point[0] == _BOUND), deviance=best.deviance)

    def _range(self, residuals: Residuals) -> tuple[float, float]:
        """The two ends of `alpha`. The correlation is singular at the second."""
        raise NotImplementedError

    def _point(self, residuals: Residuals) -> Floats:
        first, last = self._range(residuals)
        share = np.clip([(self.alpha - first) / (last - first)], MARGIN / 2, 1 - MARGIN / 2)
        return np.log(share / (1 - share))

    def _at(self, residuals: Residuals, point: Floats) -> Self:
        first, last = self._range(residuals)
        return replace(self, alpha=float(first + (last - first) / (1 + np.exp(-point[0]))))

    def _profile_at(self, residuals: Residuals, point: Floats) -> Profile:
        return self._at(residuals, point).profile(residuals)

    @property
    def n_parameters(self) -> int:
        return 1

    def widening(self, residuals: Residuals) -> Floats | None:
        added = added_variance(partial(self._profile_at, residuals), self._point(residuals))
        return widening_by(self.profile(residuals).gram[:-1, :-1], added)


def _over_pairs(residuals: Residuals, first: Floats, second: Floats) -> Floats:
    """For each unit, the sum of `first[j] * second[k]` over its ordered pairs of different rows."""
    total, counts = residuals.clusters.total, residuals.counts
    return total(counts * first) * total(counts * second) - total(counts * first * second)


@dataclass(frozen=True, eq=False)
class Exchangeable(_OneParameter):
    name: ClassVar[str] = "exchangeable"

    @classmethod
    def by_moments(cls, residuals: Residuals) -> Self:
        """Each subject counts once, in the products and in the squares, so a few large ones cannot decide it."""
        trust, values = residuals.trust, residuals.values
        shares = residuals.sampling / np.maximum(_over_pairs(residuals, trust, trust), 2.0)
        products = _over_pairs(residuals, trust * values, trust * values)
        squares = _over_pairs(residuals, trust * values**2, trust)
        return cls._within_range(residuals, shares @ products, shares @ squares)

    @classmethod
    def by_pair(cls, residuals: Residuals) -> Self:
        """geepack's estimate: the mean product over all pairs, over the mean square over all rows."""
        values, sizes, sampling = residuals.values, residuals.sizes, residuals.sampling
        squares = sampling @ (sizes * (sizes - 1)) * np.average(values**2, weights=residuals.weights)
        return cls._within_range(residuals, sampling @ _over_pairs(residuals, values, values), squares)

    @classmethod
    def _within_range(cls, residuals: Residuals, covariance: Any, variance: Any) -> Self:
        if residuals.sizes.max() <= 1 or not variance > 0:
            return cls()
        raw = float(covariance / variance)
        alpha = min(max(raw, cls()._range(residuals)[0]), 1 - MARGIN)
        return cls(held=alpha != raw, alpha=alpha)

    def _range(self, residuals: Residuals) -> tuple[float, float]:
        # Near the negative bound the largest subject alone would decide the fit.
        return -0.9 / max(float(residuals.sizes.max()) - 1, 1.0), 1.0

    @property
    def rho(self) -> Any:
        return self.alpha

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        return SerialPrecision(clusters, weights, trust, self.alpha, clusters.follows.astype(float), counts)


def whole(values: Floats) -> bool:
    return bool(np.abs(values - np.round(values)).max(initial=0) < 1e-4)


def on_grid(gaps: Floats) -> bool:
    """Whether every gap is a whole number of the smallest, and most are one or two."""
    return whole(gaps / gaps.min()) and bool(np.median(gaps) < 2.5 * gaps.min())


@dataclass(frozen=True, eq=False)
class AR1(_OneParameter):
    """Correlation `alpha ** (gap / step)`. Estimating it at a typical step frees it from the unit of time."""

    name: ClassVar[str] = "ar1"
    needs_time: ClassVar[bool] = True
    allows_repeats: ClassVar[bool] = False
    step: float = 1.0

    @classmethod
    def by_moments(cls, residuals: Residuals) -> Self:
        clusters, values, trust = residuals.clusters, residuals.values, residuals.trust
        gaps, later = clusters.gaps, np.flatnonzero(clusters.follows)
        if not len(gaps):
            return cls()
        # A negative correlation has a meaning only when every gap is a whole number of steps.
        regular = on_grid(gaps)
        step = float(gaps.min() if regular else np.median(gaps))
        lags, pair = np.unique(np.round(gaps / step, 0 if regular else 12), return_inverse=True)
        first, second, both = values[later - 1], values[later], trust[later - 1] * residuals.weights[later]
        counts, products, squares = (
            np.bincount(pair, both * term) for term in (1, first * second, first**2 + second**2)
        )
        if not squares.sum() > 0:
            return cls(step=step)
        variance, sign = squares.sum() / (2 * counts.sum()), -1.0 if regular and products.sum() < 0 else 1.0
        # Bisection on the log of the rate of decay, for the likelihood of successive pairs. Matching moments
        # instead could leave two visits that nearly coincide, and yet differ, to dominate the whole fit.
        low, high = slowest, fastest = np.log(-np.log1p(-MARGIN)), np.log(_FASTEST_DECAY)
        for _ in range(46):
            middle = (low + high) / 2
            a = (sign * np.exp(-np.exp(middle))) ** lags
            slopes = a * (1 - a * a) * variance * counts + (1 + a * a) * products - a * squares
            low, high = (low, middle) if lags @ (a * slopes / (1 - a * a + 1e-12) ** 2) > 0 else (middle, high)
        return cls(held=low == slowest, alpha=0.0 if high == fastest else float(sign * np.exp(-np.exp(low))), step=step)

    @property
    def rho(self) -> Any:
        """The correlation at one unit of time."""
        return float(np.sign(self.alpha) * abs(self.alpha) ** (1 / self.step))

    def __str__(self) -> str:
        return f"{self.alpha:.3f} at a gap of {self.step:.4g}"

    def _range(self, residuals: Residuals) -> tuple[float, float]:
        return 0.0, -1.0 if self.alpha < 0 else 1.0

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        lags, decay = clusters.gaps / self.step, np.zeros(clusters.n_rows)
        decay[clusters.follows] = self.alpha ** (np.round(lags) if self.alpha < 0 else lags)
        return SerialPrecision(clusters, weights, trust, 1.0, decay)
