"""The estimating equation as a function of the linear predictor. Solvers, criteria and errors all read it.

For columns Z the equation is `Z' score / n`, with `score = spread * solve(leverage * (psi(r) - E psi(r)))`.
A Gaussian response comes already divided by the error scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.families import GAUSSIAN, Family
from steadyfit.parts.losses import Huber, Loss, Squared
from steadyfit.support.arrays import Floats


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
    def weighted_precision(self) -> Precision:
        """The precision of a quadratic equation, with any leverage weights folded in."""
        if self.leverage is None or not self.precision.diagonal:
            return self.precision
        return Precision(self.precision.clusters, self.row_weights)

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

    def _mean_score(self, old: Floats, new: Floats) -> Floats:
        """Between two residuals. A bounded psi can do all its work between the ends of a long step."""
        step, loss = new - old, self.loss
        psi = 0.5 * (loss.score(old) + loss.score(new))
        # Over a short step the difference of two losses is rounding error.
        long = np.abs(step) > 1e-5 * np.abs(old) + 1e-8
        psi[long] = (loss.value(new) - loss.value(old))[long] / step[long]
        return self.precision.solve(psi if self.leverage is None else psi * self.leverage)

    def _saturated(self, state: State) -> bool:
        """Whether many fitted means sit on a bound, as under separation."""
        return state.spread is not None and bool(np.mean(state.spread < 1e-3) > 0.05)

    def rise_in_stages(self, old: State, new: State, halvings: int = 12) -> float:
        """`rise` for comparing models, which may lie too far apart on a link's scale for one trapezoid."""
        if self.family.linear or old.objective is not None or not halvings or np.abs(new.eta - old.eta).max() < 0.5:
            return self.rise(old, new)
        if not self.precision.diagonal and (self._saturated(old) or self._saturated(new)):
            # Correlation would multiply one row's residual by the vast ratio of two rows' spreads.
            plain = replace(self, precision=Precision(self.precision.clusters, self.precision.independent_weights))
            return plain.rise_in_stages(plain.at(old.eta), plain.at(new.eta), halvings)
        whole, middle = self.rise(old, new), self.at((old.eta + new.eta) / 2)
        halves = self.rise(old, middle) + self.rise(middle, new)
        if abs(halves - whole) < 0.25 / self.n + 0.01 * abs(halves):
            return halves + (halves - whole) / 3  # Simpson's rule.
        return self.rise_in_stages(old, middle, halvings - 1) + self.rise_in_stages(middle, new, halvings - 1)

    def rise(self, old: State, new: State) -> float:
        """How much the objective rises between two states.

        Without an objective, or where a huge outlier drowns the difference in rounding error, it is the
        equation's integral along the straight step: exact for correlated Gaussian rows, else by the trapezoid rule.
        """
        if old.objective is None and self.family.linear:
            return -float(self._mean_score(old.residual, new.residual) @ (new.eta - old.eta)) / self.n
        if old.objective is not None and new.objective is not None:
            rise = new.objective - old.objective
            if abs(rise) > 1e-11 * abs(old.objective):
                return rise
        return -0.5 * float((old.score + new.score) @ (new.eta - old.eta)) / self.n
