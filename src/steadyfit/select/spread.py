"""How widely a set of coefficients is spread about zero, by the likelihood with the coefficients integrated out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyfit.support.arrays import Floats

# Prior variances to try, times the largest eigenvalue. The first stands for no effect at all.
_RATIOS = np.geomspace(1e-3, 1e15, 361)
# With as many columns as rows, noise and many small effects look alike. This leans towards noise.
_INTERPOLATION_CHARGE = 4.0


class Noise(NamedTuple):
    """The yardstick of a least-squares problem's sums of squares."""

    freedom: float  # The rows, less the unpenalized columns.
    dispersion: float | None  # None if it is learned along with the coefficients.
    excess: float  # How far the scores' true variance exceeds the model's.


@dataclass(frozen=True, eq=False)
class Spread:
    """The model `y = columns @ b + noise`, where each `b` is normal with `ratio` times the noise's variance."""

    columns: Floats
    y: Floats
    noise: Noise

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats]:
        """The squared singular values, and the products of the columns and of `y` with the left singular vectors."""
        columns, wide = self.columns, self.columns.shape[1] > len(self.y)
        values, vectors = np.linalg.eigh(columns @ columns.T if wide else columns.T @ columns)
        real = values > 1e-14 * values.max(initial=1e-200)
        values, vectors = values[real], vectors[:, real]
        if wide:
            return values, columns.T @ vectors, self.y @ vectors
        return values, vectors * np.sqrt(values), self.y @ columns @ vectors / np.sqrt(values)

    @cached_property
    def _profile(self) -> tuple[Floats, Floats, Floats]:
        """For each ratio: itself, minus twice the log likelihood, and the noise's variance."""
        (values, _, shares), (freedom, known, excess) = self._spectrum, self.noise
        ratios, total = _RATIOS / (values.max() if len(values) else 1.0), max(float(self.y @ self.y), 1e-300)
        left = 1 / (1 + ratios[:, None] * values)
        squares = max(total - shares @ shares, 1e-13 * total) + left @ shares**2
        misfit = freedom * np.log(squares) if known is None else squares / known
        spare = np.maximum(1 - (1 - left).sum(axis=1) / freedom, 1e-9)
        scores = misfit / excess - np.log(left).sum(axis=1) - _INTERPOLATION_CHARGE * np.log(spare)
        return ratios, scores, excess * (squares / freedom if known is None else np.full(len(ratios), known))

    @property
    def score(self) -> float:
        """Lower is better."""
        return float(self._profile[1].min())

    @property
    def evidence(self) -> float:
        """Twice the log likelihood ratio against no effect."""
        return float(self._profile[1][0]) - self.score

    @cached_property
    def _average(self) -> tuple[float, float]:
        """Averaged over the likelihood, so that they move smoothly with the data and the ratio is never zero."""
        ratios, scores, variances = self._profile
        # The prior is flat in the standard deviation up to where one direction is well determined, then in its log.
        weights = np.exp((scores.min() - scores) / 2) * np.sqrt(_RATIOS / (100 + _RATIOS))
        ratio, variance = np.exp(np.average(np.log([ratios, variances]), axis=1, weights=weights))
        return float(ratio), float(variance)

    @property
    def ratio(self) -> float:
        return self._average[0]

    @property
    def variance(self) -> float:
        """Of the noise, its excess included."""
        return self._average[1]

    @property
    def signal(self) -> float:
        """The variance that the columns give the response, over the noise's."""
        return self.ratio * float(self._spectrum[0].sum()) / self.noise.freedom

    def second_moments(self) -> Floats:
        """Each coefficient's expected square given the data, over its expected square before them."""
        (values, loadings, shares), ratio = self._spectrum, self.ratio
        left = 1 / (1 + ratio * values)
        unknown = np.maximum(1 - ratio * loadings**2 @ left, 0.0)
        return ratio * (loadings @ (left * shares)) ** 2 / self.variance + unknown
