"""Dense kernels, at sizes where NumPy's general routines take twice as long."""

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel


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
def scaled_rows(columns: Floats, rows: Ints, factors: Floats) -> Floats:
    """`columns[:, rows] * factors`, in one pass."""
    part = np.empty((len(columns), len(rows)))
    for j in range(len(columns)):
        for i in range(len(rows)):
            part[j, i] = columns[j, np.uintp(rows[i])] * factors[i]
    return part


@kernel
def solve_positive(matrix: Floats, vector: Floats) -> bool:
    """Cholesky's method, overwriting both arguments. False if the matrix is not positive definite."""
    size = len(vector)
    sums = np.empty(4)
    for first in range(0, size, 4):
        # Four rows at a time share each read of an earlier row.
        a, b = matrix[first], matrix[min(first + 1, size - 1)]
        c, d = matrix[min(first + 2, size - 1)], matrix[min(first + 3, size - 1)]
        for j in range(min(first + 4, size)):
            earlier, sum_a, sum_b, sum_c, sum_d = matrix[j], 0.0, 0.0, 0.0, 0.0
            for k in range(j):
                sum_a += a[k] * earlier[k]
                sum_b += b[k] * earlier[k]
                sum_c += c[k] * earlier[k]
                sum_d += d[k] * earlier[k]
            sums[0], sums[1], sums[2], sums[3] = sum_a, sum_b, sum_c, sum_d
            for i in range(max(first, j), min(first + 4, size)):
                left = matrix[i, j] - sums[i - first]
                if i == j and not left > 0:
                    return False
                matrix[i, j] = np.sqrt(left) if i == j else left / earlier[j]
    for i in range(size):
        left = vector[i]
        for k in range(i):
            left -= matrix[i, k] * vector[k]
        vector[i] = left / matrix[i, i]
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] / matrix[i, i]
        for k in range(i):
            vector[k] -= solved * matrix[i, k]
    return True
