"""Correlation structures. Each estimates itself from residuals by moments and supplies its own inverse."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from steadyfit.errors import InputError
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import DensePrecision, Precision, SerialPrecision
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.memory import require_memory

# The smallest eigenvalue allowed: closer to singular, a fit rests on rounding error.
_MARGIN = 1e-3
_FASTEST_DECAY = 200.0
MOST_OCCASIONS = 200


@dataclass(frozen=True, eq=False)
class Correlation:
    """Independence, and the interface of the other structures."""

    name: ClassVar[str] = "independence"
    needs_time: ClassVar[bool] = False
    held: bool = False  # The raw estimate was outside the valid range.

    @classmethod
    def check(cls, clusters: Clusters) -> None:
        """Refuse data that the structure cannot describe."""

    @classmethod
    def estimate(cls, clusters: Clusters, residuals: Floats, trust: Floats) -> "Correlation":
        """Each product of two residuals counts by the product of their `trust`."""
        return cls()

    @property
    def rho(self) -> Any:
        return 0.0

    @property
    def n_parameters(self) -> int:
        return 0

    def __str__(self) -> str:
        """The estimate in words."""
        rho = np.asarray(self.rho)
        values = rho[np.triu_indices(len(rho), 1)] if rho.ndim == 2 else rho.ravel()
        return f"{values.min():.3f} to {values.max():.3f}" if len(values) > 1 else f"{values.sum():.3f}"

    def precision(self, clusters: Clusters, weights: Floats | None, trust: Floats | None) -> Precision:
        if trust is not None:
            weights = trust if weights is None else weights * trust
        return Precision(clusters, weights)


def _ones_if_none(trust: Floats | None, clusters: Clusters) -> Floats:
    return np.ones(clusters.n_rows) if trust is None else trust


def _over_pairs(clusters: Clusters, first: Floats, second: Floats) -> Floats:
    """For each unit, the sum of `first[j] * second[k]` over its ordered pairs of different rows."""
    return clusters.total(first) * clusters.total(second) - clusters.total(first * second)


@dataclass(frozen=True, eq=False)
class Exchangeable(Correlation):
    name: ClassVar[str] = "exchangeable"
    alpha: float = 0.0

    @classmethod
    def estimate(cls, clusters: Clusters, residuals: Floats, trust: Floats) -> Correlation:
        """Each subject counts once, in the products and in the squares, so a few large ones cannot decide it."""
        pairs, squares = _over_pairs(clusters, trust, trust), _over_pairs(clusters, trust * residuals**2, trust)
        shares = 1 / np.maximum(pairs, 2.0)
        products = _over_pairs(clusters, trust * residuals, trust * residuals)
        return cls._within_range(clusters, shares @ products, shares @ squares)

    @classmethod
    def estimate_by_pair(cls, clusters: Clusters, residuals: Floats) -> Correlation:
        """geepack's estimate: the mean product over all pairs, over the mean square over all rows."""
        pairs = clusters.sizes @ (clusters.sizes - 1)
        return cls._within_range(
            clusters, _over_pairs(clusters, residuals, residuals).sum(), pairs * np.mean(residuals**2)
        )

    @classmethod
    def _within_range(cls, clusters: Clusters, covariance: Any, variance: Any) -> Correlation:
        if clusters.all_single or not variance > 0:
            return cls()
        raw = float(covariance / variance)
        # Near the negative bound the largest subject alone would decide the fit.
        alpha = min(max(raw, -0.9 / (int(clusters.sizes.max()) - 1)), 1 - _MARGIN)
        return cls(held=alpha != raw, alpha=alpha)

    @property
    def rho(self) -> Any:
        return self.alpha

    @property
    def n_parameters(self) -> int:
        return 1

    def precision(self, clusters: Clusters, weights: Floats | None, trust: Floats | None) -> Precision:
        trust = _ones_if_none(trust, clusters)
        return SerialPrecision(clusters, weights, trust, self.alpha, clusters.follows.astype(float))


def _gaps(clusters: Clusters) -> Floats:
    """The time since the unit's previous row, for the rows that have one."""
    assert clusters.time is not None
    return np.diff(clusters.time)[clusters.follows[1:]]


def _whole(values: Floats) -> bool:
    return bool(np.abs(values - np.round(values)).max(initial=0) < 1e-4)


@dataclass(frozen=True, eq=False)
class AR1(Correlation):
    """Correlation `alpha ** (gap / step)`. Estimating it at a typical step frees it from the unit of time."""

    name: ClassVar[str] = "ar1"
    needs_time: ClassVar[bool] = True
    alpha: float = 0.0
    step: float = 1.0

    @classmethod
    def estimate(cls, clusters: Clusters, residuals: Floats, trust: Floats) -> Correlation:
        gaps, later = _gaps(clusters), np.flatnonzero(clusters.follows)
        if not len(gaps):
            return cls()
        # A negative correlation has a meaning only when every gap is a whole number of steps.
        regular = _whole(gaps / gaps.min()) and np.median(gaps) < 2.5 * gaps.min()
        step = float(gaps.min() if regular else np.median(gaps))
        lags, pair = np.unique(np.round(gaps / step, 0 if regular else 12), return_inverse=True)
        first, second, both = residuals[later - 1], residuals[later], trust[later - 1] * trust[later]
        counts, products, squares = (
            np.bincount(pair, both * term) for term in (1, first * second, first**2 + second**2)
        )
        if not squares.sum() > 0:
            return cls(step=step)
        variance, sign = squares.sum() / (2 * counts.sum()), -1.0 if regular and products.sum() < 0 else 1.0
        # Bisection on the log of the rate of decay, for the likelihood of successive pairs. Matching moments
        # instead could leave two visits that nearly coincide, and yet differ, to dominate the whole fit.
        low, high = slowest, fastest = np.log(-np.log1p(-_MARGIN)), np.log(_FASTEST_DECAY)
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

    @property
    def n_parameters(self) -> int:
        return 1

    def precision(self, clusters: Clusters, weights: Floats | None, trust: Floats | None) -> Precision:
        lags, decay = _gaps(clusters) / self.step, np.zeros(clusters.n_rows)
        decay[clusters.follows] = self.alpha ** (np.round(lags) if self.alpha < 0 else lags)
        return SerialPrecision(clusters, weights, _ones_if_none(trust, clusters), 1.0, decay)


@dataclass(frozen=True, eq=False)
class Unstructured(Correlation):
    """One correlation for each pair of distinct times."""

    name: ClassVar[str] = "unstructured"
    needs_time: ClassVar[bool] = True
    matrix: Any = None

    @classmethod
    def occasions(cls, clusters: Clusters) -> Ints:
        assert clusters.time is not None
        return np.searchsorted(np.unique(clusters.time), clusters.time)

    @classmethod
    def check(cls, clusters: Clusters) -> None:
        count, remedy = int(cls.occasions(clusters).max()) + 1, 'Use correlation="ar1", or round the times.'
        if count > MOST_OCCASIONS:
            raise InputError(
                f"The {cls.name} correlation allows {MOST_OCCASIONS} distinct times, "
                f"and the data have {count:,}. {remedy}"
            )
        need = 8.0 * (clusters.sizes**2).sum() + 2.0 * count * clusters.count
        require_memory(need, f"The {cls.name} correlation", remedy)

    @classmethod
    def estimate(cls, clusters: Clusters, residuals: Floats, trust: Floats) -> Correlation:
        occasion, unit = cls.occasions(clusters), clusters.spread(np.arange(clusters.count))
        seen, values = np.zeros((2, clusters.count, occasion.max() + 1))
        seen[unit, occasion], values[unit, occasion] = trust, residuals
        # Each pair of times is scaled by its own variances, so that a variance that grows is no correlation.
        products, squares = cls._pool((seen * values).T @ (seen * values), (seen * values**2).T @ seen)
        matrix = products / np.maximum(np.sqrt(squares * squares.T), 1e-300)
        identity = np.eye(len(matrix))
        np.fill_diagonal(matrix, 1.0)
        least = float(np.linalg.eigvalsh(matrix)[0])
        if least >= _MARGIN:
            return cls(matrix=matrix)
        # Shrinking to the identity keeps the pattern. The worse the estimate, the further from singular.
        target = min(max(-least, 10 * _MARGIN), 0.1)
        return cls(held=True, matrix=identity + (matrix - identity) * (1 - target) / (1 - least))

    @classmethod
    def _pool(cls, products: Floats, squares: Floats) -> tuple[Floats, Floats]:
        return products, squares

    @property
    def rho(self) -> Any:
        return self.matrix

    @property
    def n_parameters(self) -> int:
        return len(self.matrix) * (len(self.matrix) - 1) // 2

    def precision(self, clusters: Clusters, weights: Floats | None, trust: Floats | None) -> Precision:
        trust = _ones_if_none(trust, clusters)
        return DensePrecision(clusters, weights, trust, self.matrix, self.occasions(clusters))


@dataclass(frozen=True, eq=False)
class Toeplitz(Unstructured):
    """One correlation for each lag: steps of time where times lie on a grid, else places in their order."""

    name: ClassVar[str] = "toeplitz"

    @classmethod
    def occasions(cls, clusters: Clusters) -> Ints:
        assert clusters.time is not None
        times = np.unique(clusters.time)
        steps = (clusters.time - times[0]) / np.diff(times).min(initial=np.inf)
        on_grid = _whole(steps) and steps.max() < MOST_OCCASIONS
        return np.round(steps).astype(int) if on_grid else super().occasions(clusters)

    @classmethod
    def _pool(cls, products: Floats, squares: Floats) -> tuple[Floats, Floats]:
        lag = np.abs(np.subtract.outer(*[np.arange(len(products))] * 2))
        return np.bincount(lag.ravel(), products.ravel())[lag], np.bincount(lag.ravel(), squares.ravel())[lag]

    @property
    def rho(self) -> Any:
        """The correlations at lags 1, 2 and so on."""
        return self.matrix[0, 1:]

    @property
    def n_parameters(self) -> int:
        return len(self.matrix) - 1


STRUCTURES: dict[str, type[Correlation]] = {
    structure.name: structure for structure in (Correlation, Exchangeable, AR1, Toeplitz, Unstructured)
}


def repeated_visit(clusters: Clusters) -> int | None:
    """The first row whose time repeats within its unit."""
    repeats = np.flatnonzero(clusters.follows)[_gaps(clusters) == 0]
    return int(repeats[0]) if len(repeats) else None


def best_structure(clusters: Clusters, residuals: Floats, trust: Floats) -> type[Correlation]:
    """The structure whose Gaussian likelihood of these residuals has the best BIC."""
    candidates: list[type[Correlation]] = [Correlation, Exchangeable]
    if clusters.time is not None and repeated_visit(clusters) is None:
        candidates.append(AR1)
        # With fewer subjects for each time, these estimates are mostly noise.
        if len(np.unique(clusters.time)) <= min(30, clusters.count / 3):
            candidates += [Toeplitz, Unstructured]

    def bic(structure: type[Correlation]) -> float:
        fitted = structure.estimate(clusters, residuals, trust)
        precision = fitted.precision(clusters, None, trust)
        white = precision.whiten(residuals)
        misfit = trust.sum() * np.log(max(float(white @ white), 1e-300)) + precision.log_determinant
        return float(misfit + fitted.n_parameters * np.log(max(clusters.count, 8)))

    return min(candidates, key=bic)


def estimate_correlation(
    name: str, clusters: Clusters, residuals: Floats, trust: Floats | None = None, by_pair: bool = False
) -> Correlation:
    """`name` may be "auto". `by_pair` asks for geepack's estimate of an exchangeable correlation."""
    trust = _ones_if_none(trust, clusters)
    structure = STRUCTURES.get(name) or best_structure(clusters, residuals, trust)
    if by_pair and structure is Exchangeable:
        return Exchangeable.estimate_by_pair(clusters, residuals)
    return structure.estimate(clusters, residuals, trust)
