"""Columns rounded to 16 bits. A product with all of them then reads a quarter of the memory."""

import numpy as np

from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import kernel

_LARGEST = 32767
# Sums of this many single-precision products are off by at most two steps for each unit of the vector.
_BLOCK = 1000


class Rounded:
    def __init__(self, matrix: Floats) -> None:
        self._values = np.empty(matrix.T.shape, np.int16)
        self._steps = _round(matrix.T, self._values)
        # The most that a product with a vector of length one can be off.
        self.errors = 3 * np.sqrt(len(matrix)) * self._steps

    def products(self, unit_vector: Floats, wanted: Flags) -> Floats:
        """Zero for the columns that are not `wanted`."""
        return _products(self._values, wanted, unit_vector.astype(np.float32)) * self._steps


@kernel
def _round(columns: Floats, out: Ints) -> Floats:
    steps = np.empty(len(columns))
    for j in range(len(columns)):
        # Without their signs, floats are ordered as their bits are, and a maximum of integers vectorizes.
        column, own, bits, largest = columns[j], out[j], columns[j].view(np.int64), 0
        for i in range(len(column)):
            largest = max(largest, bits[i] & 0x7FFFFFFFFFFFFFFF)
        steps[j] = max(np.int64(largest).view(np.float64), 1e-300) / _LARGEST
        inverse = 1 / steps[j]
        for i in range(len(column)):
            own[i] = np.int32(np.rint(column[i] * inverse))
    return steps


@kernel
def _products(columns: Ints, wanted: Flags, vector: Floats) -> Floats:
    products = np.zeros(len(columns))
    for j in range(len(columns)):
        for start in range(0, len(vector) * wanted[j], _BLOCK):
            column, part, total = columns[j, start : start + _BLOCK], vector[start : start + _BLOCK], np.float32(0)
            for i in range(len(part)):
                total += np.float32(column[i]) * part[i]
            products[j] += total
    return products
