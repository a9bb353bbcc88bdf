"""Solve the linear model of the equation from the columns themselves, without their cross-products.

A sweep then costs two reads of the columns. That is the cheaper way for sparse columns, and for more columns than rows.
"""

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.columns import Matrix, is_sparse
from steadyfit.solve.descent import block_stiffness, sweep_rows
from steadyfit.solve.linear_model import close_groups
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Floats

# After so many, Newton steps on the cross-products are the quicker way. Sparse sweeps cost far less.
_MOST_SWEEPS, _MOST_SPARSE_SWEEPS = 40, 200
# So many sweeps are combined into one longer step.
_MEMORY = 3


class RowModel:
    """The negative Jacobian is `matrix' diag(curvature) matrix / n`. No curvature stands for ones."""

    def __init__(self, n: float) -> None:
        self.n, self.stiffness = n, np.empty(0)
        self.crawled = False  # Whether a solve ran out of sweeps.
        self._curvature: Floats | None = None
        self._columns: tuple[Floats, ...] = ()  # Their begins, ends, offsets and weighted sums.

    def renew(self, matrix: Matrix, groups: Groups, curvature: Floats | None) -> None:
        """The groups that it already knows are read again only for another `curvature`."""
        (n_rows, width), known = matrix.shape, len(self.stiffness) * (curvature is self._curvature)
        if known == len(groups.factors):
            return
        self._curvature, self._groups, self._n_rows = curvature, groups, n_rows
        weights = np.ones(n_rows) if curvature is None else curvature
        if is_sparse(matrix):
            self._entries = matrix.values, matrix.rows
            own = matrix.begins, matrix.ends, matrix.offsets, matrix[:, groups.starts[known] :].stored_products(weights)
        else:
            self._entries, begins = (matrix.T.ravel(), None), n_rows * np.arange(width)
            own = begins, begins + n_rows, np.zeros(width), np.zeros(width - groups.starts[known])
        sums = np.concatenate((self._columns[3], own[3])) if known else own[3]
        self._columns = (*map(np.ascontiguousarray, own[:3]), sums)
        self._order = matrix.by_address if is_sparse(matrix) and groups.all_single else np.arange(len(groups.sizes))
        self._total = float(weights.sum())
        added = block_stiffness(*self._entries, *self._columns, weights, groups.starts[known:]) / self.n
        self.stiffness = np.concatenate((self.stiffness[:known], added))

    def solve(
        self, gradient: Floats, theta: Floats, damping: Floats | None, penalty: Penalty, lam: float, tolerance: float
    ) -> Floats:
        """As `LinearModel.solve`."""
        close = close_groups(self._groups, penalty, lam, theta, gradient)
        close = self._order[close[self._order]]
        places = self._groups.columns(close)
        groups = Groups.of_sizes(self._groups.sizes[close], self._groups.factors[close])
        damping = np.zeros(len(places)) if damping is None else damping[places]
        stiffness = self.stiffness[close] + np.maximum.reduceat(damping, groups.starts[:-1])
        columns, start, pull = [values[places] for values in self._columns], theta[places], gradient[places]
        n_rows, width = self._n_rows, len(places)
        # The coefficients, what their move adds to each row by stored values, its weighted sum, and the offsets' part.
        point = np.concatenate((start, np.zeros(n_rows + 2)))
        fixed = (*self._entries, *columns, self._curvature, self._total, self.n, pull, start, damping, stiffness)

        def objective(point: Floats) -> float:
            move, change = point[:width] - start, point[width:-2] + point[-1]
            bend = change @ (change if self._curvature is None else change * self._curvature) / self.n
            return 0.5 * bend + move @ (0.5 * damping * move - pull) + groups.penalty(penalty, lam, point[:width])

        trail = np.empty((_MEMORY + 1, len(point)))
        for count in range(_MOST_SWEEPS if self._entries[1] is None else _MOST_SPARSE_SWEEPS):
            violation = sweep_rows(*fixed, point, groups.starts, groups.factors, lam, penalty.table)
            # What a sweep leaves is a small part of what it met. The caller checks.
            if not 2 * tolerance < violation < np.inf:
                break
            trail[count % len(trail)] = point
            if count % len(trail) == _MEMORY:
                leap = _anderson_weights(trail[:, :width]) @ trail[1:]
                point = leap if objective(leap) < objective(point) else point
        else:
            self.crawled = True
        solution = np.zeros(len(theta))
        solution[places] = point[:width]
        return solution


def _anderson_weights(iterates: Floats) -> Floats:
    """The mixture of all iterates but the first whose steps cancel best."""
    steps = np.diff(iterates, axis=0)
    gram = steps @ steps.T
    weights = np.linalg.solve(gram + (1e-12 * gram.trace() + 1e-300) * np.eye(len(gram)), np.ones(len(gram)))
    return weights / weights.sum()
