"""What a covariance is estimated from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Residuals:
    """Standardized residuals, with the columns that a restricted likelihood allows for."""

    clusters: Clusters
    values: Floats
    trust: Floats  # Zero is a missed visit.
    counts: Floats  # How many equal rows each stands for.
    sampling: Floats  # One weight for each subject. They add up to the effective number of subjects.
    columns: Floats

    @classmethod
    def of(
        cls,
        clusters: Clusters,
        values: Floats,
        trust: Floats | None = None,
        counts: Floats | None = None,
        sampling: Floats | None = None,
        columns: Floats | None = None,
    ) -> "Residuals":
        ones = np.ones(clusters.n_rows)
        trust, counts = (ones if given is None else given for given in (trust, counts))
        sampling = np.ones(clusters.count) if sampling is None else sampling * sampling.sum() / (sampling @ sampling)
        columns = np.empty((len(ones), 0)) if columns is None else columns
        return cls(clusters, np.where(trust > 0, values, 0.0), trust, counts, sampling, columns)

    def take(self, units: Ints) -> "Residuals":
        rows, time = self.clusters.rows_of(units), self.clusters.time
        clusters = Clusters(np.r_[0, np.cumsum(self.clusters.sizes[units])], None if time is None else time[rows])
        per_row = (self.values[rows], self.trust[rows], self.counts[rows])
        return Residuals.of(clusters, *per_row, self.sampling[units], self.columns[rows])

    @cached_property
    def row_sampling(self) -> Floats:
        return self.clusters.spread(self.sampling)

    @cached_property
    def weights(self) -> Floats:
        """How much each row counts when rows are independent."""
        return self.trust * self.counts * self.row_sampling

    @cached_property
    def sizes(self) -> Floats:
        """Each subject's rows, with their repeats."""
        return self.clusters.total(self.counts)

    @cached_property
    def freedom(self) -> float:
        return float(self.weights.sum()) - self.columns.shape[1]

    @cached_property
    def variance(self) -> float:
        return float(self.weights @ self.values**2) / max(self.freedom, 1.0)

    @cached_property
    def orthonormalizer(self) -> Floats:
        """Maps the columns to orthonormal ones, without the directions that no trusted row carries."""
        sizes, axes = np.linalg.eigh((self.columns.T * self.weights) @ self.columns)
        real = sizes > 1e-12 * sizes.max(initial=0)
        return axes[:, real] / np.sqrt(sizes[real])

    def projected(self) -> "Residuals":
        """The residuals of least squares on the columns, which do not depend on the fit that these came from."""
        columns = (self.orthonormalizer.T @ self.columns.T).T
        return replace(self, columns=columns, values=self.values - columns @ ((self.weights * self.values) @ columns))
