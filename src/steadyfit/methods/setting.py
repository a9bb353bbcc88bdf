"""What stays fixed during one fit, and what the pilot learns about it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyfit.methods.robust.distance import Distances, evenly_spaced, robust_distances
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.correlations.structures import STRUCTURES, Correlation, Exchangeable, best_structure
from steadyfit.parts.families import Family
from steadyfit.parts.losses import Loss
from steadyfit.parts.scales import center_and_spread
from steadyfit.solve.equation import Equation
from steadyfit.solve.problem import Groups, Problem
from steadyfit.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Nuisance:
    """Everything in the equation but the coefficients. It never depends on the penalty or on lambda."""

    loss: Loss
    scale: float  # Divides a Gaussian response; one for other families.
    correlation: Correlation
    precision: Precision
    leverage: Floats | None = None  # Multiplies psi in the equation.
    trust: Floats | None = None  # The default's verdict on each row's residual.
    subject_weight: Floats | float = 1.0
    slope_share: float = 1.0  # The Jacobian with data-chosen weights, over the one that holds them fixed.
    overdispersion: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Setting:
    matrix: Floats
    groups: Groups
    y: Floats  # A Gaussian response has its median and offset taken off.
    family: Family
    clusters: Clusters
    weights: Floats | None
    n_covariates: int  # The leading columns of the matrix, which involve no basis function.
    sources: Ints  # For each column of the matrix, its column in `covariates`; -1 for the intercept.
    covariates: Floats  # Where leverage is measured,
    measured: Ints  # and in which columns of it.
    offset: Floats | float = 0.0
    structure: str = "independence"
    grouped: bool = False
    others: tuple[Floats, ...] = ()  # Variables outside the matrix that the error's size may depend on.

    @cached_property
    def floor(self) -> float:
        """The least error scale: with less, rounding in the response would pass for evidence."""
        return 1e-7 * (float(center_and_spread(self.y[:, None])[1][0]) or 1.0)

    @cached_property
    def _rows_by_value(self) -> Ints:
        """Sorted by the response, and within its ties by the covariates."""
        first = self.matrix[:, :8]
        tie_breaker = np.arctan(first @ np.sqrt(np.arange(2.0, 2 + first.shape[1])) / 10)
        return np.argsort(self.y + (self.floor if self.family.linear else 0.1) * tie_breaker)

    def some_rows(self, count: int) -> Ints | slice:
        """A spread of rows that depends on neither their order nor their units."""
        return evenly_spaced(self._rows_by_value, count) if len(self.y) > count else slice(None)

    def part(self, rows: Ints | slice, columns: Flags) -> Floats:
        if isinstance(rows, slice):
            return self.matrix if columns.all() else self.matrix.T[columns].T
        return self.matrix.T[np.ix_(columns, rows)].T

    @cached_property
    def distances(self) -> Distances:
        return robust_distances(self.covariates, self.measured, self.some_rows)

    @cached_property
    def parents(self) -> Ints:
        """For a varying part, the group of its constant part; for any other group, itself."""
        firsts = self.groups.starts[:-1]
        if not self.grouped:
            return np.arange(len(firsts))
        constants = self.sources[: self.n_covariates]
        column = np.searchsorted(constants, self.sources[firsts]).clip(max=len(constants) - 1)
        own = np.searchsorted(firsts, column, side="right") - 1
        return np.where(constants[column] == self.sources[firsts], own, np.arange(len(firsts)))

    def covariates_of(self, support: Flags) -> Ints:
        return self.sources[self.groups.spread(support)]

    def correlation(self, residuals: Floats, trust: Floats | None = None, by_pair: bool = False) -> Correlation:
        """`by_pair` asks for geepack's estimate of an exchangeable correlation."""
        trust = np.ones(len(residuals)) if trust is None else trust
        structure = STRUCTURES.get(self.structure) or best_structure(self.clusters, residuals, trust)
        if by_pair and structure is Exchangeable:
            return Exchangeable.estimate_by_pair(self.clusters, residuals)
        return structure.estimate(self.clusters, residuals, trust)

    def problem(self, nuisance: Nuisance) -> Problem:
        y = self.y / nuisance.scale
        equation = Equation(
            y,
            nuisance.loss,
            nuisance.precision,
            len(y),
            self.family,
            self.offset,
            nuisance.leverage,
            nuisance.overdispersion,
        )
        return Problem(self.matrix, self.groups, equation)

    def independent(self, loss: Loss, scale: float, weights: Floats | None) -> Nuisance:
        return Nuisance(loss, scale, Correlation(), Precision(self.clusters, weights))

    def times_weights(self, factors: Floats) -> Floats:
        return factors if self.weights is None else factors * self.weights
