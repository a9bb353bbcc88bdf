"""The few groups that a path has needed so far, and the check that it needs no others."""

from functools import cached_property

import numpy as np

from steadyfit.solve.columns import as_array, is_sparse, squared_lengths
from steadyfit.solve.dense import column_products
from steadyfit.solve.problem import Groups, Problem
from steadyfit.solve.rounded import Rounded
from steadyfit.support.arrays import Floats, Ints

# Below this many values, a product with the whole matrix costs less than any bookkeeping.
SMALL_MATRIX = 150_000
# A group this close to entering joins along with those that must, which saves solving again.
_NEARLY = 0.93
_NEARLY_IF_TALL = 0.8
_MOST_DIRECTIONS = 6
# A rounded copy of the matrix costs about this many passes over it.
_PASSES_TO_ROUND = 3


class WorkingSet:
    """A growing copy of some groups' columns, in order of entry."""

    def __init__(self, problem: Problem, members: Ints) -> None:
        self.problem = problem
        n_rows, width = problem.matrix.shape
        self.outside = np.ones(len(problem.groups.factors), dtype=bool)
        self.complete = np.array_equal(members, np.arange(len(self.outside)))
        # The check loss's solvers pick rows and need all the cross-products, so they gain nothing from sparse columns.
        self._stays_sparse = is_sparse(problem.matrix) and problem.equation.loss.smooth
        if self.complete:
            self.matrix = problem.matrix if self._stays_sparse else as_array(problem.matrix)
            self.groups, self.columns = problem.groups, np.arange(width)
            return
        self._store = np.empty((0 if is_sparse(problem.matrix) else min(width, 64), n_rows))
        self._directions, self._images = np.empty((0, n_rows)), np.empty((min(_MOST_DIRECTIONS, width // 20), width))
        self._rounded: Rounded | None = None
        self._errors: Floats | float = 0.0  # Of each group's rounded images.
        self._passes = 0
        self._checks: list[tuple[float, Floats]] = []
        self.keep_only(members)

    def keep_only(self, members: Ints) -> None:
        self._members = self.columns = np.empty(0, dtype=np.int64)
        self.outside[:] = True
        if self._rounded is not None:
            self._directions = self._directions[:0]  # Their images leave out the former members.
        self.add(members)

    def add(self, members: Ints) -> None:
        matrix, groups = self.problem.matrix, self.problem.groups
        columns = groups.columns(members)
        self.columns = np.concatenate((self.columns, columns))
        self.matrix = matrix[:, self.columns] if self._stays_sparse else self._with_copies(columns)
        self._members = np.concatenate((self._members, members))
        self.groups = Groups.of_sizes(groups.sizes[self._members], groups.factors[self._members])
        self.outside[members] = False
        self.complete = len(self.columns) == matrix.shape[1]

    def _with_copies(self, columns: Ints) -> Floats:
        """The stored columns, with these last ones of `self.columns` added."""
        matrix, needed = self.problem.matrix, len(self.columns)
        used = needed - len(columns)
        if needed > len(self._store):
            grown = np.empty((min(4 * needed, matrix.shape[1]), len(matrix)))
            grown[:used] = self._store[:used]
            self._store = grown
        if is_sparse(matrix):
            self._store[used:needed] = as_array(matrix[:, columns]).T
        else:
            np.take(matrix.T, columns, axis=0, out=self._store[used:needed], mode="clip")
        return self._store[:needed].T

    def expand(self, theta: Floats) -> Floats:
        """Coefficients in the problem's own order."""
        full = np.zeros(self.problem.matrix.shape[1])
        full[self.columns] = theta
        return full

    def foresee(self, entry_level: float) -> None:
        """Add the groups that will have entered at this lower level, if their pulls go on as in the last two checks."""
        if self.complete or len(self._checks) < 2:
            return
        (older_level, older), (level, pulls) = self._checks
        if entry_level < level < older_level:
            expected = np.minimum(pulls + (pulls - older) * (level - entry_level) / (older_level - level), 1.2 * pulls)
            limits = entry_level * self.problem.groups.factors
            if (self.outside & (expected > 0.99 * limits)).any():
                # Each addition costs a pass over the set, so with many rows the groups come in larger batches.
                n_rows, width = self.problem.matrix.shape
                self._add_worst(expected, limits, _NEARLY_IF_TALL if n_rows > 10 * width else _NEARLY)

    def _add_worst(self, pulls: Floats, limits: Floats, share: float) -> None:
        """Of the groups that reach this `share` of their limit."""
        near = np.flatnonzero(self.outside & (pulls > share * limits))
        if len(near):
            worst_first = np.argsort((limits[near] - pulls[near]) / self.problem.groups.factors[near])
            self.add(near[worst_first[: max(20, len(self._members) // 2)]])

    def admit(self, score: Floats, entry_level: float, tolerance: float) -> float:
        """The largest violation outside the set. Above `tolerance`, the worst groups have been added."""
        if self.complete:
            return 0.0
        limits = entry_level * self.problem.groups.factors
        pulls = self._pulls(score, limits)
        violation = float(np.max(pulls - limits, where=self.outside, initial=0.0))
        if violation > tolerance:
            self._add_worst(pulls, limits, _NEARLY)
        else:
            self._checks = [*self._checks[-1:], (entry_level, pulls)]
        return violation

    def _pulls(self, score: Floats, limits: Floats) -> Floats:
        """Each group's gradient norm: exact wherever it may reach its limit, else an estimate below the limit.

        Along a path the scores lie close to the span of a few earlier ones, whose gradients are known.
        Cauchy-Schwarz bounds what the remainder can add, which clears most columns without reading them.
        """
        matrix, groups, n = self.problem.matrix, self.problem.groups, self.problem.equation.n
        if is_sparse(matrix):
            gradient, columns = np.zeros(matrix.shape[1]), np.flatnonzero(groups.spread(self.outside))
            gradient[columns] = score @ matrix[:, columns] / n
            return groups.norms(gradient)
        if matrix.size < SMALL_MATRIX or matrix.shape[1] < 100:
            return groups.norms(score @ matrix / n)
        if not score.any():
            return np.zeros(len(limits))
        shares = self._directions @ score
        remainder = score - shares @ self._directions
        distance = float(np.sqrt(remainder @ remainder))
        gradient, pulls, unsure = self._bounded(shares, distance, limits)
        if len(unsure) > len(limits) / (10 if self._rounded is None else 40) and distance > 0:
            gradient, pulls, unsure = self._bounded(self._learn(score, shares, remainder), 0.0, limits)
        if len(unsure):
            columns = groups.columns(unsure)
            gradient[columns] = column_products(matrix.T, columns, score) / n
            pulls = groups.norms(gradient)
        return pulls

    @cached_property
    def _lengths(self) -> Floats:
        problem = self.problem
        return np.sqrt(problem.groups.total(squared_lengths(problem.matrix))) / problem.equation.n

    def _bounded(self, shares: Floats, distance: float, limits: Floats) -> tuple[Floats, Floats, Ints]:
        """The gradient and the pulls of this mixture of the directions, and the groups that may reach their limits."""
        gradient = shares @ self._images[: len(shares)]
        pulls = self.problem.groups.norms(gradient)
        most = pulls + distance * self._lengths + np.abs(shares).sum() * self._errors
        return gradient, pulls, np.flatnonzero(self.outside & (most > limits))

    def _learn(self, score: Floats, shares: Floats, remainder: Floats) -> Floats:
        """Add the direction that the score needs, by one pass over all columns. Returns the score's new shares."""
        matrix, groups, n = self.problem.matrix, self.problem.groups, self.problem.equation.n
        self._passes += 1
        if self._passes == _PASSES_TO_ROUND and matrix.flags.f_contiguous:
            self._rounded = Rounded(matrix)
            self._errors = np.sqrt(groups.total(self._rounded.errors**2)) / n
        if len(shares) == len(self._images):
            self._directions, shares, remainder = self._directions[:0], shares[:0], score
        direction = remainder / (distance := np.sqrt(remainder @ remainder))
        self._directions, rounded = np.vstack((self._directions, direction)), self._rounded
        image = direction @ matrix if rounded is None else rounded.products(direction, groups.spread(self.outside))
        self._images[len(shares)] = image / n
        return np.append(shares, distance)
