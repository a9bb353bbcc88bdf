"""The few groups that a path has needed so far, and the check that it needs no others."""

import numpy as np

from steadyfit.solve.columns import as_array, is_sparse
from steadyfit.solve.problem import Groups, Problem
from steadyfit.solve.screen import Screen
from steadyfit.support.arrays import Flags, Floats, Ints

# Below this many values, a product with the whole matrix costs less than any bookkeeping.
SMALL_MATRIX = 150_000
# A group this close to entering joins along with those that must, which saves solving again.
_NEARLY = 0.95
_NEARLY_IF_TALL = 0.8
_FIRST_VALUES = 1 << 21  # Room that is never written costs nothing.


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
        self._store = np.empty(
            (0 if is_sparse(problem.matrix) else min(width, max(64, _FIRST_VALUES // n_rows)), n_rows)
        )
        self._screen: Screen | None = None
        self._checks: list[tuple[float, Floats]] = []
        self.keep_only(members)

    def keep_only(self, members: Ints) -> None:
        self._members = self.columns = np.empty(0, dtype=np.int64)
        self.outside[:] = True
        if self._screen is not None:
            self._screen.forget()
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
            ahead = (level - entry_level) / (older_level - level)
            expected = np.minimum((1 + ahead) * pulls - ahead * older, 1.2 * pulls)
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
        pulls, doubtful = self._pulls(score, limits)
        violation = float((pulls[doubtful] - limits[doubtful]).max(initial=0.0))
        if violation > tolerance:
            self._add_worst(pulls, limits, _NEARLY)
        else:
            self._checks = [*self._checks[-1:], (entry_level, pulls)]
        return violation

    def _pulls(self, score: Floats, limits: Floats) -> tuple[Floats, Flags | Ints]:
        """Each group's gradient norm, and the groups outside that may reach their limits. For those it is exact."""
        matrix, groups, n = self.problem.matrix, self.problem.groups, self.problem.equation.n
        if is_sparse(matrix):
            gradient, columns = np.zeros(matrix.shape[1]), np.flatnonzero(groups.spread(self.outside))
            gradient[columns] = score @ matrix[:, columns] / n
            return groups.norms(gradient), self.outside
        if matrix.size < SMALL_MATRIX or matrix.shape[1] < 100:
            return groups.norms(score @ matrix / n), self.outside
        self._screen = self._screen or Screen(self.problem)
        return self._screen.pulls(score, self.outside, limits)
