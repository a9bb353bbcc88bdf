"""The covariance of the reported coefficients, and the intervals and bands that follow from it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from steadyfit.support.arrays import Floats, Ints

_BAND_DRAWS = 4000


def root_of(covariance: Floats) -> Floats:
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(covariance)
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    # Rounding can leave a covariance beside a variance of zero.
    bounds = np.outer(spread, spread)
    variances, axes = np.linalg.eigh(covariance.clip(-bounds, bounds) / bounds)
    return spread[:, None] * axes * np.sqrt(np.maximum(variances, 0.0))


def lengths_of(root: Floats) -> Floats:
    """A root of one column, with the same standard errors."""
    return np.linalg.norm(root, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Covariances are kept as roots, `root @ root.T`, which stay accurate for columns far from zero.

    A root of one column holds the standard errors alone.
    """

    slots: Ints  # The coefficients covered, in increasing order.
    root: Floats
    plain_root: Floats  # Without the small-sample correction.
    df: Floats
    model_root: Floats | None  # From the model's own variances. None where the weights do not describe those.
    model_df: Floats
    joint: bool = True  # Otherwise the rows of `root` belong together only within one covariate.

    @classmethod
    def unknown(cls, slots: Ints) -> Self:
        nothing = np.full((len(slots), 1), np.nan)
        return cls(slots, nothing, nothing, nothing[:, 0], nothing, nothing[:, 0])

    @classmethod
    def gathered(cls, parts: list["Uncertainty"]) -> Self:
        """Of coefficients from separate fits."""
        slots = np.concatenate([part.slots for part in parts])
        order, root = np.argsort(slots), np.zeros((len(slots), max(part.root.shape[1] for part in parts)))
        for part, end in zip(parts, np.cumsum([len(part.slots) for part in parts]), strict=True):
            root[end - len(part.slots) : end, : part.root.shape[1]] = part.root
        plain = np.vstack([lengths_of(part.plain_root) for part in parts])[order]
        models = [lengths_of(part.model_root) for part in parts if part.model_root is not None]
        df, model_df = np.hstack([(part.df, part.model_df) for part in parts])[:, order]
        model = np.vstack(models)[order] if len(models) == len(parts) else None
        return cls(slots[order], root[order], plain, df, model, model_df, joint=False)

    def errors_only(self) -> Self:
        """Keeping covariances for `root` alone."""
        model = None if self.model_root is None else lengths_of(self.model_root)
        return replace(self, plain_root=lengths_of(self.plain_root), model_root=model)

    def by_covariate(self, covariate: Ints) -> Self:
        """With only what tables and curves need. `covariate` is `Layout.covariate`."""
        owners = covariate[self.slots]
        root = np.zeros((len(owners), np.unique_counts(owners).counts.max(initial=1)))
        root[:, :1] = lengths_of(self.root)
        for owner in np.unique(owners) if root.shape[1] > 1 else ():
            own = np.flatnonzero(owners == owner)
            triangle: Any = np.linalg.qr(np.nan_to_num(self.root[own]).T, mode="r")
            root[own, : len(triangle)] = triangle.T
        root[np.isnan(self.root).any(axis=1)] = np.nan
        return replace(self.errors_only(), root=root, joint=False)

    def with_root(self, root: Floats | None) -> Self:
        """Without a root, no error is known."""
        return replace(self, root=np.full((len(self.slots), 1), np.nan) if root is None else root)

    def without(self, slots: Ints) -> Self:
        """With no error for these coefficients."""
        blank = np.where(np.isin(self.slots, slots), np.nan, 1.0)[:, None]
        model = None if self.model_root is None else self.model_root * blank
        return replace(self, root=self.root * blank, plain_root=self.plain_root * blank, model_root=model)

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
    if not (lengths >= 0).all() or not lengths.any():
        return np.nan
    root, lengths = root[lengths[:, 0] > 0], lengths[lengths[:, 0] > 0]  # A centred line has no error at its centre.
    axes, sizes, _ = np.linalg.svd(root / lengths, full_matrices=False)
    real, pointwise = sizes > 1e-8 * sizes[0], float(critical_value(df, level))
    if real.sum() == 1:
        return pointwise
    generator = np.random.default_rng(0)
    draws = (axes * sizes)[:, real] @ generator.standard_normal((real.sum(), _BAND_DRAWS))
    gaussian = np.quantile(np.abs(draws).max(axis=0), level)
    # Each point's error is estimated apart from its neighbours', so convert the tail share, not the ratio.
    return max(float(special.stdtrit(df, special.ndtr(gaussian))), pointwise)


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's: the least false discovery rate at which each test is a discovery."""
    known = np.flatnonzero(~np.isnan(p_values))
    order, result = known[np.argsort(-p_values[known])], np.full(len(p_values), np.nan)
    result[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return result
