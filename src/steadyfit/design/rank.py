"""Find the columns that add nothing to those before them."""

from typing import Any

import numpy as np

from steadyfit.solve.banded import Banded
from steadyfit.solve.columns import Matrix, row_products, squared_lengths
from steadyfit.support.arrays import Floats, Ints

# Below this share of its length left over, a column's coefficient would be mostly rounding error.
ILL_CONDITIONED = 1e-6
# Below this, the column is a combination of earlier ones and only rounding is left.
EXACT = 1e-11
_CHUNK_VALUES = 1 << 20
_MOST_COLUMNS = 2000
_FEW_ROWS = 300


def novelty(matrix: Matrix, order: Ints, banded: Banded | None = None) -> Floats:
    """For each column, the share of its length that the columns before it in `order` do not explain.

    Shares above 1e-4 are only known to be so. With nearly as many columns as rows some are dependent by
    necessity, so then only constant and repeated columns are sought. `banded` is the same matrix.
    """
    n_rows, width = matrix.shape
    lengths = squared_lengths(matrix)
    shares = (lengths > 0).astype(float)
    order = order[lengths[order] > 0]
    if len(order) > min(n_rows, _MOST_COLUMNS):
        shares[_repeats(matrix, order, lengths)] = 0.0
        return shares
    step = max(_CHUNK_VALUES // width, 4 * width)
    chunks, gram = [slice(start, start + step) for start in range(0, n_rows, step)], np.zeros((width, width))
    if banded is None and n_rows > 4 * (few := _FEW_ROWS + 3 * width):
        # What the other columns leave of one in some rows, they leave at least in all.
        some = _balanced(np.asfortranarray(matrix[:: n_rows // few]))
        if _clearly_apart((some.T @ some)[np.ix_(order, order)], np.sqrt(lengths[order])):
            return shares
    if banded is not None:
        gram = banded.cross_products(banded, 1 / _excess(banded))
    else:
        for rows in chunks:
            block = _balanced(matrix[rows])
            gram += block.T @ block
    gram = gram[np.ix_(order, order)]
    norms = np.sqrt(np.abs(gram.diagonal()))
    if _clearly_apart(gram, norms):
        return shares
    # Cross-products square the condition number, so look closer with QR.
    triangle: Any = np.empty((0, len(order)))
    for rows in chunks:
        triangle = np.linalg.qr(np.vstack((triangle, _balanced(matrix[rows])[:, order] / norms)), mode="r")
    basis = np.zeros_like(triangle)
    for place, column in enumerate(triangle.T):
        for _ in range(2):
            column = column - basis[:, :place] @ (column @ basis[:, :place])
        shares[order[place]] = left = np.linalg.norm(column)
        if left > ILL_CONDITIONED:
            basis[:, place] = column / left
    return shares


def _clearly_apart(gram: Floats, norms: Floats) -> bool:
    try:
        return bool((np.linalg.cholesky(gram).diagonal() > 1e-4 * norms).all())
    except np.linalg.LinAlgError:
        return False


def _balanced(block: Floats) -> Floats:
    """Shrink huge rows, which would make any two columns look alike. Exact dependence is unaffected."""
    excess = _excess(block)
    return block if excess.max() <= 1 else block / np.sqrt(excess)[:, None]


def _excess(matrix: Matrix) -> Floats:
    return np.maximum(row_products(matrix, matrix) / (1000.0 * matrix.shape[1]), 1.0)


def _repeats(matrix: Matrix, order: Ints, lengths: Floats) -> Ints:
    """Columns that are multiples of an earlier one. Such columns share their projection on any direction."""
    direction = np.random.default_rng(0).standard_normal(len(matrix))
    keys = np.abs(direction @ matrix)[order] / np.sqrt(lengths[order])
    by_key = np.argsort(keys, kind="stable")
    runs = np.cumsum(np.r_[True, np.diff(keys[by_key]) > 1e-10])
    repeats = []
    for run in np.flatnonzero(np.bincount(runs) > 1):
        first, *others = order[np.sort(by_key[runs == run])]
        cosines = np.abs(matrix[:, int(first)] @ matrix[:, others]) / np.sqrt(lengths[first] * lengths[others])
        repeats += [column for column, cosine in zip(others, cosines, strict=True) if cosine > 1 - 1e-12]
    return np.array(repeats, dtype=int)
