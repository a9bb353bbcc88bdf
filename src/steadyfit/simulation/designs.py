"""The pieces of a simulated data set before contamination: covariates, visits and errors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from steadyfit.support.arrays import Floats, Ints

COLUMN_CORRELATION = 0.5


@dataclass(frozen=True)
class NormalCovariates:
    """Standard normal columns j and k with correlation 0.5^|j-k|."""

    def draw(self, rng: Generator, n_rows: int, n_columns: int) -> Floats:
        columns = rng.standard_normal((n_columns, n_rows))
        for previous, column in pairwise(columns):
            column *= np.sqrt(1 - COLUMN_CORRELATION**2)
            column += COLUMN_CORRELATION * previous
        return columns.T

    def covariance(self, n_columns: int) -> Floats:
        positions = np.arange(n_columns)
        return COLUMN_CORRELATION ** np.abs(positions[:, None] - positions)


@dataclass(frozen=True)
class MixedCovariates(NormalCovariates):
    """Independent columns that are in turn log-normal, binary and normal."""

    share_of_ones: float = 0.3

    def draw(self, rng: Generator, n_rows: int, n_columns: int) -> Floats:
        x = rng.standard_normal((n_columns, n_rows)).T
        x[:, 0::3] = np.exp(x[:, 0::3])
        x[:, 1::3] = rng.random(x[:, 1::3].shape) < self.share_of_ones
        return x

    def covariance(self, n_columns: int) -> Floats:
        variances = [np.e * (np.e - 1), self.share_of_ones * (1 - self.share_of_ones), 1.0]
        return np.diag(np.resize(variances, n_columns))


@dataclass(frozen=True)
class Errors:
    """Errors of unit scale, correlated within a subject: normal, or multivariate t given `df`."""

    correlation: str = "exchangeable"  # or "ar1", "independence"
    rho: float = 0.5
    df: float | None = None

    def correlation_at(self, times: Ints) -> Floats:
        """The correlation matrix of one subject's visits."""
        lags = np.abs(times[:, None] - times)
        if self.correlation == "independence":
            return np.eye(len(times))
        return self.rho ** (lags if self.correlation == "ar1" else np.minimum(lags, 1))

    def draw(self, rng: Generator, n_subjects: int, n_times: int) -> Floats:
        """One row for each subject, one column for each time."""
        factor = np.linalg.cholesky(self.correlation_at(np.arange(n_times)))
        # Not BLAS, whose rounding depends on its threads: a seed must always give the same bits.
        errors = np.einsum("sk,tk->st", rng.standard_normal((n_subjects, n_times)), factor)
        if self.df is not None:
            errors /= np.sqrt(rng.chisquare(self.df, (n_subjects, 1)) / self.df)
        return errors


def draw_visits(rng: Generator, subjects: int, visits: int, balanced: bool) -> tuple[Ints, Ints]:
    """Each row's subject and time. Unbalanced subjects attend 1 to `2 visits - 1` of `2 visits` times."""
    if balanced:
        attends = np.ones((subjects, visits), dtype=bool)
    else:
        order = rng.permuted(np.tile(np.arange(2 * visits), (subjects, 1)), axis=1)
        attends = order < rng.integers(1, 2 * visits, (subjects, 1))
    subject, time = np.nonzero(attends)
    return subject, time
