"""Solve the penalized problem for a linear model of the equation.

Coordinate descent finds which groups are non-zero. Where correlated columns make it crawl, Newton steps on
those groups finish the job.
"""

from dataclasses import dataclass

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.cholesky import solve_positive
from steadyfit.solve.dense import submatrix
from steadyfit.solve.descent import newton_move, newton_system, sweep
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats

_MOST_ROUNDS = 40
_MOST_STALLS = 3
_DIVERGED = 1e50
# From this many columns on, it pays to leave out the groups that are far from entering.
MANY_COLUMNS = 100


def close_groups(groups: Groups, penalty: Penalty, lam: float, theta: Floats, gradient: Floats, nearly: float) -> Flags:
    """Those that are non-zero, or whose gradient is `nearly` of what would let them enter."""
    return (groups.norms(theta) > 0) | (groups.norms(gradient) >= nearly * lam * penalty.entry_slope * groups.factors)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The equation near a point: it falls by `columns.T @ move`, and by `damping * move` unless it is exact."""

    columns: Floats  # From `MANY_COLUMNS` on, it may have spare rows and columns at the end.
    damping: Floats | None
    symmetric: bool
    stiff: bool  # Sweeps then only say which groups are non-zero.
    groups: Groups
    penalty: Penalty
    lam: float

    def solve(self, gradient: Floats, theta: Floats, tolerance: float) -> Floats:
        """Groups far from entering stay at zero; the caller's own check finds any that should not have."""
        groups = self.groups
        if self.damping is None:
            return self._descend(self.columns, gradient.copy(), theta.copy(), groups, tolerance)
        if len(theta) < MANY_COLUMNS:
            places = np.arange(len(theta))
        else:
            close = close_groups(groups, self.penalty, self.lam, theta, gradient, 0.93)
            places = np.flatnonzero(groups.spread(close))
            groups = Groups.of_sizes(groups.sizes[close], groups.factors[close])
        columns, solution = submatrix(self.columns, places, self.damping[places]), np.zeros(len(theta))
        solution[places] = self._descend(columns, gradient[places], theta[places], groups, tolerance)
        return solution

    def _descend(self, columns: Floats, gradient: Floats, theta: Floats, groups: Groups, tolerance: float) -> Floats:
        # About as many sweeps as cost one Newton step.
        most_sweeps = 2 if self.stiff or self.lam == 0 else max(40, 4000 // len(theta))
        least, stalled = np.inf, 0
        for _ in range(_MOST_ROUNDS):
            settings = (groups.starts, groups.factors, self.lam, self.penalty.table, tolerance, most_sweeps)
            violation = sweep(columns, gradient, theta, *settings)
            # At the limit of rounding, or on a model that has no solution, further rounds bring nothing.
            least, stalled = min(least, violation), stalled + (violation >= least)
            if not tolerance < violation < _DIVERGED or stalled == _MOST_STALLS:
                break
            while self._newton_step(columns, gradient, theta, groups):
                pass
        return theta

    def _newton_step(self, columns: Floats, gradient: Floats, theta: Floats, groups: Groups) -> bool:
        """Move the non-zero groups, in place. True if one reached zero, which calls for another step."""
        penalty = (groups.starts, groups.factors, self.lam, self.penalty.table)
        # A concave penalty can turn the step uphill. Leaving its curvature out cannot.
        for least_curvature in (-np.inf, 0.0):
            active, hessian, excess, concave = newton_system(columns, gradient, theta, *penalty, least_curvature)
            step = self._solve_linear(hessian, excess) if len(active) else None
            outcome = -1 if step is None else newton_move(columns, gradient, theta, *penalty, active, step)
            if outcome >= 0 or not concave:
                break
        return outcome > 0

    def _solve_linear(self, transposed: Floats, excess: Floats) -> Floats | None:
        """None unless the step leads downhill."""
        step = excess.copy()
        if self.symmetric:
            return step if solve_positive(transposed, step) else None
        try:
            step = np.linalg.solve(transposed.T, excess)
        except np.linalg.LinAlgError:
            return None
        return step if step @ excess > 0 else None
