"""What is worked out once of a matrix, for all problems on it."""

from functools import cached_property

import numpy as np

from steadyfit.solve.columns import squared_lengths
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.compiled import kernel
from steadyfit.support.products import weighted_products

_LARGEST = 32767
# Sums of this many single-precision products are off by at most two steps for each unit of the vector.
_BLOCK = 1024
# Columns are padded to whole rounds of the vectorized loop, whose scalar remainder would cost as much again.
_ROUND = 64
# The rounded copy costs about this many passes over the matrix.
_PASSES_TO_ROUND = 2


class Sketch:
    def __init__(self, matrix: Floats) -> None:
        self.matrix, self._passes = matrix, 0

    @cached_property
    def squared_lengths(self) -> Floats:
        return squared_lengths(self.matrix)

    @cached_property
    def gram(self) -> Floats:
        return weighted_products(self.matrix, self.matrix, None)

    def products(self, unit_vector: Floats, wanted: Flags) -> tuple[Floats, Floats | None]:
        """For the `wanted` columns, and the most that each can be off. The first few passes are exact."""
        self._passes += 1
        if self._passes <= _PASSES_TO_ROUND or not self.matrix.flags.f_contiguous:
            return unit_vector @ self.matrix, None
        values, steps, errors = self._rounded
        padded = np.zeros(values.shape[1], np.float32)
        padded[: len(unit_vector)] = unit_vector
        return _products(values, wanted, padded) * steps, errors

    @cached_property
    def _rounded(self) -> tuple[Ints, Floats, Floats]:
        """In 16 bits, a product with all columns reads a quarter of the memory."""
        values = np.zeros((self.matrix.shape[1], -(-len(self.matrix) // _ROUND) * _ROUND), np.int16)
        steps = _round(self.matrix.T, values)
        return values, steps, 3 * np.sqrt(len(self.matrix)) * steps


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
            total = np.float32(0)
            for i in range(np.uintp(start), np.uintp(min(start + _BLOCK, len(vector)))):
                total += np.float32(columns[j, i]) * vector[i]
            products[j] += total
    return products
