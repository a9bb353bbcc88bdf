"""Each subject has a level and a slope in time of its own, plus independent noise."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from steadyfit.errors import InputError
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.independence import Correlation, widening_by
from steadyfit.parts.correlations.likelihood import Profile, added_variance, maximize
from steadyfit.parts.correlations.precision import FactorPrecision, Precision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.support.arrays import Floats

# Levels and slopes may spread up to about 500 times as widely as the noise.
_BOUND = 7.0
_START = np.array([1.0, 0.0, 0.5])


def _root(point: Floats) -> Floats:
    """The triangular root of the covariance of levels and slopes, over the noise's. Any point gives a valid one."""
    level, shared, slope = np.sinh(point)
    return np.array([[level, 0.0], [shared, slope]])


class _Likelihood:
    """From sums over each subject's rows, so that one value takes no pass over the rows."""

    def __init__(self, residuals: Residuals, time: Floats) -> None:
        clusters, trust = residuals.clusters, residuals.trust * residuals.counts
        both = np.vstack((residuals.columns.T, residuals.values))
        self._sampling, self._freedom = residuals.sampling, residuals.freedom
        self._gram = (both * residuals.weights) @ both.T
        self._moments = np.array([clusters.total(trust * time**power) for power in range(3)])
        totals = [clusters.weighted_totals(both.T, weights).T for weights in (trust, trust * time)]
        self._totals = np.array(totals) * np.sqrt(residuals.sampling)

    def __call__(self, point: Floats) -> Profile:
        root = _root(point)
        (a, _), (b, c) = root
        # Each subject's 2 x 2 matrix I + root' Z'Z root, and its triangular factor.
        first, cross, second = np.array([[a * a, 2 * a * b, b * b], [0, a * c, b * c], [0, 0, c * c]]) @ self._moments
        first += 1
        lean = cross / first
        second += 1 - cross * lean
        turned = (root.T @ self._totals.reshape(2, -1)).reshape(self._totals.shape)
        turned[1] -= lean * turned[0]
        turned /= np.sqrt([first, second])[:, None]
        gram = self._gram - turned[0] @ turned[0].T - turned[1] @ turned[1].T
        return Profile.of(gram, self._sampling @ np.log(first * second), self._freedom)

    def derivatives(self, point: Floats, profile: Profile) -> tuple[Floats, Floats]:
        """First in the entries of G = root root', and then in `point` by the chain rule."""
        if not np.isfinite(profile.deviance):
            return np.full(3, np.nan), np.full((3, 3), np.nan)
        root, (ones, times, squares), width = _root(point), self._moments, len(self._gram)
        effects, own = root @ root.T, np.array([[ones, times], [times, squares]])
        # For each subject, the inverse of I + Z'Z G turns Z' into Z' V^-1.
        (a, b), (c, d) = effects.T @ own
        inverse = np.array([[1 + d, -b], [-c, 1 + a]])
        inverse /= 1 + a + d + (ones * squares - times**2) * root.diagonal().prod() ** 2
        own = np.einsum("jki,kli->jli", inverse, own)
        white = np.linalg.inv(np.linalg.cholesky(profile.gram)) @ self._totals
        solved = np.einsum("jki,kwi->jwi", inverse, white)
        # The residuals' pivot counts once for each degree of freedom, and a column's once.
        counts = np.r_[np.ones(width - 1), self._freedom]
        seen = np.einsum("jwi,kwi->jki", solved * counts[:, None], solved)
        shortfall = own * self._sampling - seen
        flat = solved.reshape(2 * width, -1)
        changes = (flat @ flat.T).reshape(2, width, 2, width)
        traces = (own.reshape(4, -1) @ (seen - shortfall).reshape(4, -1).T).reshape((2,) * 4)

        steps = np.zeros((3, 2, 2))
        steps[range(3), *np.tril_indices(2)] = np.cosh(point)
        moves = steps @ root.T + root @ steps.mT
        slopes, changes = shortfall.sum(axis=2), np.einsum("ajk,jvkw->avw", moves, changes)
        gradient = np.einsum("ajk,jk->a", moves, slopes)
        hessian = np.einsum("ajk,blm,klmj->ab", moves, moves, traces)
        later = np.maximum.outer(np.arange(width), np.arange(width))
        hessian -= np.einsum("avw,bvw->ab", changes * counts[later], changes)
        hessian += 2 * np.einsum("ajk,bjk->ab", slopes @ steps, steps) + np.diag(np.tanh(point) * gradient)
        return gradient, hessian


@dataclass(frozen=True, eq=False)
class RandomSlope(Correlation):
    """Time is measured from `origin` in steps of `step`, which frees the estimate from its unit."""

    name: ClassVar[str] = "random_slope"
    needs_time: ClassVar[bool] = True
    has_variances: ClassVar[bool] = True
    point: Any = (0.0, 0.0, 0.0)
    noise: float | None = None  # Its variance. None gives every row a variance of one, and keeps the correlations.
    origin: float = 0.0
    step: float = 1.0

    @classmethod
    def check(cls, clusters: Clusters) -> None:
        if not (clusters.all_single or clusters.gaps.any()):
            raise InputError(
                f'The {cls.name} correlation needs subjects seen at more than one time. Use correlation="exchangeable".'
            )

    @classmethod
    def by_moments(cls, residuals: Residuals) -> Correlation:
        """The correlations of the Gaussian likelihood, for scores and for residuals whose variance is known."""
        if residuals.sizes.max() <= 1 or not residuals.variance > 0:
            return cls()
        return replace(cls.by_likelihood(residuals), noise=None, deviance=None)

    @classmethod
    def by_likelihood(cls, residuals: Residuals) -> "RandomSlope":
        time = residuals.clusters.time
        assert time is not None
        origin = np.average(time, weights=residuals.counts)
        step = np.sqrt(np.average((time - origin) ** 2, weights=residuals.counts)) or 1.0
        likelihood = _Likelihood(residuals, (time - origin) / step)
        point, best = maximize(likelihood, _START, _BOUND, likelihood.derivatives)
        held = bool(np.abs(point).max() == _BOUND)
        return cls(held, best.deviance, point=point, noise=best.variance, origin=float(origin), step=float(step))

    def times_variances(self, factor: float) -> Self:
        return self if self.noise is None else replace(self, noise=factor * self.noise)

    def _steps(self, clusters: Clusters) -> Floats:
        assert clusters.time is not None
        return (clusters.time - self.origin) / self.step

    @property
    def effects(self) -> Floats:
        """The covariance of the subjects' levels at time zero and their slopes, over the noise's variance."""
        root = np.array([[1, -self.origin / self.step], [0, 1 / self.step]]) @ _root(self.point)
        return root @ root.T

    @property
    def rho(self) -> Any:
        """The correlation of the subjects' levels at time zero with their slopes."""
        (level, shared), (_, slope) = self.effects
        return float(shared / np.sqrt(level * slope)) if level * slope > 0 else 0.0

    @property
    def n_parameters(self) -> int:
        return 3

    def __str__(self) -> str:
        def describe(factor: float) -> str:
            level, slope = factor * self.effects.diagonal()
            return f"variances {level:.4g} of levels at time 0, {slope:.4g} of slopes and {factor:.4g} of noise"

        noise = self.noise
        words = describe(1.0) if noise is None else self._variances_in_words(lambda unit: describe(unit * noise))
        return f"{self.rho:.3f} between levels and slopes; {'relative ' * (noise is None)}{words}"

    def precision(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, counts: Floats | None = None
    ) -> Precision:
        ones = np.ones(clusters.n_rows)
        factors = np.column_stack((ones, self._steps(clusters))) @ _root(self.point)
        noise = 1 / (1 + np.vecdot(factors, factors)) if self.noise is None else self.noise * ones
        trust = (ones if trust is None else trust) * (ones if counts is None else counts)
        return FactorPrecision(clusters, weights, trust, factors, noise)

    def widening(self, residuals: Residuals) -> Floats | None:
        likelihood = _Likelihood(residuals, self._steps(residuals.clusters))
        added = added_variance(likelihood, self.point, likelihood.derivatives)
        return widening_by(likelihood(self.point).gram[:-1, :-1], added)
