"""The estimating equation as a function of the linear predictor. Solvers, criteria and errors all read it.

For columns Z the equation is `Z' score / n`, with `score = spread * solve(leverage * (psi(r) - E psi(r)))`.
A Gaussian response comes already divided by the error scale.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from steadyfit.arrays import Floats
from steadyfit.correlations.precision import Precision
from steadyfit.families import GAUSSIAN, Family
from steadyfit.losses import Huber, Loss, Squared


class State(NamedTuple):
    """The equation at one linear predictor."""

    eta: Floats  # Without the offset.
    residual: Floats  # Pearson.
    score: Floats
    objective: float | None  # None where the equation is the gradient of nothing.
    spread: Floats | None = None  # None for Gaussian data.


@dataclass(frozen=True, eq=False)
class Equation:
    y: Floats
    loss: Loss
    precision: Precision
    n: float  # Divides the sums. It stays the number of data rows when they are compressed.
    family: Family = GAUSSIAN
    offset: Floats | float = 0.0
    leverage: Floats | None = None
    overdispersion: tuple[float, float] | None = None  # (a, b): the family's variance is multiplied by a + b mean.

    @cached_property
    def row_weights(self) -> Floats | None:
        """The weights of the objective, when rows are independent."""
        weights = self.precision.weights
        if self.leverage is None:
            return weights
        return self.leverage if weights is None else weights * self.leverage

    @cached_property
    def classical(self) -> bool:
        return isinstance(self.loss, Squared)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the Jacobian is."""
        return self.precision.diagonal or (self.classical and self.leverage is None)

    @cached_property
    def quadratic(self) -> bool:
        return self.classical and self.family.linear and self.symmetric

    def with_loss(self, loss: Loss) -> "Equation":
        return replace(self, loss=loss)

    def at(self, eta: Floats) -> State:
        if self.family.linear:
            residual, spread = self.y - eta, None
            psi = self.loss.score(residual)
        else:
            residual, spread, psi = self._pearson(eta)
        score = self.precision.solve(psi if self.leverage is None else psi * self.leverage)
        if spread is not None:
            score = score * spread
        objective = None
        if self.quadratic:
            objective = 0.5 * float(score @ residual) / self.n
        elif self.precision.diagonal and self.family.linear:
            objective = self.loss.total(residual, psi, self.row_weights) / self.n
        elif self.precision.diagonal and self.classical and self.overdispersion is None:
            halves = self.family.half_deviance(self.y, eta + self.offset)
            objective = float(halves.sum() if self.row_weights is None else halves @ self.row_weights) / self.n
        return State(eta, residual, score, objective, spread)

    def _pearson(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The residual, the spread and the centred psi, for a family with a link."""
        mean, spread = self.family.mean(eta + self.offset), self.family.spread(eta + self.offset)
        residual = (self.y - mean) / spread
        if self.overdispersion is not None:
            extra = np.sqrt(self.overdispersion[0] + self.overdispersion[1] * mean)
            residual, spread = residual / extra, spread / extra
        psi = self.loss.score(residual)
        if isinstance(self.loss, Huber):
            psi = psi - self.family.expected_huber(mean, spread, self.loss.c)
        return residual, spread, psi

    def psi(self, state: State) -> Floats:
        """Each row's own bounded residual, before leverage weights and correlation."""
        return self.loss.score(state.residual) if self.family.linear else self._pearson(state.eta)[2]

    def slopes(self, state: State) -> Floats:
        """How fast each row's weighted psi falls as its residual does."""
        if self.family.linear or self.classical:
            slopes = self.loss.slope(state.residual)
        else:
            # The consistency correction has no handy derivative.
            step = 1e-5
            (_, spread_down, down), (_, spread_up, up) = (self._pearson(state.eta + h) for h in (-step, step))
            slopes = (spread_down * down - spread_up * up) / (2 * step * spread_down * spread_up)
        return slopes if self.leverage is None else slopes * self.leverage

    def jacobian_factors(
        self, state: State, matrix: Floats, slopes: Floats, rows: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """L and R, shaped like `matrix`, such that L'R / n is these rows' share of the negative Jacobian."""
        if state.spread is not None:
            matrix = matrix * state.spread[rows, None]
        return self.precision.solve(matrix, rows), matrix * slopes[rows, None]

    def jacobian(self, state: State, matrix: Floats, slopes: Floats | None = None) -> Floats:
        left, right = self.jacobian_factors(state, matrix, self.slopes(state) if slopes is None else slopes)
        return left.T @ right / self.n

    def rise(self, old: State, new: State) -> float:
        """How much the objective rises between two states.

        Without an objective, or where a huge outlier drowns the difference in rounding error, it is the
        equation's integral along the straight step.
        """
        if old.objective is not None and new.objective is not None:
            rise = new.objective - old.objective
            if abs(rise) > 1e-11 * abs(old.objective):
                return rise
        step = new.eta - old.eta
        reach = float(np.abs(step).max())
        if self.family.linear or not reach > 1:
            return -0.5 * float((old.score + new.score) @ step) / self.n
        # Through a link the score is far from straight over a long step, so use Gauss's rule.
        places, shares = _gauss_rule(int(min(2 + reach / 3, 12)))
        return -float(shares @ [self.at(old.eta + place * step).score @ step for place in places]) / self.n


@cache
def _gauss_rule(count: int) -> tuple[Floats, Floats]:
    places, shares = np.polynomial.legendre.leggauss(count)
    return (places + 1) / 2, shares / 2
