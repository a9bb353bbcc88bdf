"""The covariance of the reported coefficients, and the intervals and bands that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.inference.sandwich import Sandwich
from steadyfit.support.arrays import Floats, Ints

_BAND_DRAWS = 4000
# With this few subjects behind a coefficient, the fit passes through them and their residuals hide its error.
_FEW_DF = 3.0


def _root(covariance: Floats) -> Floats:
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    return spread[:, None] * axes * np.sqrt(np.maximum(variances, 0.0))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Covariances are kept as roots, `root @ root.T`, which stay accurate for columns far from zero."""

    slots: Ints  # The coefficients covered, in increasing order.
    root: Floats
    plain_root: Floats  # Without the small-sample correction.
    df: Floats

    @classmethod
    def of(cls, sandwich: Sandwich, slots: Ints, to_coef: Floats, dispersion: float) -> "Uncertainty":
        """`to_coef` maps the sandwich's coefficients to those in `slots`."""
        root, df = to_coef @ _root(sandwich.corrected), sandwich.degrees_of_freedom(to_coef)
        shortfall = sandwich.model_variances(to_coef, dispersion) - np.vecdot(root, root)
        unseen = np.flatnonzero((df < _FEW_DF) & (shortfall > 0))
        extra = np.zeros((len(slots), len(unseen)))
        extra[unseen, np.arange(len(unseen))] = np.sqrt(shortfall[unseen])
        return cls(slots, np.hstack((root, extra)), to_coef @ _root(sandwich.plain), df)

    @classmethod
    def unknown(cls, slots: Ints) -> "Uncertainty":
        nothing = np.full((len(slots), 1), np.nan)
        return cls(slots, nothing, nothing, nothing[:, 0])

    def without(self, slots: Ints) -> "Uncertainty":
        """With no error for these coefficients."""
        blank = np.where(np.isin(self.slots, slots), np.nan, 1.0)[:, None]
        return Uncertainty(self.slots, self.root * blank, self.plain_root * blank, self.df)

    def combine(self, slots: Ints, matrix: Floats) -> tuple[Floats, float]:
        """The covariance root of `matrix @ coef[slots]`, and degrees of freedom that suit its rows."""
        known = np.isin(slots, self.slots)
        places = np.searchsorted(self.slots, slots[known])
        if not len(places):
            return np.full((len(matrix), 1), np.nan), np.nan
        return matrix[:, known] @ self.root[places], float(np.median(self.df[places]))


def critical_value(df: Floats | float, level: float) -> Floats:
    return special.stdtrit(df, (1 + level) / 2)


def simultaneous_value(root: Floats, df: float, level: float) -> float:
    """The multiple of the standard error that covers a whole curve: a quantile of the largest t along it."""
    lengths = np.linalg.norm(root, axis=1, keepdims=True)
    if not (lengths > 0).all():
        return np.nan
    axes, sizes, _ = np.linalg.svd(root / lengths, full_matrices=False)
    real, pointwise = sizes > 1e-8 * sizes[0], float(critical_value(df, level))
    if real.sum() == 1:
        return pointwise
    generator = np.random.default_rng(0)
    draws = (axes * sizes)[:, real] @ generator.standard_normal((real.sum(), _BAND_DRAWS))
    gaussian = np.quantile(np.abs(draws).max(axis=0), level)
    # Each point's error is estimated apart from its neighbours', so convert the tail share, not the ratio.
    return max(float(special.stdtrit(df, special.ndtr(gaussian))), pointwise)
