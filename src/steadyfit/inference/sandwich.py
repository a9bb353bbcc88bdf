"""The sandwich covariance by subject, with Bell and McCaffrey's small-sample correction."""

import numpy as np
from scipy import special

from steadyfit.arrays import Floats
from steadyfit.equation import Equation, State

_CHUNK_VALUES = 1 << 21
_MOST_TERMS = 40
_HIGHEST_LEVERAGE = 0.9999


class Sandwich:
    """For the coefficients of `matrix`. The bread leaves the penalty out: shrinkage must not narrow an interval.

    `slope_share` scales the bread for weights that were chosen from the residuals.
    """

    def __init__(
        self, equation: Equation, state: State, matrix: Floats, slopes: Floats, slope_share: float = 1.0
    ) -> None:
        self.clusters = equation.precision.clusters
        left, self._right = equation.jacobian_factors(state, matrix, slopes)
        self.bread = left.T @ self._right
        nudged = self.bread + np.diag(1e-15 * np.abs(self.bread.diagonal()) + 1e-150)
        self._inverse = np.linalg.inv(nudged)
        self._left = (self._inverse @ left.T).T
        self._share = slope_share
        moves = (self._inverse / slope_share @ self.clusters.weighted_totals(matrix, state.score).T).T
        corrected, self.deletions = self._inflate(moves)
        self.plain, self.corrected = moves.T @ moves, corrected.T @ corrected

    def _inflate(self, moves: Floats) -> tuple[Floats, Floats]:
        """Apply (I - A)^(-1/2) and (I - A)^-1 to each subject's move, A being its share of the bread.

        The first makes the variance unbiased, and the second gives the move from deleting the subject.
        Power series need no matrix for each subject, so time stays linear in the rows.
        """
        clusters = self.clusters
        if clusters.all_single:
            leverage = np.einsum("ij,ij->i", self._left, self._right).clip(0, _HIGHEST_LEVERAGE)[:, None]
            return moves / np.sqrt(1 - leverage), moves / (1 - leverage)
        halves, wholes, term, coefficient = moves.copy("K"), moves.copy("K"), moves, 1.0
        first = previous = self._size(moves)
        for power in range(1, _MOST_TERMS + 1):
            along = np.zeros(clusters.n_rows)
            for column, move in zip(self._right.T, term.T, strict=True):
                along += column * clusters.spread(move)
            term = clusters.weighted_totals(self._left, along)
            size = self._size(term)
            if not size < 4 * previous:  # A non-symmetric bread can make the series diverge.
                break
            coefficient *= (2 * power - 1) / (2 * power)
            halves += coefficient * term
            wholes += term
            previous = min(previous, size)
            if size < 1e-6 * first:
                break
        return halves, wholes

    def _size(self, moves: Floats) -> float:
        return abs(float(np.sum(moves.T @ moves * self.bread)))

    def cooks_distances(self, dispersion: float) -> Floats:
        return np.abs(np.vecdot(self.deletions @ self.bread, self.deletions)) / (len(self.bread) * dispersion)

    def _sides(self, contrasts: Floats) -> tuple[Floats, Floats]:
        return (contrasts @ self._left.T).T, (contrasts @ self._inverse.T @ self._right.T).T

    def _residual_share(self) -> float:
        return max(1 - len(self.bread) / len(self._left), 0.0)

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, for each row of `contrasts`: about the number of subjects that carry its variance."""
        effective, step = np.empty(len(contrasts)), max(_CHUNK_VALUES // len(self._left), 1)
        for start in range(0, len(contrasts), step):
            left, right = self._sides(contrasts[start : start + step])
            parts = self.clusters.weighted_totals(np.multiply(left, right, out=left), np.ones(len(left))).T
            effective[start : start + step] = parts.sum(axis=1) ** 2 / np.maximum(np.vecdot(parts, parts), 1e-300)
        return np.maximum(effective * self._residual_share() - 1, 1.0)

    def model_variances(self, contrasts: Floats, dispersion: float) -> Floats:
        return dispersion * np.abs(np.vecdot(contrasts @ self._inverse, contrasts)) / self._share**2

    def wald(self, contrasts: Floats, theta: Floats) -> tuple[float, int, float]:
        """An F statistic for `contrasts @ theta = 0`, its numerator degrees of freedom, and its p-value.

        The covariance is itself estimated, so the reference is Hotelling's, with matched variance.
        """
        count = len(contrasts)
        contrasts = np.linalg.qr(contrasts.T)[0].T
        variances, axes = np.linalg.eigh(contrasts @ (self._inverse + self._inverse.T) @ contrasts.T / 2)
        if variances[0] <= 0:
            return np.nan, count, np.nan
        contrasts = (axes / np.sqrt(variances)).T @ contrasts
        left, right = self._sides(contrasts)
        traces = self.clusters.total(np.vecdot(left, right))
        squares = sum(float((self.clusters.weighted_totals(left, column) ** 2).sum()) for column in right.T)
        freedom = count * (count + 1) / (traces @ traces + squares) * self._residual_share() - 1
        residual_df, gap = freedom - count + 1, contrasts @ theta
        if residual_df < 1:
            return np.nan, count, np.nan
        statistic = gap @ np.linalg.lstsq(contrasts @ self.corrected @ contrasts.T, gap)[0] / count
        statistic *= residual_df / freedom
        return float(statistic), count, float(special.fdtrc(count, residual_df, statistic))
