"""How outlying each row is in the covariates. Deterministic, and independent of units and of row order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from steadyfit.parts.scales import center_and_spread, mad, median
from steadyfit.support.arrays import Flags, Floats, Ints

# Centres and scatter are learned from at most this many rows, or 20 for each column if that is more.
_LEARNING_ROWS = 3000
_CHUNK_VALUES = 1 << 17
_MOST_FULL_COLUMNS = 400


def chi2_quantile(df: Any, share: float) -> Any:
    return special.chdtri(df, 1 - share)


def evenly_spaced(order: Ints, count: int) -> Ints | slice:
    """About `count` rows from along `order`. If that sorts them by value, their own order plays no part."""
    if len(order) <= 1.5 * count:
        return slice(None)
    return np.sort(order[np.linspace(0, len(order) - 1, 2 * count + 1).astype(int)[1::2]])


def thinned(key: Floats, count: int) -> Ints | slice:
    return evenly_spaced(np.argsort(key), count)


@dataclass(frozen=True, eq=False)
class Distances:
    """Squared robust distances, about chi-squared with `df` degrees of freedom for Gaussian covariates."""

    squared: Floats
    df: float
    unskewed: Floats  # The same after each skewed covariate is made symmetric.
    x: Floats
    columns: Ints  # The continuous columns of `x`,
    shape: tuple[Floats, Floats, Floats]  # and their centres, spreads and skews.

    def extreme(self, among: Ints | None = None) -> Flags:
        """Rows with one value far out in its own column, which a distance over many columns dilutes."""
        chosen = np.ones(len(self.columns), dtype=bool) if among is None else np.isin(self.columns, among)
        center, spread, skew = (values[chosen] for values in self.shape)
        cut = max(3.0, -special.ndtri(0.02 / max(chosen.sum(), 1)))
        long_side = np.where(skew != 0, np.expm1(cut * np.abs(skew)) / np.maximum(np.abs(skew), 1e-300), cut)
        low, high = (
            center - spread * np.where(skew < 0, long_side, cut),
            center + spread * np.where(skew > 0, long_side, cut),
        )
        flags, columns, step = (
            np.zeros(len(self.x), dtype=bool),
            self.columns[chosen],
            max(_CHUNK_VALUES // len(self.x), 1),
        )
        for part in (slice(start, start + step) for start in range(0, len(columns), step)):
            values = self.x[:, columns[part]]
            flags |= ((values < low[part]) | (values > high[part])).any(axis=1)
        return flags

    def within(self, share: float) -> Flags:
        return self.squared <= chi2_quantile(self.df, share)

    @property
    def far(self) -> Flags:
        """Rows detached from the rest, which the long tail of a skewed covariate is not."""
        return self.unskewed > chi2_quantile(self.df, 0.999)

    def mallows(self) -> Floats:
        """The papers' weights."""
        return np.sqrt(chi2_quantile(self.df, 0.95) / np.maximum(self.squared, 1e-300)).clip(max=1.0)

    def mild(self) -> Floats:
        """Weights that touch only far rows, and keep any one row from outweighing all the others."""
        fading = np.sqrt(chi2_quantile(self.df, 0.999) / np.maximum(self.unskewed, 1e-300))
        allowance = max(len(self.squared), 100) + 10 * self.df
        return np.minimum(fading, allowance / np.maximum(self.squared, 1e-300)).clip(max=1.0)


def robust_distances(x: Floats, candidates: Ints, some_rows: Callable[[int], Ints | slice]) -> Distances:
    """Distances in the continuous ones among the `candidates` columns."""
    learning = x[some_rows(max(_LEARNING_ROWS, 20 * len(candidates)))][:, candidates]
    ordered = np.sort(learning, axis=0)
    quartiles = ordered[[len(ordered) // 4, len(ordered) // 2, (3 * len(ordered) - 1) // 4]]
    # A dummy, or a column that is mostly one value, would make the scatter of half the rows singular.
    continuous = (np.diff(quartiles, axis=0) > 0).all(axis=0) & (np.count_nonzero(np.diff(ordered, axis=0), axis=0) > 3)
    if not continuous.any() or len(x) < 10:
        nothing = np.empty(0)
        return Distances(np.zeros(len(x)), 1.0, np.zeros(len(x)), x, candidates[:0], (nothing, nothing, nothing))
    columns, learning, quartiles = candidates[continuous], learning[:, continuous], quartiles[:, continuous]
    center, spread = center_and_spread(learning)
    skew = _skew(ordered[:, continuous])
    step = max(_CHUNK_VALUES // len(columns), 256)

    def measure(bend: Floats | None) -> tuple[Floats, float]:
        def standard(values: Floats) -> Floats:
            z = ((values - center) / spread).clip(-1e30, 1e30)
            return z if bend is None else _unskew(z, bend)

        distance, df = _learn(standard(learning))
        chunks = (x[start : start + step][:, columns] for start in range(0, len(x), step))
        return np.concatenate([distance(standard(chunk)) for chunk in chunks]), df

    squared, df = measure(None)
    unskewed, other_df = measure(skew) if skew.any() else (squared, df)
    unskewed = unskewed * (chi2_quantile(df, 0.999) / chi2_quantile(other_df, 0.999))
    return Distances(squared, df, unskewed, x, columns, (center, spread, skew))


def _skew(ordered: Floats) -> Floats:
    """Tukey's g of each sorted column, or zero where sampling noise could explain it.

    The short side of a skewed column is short all the way out. A clump of outliers lengthens one side and
    leaves the other Gaussian, so both signs are required.
    """
    n_rows = len(ordered)
    low, lower, middle, upper, high = ordered[
        (np.array([0.03, 0.25, 0.5, 0.75, 0.97]) * (n_rows - 1)).round().astype(int)
    ]
    below, above = np.maximum(middle - lower, 1e-300), np.maximum(upper - middle, 1e-300)
    right = high - middle > middle - low
    lopsided = np.abs(np.log(np.maximum(high - middle, 1e-300) / np.maximum(middle - low, 1e-300))) / 1.881
    short_tail = np.where(right, middle - low, high - middle) / (above + below)  # 1.39 for a Gaussian.
    real = (lopsided > 0.1 + 1.5 / np.sqrt(n_rows)) & (short_tail < 1.05)
    return np.where(real, np.where(right, 1.0, -1.0) * np.minimum(lopsided, 2.0), 0.0)


def _unskew(z: Floats, skew: Floats) -> Floats:
    """Take logarithms on the long side, and stretch the short side in step."""
    bent = np.flatnonzero(skew)
    along = z[:, bent] * skew[bent]
    z[:, bent] = np.where(along > 0, np.log1p(np.abs(along)), along - 0.5 * along.clip(-1, 0) ** 2) / skew[bent]
    return z


def _learn(z: Floats) -> tuple[Any, float]:
    """A function that gives calibrated squared distances, and their degrees of freedom."""
    n_rows, width = z.shape
    if width > min(n_rows // 5, _MOST_FULL_COLUMNS):
        return _learn_wide(z)
    # Spatial signs show the directions of correlation, and of any clump of outliers, without being moved by them.
    signs = z / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-12)
    turned = z @ np.linalg.eigh(signs.T @ signs)[1]
    center, spread = center_and_spread(turned)
    squared = (((turned - center) / np.maximum(spread, 1e-6)) ** 2).sum(axis=1)
    middle = chi2_quantile(width, 0.5)
    for share in (0.7, 0.975, 0.995):
        inside = z[squared * middle <= chi2_quantile(width, share) * median(squared)]
        center = inside.mean(axis=0)
        scatter = (inside - center).T @ (inside - center) / len(inside)
        root = np.linalg.inv(np.linalg.cholesky(scatter + 1e-6 * np.eye(width))).T
        white = (z - center) @ root
        squared = np.vecdot(white, white)
    root *= np.sqrt(middle / max(median(squared), 1e-300))

    def distance(values: Floats) -> Floats:
        white = (values - center) @ root
        return np.vecdot(white, white)

    return distance, float(width)


def _learn_wide(z: Floats) -> tuple[Any, float]:
    """With too few rows for a scatter matrix: the length of a row, or its largest value if that is stranger."""
    width = z.shape[1]
    unit = np.sqrt(np.mean(z.clip(-3, 3) ** 2, axis=0))
    roots = np.cbrt(np.vecdot(z / unit, z / unit))
    # The cube root of a chi-squared variable is nearly Gaussian, with squared coefficient of variation 2 / 9 df.
    df = float(np.clip(2 / 9 * (median(roots) / max(mad(roots), 1e-12)) ** 2, 1, width))
    per_length = chi2_quantile(df, 0.5) / max(median(roots) ** 3, 1e-300)
    per_value = chi2_quantile(df, 0.999) / (1.1 * chi2_quantile(1, 1 - 0.001 / width))

    def distance(values: Floats) -> Floats:
        squares = (values / unit) ** 2
        largest = per_value * squares.max(axis=1)
        return np.maximum(per_length * squares.sum(axis=1), largest * (largest > chi2_quantile(df, 0.999)))

    return distance, df
