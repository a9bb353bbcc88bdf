"""The restricted likelihood of a covariance with few parameters, and Newton's method on it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyfit.support.arrays import Floats

_STEP = 1e-4
_MOST_ITERATIONS = 60
_LONGEST_MOVE = 1.5


class Profile(NamedTuple):
    """A covariance's likelihood, with the coefficients and the common variance at their best."""

    deviance: float  # Minus twice the restricted log-likelihood, but for a constant that all structures share.
    variance: float
    gram: Floats  # The whitened cross-products of the columns, followed by the residuals.

    @classmethod
    def of(cls, gram: Floats, log_determinant: float, freedom: float) -> "Profile":
        try:
            pivots = np.linalg.cholesky(gram).diagonal() ** 2
        except np.linalg.LinAlgError:
            return cls(np.inf, np.nan, gram)
        variance = pivots[-1] / freedom
        return cls(freedom * (np.log(variance) + 1) + log_determinant + np.log(pivots[:-1]).sum(), variance, gram)

    @property
    def coefficients(self) -> Floats:
        return np.linalg.solve(self.gram[:-1, :-1], self.gram[:-1, -1])


Likelihood = Callable[[Floats], Profile]
# The deviance's gradient and Hessian at a point, given its profile.
Derivatives = Callable[[Floats, Profile], tuple[Floats, Floats]]


def _by_differences(likelihood: Likelihood, point: Floats, profile: Profile) -> tuple[Floats, Floats]:
    steps, value = _STEP * np.eye(len(point)), profile.deviance
    up, down = (np.array([likelihood(point + sign * step).deviance - value for step in steps]) for sign in (1, -1))
    hessian = np.diag(up + down)
    for j in range(len(point)):
        for k in range(j):
            both = likelihood(point + steps[j] + steps[k]).deviance - value
            hessian[j, k] = hessian[k, j] = both - up[j] - up[k]
    return (up - down) / (2 * _STEP), hessian / _STEP**2


def maximize(
    likelihood: Likelihood, start: Floats, bound: float, derivatives: Derivatives | None = None
) -> tuple[Floats, Profile]:
    """Over parameters of about unit scale, none larger in size than `bound`."""
    derivatives = derivatives or partial(_by_differences, likelihood)
    point, best = start, likelihood(start)
    for _ in range(_MOST_ITERATIONS):
        with np.errstate(invalid="ignore"):
            gradient, hessian = derivatives(point, best)
        if not np.isfinite(hessian).all():
            break
        free = (np.abs(point) < bound) | (gradient * point > 0)
        curvatures, axes = np.linalg.eigh(hessian * np.outer(free, free))
        move = -axes @ (((gradient * free) @ axes) / np.maximum(np.abs(curvatures), 1e-3))
        move *= _LONGEST_MOVE / max(np.abs(move).max(), _LONGEST_MOVE)
        # The next move would be about the square of this one.
        last = np.abs(move).max() < 1e-5
        for _ in range(20):
            trial = (point + move).clip(-bound, bound)
            if (profile := likelihood(trial)).deviance <= best.deviance or last:
                break
            move /= 2
        else:
            break
        point, best = trial, profile
        if last or np.abs(move).max() < 1e-7:
            break
    return point, best


def added_variance(likelihood: Likelihood, point: Floats, derivatives: Derivatives | None = None) -> Floats:
    """What the parameters' errors add to the coefficients' covariance, in units of the common variance."""
    derivatives, best = derivatives or partial(_by_differences, likelihood), likelihood(point)
    curvatures, axes = np.linalg.eigh(derivatives(point, best)[1])
    # Along a flat direction, as on a bound, the error is about the parameter's own scale.
    errors = (axes * np.sqrt(2 / np.maximum(curvatures, 2.0))).T
    moves = np.array([likelihood(point + _STEP * error).coefficients - best.coefficients for error in errors]) / _STEP
    return moves.T @ moves / best.variance
