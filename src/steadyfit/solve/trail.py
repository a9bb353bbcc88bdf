"""The last few solutions of a path, from which the next is foreseen."""

import math
from typing import NamedTuple

import numpy as np

from steadyfit.solve.columns import Matrix
from steadyfit.support.arrays import Floats

# An uneven grid can magnify the points' errors without limit. Then fewer points are used.
_MOST_MAGNIFIED = 20


class Point(NamedTuple):
    lam: float
    theta: Floats
    gradient: Floats
    score: Floats

    def widened(self, matrix: Matrix, n: float) -> "Point":
        """For a working set that has grown since."""
        if (known := len(self.theta)) == matrix.shape[1]:
            return self
        added = self.score @ matrix[:, known:] / n
        theta = np.concatenate((self.theta, np.zeros(len(added))))
        return Point(self.lam, theta, np.concatenate((self.gradient, added)), self.score)


def continued(points: list[Point], lam: float) -> tuple[Floats, Floats]:
    """The coefficients and the gradient at `lam`, on the polynomial through the points.

    The path has corners, but the gradient is a smooth function of the coefficients. So even where the coefficients
    miss the solution, the gradient is very nearly theirs, and has cost no pass over the rows.
    """
    *older, last = points
    shares = [
        math.prod((lam - other.lam) / (point.lam - other.lam) for other in points if other is not point)
        for point in older
    ]
    if sum(map(abs, shares)) > _MOST_MAGNIFIED:
        return continued(points[1:], lam)
    theta, gradient = last.theta.copy(), last.gradient.copy()
    for point, share in zip(older, shares, strict=True):
        theta += share * (point.theta - last.theta)
        gradient += share * (point.gradient - last.gradient)
    return theta, gradient
