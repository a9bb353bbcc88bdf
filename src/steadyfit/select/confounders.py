"""The groups that explain a kept term. Left out, their effects would be credited to it."""

import numpy as np
from scipy import special

from steadyfit.model.pilot import EVENTS_FOR_LITTLE_BIAS, Pilot
from steadyfit.select.working import axes_of, without
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

# The expected number of unrelated groups that each kept column brings, and the most that any one's chance may be.
_FALSE_ALARMS = 0.3
_MOST_CHANCE = 0.05


def confounders(pilot: Pilot, working: Problem) -> Flags:
    """By forward selection for each kept column. `working` is the equation as least squares."""
    design, groups = pilot.model.design, working.groups
    baseline = (design.group_term < 0) & (groups.factors == 0)
    candidates, found = (groups.factors > 0) & ~design.group_varies, np.zeros(len(baseline), dtype=bool)
    limits = special.chdtri(groups.sizes, min(_FALSE_ALARMS / max(candidates.sum(), 1), _MOST_CHANCE))
    asked = np.array([term.name in pilot.model.options.keep for term in pilot.model.sample.terms] + [False])
    kept = np.flatnonzero(groups.spread(design.hierarchy.closed(asked[design.group_term]) & (groups.factors == 0)))
    # Confounders go unpenalized, so together they must leave a model that the rows and events can carry.
    room = pilot.room(EVENTS_FOR_LITTLE_BIAS) - groups.sizes @ (groups.factors == 0)
    for column in kept:
        values, count = design.matrix[:, column], pilot.n_rows
        for level in pilot.model.levels:
            if not level.all_single and np.allclose(values, level.spread(values[level.starts[:-1]])):
                count = level.count
        found |= _forward(
            working, working.matrix[:, column], baseline, np.where(candidates, limits, np.inf), count, room / len(kept)
        )
    return design.hierarchy.closed(found)


def _forward(working: Problem, target: Floats, given: Flags, limits: Floats, count: float, most: float) -> Flags:
    """`count` is the number of independent values in `target`. It stops once `most` columns have entered."""
    matrix, groups, inside = working.matrix, working.groups, given.copy()
    lengths = np.vecdot(matrix.T, matrix.T)
    left, axes, added = lengths.copy(), np.empty((len(matrix), 0)), given
    while (size := groups.sizes @ inside) < min(count / 3, groups.sizes @ given + max(most, 1)):
        new = axes_of(without(axes, matrix[:, groups.spread(added)]))
        axes, target = np.hstack((axes, new)), without(new, target)
        left -= ((new.T @ matrix) ** 2).sum(axis=0)
        gains = groups.total((target @ matrix) ** 2 / np.maximum(left, 1e-9 * lengths + 1e-300))
        shares = (gains / max(float(target @ target), 1e-300)).clip(max=1 - 1e-12)
        merits = -(count - size - 1) * np.log1p(-shares) / np.where(inside, np.inf, limits)
        if not merits.max() > 1:
            break
        added = np.arange(len(inside)) == merits.argmax()
        inside |= added
    return inside & ~given
