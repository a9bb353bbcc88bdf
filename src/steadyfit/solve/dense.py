"""Dense kernels, at sizes where NumPy's general routines take twice as long."""

from contextlib import suppress
from typing import Any

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel


def sparse_if_thin(matrix: Any) -> Any:
    """In the form that is quickest to multiply by."""
    from scipy import sparse

    large = isinstance(matrix, np.ndarray) and matrix.size >= 40_000
    if not large or np.count_nonzero(stored := matrix != 0) > matrix.size / 50:
        return matrix
    rows, columns = np.divmod(np.flatnonzero(stored), matrix.shape[1])
    return sparse.csr_array((matrix[rows, columns], (rows, columns)), shape=matrix.shape)


def pseudo_inverse(matrix: Floats) -> Floats:
    """By the plain inverse wherever that is accurate."""
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(matrix)
        if np.abs(inverse).max() < 1e10 / np.abs(matrix).max():
            return inverse
    return np.linalg.pinv(matrix)


@kernel
def submatrix(matrix: Floats, places: Ints, added: Floats) -> Floats:
    """These rows and columns, with `added` on the diagonal."""
    part = np.empty((len(places), len(places)))
    for i in range(len(places)):
        row = matrix[places[i]]
        for j in range(len(places)):
            part[i, j] = row[np.uintp(places[j])]
        part[i, i] += added[i]
    return part


@kernel
def column_products(columns: Floats, places: Ints, vector: Floats) -> Floats:
    """`columns[places] @ vector`, without the copy."""
    products = np.empty(len(places))
    for j in range(len(places)):
        column, total = columns[places[j]], 0.0
        for i in range(len(vector)):
            total += column[i] * vector[i]
        products[j] = total
    return products


@kernel
def column_squares(columns: Floats, weights: Floats) -> Floats:
    """`columns**2 @ weights`, without the copy."""
    squares = np.empty(len(columns))
    for j in range(len(columns)):
        column, total = columns[j], 0.0
        for i in range(len(weights)):
            total += column[i] * column[i] * weights[i]
        squares[j] = total
    return squares
