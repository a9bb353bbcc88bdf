"""The estimating equation as a function of the linear predictor. Solvers, criteria and errors all read it.

For columns Z the equation is `Z' score / n`, with `score = gain * solve(leverage * (psi(r) - E psi(r)))`.
In a linear equation the response comes already divided by the error scale, and the gain is one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.families import GAUSSIAN, Family
from steadyfit.parts.losses import Loss
from steadyfit.support.arrays import Floats


class State(NamedTuple):
    """The equation at one linear predictor."""

    eta: Floats  # Without the offset.
    residual: Floats  # Pearson.
    score: Floats
    objective: float | None  # None where the equation is the gradient of nothing.
    gain: Floats | None = None  # The mean's derivative over its standard deviation. None if the equation is linear.


@dataclass(frozen=True, eq=False)
class Equation:
    y: Floats
    loss: Loss
    precision: Precision
    n: float  # Divides the sums. It stays the number of data rows when they are compressed.
    family: Family = GAUSSIAN
    offset: Floats | float = 0.0
    leverage: Floats | None = None
    counts: Floats | None = None  # How many equal rows each stands for. The precision's weights include them.

    @cached_property
    def linear(self) -> bool:
        return self.family.linear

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
        return self.loss.quadratic

    @cached_property
    def symmetric(self) -> bool:
        """Whether the Jacobian is."""
        return self.precision.diagonal or (self.classical and self.leverage is None)

    @cached_property
    def quadratic(self) -> bool:
        return self.classical and self.linear and self.symmetric

    def with_loss(self, loss: Loss) -> "Equation":
        return replace(self, loss=loss)

    def at(self, eta: Floats) -> State:
        if self.linear:
            residual, gain = self.y - eta, None
            psi = self.loss.score(residual)
        else:
            residual, gain, psi, mean = self._pearson(eta)
        score = self.precision.solve(psi if self.leverage is None else psi * self.leverage)
        if gain is not None:
            score = score * gain
        objective = None
        if self.quadratic:
            objective = 0.5 * float(score @ residual) / self.n
        elif self.precision.diagonal and self.linear:
            objective = self.loss.total(residual, psi, self.row_weights) / self.n
        elif self.precision.diagonal and self.classical:
            halves = self.family.half_deviance_at(self.y, eta + self.offset, mean, lambda: self._saturated_terms)
            total = halves.sum() if self.row_weights is None else halves @ self.row_weights
            objective = float(total) / self.n / self.family.dispersion
        return State(eta, residual, score, objective, gain)

    @cached_property
    def _saturated_terms(self) -> Floats:
        return self.family.saturated(self.y)

    def _pearson(self, eta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The residual, the gain, the centred psi and the mean, for an equation that is not linear."""
        mean, deviation, gain = self.family.moments(eta + self.offset)
        residual = (self.y - mean) / deviation
        psi, expected = self.loss.score(residual), self.loss.expected_score(self.family, mean, deviation)
        return residual, gain, psi if expected is None else psi - expected, mean

    def psi(self, state: State) -> Floats:
        """Each row's own bounded residual, before leverage weights and correlation."""
        return self.loss.score(state.residual) if self.linear else self._pearson(state.eta)[2]

    def slopes(self, state: State) -> Floats:
        """How fast each row's weighted psi falls as its residual does."""
        if self.linear or self.classical:
            slopes = self.loss.slope(state.residual)
        else:
            # The consistency correction has no handy derivative.
            step = 1e-5 * self.family.unit
            (_, gain_down, down, _), (_, gain_up, up, _) = (self._pearson(state.eta + h) for h in (-step, step))
            slopes = (gain_down * down - gain_up * up) / (2 * step * gain_down * gain_up)
        return slopes if self.leverage is None else slopes * self.leverage

    def expected_slopes(self, state: State) -> Floats:
        """`slopes` for standard errors and criteria, where a score that only jumps needs smoothing."""
        if not self.linear:
            return self.slopes(state)
        slopes = self.loss.expected_slope(state.residual)
        return slopes if self.leverage is None else slopes * self.leverage

    def dispersion(self, state: State, n_rows: float, n_fitted: int) -> float:
        """The variance of the score over its slope: one for least squares at the right scale.

        `n_rows` counts rows by their frequencies. The result then shrinks with the mean frequency, as the sums do.
        """
        if self.classical and state.gain is not None and self.family.known_variance:
            # A weight scales a row's slope, and its square the row's variance.
            weights = self.precision.independent_weights
            return float(
                np.average(
                    weights if self.counts is None else weights / self.counts, weights=weights * state.gain**2 + 1e-300
                )
            )
        white = self.precision.whiten(self.psi(state) * (1.0 if self.leverage is None else self.leverage))
        slope = max(float(np.average(self.expected_slopes(state), weights=self.counts)), 1e-6)
        return max(float(white @ white) / max(n_rows - n_fitted, 1.0) / slope, 1e-12)

    def signed_roots(self, state: State) -> Floats:
        """For GCV: bounded residuals whose squares grow with the misfit."""
        if self.family.known_variance:
            # Squared Pearson residuals average one under every calibrated model, however poor.
            limit = np.inf if self.classical else 4.0
            return self.family.surprise(self.y, state.eta + self.offset).clip(-limit, limit)
        roots = self.loss.signed_root(state.residual)
        return self.psi(state) if roots is None else roots

    def jacobian_factors(
        self, state: State, matrix: Floats, slopes: Floats, rows: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """L and R, shaped like `matrix`, such that L'R / n is these rows' share of the negative Jacobian."""
        if state.gain is not None:
            matrix = matrix * state.gain[rows, None]
        own = slopes[rows]
        return self.precision.solve(matrix, rows), matrix if (own == 1).all() else matrix * own[:, None]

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
        return state.gain is not None and bool(np.mean(np.abs(state.gain) * self.family.unit < 1e-3) > 0.05)

    def rise_in_stages(self, old: State, new: State, halvings: int = 12) -> float:
        """`rise` for comparing models, which may lie too far apart on a link's scale for one trapezoid."""
        if (
            self.linear
            or old.objective is not None
            or not halvings
            or np.abs(new.eta - old.eta).max() < 0.5 * self.family.unit
        ):
            return self.rise(old, new)
        if not self.precision.diagonal and (self._saturated(old) or self._saturated(new)):
            # Correlation would multiply one row's residual by the vast ratio of two rows' gains.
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
        if old.objective is None and self.linear:
            return -float(self._mean_score(old.residual, new.residual) @ (new.eta - old.eta)) / self.n
        if old.objective is not None and new.objective is not None:
            rise = new.objective - old.objective
            if abs(rise) > 1e-11 * abs(old.objective):
                return rise
        return -0.5 * float((old.score + new.score) @ (new.eta - old.eta)) / self.n
