"""Solve the penalized problem for a linear model of the equation.

Coordinate descent finds which groups are non-zero. Where correlated columns make it crawl, Newton steps on
those groups finish the job.
"""

from dataclasses import dataclass

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.dense import solve_positive, submatrix
from steadyfit.solve.descent import sweep
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats

_MOST_ROUNDS = 40
_MOST_STALLS = 3
_DIVERGED = 1e50
# From this many columns on, it pays to leave out the groups that are far from entering.
MANY_COLUMNS = 100


def close_groups(groups: Groups, penalty: Penalty, lam: float, theta: Floats, gradient: Floats) -> Flags:
    """Those that are non-zero or near entering."""
    return (groups.norms(theta) > 0) | (groups.norms(gradient) >= 0.93 * lam * penalty.entry_slope * groups.factors)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The equation near a point: it falls by `columns.T @ move`, and by `damping * move` unless it is exact."""

    columns: Floats  # From `MANY_COLUMNS` on, it may have spare rows and columns at the end.
    damping: Floats | None
    symmetric: bool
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
            close = close_groups(groups, self.penalty, self.lam, theta, gradient)
            places = np.flatnonzero(groups.spread(close))
            groups = Groups.of_sizes(groups.sizes[close], groups.factors[close])
        columns, solution = submatrix(self.columns, places, self.damping[places]), np.zeros(len(theta))
        solution[places] = self._descend(columns, gradient[places], theta[places], groups, tolerance)
        return solution

    def _descend(self, columns: Floats, gradient: Floats, theta: Floats, groups: Groups, tolerance: float) -> Floats:
        # About as many sweeps as cost one Newton step.
        most_sweeps = max(40, 4000 // len(theta))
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
        penalty, lam, norms = self.penalty, self.lam, groups.norms(theta)
        support = (norms > 0) | (groups.factors * lam == 0)
        active = np.flatnonzero(groups.spread(support))
        if not len(active):
            return False
        inside = Groups.of_sizes(groups.sizes[support], groups.factors[support])
        now, norms = theta[active], np.maximum(norms[support], 1e-300)
        slope, curvature = penalty.derivatives(norms, lam * inside.factors)
        direction = now / inside.spread(norms)
        excess = gradient[active] - inside.spread(slope) * direction
        # The slack is the rounding error of a difference of two penalties.
        before = inside.penalty(penalty, lam, now) * (1 + 4e-16)

        # A concave penalty can turn the step uphill. Leaving its curvature out cannot.
        for along in (curvature, np.maximum(curvature, 0))[: 1 + (curvature < 0).any()]:
            across = np.where(inside.sizes > 1, slope / norms, along)
            hessian = submatrix(columns, active, inside.spread(across) + 1e-13 * columns.diagonal()[active] + 1e-200)
            if not inside.all_single:
                # A group bends by `along` in its own direction, and by `across` at right angles to it.
                owner = inside.spread(np.arange(len(across)))
                hessian += np.outer(direction * (along - across)[owner], direction) * (owner[:, None] == owner)
            step = self._solve_linear(hessian, excess)
            if step is None:
                continue
            inward = -inside.total(step * direction)
            blocked = (slope > 0) & (inward > norms)
            stops = np.where(blocked, norms / np.where(blocked, inward, 1.0), np.inf)
            first, move = min(float(stops.min()), 1.0), np.zeros(len(theta))
            for length in dict.fromkeys((1.0, max(first, 0.3), first, first / 4, first / 32)):
                trial = np.where(inside.spread(stops <= length), 0.0, now + length * step)
                move[active] = trial - now
                fall = move @ columns[: len(move), : len(move)]
                if move @ (0.5 * fall - gradient) + inside.penalty(penalty, lam, trial) < before:
                    theta[active] = trial
                    gradient -= fall
                    return bool((stops <= length).any())
        return False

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
