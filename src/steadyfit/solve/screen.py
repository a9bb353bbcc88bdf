"""Bounds on the gradients of many columns, which clear most of them without reading them.

Along a path the scores lie close to the span of a few earlier ones, whose gradients are known. Cauchy-Schwarz bounds
what the remainder can add.
"""

import numpy as np

from steadyfit.solve.dense import column_products
from steadyfit.solve.descent import group_norms
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import kernel

_MOST_DIRECTIONS = 6


class Screen:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._sketch, (n_rows, width) = problem, problem.own_sketch, problem.matrix.shape
        self._directions, self._images = np.empty((_MOST_DIRECTIONS, n_rows)), np.empty((_MOST_DIRECTIONS, width))
        self._lengths = np.sqrt(problem.groups.total(self._sketch.squared_lengths)) / problem.equation.n
        self._errors = np.zeros(len(self._lengths))  # Of each group's images.
        self._known, self._rounded = 0, False

    def forget(self) -> None:
        """Groups have come outside, of which the images say nothing."""
        self._known = 0

    def pulls(self, score: Floats, outside: Flags, limits: Floats) -> tuple[Floats, Ints]:
        """Each group's gradient norm, and the groups `outside` that may reach their limits. For those it is exact."""
        matrix, groups, directions = self._problem.matrix, self._problem.groups, self._directions[: self._known]
        shares = directions @ score
        remainder = score - shares @ directions
        distance = float(np.sqrt(remainder @ remainder))

        def bounded(shares: Floats, distance: float) -> tuple[Floats, Ints]:
            pulls = groups.norms(shares @ self._images[: len(shares)])
            return pulls, _unsure(pulls, distance, self._lengths, np.abs(shares).sum(), self._errors, limits, outside)

        pulls, unsure = bounded(shares, distance)
        if len(unsure) > len(limits) / (40 if self._rounded else 10) and distance > 0:
            pulls, unsure = bounded(self._learn(score, shares, remainder, outside), 0.0)
        if len(unsure):
            exact = column_products(matrix.T, groups.columns(unsure), score) / self._problem.equation.n
            pulls[unsure] = (
                np.abs(exact) if groups.all_single else group_norms(exact, np.append(0, groups.sizes[unsure].cumsum()))
            )
        return pulls, unsure

    def _learn(self, score: Floats, shares: Floats, remainder: Floats, outside: Flags) -> Floats:
        """Add the direction that the score needs, by one pass over the columns. Returns the score's new shares."""
        groups, n = self._problem.groups, self._problem.equation.n
        if len(shares) == _MOST_DIRECTIONS:
            shares, remainder = shares[:0], score
        distance, self._known = np.sqrt(remainder @ remainder), len(shares) + 1
        self._directions[len(shares)] = direction = remainder / distance
        image, errors = self._sketch.products(direction, groups.spread(outside))
        self._images[len(shares)] = image / n
        if errors is not None and not self._rounded:
            self._errors, self._rounded = groups.norms(errors) / n, True
        return np.append(shares, distance)


@kernel
def _unsure(
    pulls: Floats, distance: float, lengths: Floats, size: float, errors: Floats, limits: Floats, outside: Flags
) -> Ints:
    found, count = np.empty(len(pulls), np.int64), 0
    for g in range(len(pulls)):
        found[count] = g
        count += outside[g] & (not pulls[g] + distance * lengths[g] + size * errors[g] <= limits[g])
    return found[:count]
