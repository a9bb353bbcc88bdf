"""Compiled kernels on a linear model of the equation. They see arrays alone, so one copy serves every loss.

`table` is `Penalty.table`. `columns[j]` is column `j` of the negative Jacobian.
"""

from typing import Any

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import inlined, kernel


@inlined
def _norm(values: Floats, start: int, stop: int) -> float:
    if stop - start == 1:
        return abs(values[start])
    total = 0.0
    for j in range(start, stop):
        total += values[j] * values[j]
    return np.sqrt(total)


@inlined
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


@inlined
def _violation(theta: Floats, gradient: Floats, start: int, stop: int, level: float, table: Floats) -> float:
    size = _norm(theta, start, stop)
    piece = _piece(size, level, table)
    slope = table[piece, 1] * level + (table[piece, 2] + table[piece, 3] * level) * size
    if size == 0:
        return _norm(gradient, start, stop) - slope
    squares = 0.0
    for j in range(start, stop):
        squares += (gradient[j] - slope * theta[j] / size) ** 2
    return np.sqrt(squares)


@kernel
def worst_violation(theta: Floats, gradient: Floats, starts: Ints, factors: Floats, lam: float, table: Floats) -> float:
    worst = 0.0
    for g in range(len(factors)):
        violation = _violation(theta, gradient, starts[g], starts[g + 1], lam * factors[g], table)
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


@inlined
def _aim(
    target: Floats,
    theta: Floats,
    gradient: Floats,
    start: int,
    stop: int,
    stiffness: float,
    level: float,
    table: Floats,
    overshoot: float,
) -> None:
    """Write one group's next coefficients to `target`."""
    for j in range(start, stop):
        target[j] = theta[j] + gradient[j] / stiffness
    size, reach = _norm(theta, start, stop), _norm(target, start, stop)
    new_size = _downhill(size, reach, stiffness, level, table)
    if stop - start == 1 and new_size > 0 and target[start] * theta[start] > 0:
        # Over-relaxation: on one piece of the penalty, a step short of twice the best still descends.
        further = new_size + overshoot * (new_size - size)
        if further > 0 and _piece(further, level, table) == _piece(size, level, table):
            new_size = further
    shrink = new_size / reach if reach > 0 else 0.0
    for j in range(start, stop):
        target[j] *= shrink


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
            _aim(target, theta, gradient, start, stop, stiffness[g], level, table, overshoot)
            for j in range(start, stop):
                change, theta[j] = target[j] - theta[j], target[j]
                column = columns[j]
                for k in range(width):
                    gradient[k] -= change * column[k]
        violation = worst_violation(theta, gradient, starts, factors, lam, table)
        if violation <= tolerance or violation == np.inf:
            break
    return violation


# The kernels below read the columns themselves, laid out as in `SparseColumns`. Dense ones have None for `rows`.
# `sums` are the weighted sums of each column's stored values.


@kernel
def _dot(values: Floats, rows: Any, begin: int, end: int, weights: Any, vector: Floats) -> float:
    total, first = 0.0, np.uintp(begin)
    for k in range(np.uintp(end - begin)):
        i = k if rows is None else rows[first + k]
        total += values[first + k] * (vector[i] if weights is None else vector[i] * weights[i])
    return total


@kernel
def _add(values: Floats, rows: Any, begin: int, end: int, multiple: float, vector: Floats) -> None:
    first = np.uintp(begin)
    for k in range(np.uintp(end - begin)):
        vector[k if rows is None else rows[first + k]] += multiple * values[first + k]


@kernel
def block_stiffness(
    values: Floats, rows: Any, begins: Ints, ends: Ints, offsets: Floats, sums: Floats, weights: Floats, starts: Ints
) -> Floats:
    """For each group, the largest absolute row sum of its weighted cross-products."""
    stiffness, column, total = np.full(len(starts) - 1, 1e-200), np.zeros(len(weights)), weights.sum()
    for g in range(len(stiffness)):
        for j in range(starts[g], starts[g + 1]):
            _add(values, rows, begins[j], ends[j], 1.0, column)
            row_sum = 0.0
            for k in range(starts[g], starts[g + 1]):
                stored = _dot(values, rows, begins[k], ends[k], weights, column)
                row_sum += abs(stored + offsets[j] * sums[k] + offsets[k] * (sums[j] + offsets[j] * total))
            _add(values, rows, begins[j], ends[j], -1.0, column)
            stiffness[g] = max(stiffness[g], row_sum)
    return stiffness


@kernel
def sweep_rows(
    values: Floats,
    rows: Any,
    begins: Ints,
    ends: Ints,
    offsets: Floats,
    sums: Floats,
    weights: Any,
    total_weight: float,
    n: float,
    first_gradient: Floats,
    first_theta: Floats,
    damping: Floats,
    stiffness: Floats,
    point: Floats,
    starts: Ints,
    factors: Floats,
    lam: float,
    table: Floats,
) -> float:
    """One sweep, in place on `RowModel`'s `point`. Returns the largest violation that it met and mended."""
    width = len(first_theta)
    theta, stored, stored_sum, shift = point[:width], point[width:-2], point[-2], point[-1]
    gradient, target, worst = np.empty(width), np.empty(width), 0.0
    for g in range(len(factors)):
        start, stop, level = starts[g], starts[g + 1], lam * factors[g]
        for j in range(start, stop):
            fall = _dot(values, rows, begins[j], ends[j], weights, stored)
            fall += shift * sums[j] + offsets[j] * (stored_sum + shift * total_weight)
            gradient[j] = first_gradient[j] - fall / n - damping[j] * (theta[j] - first_theta[j])
        violation = _violation(theta, gradient, start, stop, level, table)
        if np.isnan(violation):
            return np.inf
        if violation <= 0:
            continue
        worst = max(worst, violation)
        _aim(target, theta, gradient, start, stop, stiffness[g], level, table, 0.0)
        for j in range(start, stop):
            change, theta[j] = target[j] - theta[j], target[j]
            _add(values, rows, begins[j], ends[j], change, stored)
            stored_sum += change * sums[j]
            shift += change * offsets[j]
    point[-2], point[-1] = stored_sum, shift
    return worst
