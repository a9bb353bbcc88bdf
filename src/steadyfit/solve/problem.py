"""What every solver is given, and what it returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.columns import Matrix, bordered, bordered_gram, is_array
from steadyfit.solve.descent import group_norms, penalty_total, worst_violation
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.sketch import Sketch
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import for_kernel


@dataclass(frozen=True, eq=False)
class Groups:
    """Group `g` is columns `starts[g]` to `starts[g + 1]`; its penalty level is lambda times `factors[g]`."""

    starts: Ints
    factors: Floats  # Zero for a group that is never penalized.

    @classmethod
    def of_sizes(cls, sizes: Ints, factors: Floats) -> "Groups":
        starts = np.zeros(len(sizes) + 1, dtype=np.int64)
        np.add.accumulate(sizes, out=starts[1:])
        return cls(starts, factors)

    @cached_property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def n_penalized(self) -> int:
        return int(np.count_nonzero(self.factors))

    @cached_property
    def all_single(self) -> bool:
        return bool(self.starts[-1] == len(self.factors))

    def total(self, per_column: Floats) -> Floats:
        return per_column if self.all_single else np.add.reduceat(per_column, self.starts[:-1])

    def norms(self, per_column: Floats) -> Floats:
        return np.abs(per_column) if self.all_single else group_norms(for_kernel(per_column), self.starts)

    def spread(self, per_group: Floats) -> Floats:
        return per_group if self.all_single else np.repeat(per_group, self.sizes)

    def columns(self, groups: Ints) -> Ints:
        return groups if self.all_single else Clusters(self.starts).rows_of(groups)

    def support(self, theta: Floats) -> Flags:
        """The groups in the model: those that are non-zero or never penalized."""
        return (self.norms(theta) > 0) | self._free

    @cached_property
    def _free(self) -> Flags:
        return self.factors == 0

    def penalty(self, penalty: Penalty, lam: float, theta: Floats) -> float:
        return penalty_total(theta, self.starts, self.factors, lam, penalty.table)

    def ridge_terms(self, penalty: Penalty, lam: float, theta: Floats, epsilon: float = 1e-6) -> Floats:
        """The diagonal of the quadratic that touches the penalty from above at `theta`."""
        sizes = self.norms(theta)
        return self.spread(penalty.derivatives(sizes, lam * self.factors)[0] / (epsilon + sizes))

    def violation(self, penalty: Penalty, lam: float, theta: Floats, gradient: Floats) -> float:
        """The certificate: the largest distance of the equation from the penalty's subdifferential."""
        return worst_violation(theta, gradient, self.starts, self.factors, lam, penalty.table)


class Solution(NamedTuple):
    lam: float
    theta: Floats
    kkt: float
    state: State


@dataclass(frozen=True, eq=False)
class Problem:
    matrix: Matrix  # The first column is the intercept.
    groups: Groups
    equation: Equation
    sketch: Sketch | None = None  # For problems on one matrix to share. It is ignored if it is of another.

    @property
    def wide(self) -> bool:
        return self.matrix.shape[1] >= self.equation.n

    @property
    def is_tall(self) -> bool:
        """Whether the cross-products are the cheaper form of a quadratic problem."""
        return self.matrix.shape[1] <= min(len(self.matrix) // 2, 1000)

    def gradient(self, state: State) -> Floats:
        return state.score @ self.matrix / self.equation.n

    @property
    def own_sketch(self) -> Sketch:
        return self.sketch if self.sketch is not None and self.sketch.matrix is self.matrix else Sketch(self.matrix)

    def gram_with(self, residual: Floats) -> Floats:
        """A quadratic problem's cross-products of the columns and, last, `residual`."""
        precision = self.equation.weighted_precision
        if precision.diagonal and precision.weights is None and is_array(self.matrix):
            return bordered(self.own_sketch.gram, residual @ self.matrix, residual @ residual)
        return bordered_gram(self.matrix, precision, residual)

    def with_factors(self, factors: Floats) -> "Problem":
        return replace(self, groups=Groups(self.groups.starts, factors))

    def restricted(self, support: Flags) -> "Problem":
        """The problem on these groups alone."""
        if support.all():
            return self
        groups = Groups.of_sizes(self.groups.sizes[support], self.groups.factors[support])
        return Problem(self.matrix[:, self.groups.spread(support)], groups, self.equation)

    def on_rows(self, rows: Ints) -> "Problem":
        """The problem on these rows alone, taken as independent."""
        equation = self.equation
        weights = None if equation.row_weights is None else equation.row_weights[rows]
        offset = np.broadcast_to(equation.offset, len(equation.y))[rows]
        precision = Precision(Clusters.of(len(rows)), weights)
        equation = Equation(equation.y[rows], equation.loss, precision, len(rows), equation.family, offset)
        return Problem(self.matrix.T.take(rows, axis=1).T, self.groups, equation)

    def reduced(self, near: Floats | None = None) -> "Problem":
        """A quadratic problem as plain least squares, on as few rows as hold all its information.

        A `near` solution keeps the residual sum of squares exact when the signal dwarfs the noise.
        """
        equation = self.equation
        if not equation.quadratic:
            return self
        precision = equation.weighted_precision
        if self.is_tall:
            residual = equation.y if near is None else equation.y - self.matrix @ near
            return self.of_gram(self.gram_with(residual), near, equation.n)
        if not is_array(self.matrix):
            return self
        return self._plain(np.asfortranarray(precision.whiten(self.matrix)), precision.whiten(equation.y), equation.n)

    def of_gram(self, gram: Floats, near: Floats | None, n: float) -> "Problem":
        """Least squares with these cross-products of the columns and, last, the residuals of `near`."""
        # The nudge, at the level of rounding, lets collinear columns through.
        width = len(gram) - 1
        factor = np.linalg.cholesky(gram + np.diag(1e-14 * width * gram.diagonal() + 1e-200))
        return self._plain(factor[:width].T, factor[width] + (0 if near is None else near @ factor[:width]), n)

    def _plain(self, matrix: Floats, y: Floats, n: float) -> "Problem":
        return Problem(
            matrix, self.groups, Equation(y, self.equation.loss, Precision(Clusters.of(len(y))), n), self.sketch
        )
