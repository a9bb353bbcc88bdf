"""How outlying each row is in the covariates. Deterministic, and independent of units and of row order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from steadyfit.parts.scales import center_and_spread, mad, median, taper
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import kernel
from steadyfit.support.products import weighted_products

# Centres and scatter are learned from at most this many rows, or 20 for each column if that is more.
_LEARNING_ROWS = 3000
_CHUNK_VALUES = 1 << 17
_MOST_FULL_COLUMNS = 400
_BAND = 40
_TIE = 1e-5  # Of the span of a column's values.


def chi2_quantile(df: Any, share: float) -> Any:
    return special.chdtri(df, 1 - share)


def even_places(total: int, count: int) -> Ints:
    return np.linspace(0, total - 1, 2 * count + 1).astype(int)[1::2]


def evenly_spaced(order: Ints, count: int) -> Ints | slice:
    """About `count` rows from along `order`. If that sorts them by value, their own order plays no part."""
    if len(order) <= 1.5 * count:
        return slice(None)
    return np.sort(order[even_places(len(order), count)])


def thinned(key: Floats, count: int) -> Ints | slice:
    return evenly_spaced(np.argsort(key), count)


@dataclass(frozen=True, eq=False)
class Distances:
    """Squared robust distances, about chi-squared with `df` degrees of freedom for Gaussian covariates."""

    squared: Floats
    df: float
    unskewed: Floats  # The same after the long side of each skewed covariate is drawn in.
    extreme: Flags  # Rows with one value far out in its own column, which a distance over many columns dilutes.
    center: Floats  # Of each column,
    spread: Floats  # and its robust scale. Infinite for one that is constant or no candidate.

    def within(self, share: float) -> Flags:
        return self.squared <= chi2_quantile(self.df, share)

    def mallows(self) -> Floats:
        """The papers' weights."""
        return np.sqrt(chi2_quantile(self.df, 0.95) / np.maximum(self.squared, 1e-300)).clip(max=1.0)


def robust_distances(x: Floats, candidates: Ints, some_rows: Callable[[int], Ints | slice]) -> Distances:
    """Distances in the continuous ones among the `candidates` columns."""
    rows = some_rows(max(_LEARNING_ROWS, 20 * len(candidates)))
    learning = x[:, candidates] if isinstance(rows, slice) else _block(x, rows, candidates)
    ordered = np.sort(learning, axis=0)
    center, spread = center_and_spread(ordered, is_sorted=True)
    shape = np.zeros(x.shape[1]), np.full(x.shape[1], np.inf)
    shape[0][candidates], shape[1][candidates] = center, np.where(spread > 0, spread, np.inf)
    quartiles = ordered[[len(ordered) // 4, len(ordered) // 2, (3 * len(ordered) - 1) // 4]]
    # A dummy, or a column that is mostly one value, would make the scatter of half the rows singular.
    tie = _TIE * (ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20])
    continuous = (np.diff(quartiles, axis=0) > tie).all(axis=0)
    continuous &= np.count_nonzero(np.diff(ordered, axis=0) > tie, axis=0) > 3
    extreme = np.zeros(len(x), dtype=bool)
    if not continuous.any() or len(learning) < 10:
        return Distances(np.zeros(len(x)), 1.0, np.zeros(len(x)), extreme, *shape)
    columns, center, spread = candidates[continuous], center[continuous], spread[continuous]
    step, cut = max(_CHUNK_VALUES // len(columns), 256), max(3.0, -special.ndtri(0.02 / len(columns)))

    def measure(skew: Floats) -> tuple[Floats, float]:
        def standard(values: Floats, taken: Ints, part: slice) -> Floats:
            z = _standard(values.T, taken, *part.indices(len(values))[:2], center, spread)
            return _unskew(z.T, skew)

        learned = standard(learning, np.flatnonzero(continuous), slice(None))
        (distance, df), squared, whole = _learn(learned), np.empty(len(x)), isinstance(rows, slice)
        for part in [slice(None)] if whole else (slice(start, start + step) for start in range(0, len(x), step)):
            z = learned if whole else standard(x, columns, part)
            squared[part], extreme[part] = distance(z), _exceeds(z.T, cut)
        return squared, df

    skew = _skew(ordered if continuous.all() else ordered[:, continuous])
    squared, df = measure(0 * skew)
    return Distances(squared, df, measure(skew)[0] if skew.any() else squared, extreme, *shape)


@kernel
def _standard(columns: Floats, taken: Ints, start: int, stop: int, center: Floats, spread: Floats) -> Floats:
    z = np.empty((len(taken), stop - start))
    for j in range(len(taken)):
        column, out, middle, inverse = columns[taken[j], start:stop], z[j], center[j], 1 / spread[j]
        for i in range(len(out)):
            value = (column[i] - middle) * inverse
            out[i] = value if abs(value) < 1e30 else np.copysign(1e30, value)
    return z


@kernel
def _exceeds(columns: Floats, cut: float) -> Flags:
    found = np.zeros(columns.shape[1], np.bool_)
    for column in columns:
        for i in range(len(found)):
            found[i] |= abs(column[i]) > cut
    return found


def _block(x: Floats, rows: Ints, columns: Ints) -> Floats:
    """Column-major, in which sorting each column is several times as fast."""
    return x.T.take(rows, axis=1)[columns].T if x.flags.f_contiguous else x.T[np.ix_(columns, rows)].T


def _skew(ordered: Floats) -> Floats:
    """Tukey's g of each sorted column, as far as sampling noise cannot explain it.

    The short side of a skewed column is short all the way out. A clump of outliers lengthens one side and
    leaves the other Gaussian, so both signs are required.
    """
    near, quarter = round(0.03 * (len(ordered) - 1)), len(ordered) // 4
    middle, spread = median(ordered, is_sorted=True), ordered[-1 - quarter] - ordered[quarter]
    below, above = middle - ordered[near] + 1e-3 * spread, ordered[-1 - near] - middle + 1e-3 * spread
    skew = (np.log(above / below) / 1.881).clip(-2, 2)
    short_side = np.minimum(below, above) / spread  # 1.39 for a Gaussian.
    noise = 0.1 + 1.5 / np.sqrt(len(ordered))
    return skew * taper(short_side, 0.95, 1.1) * (1 - taper(np.abs(skew), noise, 1.2 * noise))


def _unskew(z: Floats, skew: Floats) -> Floats:
    """Take logarithms on the long side, and stretch the short side in step."""
    if not len(bent := np.flatnonzero(skew)):
        return z
    along = z[:, bent] * skew[bent]
    z[:, bent] = np.where(along > 0, np.log1p(np.abs(along)), along - 0.5 * along.clip(-1, 0) ** 2) / skew[bent]
    return z


def _learn(z: Floats) -> tuple[Any, float]:
    """A function that gives calibrated squared distances, and their degrees of freedom."""
    n_rows, width = z.shape
    if width > min(n_rows // 5, _MOST_FULL_COLUMNS):
        return _learn_wide(z)
    # Spatial signs show the directions of correlation, and of any clump of outliers, without being moved by them.
    work = z / np.maximum(np.sqrt(_row_squares(z)), 1e-12)[:, None]
    np.matmul(np.linalg.eigh(work.T @ work)[1].T, z.T, out=work.T)
    center, spread = center_and_spread(work)
    work -= center
    work /= np.maximum(spread, 1e-6)
    squared, middle = _row_squares(work), chi2_quantile(width, 0.5)
    for share in (0.7, 0.975, 0.995):
        inside = squared * middle <= chi2_quantile(width, share) * median(squared)
        center = inside @ z / (count := np.count_nonzero(inside))
        np.subtract(z, center, out=work)
        scatter = weighted_products(work, work, 1.0 * inside) / count
        root = np.linalg.inv(np.linalg.cholesky(scatter + 1e-6 * np.eye(width)))
        squared = _whitened_squares(root, work)
    calibration = middle / max(median(squared), 1e-300)
    return lambda values: calibration * (squared if values is z else _whitened_squares(root, values - center)), float(
        width
    )


def _row_squares(z: Floats) -> Floats:
    return np.einsum("ij,ij->i", z, z)


def _whitened_squares(root: Floats, z: Floats) -> Floats:
    """Of `root` times each row. It is lower triangular, so a band of its rows needs only the first columns."""
    squares = np.zeros(len(z))
    for start in range(0, len(root), _BAND):
        stop = start + _BAND
        squares += _row_squares((root[start:stop, :stop] @ z.T[:stop]).T)
    return squares


def _learn_wide(z: Floats) -> tuple[Any, float]:
    """With too few rows for a scatter matrix: the length of a row, or its largest value if that is stranger."""
    width = z.shape[1]
    unit = np.sqrt(np.mean(z.clip(-3, 3) ** 2, axis=0))
    roots = np.cbrt(_row_squares(z / unit))
    # The cube root of a chi-squared variable is nearly Gaussian, with squared coefficient of variation 2 / 9 df.
    df = float(np.clip(2 / 9 * (median(roots) / max(mad(roots), 1e-12)) ** 2, 1, width))
    per_length = chi2_quantile(df, 0.5) / max(median(roots) ** 3, 1e-300)
    per_value = chi2_quantile(df, 0.999) / (1.1 * chi2_quantile(1, 1 - 0.001 / width))

    def distance(values: Floats) -> Floats:
        squares = (values / unit) ** 2
        largest = per_value * squares.max(axis=1)
        return np.maximum(per_length * squares.sum(axis=1), largest * (largest > chi2_quantile(df, 0.999)))

    return distance, df
