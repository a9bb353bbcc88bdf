"""Independence, and the interface of the other structures."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.likelihood import Profile
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.support.arrays import Floats

# The smallest eigenvalue of a moment estimate: closer to singular, a fit rests on rounding error.
MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class Correlation:
    name: ClassVar[str] = "independence"
    needs_time: ClassVar[bool] = False
    allows_repeats: ClassVar[bool] = True  # Of a time, within a subject.
    has_variances: ClassVar[bool] = False  # That change with time, where it is fitted by likelihood.
    held: bool = False  # The raw estimate was outside the valid range.
    deviance: float | None = None  # As in `Profile`. None for an estimate by moments.
    scale: float | None = None  # Divided the residuals. It puts the variances in the response's units, for display.
    note: str | None = None  # Why this is not the structure that was asked for.
    # The projected residuals that a likelihood was maximized for, times their weights.
    fitted_to: Floats | None = field(default=None, repr=False)

    @classmethod
    def check(cls, clusters: Clusters) -> None:
        """Refuse data that the structure cannot describe."""

    @classmethod
    def by_moments(cls, residuals: Residuals) -> "Correlation":
        """With equal variances. Each product of two residuals counts by the product of their trust."""
        return cls()

    @classmethod
    def by_likelihood(cls, residuals: Residuals) -> "Correlation":
        """By restricted likelihood, from `projected` residuals."""
        return cls(deviance=cls().profile(residuals).deviance)

    def times_variances(self, factor: float) -> Self:
        """The estimate for residuals whose squares are `factor` times as large. `deviance` is not updated."""
        return self

    @property
    def rho(self) -> Any:
        return 0.0

    @property
    def n_parameters(self) -> int:
        """Besides one variance."""
        return 0

    def __str__(self) -> str:
        """The estimate in words."""
        return self.note or span(self.rho, ".3f")

    def _variances_in_words(self, describe: Any) -> str:
        """`describe` takes the factor that puts a variance in the units shown."""
        return describe(self.scale**2) if self.scale else f"{describe(1.0)}, in units of the squared error scale"

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        """`counts` repeat rows within their subject, and are no factor of `weights`."""
        for factor in (trust, counts):
            if factor is not None:
                weights = factor if weights is None else weights * factor
        return Precision(clusters, weights)

    def profile(self, residuals: Residuals) -> Profile:
        precision = self.precision(residuals.clusters, residuals.row_sampling, residuals.trust, residuals.counts)
        gram = precision.gram(residuals.columns, residuals.values)
        return Profile.of(gram, float(residuals.sampling @ precision.log_determinants), residuals.freedom)

    @property
    def widens(self) -> bool:
        """Whether `widening` may add anything. One parameter estimated by moments adds too little to matter."""
        return self.n_parameters > 0 and self.deviance is not None

    def widening(self, residuals: Residuals) -> Floats | None:
        """M, such that `M @ covariance @ M.T` allows for this having been estimated. None if nothing is added.

        The covariance is that of the coefficients of the columns of `projected` residuals.
        """
        return None


def span(values: Any, style: str) -> str:
    values = np.ravel(values)
    return f"{values.min():{style}} to {values.max():{style}}" if len(values) > 1 else f"{values.sum():{style}}"


def matrix_function(matrix: Floats, function: Any) -> Floats:
    """Of a symmetric matrix, through its eigenvalues."""
    values, axes = np.linalg.eigh(matrix)
    return (axes * function(values)) @ axes.T


def widening_by(information: Floats, added: Floats) -> Floats:
    """M, such that `M @ inv(information) @ M.T` is `inv(information) + added`."""
    root = np.linalg.cholesky(information).T
    return np.linalg.solve(root, matrix_function(root @ added @ root.T, lambda ratios: np.sqrt(1 + ratios)) @ root)
