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


@inlined
def _derivatives(size: float, level: float, table: Floats) -> tuple[float, float]:
    piece = _piece(size, level, table)
    curvature = table[piece, 2] + table[piece, 3] * level
    return table[piece, 1] * level + curvature * size, curvature


@kernel
def group_norms(values: Floats, starts: Ints) -> Floats:
    norms = np.empty(len(starts) - 1)
    for g in range(len(norms)):
        norms[g] = _norm(values, starts[g], starts[g + 1])
    return norms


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
    slope = _derivatives(size, level, table)[0]
    if size == 0:
        return _norm(gradient, start, stop) - slope
    if stop - start == 1:
        return abs(gradient[start] - slope * np.sign(theta[start]))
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


@inlined
def _downhill(size: float, target: float, stiffness: float, level: float, table: Floats) -> float:
    """From `size`, the nearest minimum of `stiffness * (t - target) ** 2 / 2 + P(t)` over t >= 0."""
    if len(table) == 1:
        curvature = stiffness + table[0, 2] + table[0, 3] * level
        return max(stiffness * target - table[0, 1] * level, 0.0) * (1 / curvature)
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
    if stop - start == 1:
        # The next column waits for this one, so the division is kept off the way from the gradient to the answer.
        old, aimed = theta[start], theta[start] + gradient[start] * (1 / stiffness)
        size = _downhill(abs(old), abs(aimed), stiffness, level, table)
        if overshoot > 0 and size > 0 and aimed * old > 0:
            # Over-relaxation: on one piece of the penalty, a step short of twice the best still descends.
            further = size + overshoot * (size - abs(old))
            if further > 0 and _piece(further, level, table) == _piece(abs(old), level, table):
                size = further
        target[start] = np.copysign(size, aimed) if aimed != 0 else 0.0
        return
    for j in range(start, stop):
        target[j] = theta[j] + gradient[j] / stiffness
    reach = _norm(target, start, stop)
    shrink = _downhill(_norm(theta, start, stop), reach, stiffness, level, table) / reach if reach > 0 else 0.0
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


@kernel
def newton_system(
    columns: Floats,
    gradient: Floats,
    theta: Floats,
    starts: Ints,
    factors: Floats,
    lam: float,
    table: Floats,
    least_curvature: float,
) -> tuple[Ints, Floats, Floats, bool]:
    """The columns of non-zero or free groups, their Hessian and gradient, and whether the penalty is concave there."""
    active, count = np.empty(len(theta), np.int64), 0
    for g in range(len(factors)):
        if lam * factors[g] == 0 or _norm(theta, starts[g], starts[g + 1]) > 0:
            for j in range(starts[g], starts[g + 1]):
                active[count] = j
                count += 1
    hessian, excess, concave, place = np.empty((count, count)), np.empty(count), False, 0
    for i in range(count):
        for j in range(count):
            hessian[i, j] = columns[active[i], np.uintp(active[j])]
        hessian[i, i] += 1e-13 * hessian[i, i] + 1e-200
    for g in range(len(factors)):
        start, width, level = starts[g], starts[g + 1] - starts[g], lam * factors[g]
        if place == count or active[place] != start:
            continue
        size = max(_norm(theta, start, start + width), 1e-300)
        slope, along = _derivatives(size, level, table)
        concave, along = concave or along < 0, max(along, least_curvature)
        # A group bends by `along` in its own direction, and by `across` at right angles to it.
        across = slope / size if width > 1 else along
        for i in range(width):
            direction = theta[start + i] / size
            excess[place + i] = gradient[start + i] - slope * direction
            hessian[place + i, place + i] += across
            for j in range(width):
                hessian[place + i, place + j] += (along - across) * direction * (theta[start + j] / size)
        place += width
    return active[:count], hessian, excess, concave


@kernel
def newton_move(
    columns: Floats,
    gradient: Floats,
    theta: Floats,
    starts: Ints,
    factors: Floats,
    lam: float,
    table: Floats,
    active: Ints,
    step: Floats,
) -> int:
    """Go along `step`, in place, holding groups that reach zero there. Returns their number, or -1 if it is uphill."""
    width = len(theta)
    whole, trial, fall, stops = np.zeros(width), np.empty(width), np.empty(width), np.empty(len(factors))
    for i in range(len(active)):
        whole[active[i]] = step[i]
    first = 1.0
    for g in range(len(factors)):
        size, inward = _norm(theta, starts[g], starts[g + 1]), 0.0
        for j in range(starts[g], starts[g + 1]):
            inward -= whole[j] * (theta[j] / max(size, 1e-300))
        blocked = inward > size and _derivatives(size, lam * factors[g], table)[0] > 0
        stops[g] = size / inward if blocked else np.inf
        first = min(first, stops[g])
    # The slack is the rounding error of a difference of two penalties.
    before, tried = penalty_total(theta, starts, factors, lam, table) * (1 + 4e-16), np.inf
    for length in (1.0, max(first, 0.3), first, first / 4, first / 32):
        if length == tried:
            continue
        tried, stopped, rise = length, 0, 0.0
        for g in range(len(factors)):
            stopped += stops[g] <= length
            for j in range(starts[g], starts[g + 1]):
                trial[j], fall[j] = 0.0 if stops[g] <= length else theta[j] + length * whole[j], 0.0
        for j in active:
            move = trial[j] - theta[j]
            for k in range(width):
                fall[k] += move * columns[j, k]
        for j in active:
            rise += (trial[j] - theta[j]) * (0.5 * fall[j] - gradient[j])
        if rise + penalty_total(trial, starts, factors, lam, table) < before:
            for j in range(width):
                theta[j], gradient[j] = trial[j], gradient[j] - fall[j]
            return stopped
    return -1


# The kernels below read the columns themselves, laid out as in `SparseColumns`. Dense ones have None for `rows`.
# `sums` are the weighted sums of each column's stored values.


@inlined
def _dot(values: Floats, rows: Any, begin: int, end: int, weights: Any, vector: Floats) -> float:
    total, first = vector.dtype.type(0), np.uintp(begin)
    for k in range(np.uintp(end - begin)):
        i = k if rows is None else rows[first + k]
        total += values[first + k] * (vector[i] if weights is None else vector[i] * weights[i])
    return total


@inlined
def _add(values: Floats, rows: Any, begin: int, end: int, multiple: float, vector: Floats) -> None:
    first, factor = np.uintp(begin), vector.dtype.type(multiple)
    for k in range(np.uintp(end - begin)):
        vector[k if rows is None else rows[first + k]] += factor * values[first + k]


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
    theta: Floats,
    stored: Floats,
    carried: Floats,
    visited: Ints,
    starts: Any,
    factors: Floats,
    lam: float,
    table: Floats,
) -> float:
    """One sweep over the `visited` groups, in place. Returns the largest violation that it met and mended.

    The move from `first_theta` adds `stored` to the rows. `carried` holds its weighted sum, and what the offsets add.
    Single columns have None for `starts`, which compiles the loops over a group away.
    """
    stored_sum, shift, per_row = carried[0], carried[1], 1 / n
    gradient, target, worst = np.empty(len(theta)), np.empty(len(theta)), 0.0
    for g in visited:
        start, stop = (g, g + 1) if starts is None else (starts[g], starts[g + 1])
        level = lam * factors[g]
        for j in range(start, stop):
            fall = _dot(values, rows, begins[j], ends[j], weights, stored)
            fall += shift * sums[j] + offsets[j] * (stored_sum + shift * total_weight)
            gradient[j] = first_gradient[j] - fall * per_row - damping[j] * (theta[j] - first_theta[j])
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
    carried[0], carried[1] = stored_sum, shift
    return worst
