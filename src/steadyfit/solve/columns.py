"""The operations on a problem's matrix that an array, `SparseColumns` and `Banded` spell differently."""

from typing import Any

import numpy as np

from steadyfit.parts.correlations.precision import Precision
from steadyfit.solve.banded import Banded
from steadyfit.solve.dense import column_squares
from steadyfit.solve.sparse_columns import SparseColumns
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.compiled import for_kernel
from steadyfit.support.memory import require_memory
from steadyfit.support.products import weighted_products

Matrix = Any  # A column-major array, or for independent rows `SparseColumns` or `Banded`.
# The cross-products of more sparse columns than this would dwarf the columns themselves.
MOST_CROSSED_COLUMNS = 2500


def is_sparse(matrix: Matrix) -> bool:
    return isinstance(matrix, SparseColumns)


def is_array(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def can_cross(matrix: Matrix) -> bool:
    return not is_sparse(matrix) or matrix.shape[1] <= MOST_CROSSED_COLUMNS


def as_array(matrix: Matrix) -> Floats:
    if not is_sparse(matrix):
        return matrix
    n_rows, width = matrix.shape
    require_memory(2.0 * n_rows * width, f"Filling in {width:,} sparse columns", "Use larger lambdas.")
    return matrix.filled()


def squared_lengths(matrix: Matrix) -> Floats:
    return np.vecdot(matrix.T, matrix.T) if is_array(matrix) else matrix.squared_lengths()


def weighted_squares(matrix: Floats | Banded, weights: Floats) -> Floats:
    """`weights @ matrix**2`."""
    if isinstance(matrix, Banded):
        return matrix.squared_lengths(weights)
    return column_squares(for_kernel(matrix.T), weights)


def row_products(left: Matrix, right: Matrix) -> Floats:
    return left.row_products(right) if isinstance(left, Banded) else np.einsum("ij,ij->i", left, right)


def quadratic_forms(matrix: Matrix, inner: Floats, rows: Flags | slice) -> Floats:
    """`row @ inner @ row` for these rows."""
    if isinstance(matrix, Banded):
        own = matrix if isinstance(rows, slice) else matrix.take(rows)
        return own.row_products(own @ inner)
    part = matrix if isinstance(rows, slice) else matrix.T.compress(rows, axis=1).T
    return row_products((inner @ part.T).T, part)


def cross_products(left: Matrix, right: Matrix, weights: Floats | None) -> Floats:
    """`left' diag(weights) right`, for weights that are not negative."""
    if not is_array(left):
        return left.cross_products(right, np.ones(len(left)) if weights is None else weights.astype(float))
    return weighted_products(left, right, weights)


def bordered_gram(matrix: Matrix, precision: Precision, extra: Floats) -> Floats:
    """As `Precision.gram`."""
    if is_array(matrix) or precision.keeps(matrix):
        return precision.gram(matrix, extra)
    weights = precision.independent_weights
    return bordered(cross_products(matrix, matrix, weights), (weights * extra) @ matrix, weights @ extra**2)


def bordered(gram: Floats, border: Floats, corner: Any) -> Floats:
    whole = np.empty((len(gram) + 1,) * 2)
    whole[:-1, :-1], whole[-1, :-1], whole[:-1, -1], whole[-1, -1] = gram, border, border, corner
    return whole
