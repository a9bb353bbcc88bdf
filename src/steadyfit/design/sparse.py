"""The standardized design of a SciPy sparse matrix, with the centres and scales that its dense form would get."""

from typing import Any

import numpy as np

from steadyfit.design.design import Design
from steadyfit.design.hierarchy import Hierarchy
from steadyfit.design.layout import Layout
from steadyfit.design.scaling import (
    FAR_BEYOND_ROUNDING,
    REACH,
    ROUNDING,
    discount,
    intercept_size,
    standardize,
    whitening,
)
from steadyfit.solve.problem import Groups
from steadyfit.solve.sparse_columns import SparseColumns
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.memory import require_memory


def compressed_columns(x: Any) -> Any:
    """A copy in floats, with each non-zero value stored once."""
    from scipy import sparse

    x = sparse.csc_array(x, dtype=float, copy=True)
    x.sum_duplicates()
    x.eliminate_zeros()
    return x


def sparse_design(
    layout: Layout, x: Any, weights: Floats | None, term_factors: Floats, *, robust: bool, rescale: bool = True
) -> Design:
    """As `build_design`, for a layout of constants and `compressed_columns`. No column is dropped."""
    from scipy import sparse

    (n_rows, width), weights = x.shape, np.ones(x.shape[0]) if weights is None else weights
    stored, offsets, center, scale, reach = _standardized(x, weights, robust, rescale)
    constant = intercept_size(center, rescale)
    stored = sparse.hstack((sparse.csc_array((n_rows, 1)), stored), format="csc")
    offsets, slots = np.r_[constant, offsets], np.arange(width + 1)
    shifts = sparse.csc_array((np.r_[constant, -center / scale], 0 * slots, np.r_[slots, width + 1]), (width + 1,) * 2)
    to_units = shifts + sparse.diags_array(np.r_[0.0, 1 / scale])
    sizes = np.bincount(layout.term + 1)
    groups = Groups.of_sizes(sizes, np.sqrt(sizes) * np.r_[0.0, term_factors])
    if rescale and not groups.all_single:
        rotation = _rotation(stored, offsets, groups, weights, np.r_[np.inf, reach])
        stored, offsets, to_units = (stored @ rotation).tocsc(), offsets @ rotation, to_units @ rotation
    matrix: Any = SparseColumns.of(stored, offsets)
    none = slots[:0]
    return Design(matrix, groups, layout, slots, none, none, to_units, True, Hierarchy(none, none))


def _standardized(x: Any, weights: Floats, robust: bool, rescale: bool) -> tuple[Any, Floats, Floats, Floats, Floats]:
    """The stored values and the offsets, then what `standardize` returns."""
    from scipy import sparse

    full = np.flatnonzero(2 * np.diff(x.indptr) >= x.shape[0])
    center, scale, reach = _moments_about_zero(x, weights, robust and rescale)
    scale = scale if rescale else np.ones(len(scale))
    inverse = 1 / scale
    inverse[full] = 0.0
    stored, offsets = x.copy(), -center * inverse
    stored.data *= np.repeat(inverse, np.diff(x.indptr))
    if len(full):
        # Filling in these columns at most doubles them. An offset would cancel the digits of one that is far from zero.
        block = x[:, full].toarray(order="F")
        center[full], scale[full], reach[full] = standardize(block, block, weights, robust, rescale)
        stored = stored + sparse.csc_array(block) @ sparse.eye_array(x.shape[1], format="csr")[full]
    return stored, offsets, center, scale, reach


def _moments_about_zero(x: Any, weights: Floats, robust: bool) -> tuple[Floats, Floats, Floats]:
    """What `standardize` returns, for the columns whose median is zero."""
    width, sizes, shares = x.shape[1], np.abs(x.data), weights[x.indices] / weights.sum()
    owner, spread, bounded = np.repeat(np.arange(width), np.diff(x.indptr)), np.full(width, np.inf), x.data
    if robust:
        # By size within each column. Two plain sorts take a quarter of the time of `lexsort`.
        by_size = np.argsort(sizes)
        ordered = sizes[by_size[np.sort(owner[by_size] * len(sizes) + np.arange(len(sizes))) % max(len(sizes), 1)]]
        spread = _medians_above(ordered, x.indptr, owner, np.zeros(width))
        if (tiny := spread < ROUNDING).any():
            apart = _medians_above(ordered, x.indptr, owner, np.where(tiny, FAR_BEYOND_ROUNDING * spread, np.inf))
            spread = np.maximum(spread, apart)
        bounded = np.copysign(np.minimum(sizes, REACH * spread[owner]), x.data)
    center = np.bincount(owner, shares * bounded, width).astype(float)
    at_zero = np.maximum(1 - np.bincount(owner, shares, width), 0.0)
    deviation = np.sqrt(np.bincount(owner, shares * (bounded - center[owner]) ** 2, width) + at_zero * center**2)
    deviation[deviation == 0] = np.inf
    return center, deviation, np.maximum(REACH * spread / deviation, REACH) if robust else spread


def _medians_above(ordered: Floats, starts: Ints, owner: Ints, floors: Floats) -> Floats:
    """For each column, the median of its increasing sizes above its floor; zero if it has none."""
    counts = np.bincount(owner[ordered > floors[owner]], minlength=len(floors))
    padded, last = np.r_[0.0, ordered], starts[1:]
    return (padded[last - counts // 2] + padded[last - np.maximum(counts - 1, 0) // 2]) / 2 * (counts > 0)


def _rotation(stored: Any, offsets: Floats, groups: Groups, weights: Floats, reach: Floats) -> Any:
    """The block-diagonal map that makes each group orthonormal. Its columns then share their non-zero rows."""
    from scipy import sparse

    n_values = np.diff(stored.indptr[groups.starts]).clip(max=len(weights)) @ groups.sizes.astype(float)
    require_memory(4 * n_values, "Making the sparse groups orthonormal", "Use smaller groups, or standardize=False.")
    blocks, total = [], weights.sum()
    for start, stop in zip(groups.starts[:-1], groups.starts[1:], strict=True):
        if stop - start == 1:
            blocks.append(np.ones((1, 1)))
            continue
        ends = stored.indptr[start : stop + 1]
        rows, places = np.unique(stored.indices[ends[0] : ends[-1]], return_inverse=True)
        # One last row stands for all those in which the group stores nothing.
        block = np.tile(offsets[start:stop], (len(rows) + 1, 1))
        block[places, np.repeat(np.arange(stop - start), np.diff(ends))] += stored.data[ends[0] : ends[-1]]
        own = np.r_[weights[rows], max(total - weights[rows].sum(), 0.0)] * discount(block, reach[start:stop])
        blocks.append(whitening((block.T * own) @ block / len(weights)))
    return sparse.csc_array(sparse.block_diag(blocks))
