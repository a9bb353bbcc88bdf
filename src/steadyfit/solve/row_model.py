"""Solve the linear model of the equation from the columns themselves, without their cross-products.

A sweep then costs two reads of the columns. That is the cheaper way for sparse columns, and for more columns than rows.
"""

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.cholesky import solve_positive
from steadyfit.solve.columns import Matrix, is_sparse
from steadyfit.solve.descent import block_stiffness, sweep_rows
from steadyfit.solve.linear_model import close_groups
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Floats

# After so many, Newton steps on the cross-products are the quicker way. Sparse sweeps cost far less.
_MOST_SWEEPS, _MOST_SPARSE_SWEEPS = 40, 200
# So many sweeps are combined into one longer step.
_MEMORY = 3
_NEARLY = 0.98
# Single precision can shrink a violation by this factor, for columns whose mean squares are within this range.
_RESOLUTION, _SINGLE_RANGE = 1e-5, 1e12


class RowModel:
    """The negative Jacobian is `matrix' diag(curvature) matrix / n`. No curvature stands for ones."""

    def __init__(self, n: float) -> None:
        self.n, self.stiffness = n, np.empty(0)
        self.crawled = False  # Whether a solve ran out of sweeps.
        self._curvature: Floats | None = None
        self._columns: tuple[Floats, ...] = ()  # Their begins, ends, offsets and weighted sums.
        self._singles, self._n_singles = np.empty(0, np.float32), 0

    def renew(self, matrix: Matrix, groups: Groups, curvature: Floats | None) -> None:
        """The groups that it already knows are read again only for another `curvature`."""
        (n_rows, width), known = matrix.shape, len(self.stiffness) * (curvature is self._curvature)
        if known == len(groups.factors):
            return
        self._curvature, self._groups, self._n_rows = curvature, groups, n_rows
        weights = np.ones(n_rows) if curvature is None else curvature
        if is_sparse(matrix):
            exact = matrix.values, matrix.rows
            own = matrix.begins, matrix.ends, matrix.offsets, matrix[:, groups.starts[known] :].stored_products(weights)
        else:
            exact, begins = (matrix.T.ravel(), None), n_rows * np.arange(width)
            own = begins, begins + n_rows, np.zeros(width), np.zeros(width - groups.starts[known])
        sums = np.concatenate((self._columns[3], own[3])) if known else own[3]
        self._columns = (*map(np.ascontiguousarray, own[:3]), sums)
        self._order = matrix.by_address if is_sparse(matrix) and groups.all_single else np.arange(len(groups.sizes))
        self._total = float(weights.sum())
        added = block_stiffness(*exact, *self._columns, weights, groups.starts[known:]) / self.n
        self.stiffness = np.concatenate((self.stiffness[:known], added))
        self._entries, self._weights = exact, curvature
        if self.stiffness.max() < _SINGLE_RANGE:
            self._entries = self._in_single_precision(exact[0]), exact[1]
            self._weights = None if curvature is None else curvature.astype(np.float32)

    def _in_single_precision(self, values: Floats) -> Floats:
        """That halves a sweep's time, and is enough for a step: the caller works out each gradient in full."""
        if len(values) > len(self._singles):
            self._singles, self._n_singles = np.empty(2 * len(values), np.float32), 0
        self._singles[self._n_singles : len(values)], self._n_singles = values[self._n_singles :], len(values)
        return self._singles

    def solve(
        self, gradient: Floats, theta: Floats, damping: Floats | None, penalty: Penalty, lam: float, tolerance: float
    ) -> Floats:
        """As `LinearModel.solve`."""
        groups, curvature = self._groups, self._curvature
        # The caller's check finds any group that was left out wrongly.
        visited = self._order[close_groups(groups, penalty, lam, theta, gradient, _NEARLY)[self._order]]
        stiffness = (
            self.stiffness if damping is None else self.stiffness + np.maximum.reduceat(damping, groups.starts[:-1])
        )
        damping, solution = np.zeros(len(theta)) if damping is None else damping, theta.copy()
        stored, carried = np.zeros(self._n_rows, self._entries[0].dtype), np.zeros(2)
        model = (self._weights, self._total, self.n, gradient, theta, damping, stiffness)
        fixed = (*self._entries, *self._columns, *model)

        def objective(coef: Floats, stored: Floats, carried: Floats) -> float:
            move, change = coef - theta, stored + carried[1]
            bend = change @ (change if curvature is None else change * curvature) / self.n
            return 0.5 * bend + move @ (0.5 * damping * move - gradient) + groups.penalty(penalty, lam, coef)

        starts = None if groups.all_single else groups.starts
        point = [solution, stored, carried]
        trails = [np.empty((_MEMORY + 1, len(part)), part.dtype) for part in point]
        for count in range(_MOST_SWEEPS if self._entries[1] is None else _MOST_SPARSE_SWEEPS):
            violation = sweep_rows(*fixed, *point, visited, starts, groups.factors, lam, penalty.table)
            if not count:
                tolerance = max(tolerance, _RESOLUTION * violation)
            # What a sweep leaves is a small part of what it met.
            if not 2 * tolerance < violation < np.inf:
                break
            for trail, part in zip(trails, point, strict=True):
                trail[count % len(trail)] = part
            if count % (_MEMORY + 1) == _MEMORY:
                shares = _anderson_weights(trails[0])
                leap = [(shares @ trail[1:]).astype(trail.dtype, copy=False) for trail in trails]
                point = leap if objective(*leap) < objective(*point) else point
        else:
            self.crawled = True
        return point[0]


def _anderson_weights(iterates: Floats) -> Floats:
    """The mixture of all iterates but the first whose steps cancel best."""
    steps, weights = iterates[1:] - iterates[:-1], np.ones(len(iterates) - 1)
    gram = steps @ steps.T
    gram.flat[:: len(gram) + 1] += 1e-12 * gram.trace() + 1e-300
    return weights / weights.sum() if solve_positive(gram, weights) else np.eye(len(gram))[-1]
