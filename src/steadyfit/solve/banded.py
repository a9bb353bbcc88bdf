"""A tall matrix whose rows each mix only a few rows of a table, as a large factor's and a spline's do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steadyfit.parts.splines import mix_rows
from steadyfit.solve.dense import sparse_if_thin
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.products import products_by_run


@dataclass(frozen=True, eq=False)
class Banded:
    """The rows fall into bands. In band `b`, the matrix is the rows' `values` times `table[places[b]]`.

    It answers as an array does to products with a vector or a small matrix, to `[:, columns]` and to `[row, column]`.
    """

    order: Ints  # The rows, band after band.
    spans: list[slice]  # Each band's part of `order`.
    values: Floats  # Few x rows, in that order.
    places: Ints  # Bands x few.
    table: Any

    __array_ufunc__ = None  # Makes NumPy hand `vector @ matrix` to this class.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.order), self.table.shape[1]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, key: tuple[Any, Any]) -> Any:
        rows, columns = key
        if isinstance(rows, int):
            return (self @ (1.0 * (np.arange(self.shape[1]) == columns)))[rows]
        return replace(self, table=self.table[:, columns])

    def __matmul__(self, other: Any) -> Any:
        if other.ndim == 2:
            return self._with_table(self._thin @ other)
        factors = (self.table @ other)[self.places]
        return self._in_own_order([own @ self.values[:, span] for own, span in zip(factors, self.spans, strict=True)])

    def __rmatmul__(self, vector: Floats) -> Floats:
        vector = vector[self.order]
        sums = np.concatenate([self.values[:, span] @ vector[span] for span in self.spans])
        return np.bincount(self.places.ravel(), sums, len(self.table)) @ self.table

    def take(self, rows: Flags) -> Self:
        kept = rows[self.order]
        ends = np.r_[0, np.cumsum(kept)[[span.stop - 1 for span in self.spans]]].tolist()
        order, spans = (np.cumsum(rows) - 1)[self.order[kept]], list(map(slice, ends[:-1], ends[1:]))
        return replace(self, order=order, spans=spans, values=self.values.compress(kept, axis=1))

    @cached_property
    def _thin(self) -> Any:
        return sparse_if_thin(self.table)

    def _with_table(self, table: Any) -> Self:
        return replace(self, table=table if isinstance(table, np.ndarray) else table.toarray())

    def _in_own_order(self, by_band: list[Floats]) -> Floats:
        result = np.empty(len(self))
        result[self.order] = np.concatenate(by_band)
        return result

    def _table_products(self, weights: Floats) -> Any:
        from scipy import sparse

        starts, size = np.array([0, *(span.stop for span in self.spans)]), len(self.table)
        blocks = products_by_run(self.values, weights[self.order], starts)
        first, second = np.broadcast_arrays(self.places[:, :, None], self.places[:, None])
        return sparse.csr_array((blocks.ravel(), (first.ravel(), second.ravel())), (size, size))

    def cross_products(self, other: "Banded", weights: Floats) -> Floats:
        """`self' diag(weights) other`. Here and below, `other` differs in its table alone."""
        products = self._thin.T @ (self._table_products(weights) @ other._thin)
        return products if isinstance(products, np.ndarray) else products.toarray()

    def squared_lengths(self, weights: Floats | None = None) -> Floats:
        products = self._table_products(np.ones(len(self)) if weights is None else weights)
        return np.maximum(np.einsum("ij,ij->j", self.table, products @ self.table), 0.0)

    def row_products(self, other: "Banded") -> Floats:
        """Each row times the same row of `other`."""
        forms = (self._thin @ other.table.T)[self.places[:, :, None], self.places[:, None]]
        parts = (self.values[:, span] for span in self.spans)
        return self._in_own_order([np.einsum("ij,ij->j", form @ v, v) for form, v in zip(forms, parts, strict=True)])

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        """Each band's rows, and the matrix there."""
        for places, span in zip(self.places, self.spans, strict=True):
            yield self.order[span], self.values[:, span].T @ self.table[places]

    def write(self, out: Floats) -> None:
        """Into a column-major array."""
        bands = np.repeat(np.arange(len(self.spans)), [span.stop - span.start for span in self.spans])
        back = np.argsort(self.order)
        mix_rows(self.table, self.places.T.take(bands[back], axis=1), self.values.take(back, axis=1), out)
