"""Compiled kernels on a linear model of the equation. They see arrays alone, so one copy serves every loss.

`table` is `Penalty.table`. `columns[j]` is column `j` of the negative Jacobian.
"""

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel


@kernel
def _norm(values: Floats, start: int, stop: int) -> float:
    if stop - start == 1:
        return abs(values[start])
    total = 0.0
    for j in range(start, stop):
        total += values[j] * values[j]
    return np.sqrt(total)


@kernel
def _piece(size: float, level: float, table: Floats) -> int:
    piece = 0
    while piece < len(table) - 1 and size > table[piece, 0] * level:
        piece += 1
    return piece


@kernel
def penalty_total(theta: Floats, starts: Ints, factors: Floats, lam: float, table: Floats) -> float:
    total = 0.0
    for g in range(len(factors)):
        size, level, low = _norm(theta, starts[g], starts[g + 1]), lam * factors[g], 0.0
        if size > 0:
            last = _piece(size, level, table)
            for piece in range(last + 1):
                high = size if piece == last else table[piece, 0] * level
                curvature = table[piece, 2] + table[piece, 3] * level
                total += (high - low) * (table[piece, 1] * level + 0.5 * curvature * (high + low))
                low = high
    return total


@kernel
def worst_violation(theta: Floats, gradient: Floats, starts: Ints, factors: Floats, lam: float, table: Floats) -> float:
    worst = 0.0
    for g in range(len(factors)):
        size, level = _norm(theta, starts[g], starts[g + 1]), lam * factors[g]
        piece = _piece(size, level, table)
        slope = table[piece, 1] * level + (table[piece, 2] + table[piece, 3] * level) * size
        if size == 0:
            violation = _norm(gradient, starts[g], starts[g + 1]) - slope
        else:
            violation = 0.0
            for j in range(starts[g], starts[g + 1]):
                violation += (gradient[j] - slope * theta[j] / size) ** 2
            violation = np.sqrt(violation)
        if np.isnan(violation):
            return np.inf
        worst = max(worst, violation)
    return worst


@kernel
def _downhill(size: float, target: float, stiffness: float, level: float, table: Floats) -> float:
    """From `size`, the nearest minimum of `stiffness * (t - target) ** 2 / 2 + P(t)` over t >= 0."""
    piece, heading = _piece(size, level, table), 0
    while True:
        curvature = stiffness + table[piece, 2] + table[piece, 3] * level
        pull = stiffness * target - table[piece, 1] * level
        if heading == 0:
            heading = 1 if pull > curvature * size else -1
        if heading > 0:
            if piece == len(table) - 1 or (curvature > 0 and pull <= curvature * table[piece, 0] * level):
                return pull / curvature
        else:
            low = table[piece - 1, 0] * level if piece > 0 else 0.0
            if curvature > 0 and pull > curvature * low:
                return pull / curvature
            if piece == 0:
                return 0.0
        piece += heading


@kernel
def sweep(
    columns: Floats,
    gradient: Floats,
    theta: Floats,
    starts: Ints,
    factors: Floats,
    lam: float,
    table: Floats,
    tolerance: float,
    most_sweeps: int,
) -> float:
    """Block coordinate descent, in place on `theta` and the model's `gradient`. Returns the violation."""
    width = len(theta)
    stiffness, target = np.empty(len(factors)), np.empty(width)
    for g in range(len(factors)):
        # The largest absolute row sum bounds the block's largest eigenvalue.
        stiffness[g] = 1e-300
        for j in range(starts[g], starts[g + 1]):
            total = 0.0
            for k in range(starts[g], starts[g + 1]):
                total += abs(columns[j, k])
            stiffness[g] = max(stiffness[g], total)
    violation = np.inf
    for count in range(most_sweeps):
        overshoot = min(0.06 * count, 0.7)
        for g in range(len(factors)):
            start, stop, level = starts[g], starts[g + 1], lam * factors[g]
            size = _norm(theta, start, stop)
            if size == 0 and _norm(gradient, start, stop) <= table[0, 1] * level + 0.01 * tolerance:
                continue
            for j in range(start, stop):
                target[j] = theta[j] + gradient[j] / stiffness[g]
            reach = _norm(target, start, stop)
            new_size = _downhill(size, reach, stiffness[g], level, table)
            if stop - start == 1 and new_size > 0 and target[start] * theta[start] > 0:
                # Over-relaxation: on one piece of the penalty, a step short of twice the best still descends.
                further = new_size + overshoot * (new_size - size)
                if further > 0 and _piece(further, level, table) == _piece(size, level, table):
                    new_size = further
            shrink = new_size / reach if reach > 0 else 0.0
            for j in range(start, stop):
                change = shrink * target[j] - theta[j]
                theta[j] = shrink * target[j]
                column = columns[j]
                for k in range(width):
                    gradient[k] -= change * column[k]
        violation = worst_violation(theta, gradient, starts, factors, lam, table)
        if violation <= tolerance or violation == np.inf:
            break
    return violation
