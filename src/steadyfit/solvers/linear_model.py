"""Solve the penalized problem for a linear model of the equation.

Coordinate descent finds which groups are non-zero. Where correlated columns make it crawl, Newton steps on
those groups finish the job.
"""

import numpy as np

from steadyfit.arrays import Floats
from steadyfit.penalties import Penalty
from steadyfit.solvers.descent import sweep
from steadyfit.solvers.problem import Groups

_MOST_ROUNDS = 40


def solve_model(
    columns: Floats,
    gradient: Floats,
    theta: Floats,
    groups: Groups,
    penalty: Penalty,
    lam: float,
    tolerance: float,
) -> Floats:
    """The solution when the equation is `gradient - columns.T @ (new - theta)`."""
    theta, gradient = theta.copy(), gradient.copy()
    # About as many sweeps as cost one Newton step.
    most_sweeps = max(40, 4000 // len(theta))
    for _ in range(_MOST_ROUNDS):
        settings = (groups.starts, groups.factors, lam, penalty.table, tolerance, most_sweeps)
        violation = sweep(columns, gradient, theta, *settings)
        if violation <= tolerance or violation == np.inf:
            break
        while _newton_step(columns, gradient, theta, groups, penalty, lam):
            pass
        most_sweeps = 10
    return theta


def _newton_step(
    columns: Floats, gradient: Floats, theta: Floats, groups: Groups, penalty: Penalty, lam: float
) -> bool:
    """Move the non-zero groups, in place. Returns whether one reached zero, which calls for another step."""
    norms = groups.norms(theta)
    support = (norms > 0) | (groups.factors * lam == 0)
    active = np.flatnonzero(groups.spread(support))
    if not len(active):
        return False
    inside = Groups.of_sizes(groups.sizes[support], groups.factors[support])
    now, norms = theta[active], np.maximum(norms[support], 1e-300)
    slope, curvature = penalty.derivatives(norms, lam * inside.factors)
    direction = now / inside.spread(norms)
    rows = columns[active]
    jacobian, pull = rows[:, active].T, gradient[active]
    excess = pull - inside.spread(slope) * direction
    before = inside.penalty(penalty, lam, now)

    # A concave penalty can turn the step uphill. Leaving its curvature out cannot.
    for bend in (curvature, np.maximum(curvature, 0))[: 1 + (curvature < 0).any()]:
        hessian = jacobian + _penalty_hessian(inside, direction, slope / norms, bend)
        hessian[np.diag_indices_from(hessian)] += 1e-13 * jacobian.diagonal() + 1e-200
        try:
            step = np.linalg.solve(hessian, excess)
        except np.linalg.LinAlgError:
            return False
        if not step @ excess > 0:
            continue
        inward = -inside.total(step * direction)
        blocked = (slope > 0) & (inward > norms)
        stops = np.where(blocked, norms / np.where(blocked, inward, 1.0), np.inf)
        first = min(float(stops.min()), 1.0)
        for length in dict.fromkeys((1.0, first, first / 4, first / 32)):
            trial = np.where(inside.spread(stops <= length), 0.0, now + length * step)
            move = trial - now
            if move @ (0.5 * (jacobian @ move) - pull) + inside.penalty(
                penalty, lam, trial
            ) < before + _slack(before):
                theta[active] = trial
                gradient -= move @ rows
                return bool((stops <= length).any())
    return False


def _slack(penalty: float) -> float:
    """The rounding error of a difference of two penalties."""
    return 4e-16 * penalty


def _penalty_hessian(groups: Groups, direction: Floats, across: Floats, along: Floats) -> Floats:
    """Each group bends by `along` in its own direction, and by `across` at right angles to it."""
    if groups.all_single:
        return np.diag(along)
    across = np.where(groups.sizes > 1, across, 0.0)
    owner = groups.spread(np.arange(len(across)))
    radial = np.outer(direction * (along - across)[owner], direction) * (owner[:, None] == owner)
    return radial + np.diag(across[owner])
