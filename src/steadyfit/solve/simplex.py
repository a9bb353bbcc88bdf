"""Exact quantile regression with a penalty on single columns: a simplex method, warm-started along the path.

A coefficient's penalty is one more row, whose residual is the coefficient. A vertex fits as many rows exactly
as there are columns, so a coefficient whose row is among them is exactly zero. A concave penalty is replaced
by its tangent until the tangent stops changing.
"""

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.equation import State
from steadyfit.solve.problem import Problem
from steadyfit.solve.working_set import WorkingSet
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import helper, kernel

# Tied responses could make the method cycle, and tied optima would make its answer depend on the rows'
# order. It solves a problem nudged by this much, then reads the vertex off the true responses.
_NUDGE = 1e-10
_MOST_TANGENTS = 100
_PIVOTS_PER_INVERSE = 400
_MANY_ROWS = 2000


def _scattered(count: int) -> Floats:
    """Fixed numbers between 1 and 2, with no linear pattern for a design to match."""
    return 1 + np.random.default_rng(0).random(count)


class SimplexSolver:
    @staticmethod
    def handles(problem: Problem, penalty: Penalty) -> bool:
        """The loss and the penalty must both be straight between their corners."""
        groups = problem.groups
        return not (problem.equation.loss.smooth or groups.factors[groups.sizes > 1].any() or penalty.has_ridge)

    def __init__(self, working: WorkingSet, penalty: Penalty, theta: Floats) -> None:
        self.working, self.penalty = working, penalty
        self.equation = equation = working.problem.equation
        y, weights = equation.y, equation.row_weights
        weights = np.ones(len(y)) if weights is None else weights
        self._low, self._high = (bound * weights for bound in equation.loss.constants)
        self._typical = float(np.median(np.abs(y)) or np.abs(y).mean() or 1.0)
        self._y = y + _NUDGE * self._typical * (_scattered(len(y)) - 1.5)
        self._tilts = _NUDGE * equation.n * _scattered(working.problem.matrix.shape[1])
        # Data row i is i; the penalty row of column j is -1 - j.
        self._basis, self._inverse, self._pivots = np.empty(0, dtype=np.int64), np.empty((0, 0)), 0
        self._tangent_at, self._vertex, self._residual = theta, np.empty(0), self._y
        self._crossings = len(y)

    def _grow(self) -> None:
        matrix, known = self.working.matrix, len(self._basis)
        added = matrix.shape[1] - known
        beside = np.where(self._basis[:, None] >= 0, matrix[np.maximum(self._basis, 0), known:], 0.0)
        inverse = np.eye(known + added)
        inverse[:known, :known], inverse[known:, :known] = self._inverse, -beside.T @ self._inverse
        self._inverse = inverse
        self._basis = np.concatenate((self._basis, -1 - np.arange(known, known + added)))
        self._vertex = np.concatenate((self._vertex, np.zeros(added)))
        self._tangent_at = np.concatenate((self._tangent_at, np.zeros(known + added - len(self._tangent_at))))

    def solve(self, lam: float, tolerance: float) -> float:
        matrix, groups, n = self.working.matrix, self.working.groups, self.equation.n
        if len(self._basis) < matrix.shape[1]:
            self._grow()
        if lam == 0 and (self._basis < 0).all() and self._tangent_at.any() and len(matrix) > _MANY_ROWS:
            self._start_near(self._tangent_at)
        slopes, crossings, levels = None, self._crossings, lam * groups.spread(groups.factors)
        for _ in range(_MOST_TANGENTS):
            tangent = n * self.penalty.derivatives(np.abs(self._tangent_at), levels)[0]
            if slopes is not None and np.abs(tangent - slopes).max() <= 1e-12 * n:
                break
            self._optimize(tangent)
            # A repeat at the same lambda moves few rows, and says little about the next step.
            crossings = max(self._crossings, min(crossings // 2, 200) if slopes is None else crossings)
            slopes, self._tangent_at = tangent, self._read_vertex(self.equation.y)
            if not self.penalty.concave:
                break
        self._crossings, self.theta = crossings, self._tangent_at
        eta = matrix @ self.theta
        residual = self.equation.y - eta
        pointwise = np.maximum(self._low * residual, self._high * residual)
        self.state = State(eta, residual, self._score, float(pointwise.sum()) / n)
        gap = float((pointwise - self._score * residual).sum()) / n
        return max(groups.violation(self.penalty, lam, self.theta, self._score @ matrix / n), gap)

    def _start_near(self, theta: Floats) -> None:
        """Without a penalty its rows are free to sit anywhere, so the walk can begin at a fit, among few rows."""
        matrix = self.working.matrix
        self._vertex, self._residual = theta, self._y - matrix @ theta
        self._crossings = int(0.6 * np.sqrt(matrix.size))
        self._optimize(np.zeros(len(theta)))
        self._crossings = 0  # What follows only checks the vertex.

    def _basis_rows(self) -> Floats:
        rows = self.working.matrix[np.maximum(self._basis, 0)]
        zeros = np.flatnonzero(self._basis < 0)
        rows[zeros] = 0.0
        rows[zeros, -1 - self._basis[zeros]] = 1.0
        return rows

    def _read_vertex(self, y: Floats) -> Floats:
        targets = np.where(self._basis >= 0, y[np.maximum(self._basis, 0)], 0.0)
        theta = targets @ self._inverse
        theta += (targets - self._rows @ theta) @ self._inverse
        theta[-1 - self._basis[self._basis < 0]] = 0.0
        if y is not self._y:
            theta[np.abs(theta) * np.abs(self._rows).max(axis=0) < 1e-13 * self._typical] = 0.0
        return theta

    def _optimize(self, slopes: Floats) -> None:
        """Pivot among the rows with small residuals; the others keep their signs, which is checked after."""
        matrix = self.working.matrix
        n_rows, width = matrix.shape
        first_signs, count = self._residual > 0, 3 * width + 5 * self._crossings + 60
        for _ in range(60):
            closeness, signs = np.abs(self._residual), self._residual > 0
            fitted = self._basis[self._basis >= 0]
            closeness[fitted] = -1.0
            everyone = count > 0.7 * n_rows
            near = np.arange(n_rows) if everyone else np.sort(np.argpartition(closeness, count)[:count])
            score = self._high * signs + self._low * ~signs
            score[fitted] = 0.0
            basis = np.where(self._basis < 0, -1 - self._basis, width + np.searchsorted(near, self._basis))
            residual = np.concatenate((-self._vertex, self._residual[near]))
            low, high = np.concatenate((-slopes, self._low[near])), np.concatenate((slopes, self._high[near]))
            duals = np.where(residual > 0, high, low)
            duals[basis] = 0.0
            pull = score @ matrix + duals[:width] + self._tilts[self.working.columns]
            columns = matrix.T if everyone else matrix.T.take(near, axis=1)
            limit = 1e-3 * _NUDGE * self.equation.n
            pivots, finished = _pivot(columns, residual, low, high, duals, pull, basis, self._inverse, limit)
            self._basis = np.where(basis < width, -1 - basis, near[np.maximum(basis - width, 0)])
            self._rows, self._pivots = self._basis_rows(), self._pivots + pivots
            stale = self._pivots >= _PIVOTS_PER_INVERSE
            if stale:
                self._inverse, self._pivots = np.ascontiguousarray(np.linalg.inv(self._rows.T)), 0
            self._vertex = self._read_vertex(self._y)
            self._residual = self._y - matrix @ self._vertex
            score[near] = duals[width:]
            self._score = score.clip(self._low, self._high)
            moved = (self._residual > 0) != signs
            moved[near] = False
            if not moved.any() and (finished or (everyone and not stale)):
                break
            count *= 3
        self._crossings = int(np.count_nonzero((self._residual > 0) != first_signs))


@kernel
def _pivot(
    columns: Floats,
    residual: Floats,
    low: Floats,
    high: Floats,
    duals: Floats,
    pull: Floats,
    basis: Ints,
    edges: Floats,
    limit: float,
) -> tuple[int, bool]:
    """Walk downhill along edges, in place. Returns the pivots made and whether the vertex is optimal.

    The first rows are the penalty rows. `edges[k]` is the move that frees basis row k and keeps the others
    fitted; `pull` is the negative gradient of the rows outside the basis, whose `duals` are at a bound.
    """
    width, n_rows = len(basis), len(residual)
    rate, shares = np.empty(n_rows), np.empty(width)
    stops, rows = np.empty(n_rows), np.empty(n_rows, np.int64)
    fixed, flat = np.zeros(n_rows, np.bool_), np.zeros(n_rows, np.bool_)
    for k in range(width):
        fixed[basis[k]] = True
    finished = True
    for pivots in range(20 * (width + _PIVOTS_PER_INVERSE)):
        leaving, steepest, slope, heading = -1, 0.0, 0.0, 0.0
        for k in range(width):
            dual, length = 0.0, 0.0
            for j in range(width):
                dual -= edges[k, j] * pull[j]
                length += edges[k, j] * edges[k, j]
            row = basis[k]
            duals[row] = dual
            excess = max(dual - high[row], low[row] - dual)
            if excess > 0 and excess * excess > max(steepest, limit * limit) * length and not flat[row]:
                leaving, steepest, slope = k, excess * excess / length, excess
                heading = -1.0 if dual > high[row] else 1.0
        if leaving < 0:
            return pivots, finished

        edge = edges[leaving]
        for i in range(n_rows):
            rate[i] = heading * edge[i] if i < width else 0.0
        data_rate, largest = rate[width:], 0.0
        for j in range(width):
            move, column = heading * edge[j], columns[j]
            largest = max(largest, abs(move))
            if move != 0:
                for i in range(n_rows - width):
                    data_rate[i] += move * column[i]
        count = 0
        for i in range(n_rows):
            # A row changes sign if it is heading for zero from the side that its dual says it is on.
            toward = rate[i] if duals[i] == high[i] else -rate[i]
            stops[count], rows[count] = residual[i] / rate[i], i
            count += (toward > 1e-11 * largest) & (not fixed[i]) & (high[i] > low[i])
        entering, passed = _line_minimum(stops, rows, count, rate, low, high, slope)
        if entering < 0:
            flat[basis[leaving]], finished = True, False
            continue

        left, distance = basis[leaving], max(residual[entering] / rate[entering], 0.0)
        for i in range(n_rows):
            residual[i] -= distance * rate[i]
        residual[entering], duals[left] = 0.0, 0.0
        rows[passed], rows[passed + 1] = entering, left
        for position in range(passed + 2):
            i = rows[position]
            dual = 0.0 if i == entering else (low[i] if rate[i] > 0 else high[i])
            if i < width:
                pull[i] += dual - duals[i]
            else:
                for j in range(width):
                    pull[j] += (dual - duals[i]) * columns[j, i - width]
            duals[i] = dual
        for j in range(width):
            shares[j] = columns[j, entering - width] if entering >= width else 1.0 * (j == entering)
            edge[j] /= heading * rate[entering]
        for k in range(width):
            if k != leaving:
                share, other = 0.0, edges[k]
                for j in range(width):
                    share += other[j] * shares[j]
                for j in range(width):
                    other[j] -= share * edge[j]
        if entering < width:
            # Rounding must not leave a zero coefficient moving along the other edges.
            for k in range(width):
                edges[k, entering] = 1.0 * (k == leaving)
        basis[leaving], fixed[left], fixed[entering] = entering, False, True
    return 20 * (width + _PIVOTS_PER_INVERSE), False


@helper
def _line_minimum(
    stops: Floats, rows: Ints, count: int, rate: Floats, low: Floats, high: Floats, slope: float
) -> tuple[int, int]:
    """The row at which the descent `slope` is used up, found by quickselect; -1 if it never is.

    The rows passed before it end up at the front of `rows`, and their number is returned too.
    """
    start, stop = 0, count
    while start < stop:
        # The answer is usually among the first few stops, so split at the least of a sample.
        chosen = start
        for position in range(start, stop, max((stop - start) // 8, 1)):
            if stops[position] < stops[chosen] and (start == 0 or stop - start < 16):
                chosen = position
        threshold, row = stops[chosen], rows[chosen]
        stops[chosen], rows[chosen] = stops[stop - 1], rows[stop - 1]
        split, used = start, 0.0
        for position in range(start, stop - 1):
            if stops[position] < threshold:
                i = rows[position]
                used += (high[i] - low[i]) * abs(rate[i])
                stops[position], stops[split] = stops[split], stops[position]
                rows[position], rows[split] = rows[split], i
                split += 1
        stops[stop - 1], rows[stop - 1] = stops[split], rows[split]
        stops[split], rows[split] = threshold, row
        if used >= slope:
            stop = split
            continue
        slope -= used + (high[row] - low[row]) * abs(rate[row])
        if slope <= 0:
            return row, split
        start = split + 1
    # Rounding can leave a trace of slope just before a stop that was found to be enough.
    return (rows[stop], stop) if stop < count else (-1, 0)
