"""A matrix of sparse columns that are centred without being filled in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Column `j` is `offsets[j]` in every row, plus the `values` from `begins[j]` to `ends[j]` in their `rows`.

    It answers as an array does to products with a vector, to scaling and to `[:, columns]`, which copies no values.
    `[rows]` gives those rows as an array.
    """

    values: Floats
    rows: Ints  # Unsigned, which spares the kernels a check for negative positions.
    begins: Ints
    ends: Ints
    offsets: Floats
    n_rows: int

    __array_ufunc__ = None  # Makes NumPy hand `vector @ matrix` to this class.

    @classmethod
    def of(cls, stored: Any, offsets: Floats) -> Self:
        """From a SciPy matrix in compressed columns."""
        starts = stored.indptr.astype(np.int64)
        return cls(stored.data, stored.indices.astype(np.uint32), starts[:-1], starts[1:], offsets, stored.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.offsets)

    @property
    def size(self) -> int:
        """The number of stored values, as in SciPy."""
        return int((self.ends - self.begins).sum())

    @cached_property
    def by_address(self) -> Ints:
        """The columns in their values' order in memory, in which the processor can read ahead."""
        return np.argsort(self.begins)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return self._stored()[key].toarray() + self.offsets
        rows, columns = key
        if isinstance(columns, int):
            return self[:, columns : columns + 1].filled()[rows, 0]
        part = replace(self, begins=self.begins[columns], ends=self.ends[columns], offsets=self.offsets[columns])
        return part if rows == slice(None) else part[rows]

    def __mul__(self, factor: float) -> Self:
        return replace(self, values=self.values * factor, offsets=self.offsets * factor)

    def __matmul__(self, theta: Floats) -> Floats:
        combined = np.full(self.n_rows, self.offsets @ theta)
        _add_columns(self.values, self.rows, self.begins, self.ends, self.by_address, theta, combined)
        return combined

    def __rmatmul__(self, vector: Floats) -> Floats:
        return self.stored_products(vector) + vector.sum() * self.offsets

    def stored_products(self, vector: Floats) -> Floats:
        """`vector @ self` without the offsets."""
        return _products(self.values, self.rows, self.begins, self.ends, self.by_address, vector)

    def filled(self) -> Floats:
        """As a column-major array."""
        array = self._stored().toarray(order="F")
        array += self.offsets
        return array

    def squared_lengths(self) -> Floats:
        ones = np.ones(self.n_rows)
        squares = replace(self, values=self.values**2).stored_products(ones)
        return squares + self.offsets * (2 * self.stored_products(ones) + self.n_rows * self.offsets)

    def cross_products(self, other: "SparseColumns", weights: Floats) -> Floats:
        weighted = self._stored()
        weighted.data *= weights[weighted.indices]
        products = (weighted.T @ other._stored()).toarray()
        products += np.outer(self.stored_products(weights), other.offsets)
        products += np.outer(self.offsets, weights @ other)
        return products

    def _stored(self) -> Any:
        from scipy import sparse

        counts = self.ends - self.begins
        starts = np.r_[0, np.cumsum(counts)]
        places = np.repeat(self.begins - starts[:-1], counts) + np.arange(starts[-1])
        return sparse.csc_array((self.values[places], self.rows[places].astype(np.int64), starts), shape=self.shape)


@kernel
def _products(values: Floats, rows: Ints, begins: Ints, ends: Ints, order: Ints, vector: Floats) -> Floats:
    products = np.empty(len(begins))
    for j in order:
        own_values, own_rows, total = values[begins[j] : ends[j]], rows[begins[j] : ends[j]], 0.0
        for k in range(len(own_values)):
            total += own_values[k] * vector[own_rows[k]]
        products[j] = total
    return products


@kernel
def _add_columns(values: Floats, rows: Ints, begins: Ints, ends: Ints, order: Ints, theta: Floats, out: Floats) -> None:
    for j in order:
        multiple = theta[j]
        if multiple != 0:
            own_values, own_rows = values[begins[j] : ends[j]], rows[begins[j] : ends[j]]
            for k in range(len(own_values)):
                out[own_rows[k]] += multiple * own_values[k]
