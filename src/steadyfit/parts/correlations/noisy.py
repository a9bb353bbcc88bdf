"""AR(1) plus independent noise: a long memory behind a weak correlation of neighbours, as in most counts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.independence import MARGIN, Correlation, widening_by
from steadyfit.parts.correlations.likelihood import Profile, added_variance, maximize
from steadyfit.parts.correlations.precision import Precision, SerialPrecision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.support.arrays import Floats

_BOUND = float(np.log(1 / MARGIN))
# Logits of `alpha` and `share`. The likelihood is flat where either is near zero, so the best of these starts it.
_STARTS = np.array([[0.0, 1.0], [1.5, 1.0], [1.5, -1.0], [3.0, 0.0], [3.0, -2.0]])


@dataclass(frozen=True, eq=False)
class NoisyAR1(Correlation):
    """Correlation `share * alpha ** (gap / step)`. Rows may share a time."""

    name: ClassVar[str] = "ar1_noise"
    needs_time: ClassVar[bool] = True
    alpha: float = 0.0
    share: float = 0.0
    step: float = 1.0

    @classmethod
    def by_moments(cls, residuals: Residuals) -> Correlation:
        """The Gaussian likelihood depends on the second moments alone, so it serves for any scores."""
        return cls.by_likelihood(residuals) if residuals.variance > 0 else cls()

    @classmethod
    def by_likelihood(cls, residuals: Residuals) -> Correlation:
        gaps = residuals.clusters.gaps
        blank = cls(step=float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0)
        likelihood = partial(blank._profile_at, residuals)
        point, best = maximize(likelihood, min(_STARTS, key=lambda start: likelihood(start).deviance), _BOUND)
        return replace(blank._at(point), deviance=best.deviance)

    def _at(self, point: Floats) -> Self:
        alpha, share = special.expit(point).tolist()
        return replace(self, alpha=alpha, share=share)

    def _profile_at(self, residuals: Residuals, point: Floats) -> Profile:
        return self._at(point).profile(residuals)

    @property
    def rho(self) -> Any:
        """The correlation at one unit of time."""
        return self.share * self.alpha ** (1 / self.step)

    @property
    def n_parameters(self) -> int:
        return 2

    def __str__(self) -> str:
        return f"{self.alpha:.3f} at a gap of {self.step:.4g}, for {self.share:.0%} of the variance"

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        decay = np.zeros(clusters.n_rows)
        decay[clusters.follows] = self.alpha ** (clusters.gaps / self.step)
        return SerialPrecision(clusters, weights, trust, self.share, decay, counts)

    def widening(self, residuals: Residuals) -> Floats | None:
        added = added_variance(partial(self._profile_at, residuals), special.logit([self.alpha, self.share]))
        return widening_by(self.profile(residuals).gram[:-1, :-1], added)
