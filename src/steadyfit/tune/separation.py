"""Find columns along which a binary or count fit can improve for ever."""

import numpy as np

from steadyfit.model.distance import thinned
from steadyfit.solve.columns import cross_products
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.tune.estimate import Estimate

# A fit that runs away leaves some fitted mean at least this close to its bound.
_SUSPECT_GAP = 1e-3
# The linear program is exact, but finds one direction of many, and is slow beyond this many columns.
_MOST_COLUMNS = 300
_ROWS_AT_ONCE = 1000


def separated_slots(estimate: Estimate) -> Ints:
    """The places in the layout of the selected columns that separate the response."""
    model, none = estimate.model, np.empty(0, dtype=int)
    family, design, y = model.options.family, model.design, model.sample.y
    # A response at a bound is fitted ever better by a move towards it; any other is fitted worse by a move either way.
    low, high = np.where(np.isinf(family.edges), family.bounds, np.nan)
    sides = 1.0 * (y == high) - (y == low)
    if not (at_bound := sides != 0).any():
        return none
    eta = design.matrix @ estimate.theta + model.offset
    # Shrinkage keeps fitted means off their bounds, and so can a correlation, so they give no hint there.
    would_run_away = estimate.unbounded and estimate.pilot.equation.precision.diagonal
    reached = at_bound & (np.abs(y - family.link.inverse(eta)) < _SUSPECT_GAP)
    if would_run_away and not reached.any():
        return none
    columns = design.groups.spread(design.groups.support(estimate.theta))
    if design.roughness is not None:
        columns = columns & (design.roughness.ridge == 0)  # The penalty keeps a curve finite.
    matrix = design.matrix if columns.all() else design.matrix.T[columns].T
    found = _unopposed_directions(matrix, ~reached) if would_run_away else None
    if columns.sum() <= _MOST_COLUMNS:
        certain = _separating_direction(matrix, sides, eta)
        found = certain if certain is None or found is None else np.hstack((found, certain / np.abs(certain).max()))
    if found is None:
        return none
    directions = np.zeros((len(columns), found.shape[1]))
    directions[columns] = found
    moves = np.linalg.norm(design.to_coef(directions), axis=1)
    slots = np.flatnonzero(moves)[1:] if moves[0] else np.flatnonzero(moves)
    spreads = design.layout.expand(model.sample.x, model.sample.indices, slots).std(axis=0)
    return slots[moves[slots] * spreads > 1e-6 * np.abs(found).max()]


def _unopposed_directions(matrix: Floats, informative: Flags) -> Floats | None:
    """Columns x the directions that move only rows whose means have reached their bound, if other rows remain."""
    if informative.sum() < 2 * matrix.shape[1]:
        return None
    sizes, axes = np.linalg.eigh(cross_products(matrix, matrix, 1.0 * informative))
    return axes[:, free] if (free := sizes < 1e-10 * sizes[-1]).any() else None


def _separating_direction(matrix: Floats, sides: Floats, eta: Floats) -> Floats | None:
    """A sparse move of the coefficients that worsens no row's fit and improves some, if one exists.

    It solves a linear program on the rows nearest the boundary, and adds rows that its answer contradicts.
    """
    from scipy.optimize import linprog

    signed = matrix * np.where(sides >= 0, 1.0, -1.0)[:, None]
    signed /= np.linalg.norm(signed, axis=1, keepdims=True)
    pinned = sides == 0
    gain = signed[~pinned].sum(axis=0)
    cost = np.r_[1e-6, np.ones(matrix.shape[1] - 1)]
    rows: Ints = np.arange(len(eta))[thinned(eta, _ROWS_AT_ONCE)]
    for _ in range(50):
        limits = np.vstack((-signed[rows], signed[rows[pinned[rows]]], -gain))
        bounds = np.r_[np.zeros(len(limits) - 1), -1.0]
        answer = linprog(np.tile(cost, 2), A_ub=np.hstack((limits, -limits)), b_ub=bounds)
        if answer.status != 0:
            return None
        direction = np.subtract(*answer.x.reshape(2, -1))
        moves = signed @ direction
        harm = np.where(pinned, np.abs(moves), -moves)
        if harm.max() < 1e-6:
            return (direction * (np.abs(direction) > 1e-7 * np.abs(direction).max()))[:, None]
        rows = np.union1d(rows, np.argsort(-harm)[:200])
    return None
