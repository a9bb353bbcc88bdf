"""A Cholesky factor that gains and loses columns, and the lasso's active-set method on it."""

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import helper, kernel

# A column with less than this share of its squares left over would cost the factor too many digits.
_LEAST_NEW = 1e-9
_MOST_ROUNDS = 50


class ActiveSet:
    """Solves a lasso on single columns exactly. Along a path few columns come and go, so one factor serves for long."""

    def __init__(self, room: int) -> None:
        self._lower, self._order, self._damped = np.empty((room, room)), np.empty(room, np.int64), np.empty(room)
        self._count = 0

    def forget(self) -> None:
        """The cross-products have changed."""
        self._count = 0

    def solve(
        self, columns: Floats, gradient: Floats, theta: Floats, levels: Floats, damping: Floats, tolerance: float
    ) -> Floats | None:
        """As `LinearModel.solve`. None if the columns that are called for are too nearly collinear."""
        if len(theta) > len(self._order):
            known, lower, order, damped = self._count, self._lower, self._order, self._damped
            self._lower = np.empty((len(columns), len(columns)))
            self._lower[:known, :known] = lower[:known, :known]
            self._order, self._damped = np.resize(order, len(columns)), np.resize(damped, len(columns))
        solution, factor = theta.copy(), (self._lower, self._order, self._damped, self._count)
        self._count, solved = _lasso(columns, gradient, solution, levels, damping, tolerance, *factor)
        return solution if solved else None


@kernel
def solve_positive(matrix: Floats, vector: Floats) -> bool:
    """Overwrites both arguments. False if the matrix is not positive definite."""
    if _extend(matrix, np.int64(0), len(vector), 0.0) < len(vector):
        return False
    _substitute(matrix, vector, len(vector))
    return True


@helper
def _extend(matrix: Floats, known: int, size: int, least: float) -> int:
    """Factor the rows from `known` on, in place, up to one that keeps only the `least` share of its diagonal."""
    sums = np.empty(4)
    for first in range(known, size, 4):
        # Four rows at a time share each read of an earlier row.
        a, b = matrix[first], matrix[min(first + 1, size - 1)]
        c, d = matrix[min(first + 2, size - 1)], matrix[min(first + 3, size - 1)]
        for j in range(min(first + 4, size)):
            earlier, sum_a, sum_b, sum_c, sum_d = matrix[j], 0.0, 0.0, 0.0, 0.0
            for k in range(j):
                sum_a += a[k] * earlier[k]
                sum_b += b[k] * earlier[k]
                sum_c += c[k] * earlier[k]
                sum_d += d[k] * earlier[k]
            sums[0], sums[1], sums[2], sums[3] = sum_a, sum_b, sum_c, sum_d
            for i in range(max(first, j), min(first + 4, size)):
                left = matrix[i, j] - sums[i - first]
                if i == j and not left > least * abs(matrix[i, i]):
                    return i
                matrix[i, j] = np.sqrt(left) if i == j else left / earlier[j]
    return size


@helper
def _substitute(lower: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        left, row = vector[i], lower[i]
        for k in range(i):
            left -= row[k] * vector[k]
        vector[i] = left / row[i]
    for i in range(size - 1, -1, -1):
        row = lower[i]
        solved = vector[i] = vector[i] / row[i]
        for k in range(i):
            vector[k] -= solved * row[k]


@helper
def _remove(lower: Floats, order: Ints, damped: Floats, place: int, size: int) -> None:
    """Later rows move up, and rotations fold their spare entry back in."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(place, size - 1):
        old, new = lower[i + 1], lower[i]
        for k in range(place):
            new[k] = old[k]
        spare = old[place]
        for k in range(np.uintp(place), np.uintp(i)):
            value = old[k + np.uintp(1)]
            new[k], spare = cosines[k] * spare + sines[k] * value, cosines[k] * value - sines[k] * spare
        new[i] = np.sqrt(spare * spare + old[i + 1] * old[i + 1])
        cosines[i], sines[i], order[i], damped[i] = spare / new[i], old[i + 1] / new[i], order[i + 1], damped[i + 1]


@kernel
def _lasso(
    columns: Floats,
    gradient: Floats,
    theta: Floats,
    levels: Floats,
    damping: Floats,
    tolerance: float,
    lower: Floats,
    order: Ints,
    damped: Floats,
    count: int,
) -> tuple[int, bool]:
    """In place on `theta` and the factor, which is of the first `count` columns of `order`. Returns the new count.

    Each round solves with all signs held. A column that would change its sign stops the step there, and leaves.
    Columns enter only after the first round, which takes most of their gradients down along with lambda.
    """
    width = len(theta)
    start, pull, signs, move = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    inside, excess, step = np.zeros(width, np.bool_), np.empty(width), np.empty(width)
    for j in range(width):
        start[j], pull[j], signs[j] = theta[j], gradient[j], np.sign(theta[j] if theta[j] != 0 else gradient[j])
    for i in range(count):
        if damped[i] != damping[order[i]]:
            count = i
            break
        inside[order[i]] = True
    for rounds in range(_MOST_ROUNDS):
        size = count
        for j in range(width):
            if not inside[j] and (theta[j] != 0 or (rounds > 0 and abs(pull[j]) > levels[j] + tolerance)):
                inside[j], signs[j] = True, np.sign(theta[j] if theta[j] != 0 else pull[j])
                order[size], damped[size], row, column = j, damping[j], lower[size], columns[j]
                for k in range(size + 1):
                    row[k] = column[np.uintp(order[k])]
                row[size] += damping[j]
                size += 1
        if rounds and size == count:
            return count, True
        count = _extend(lower, count, size, _LEAST_NEW)
        if count < size:
            break
        for i in range(count):
            excess[order[i]] = pull[order[i]] - levels[order[i]] * signs[order[i]]
        length = 0.0
        while length < 1:
            for i in range(count):
                step[i] = excess[order[i]]
            _substitute(lower, step, count)
            length, blocker = 1.0, -1
            for i in range(count):
                j = order[i]
                if levels[j] > 0 and signs[j] * step[i] < 0 and abs(theta[j]) < length * abs(step[i]):
                    length, blocker = abs(theta[j] / step[i]), i
            for i in range(count - 1, -1, -1):
                j = order[i]
                theta[j] += length * step[i]
                excess[j] *= 1 - length
                if i == blocker or (levels[j] > 0 and signs[j] * step[i] < 0 and signs[j] * theta[j] <= 0):
                    _remove(lower, order, damped, i, count)
                    theta[j], inside[j], count = 0.0, False, count - 1
        for j in range(width):
            move[j] = theta[j] - start[j]
        for j in range(width):
            pull[j] = levels[j] * signs[j]
            if not inside[j]:
                column, fall = columns[j], damping[j] * move[j]
                for k in range(width):
                    fall += column[k] * move[k]
                pull[j] = gradient[j] - fall
    return count, False
