"""The working set's negative Jacobian, in whichever form is cheaper, and renewed only as far as it has gone stale."""

from typing import Self

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.cholesky import ActiveSet
from steadyfit.solve.columns import Matrix, can_cross, cross_products, is_array, is_sparse
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.linear_model import MANY_COLUMNS, LinearModel
from steadyfit.solve.problem import Groups
from steadyfit.solve.row_model import RowModel
from steadyfit.support.arrays import Floats

# Which local minimum is found depends on the steps taken, so up to this width they are those of dense columns.
_MOST_CONCAVE_COLUMNS = 500
_FEWEST_TO_FACTOR = 30
_LEAST_OBSERVED = 0.05  # Of a row's expected curvature.
# About what one Newton step costs, in the time of one of the Jacobian's products.
_STEP_OVERHEAD, _STEP_EACH_ROW, _STEP_EACH_VALUE = 5e6, 600, 12
_PATIENCE, _MOST_STALE = 12.0, 0.25
# A step that leaves these shares of the violation calls for an exact Jacobian, and for one whatever it costs.
_SLOW, _TOO_SLOW = 0.1, 0.3


class Jacobian:
    def __init__(self, equation: Equation, penalty: Penalty) -> None:
        self.equation, self.penalty = equation, penalty
        # `_columns` is the transpose, in the top left corner of `_store`, which has room to grow without a copy.
        self._columns = self._store = np.empty((0, 0))
        self._curvature = np.zeros(len(equation.y))
        self._rows: RowModel | None = None
        self._needs_newton_steps = False
        self._active, self._waited = ActiveSet(0), 0.0

    def solve(
        self, gradient: Floats, theta: Floats, damping: Floats | None, groups: Groups, lam: float, tolerance: float
    ) -> Floats:
        """The penalized solution of the linear model through `gradient` at `theta`."""
        if self._rows is None:
            equation = self.equation
            if self.solves_exactly(groups):
                levels = lam * self.penalty.entry_slope * groups.factors
                added = np.zeros(len(theta)) if damping is None else damping
                exact = self._active.solve(self._store, gradient, theta, levels, added, 0.1 * tolerance)
                if exact is not None:
                    return exact
            model = LinearModel(
                self._store, damping, equation.symmetric, equation.loss.stiff, groups, self.penalty, lam
            )
            return model.solve(gradient, theta, tolerance)
        solution = self._rows.solve(gradient, theta, damping, self.penalty, lam, tolerance)
        self._needs_newton_steps |= self._rows.crawled
        return solution

    def scaled(self, equation: Equation, factor: float) -> Self:
        """For another equation of independent rows. `renew` mends the rows whose slopes did not grow by `factor`."""
        self.equation, self._curvature = equation, factor * self._curvature
        self._columns *= factor
        self._active.forget()
        return self

    def solves_exactly(self, groups: Groups) -> bool:
        """Whether the linear model is a plain lasso on cross-products, with so many columns that sweeps cost more."""
        plain = self._convex and self.equation.symmetric and not (self.penalty.has_ridge or self.equation.loss.stiff)
        return plain and groups.all_single and self._rows is None and len(groups.factors) >= _FEWEST_TO_FACTOR

    def typical_curvature(self, energy: Floats) -> float:
        """The mean of the diagonal over `energy`, which holds the columns' mean squares."""
        if self._rows is not None:
            return float(self._curvature.mean())
        return float(np.mean(self._columns.diagonal() / np.maximum(energy, 1e-300)))

    def renew(self, state: State, matrix: Matrix, groups: Groups, left: float) -> None:
        """`left` is the share of the violation that the last step left."""
        equation, known = self.equation, len(self._columns)
        grown = known < matrix.shape[1]
        if equation.quadratic and not grown:
            return
        if not equation.precision.diagonal:
            if grown or left > _SLOW:
                self._columns = self._store = equation.jacobian(state, matrix, self._row_curvature(state)).T.copy()
                self._active.forget()
            return
        if self._sweeps_rows(matrix, groups):
            self._rows, self._columns = self._rows or RowModel(equation.n), np.empty((0, 0))
            if not equation.quadratic:
                self._curvature = self._row_curvature(state).astype(float)
            return self._rows.renew(matrix, groups, equation.row_weights if equation.quadratic else self._curvature)
        self._rows = None
        if not known:
            self._curvature = self._row_curvature(state)
            self._active.forget()
        elif not equation.quadratic:
            self._follow_rows(self._row_curvature(state), matrix[:, :known], left)
        if grown:
            curvature = equation.row_weights if equation.quadratic else self._curvature
            added = cross_products(matrix[:, known:] if known else matrix, matrix, curvature) / equation.n
            width = matrix.shape[1]
            if width > len(self._store):
                self._store = np.empty((width if width < MANY_COLUMNS or not known else int(1.3 * width) | 1,) * 2)
                self._store[:known, :known] = self._columns
            self._columns = self._store[:width, :width]
            self._columns[known:], self._columns[:known, known:] = added, added.T[:known]

    def _sweeps_rows(self, matrix: Matrix, groups: Groups) -> bool:
        if self._needs_newton_steps or self.equation.loss.stiff:
            return not can_cross(matrix)
        if is_sparse(matrix):
            return self._convex or matrix.shape[1] > _MOST_CONCAVE_COLUMNS
        # A lasso on single columns has at most as many active as there are rows.
        outgrows = self.penalty.has_ridge or not groups.all_single
        return self._convex and outgrows and matrix.shape[1] > max(len(matrix), MANY_COLUMNS)

    @property
    def _convex(self) -> bool:
        return self.equation.loss.convex and not self.penalty.concave

    def _row_curvature(self, state: State) -> Floats:
        # Without a loss's negative curvature, the linear problem stays bounded below.
        equation = self.equation
        slopes = equation.slopes(state)
        if not (equation.loss.convex and equation.linear):
            slopes = np.maximum(slopes, 0.0)
        if not equation.precision.diagonal:
            return slopes
        expected = equation.precision.solve(slopes if state.gain is None else slopes * state.gain**2)
        if equation.family.canonical or state.objective is None or np.isfinite(equation.family.edges).any():
            return expected
        # Otherwise steps by the expected curvature converge slowly, or not at all. Near an edge they are safer.
        step = 1e-7 * equation.family.unit
        observed = (state.score - equation.at(state.eta + step).score) / step
        return np.maximum(observed, _LEAST_OBSERVED * expected)

    def _can_wait(self, matrix: Matrix, gap: float, typical: float) -> bool:
        """A Jacobian that is a little stale only adds steps. So it stays until they have cost more than a new one."""
        n_rows, width = matrix.shape
        self._waited += _STEP_OVERHEAD + n_rows * (_STEP_EACH_ROW + _STEP_EACH_VALUE * width)
        return gap < _MOST_STALE * typical and self._waited < _PATIENCE * width**2 * (n_rows + width / 2)

    def _follow_rows(self, curvature: Floats, matrix: Matrix, left: float) -> None:
        """Update for the rows whose curvature moved: under Huber's loss, those that crossed the threshold."""
        if curvature.dtype == bool == self._curvature.dtype:
            moved = np.flatnonzero(curvature != self._curvature)
        else:
            gaps, typical = np.abs(curvature - self._curvature), curvature.sum() / len(curvature)
            may_wait = left < _TOO_SLOW and not self.equation.linear
            if may_wait and self._can_wait(matrix, gaps.sum() / len(gaps), typical):
                return
            moved = np.flatnonzero(gaps > (1e-12 if left > _SLOW else 0.05) * typical)
        if len(moved):
            self._active.forget()
            self._waited = 0.0
        if len(moved) > (len(curvature) // 4 if is_array(matrix) else 0):
            self._columns[:], self._curvature = cross_products(matrix, matrix, curvature) / self.equation.n, curvature
        elif len(moved):
            rows = matrix.T.take(moved, axis=1)
            change = np.subtract(curvature[moved], self._curvature[moved], dtype=float) / self.equation.n
            self._columns += (rows * change) @ rows.T
            self._curvature[moved] = curvature[moved]
