"""The structures for visits on a common schedule: unstructured and Toeplitz."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from steadyfit.errors import InputError
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.independence import MARGIN, Correlation, span
from steadyfit.parts.correlations.precision import DensePrecision, Precision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.serial import whole
from steadyfit.parts.correlations.visit_likelihood import VisitLikelihood
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.memory import require_memory

MOST_OCCASIONS = 200
# The likelihood's Hessian grows with the fourth power of the number of visits.
MOST_LIKELIHOOD_OCCASIONS = 30
_IMAGINED_SUBJECTS = 2.0


@dataclass(frozen=True, eq=False)
class Unstructured(Correlation):
    """One correlation for each pair of distinct times, and by likelihood one variance for each time."""

    name: ClassVar[str] = "unstructured"
    needs_time: ClassVar[bool] = True
    allows_repeats: ClassVar[bool] = False
    has_variances: ClassVar[bool] = True
    matrix: Any = None  # The correlations.
    variances: Floats | None = None

    @classmethod
    def occasions(cls, clusters: Clusters) -> Ints:
        assert clusters.time is not None
        return np.searchsorted(clusters.times, clusters.time)

    @classmethod
    def _places(cls, size: int) -> Ints:
        """For each pair of occasions, the number of its parameter."""
        later, earlier = (pick.outer(np.arange(size), np.arange(size)) for pick in (np.maximum, np.minimum))
        return later * (later + 1) // 2 + earlier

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
    def by_moments(cls, residuals: Residuals) -> Correlation:
        clusters = residuals.clusters
        occasion, unit = cls.occasions(clusters), clusters.spread(np.arange(clusters.count))
        seen, values = np.zeros((2, clusters.count, occasion.max() + 1))
        seen[unit, occasion] = residuals.trust * np.sqrt(residuals.row_sampling)
        values[unit, occasion] = residuals.values
        # Each pair of times is scaled by its own variances, so that a variance that grows is no correlation.
        products, squares = cls._pool((seen * values).T @ (seen * values), (seen * values**2).T @ seen)
        matrix = products / np.maximum(np.sqrt(squares * squares.T), 1e-300)
        identity = np.eye(len(matrix))
        np.fill_diagonal(matrix, 1.0)
        least = float(np.linalg.eigvalsh(matrix)[0])
        if least >= MARGIN:
            return cls(matrix=matrix)
        # Shrinking to the identity keeps the pattern. The worse the estimate, the further from singular.
        target = min(max(-least, 10 * MARGIN), 0.1)
        return cls(held=True, matrix=identity + (matrix - identity) * (1 - target) / (1 - least))

    @classmethod
    def _pool(cls, products: Floats, squares: Floats) -> tuple[Floats, Floats]:
        return products, squares

    @classmethod
    def _likelihood(cls, residuals: Residuals, held: bool) -> VisitLikelihood:
        occasion = cls.occasions(residuals.clusters)
        return VisitLikelihood(residuals, occasion, cls._places(occasion.max() + 1), _IMAGINED_SUBJECTS * held)

    @classmethod
    def by_likelihood(cls, residuals: Residuals) -> Correlation:
        if cls.occasions(residuals.clusters).max() >= MOST_LIKELIHOOD_OCCASIONS:
            return cls.by_moments(residuals)
        for held in (False, True):
            covariance, deviance, found = cls._likelihood(residuals, held).maximize()
            if found:
                break
        variances = covariance.diagonal()
        matrix = covariance / np.sqrt(np.outer(variances, variances))
        return cls(held, deviance, matrix=matrix, variances=variances if cls.has_variances else None)

    def times_variances(self, factor: float) -> Self:
        return self if self.variances is None else replace(self, variances=factor * self.variances)

    @property
    def rho(self) -> Any:
        return self.matrix

    @property
    def n_parameters(self) -> int:
        size = len(self.matrix)
        return size * (size - 1) // 2 + (size - 1) * (self.variances is not None)

    def __str__(self) -> str:
        correlations, variances = span(self.matrix[np.triu_indices(len(self.matrix), 1)], ".3f"), self.variances
        if variances is None:
            return correlations
        return f"{correlations}; {self._variances_in_words(lambda unit: 'variances ' + span(unit * variances, '.4g'))}"

    @property
    def covariance(self) -> Floats:
        return self.matrix if self.variances is None else self.matrix * np.sqrt(np.outer(*[self.variances] * 2))

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        return DensePrecision(clusters, weights, trust, self.covariance, self.occasions(clusters))

    @property
    def widens(self) -> bool:
        return 1 < len(self.matrix) <= MOST_LIKELIHOOD_OCCASIONS

    def widening(self, residuals: Residuals) -> Floats | None:
        covariance = self.covariance * self.profile(residuals).variance
        return self._likelihood(residuals, self.held).widening(covariance)


@dataclass(frozen=True, eq=False)
class Toeplitz(Unstructured):
    """One correlation for each lag: steps of time where times lie on a grid, else places in their order."""

    name: ClassVar[str] = "toeplitz"
    has_variances: ClassVar[bool] = False

    @classmethod
    def occasions(cls, clusters: Clusters) -> Ints:
        assert clusters.time is not None
        steps = (clusters.time - clusters.times[0]) / np.diff(clusters.times).min(initial=np.inf)
        on_grid = whole(steps) and steps.max() < MOST_OCCASIONS
        return np.round(steps).astype(int) if on_grid else super().occasions(clusters)

    @classmethod
    def _places(cls, size: int) -> Ints:
        return np.abs(np.subtract.outer(np.arange(size), np.arange(size)))

    @classmethod
    def _pool(cls, products: Floats, squares: Floats) -> tuple[Floats, Floats]:
        lag = cls._places(len(products))
        return np.bincount(lag.ravel(), products.ravel())[lag], np.bincount(lag.ravel(), squares.ravel())[lag]

    @property
    def rho(self) -> Any:
        """The correlations at lags 1, 2 and so on."""
        return self.matrix[0, 1:]

    @property
    def n_parameters(self) -> int:
        return len(self.matrix) - 1
