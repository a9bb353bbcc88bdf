"""Weighted cross-products of columns."""

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import for_kernel, helper, kernel

# Up to this many columns, BLAS spends more time on packing them than on multiplying.
_NARROW = 48
_FEW_VALUES, _MANY_BLOCKS = 30_000, 20
_BLOCK_ROWS, _CHUNK_VALUES = 384, 1 << 17


def weighted_products(left: Floats, right: Floats, weights: Floats | None) -> Floats:
    """`left' diag(weights) right`, for weights that are not negative. A few rows at a time, without those of none."""
    same, (n_rows, width) = left is right, right.shape
    small = left.size + right.size < _FEW_VALUES
    narrow = max(width, left.shape[1]) <= _NARROW and not small
    if weights is None and not narrow:
        return left.T @ right
    if small:
        return (left.T * weights) @ right
    weights = np.ones(n_rows) if weights is None else weights
    if narrow:
        own = for_kernel(left.T)
        return _by_run(own, own if same else for_kernel(right.T), for_kernel(weights), np.array([0, n_rows]), same)[0]
    taken, step = np.flatnonzero(weights), max(_CHUNK_VALUES // width, 4 * width)
    if not same and 2 * len(taken) > n_rows:
        return (left.T * weights) @ right
    products = np.zeros((left.shape[1], width))
    for start in range(0, len(taken), step):
        rows = taken[start : start + step]
        roots = np.sqrt(weights[rows], dtype=float)
        own = _scaled_rows(left.T, rows, roots)
        products += own @ (own if same else _scaled_rows(right.T, rows, roots)).T
    return products


def stacked_products(blocks: Floats, weights: Floats) -> Floats:
    """For each of the blocks x columns x rows, under its own row of `weights`."""
    if blocks.shape[1] > _NARROW or len(blocks) < _MANY_BLOCKS:
        return np.array([weighted_products(own, own, rows) for own, rows in zip(blocks.mT, weights, strict=True)])
    return _by_block(for_kernel(blocks), for_kernel(weights))


def products_by_run(columns: Floats, weights: Floats, starts: Ints) -> Floats:
    """Runs x columns x columns, for the runs of rows between `starts`. `columns` is columns x rows."""
    return _by_run(columns, columns, weights, starts, True)


@kernel
def _scaled_rows(columns: Floats, rows: Ints, factors: Floats) -> Floats:
    part = np.empty((len(columns), len(rows)))
    for j in range(len(columns)):
        column, out = columns[j], part[j]
        for i in range(len(rows)):
            out[i] = column[np.uintp(rows[i])] * factors[i]
    return part


@kernel
def _by_block(blocks: Floats, weights: Floats) -> Floats:
    products, starts = np.empty((len(blocks), blocks.shape[1], blocks.shape[1])), np.array([0, blocks.shape[2]])
    for number in range(len(blocks)):
        own = _by_run(blocks[number], blocks[number], weights[number], starts, np.bool_(True))
        for i in range(blocks.shape[1]):
            for j in range(blocks.shape[1]):
                products[number, i, j] = own[0, i, j]
    return products


@kernel
def _by_run(left: Floats, right: Floats, weights: Floats, starts: Ints, same: bool) -> Floats:
    height, width = len(left), len(right)
    products, rows = np.zeros((len(starts) - 1, height, width)), np.empty(_BLOCK_ROWS, np.uintp)
    weighted, plain = np.empty((height, _BLOCK_ROWS)), np.empty((width, _BLOCK_ROWS))
    for run in range(len(products)):
        row, stop, out = starts[run], starts[run + 1], products[run]
        while row < stop:
            first, count = row, 0
            while row < stop and count < _BLOCK_ROWS:
                rows[count] = row
                count += weights[row] != 0
                row += 1
            if count == row - first:
                for j in range(height):
                    column, factors, packed = left[j, first:row], weights[first:row], weighted[j]
                    for k in range(count):
                        packed[k] = column[k] * factors[k]
                _add_tiles(weighted, right, first, count, same, out)
                continue
            for j in range(height):
                for k in range(count):
                    weighted[j, k] = left[j, rows[k]] * weights[rows[k]]
            for j in range(width):
                for k in range(count):
                    plain[j, k] = right[j, rows[k]]
            _add_tiles(weighted, plain, np.int64(0), count, same, out)
        for i in range(height if same else 0):
            for j in range(i):
                out[j, i] = out[i, j]
    return products


@helper
def _add_tiles(left: Floats, right: Floats, first: int, count: int, lower_only: bool, out: Floats) -> None:
    """Three columns against three at a time, so that each value read serves three sums."""
    height, width = out.shape
    sums = np.empty((3, 3))
    for i in range(0, height, 3):
        a, b, c = left[i], left[min(i + 1, height - 1)], left[min(i + 2, height - 1)]
        for j in range(0, i + 1 if lower_only else width, 3):
            x, y, z = right[j, first:], right[min(j + 1, width - 1), first:], right[min(j + 2, width - 1), first:]
            ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
            for k in range(count):
                ax, ay, az = ax + a[k] * x[k], ay + a[k] * y[k], az + a[k] * z[k]
                bx, by, bz = bx + b[k] * x[k], by + b[k] * y[k], bz + b[k] * z[k]
                cx, cy, cz = cx + c[k] * x[k], cy + c[k] * y[k], cz + c[k] * z[k]
            sums[0, 0], sums[0, 1], sums[0, 2] = ax, ay, az
            sums[1, 0], sums[1, 1], sums[1, 2] = bx, by, bz
            sums[2, 0], sums[2, 1], sums[2, 2] = cx, cy, cz
            for down in range(min(3, height - i)):
                for across in range(min(3, width - j)):
                    out[i + down, j + across] += sums[down, across]
