"""The inverse working covariance of all rows, applied without ever forming it.

A row's `trust` below one adds `1 / trust - 1` to its own variance, so a row of trust zero acts as a missed
visit. A row's `weight` divides its variance and leaves its correlations alone, as in geepack.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel

_ALL = slice(None)
_CHUNK_VALUES = 1 << 17


class Precision:
    """Independent rows, and the interface of the correlated cases. `whiten` is a square root of `solve`."""

    diagonal = True

    def __init__(self, clusters: Clusters, weights: Floats | None = None) -> None:
        self.clusters = clusters
        self.weights = weights
        self._trust: Floats | float = 1.0

    @cached_property
    def _roots(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    def _weigh(self, values: Floats, rows: slice = _ALL) -> Floats:
        return values if self._roots is None else (values.T * self._roots[rows]).T

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        return values

    def whiten(self, values: Floats, rows: slice = _ALL) -> Floats:
        """`values` holds the `rows` given, which must be whole units."""
        return self._decorrelate(self._weigh(values, rows), rows, False)

    def weigh_only(self, values: Floats) -> Floats:
        """As `whiten`, but with the correlations ignored."""
        return self._weigh(values) * np.sqrt(self._trust)

    @cached_property
    def independent_weights(self) -> Floats:
        """Each row's weight times its trust."""
        return self.weigh_only(np.ones(self.clusters.n_rows)) ** 2

    def solve(self, values: Floats, rows: slice = _ALL) -> Floats:
        if self.diagonal:
            return values if self.weights is None else (values.T * self.weights[rows]).T
        return self._weigh(self._decorrelate(self.whiten(values, rows), rows, True), rows)

    def chunks(self, width: int) -> Iterator[slice]:
        """Runs of whole units that stay in the cache, at this many columns."""
        return self.clusters.chunks(max(_CHUNK_VALUES // width, 10 * width) | 1)

    def gram(self, matrix: Floats, extra: Floats) -> Floats:
        """The whitened cross-products of the columns of `matrix`, followed by the column `extra`."""
        width = matrix.shape[1]
        gram = np.zeros((width + 1, width + 1))
        extra, plain = self.whiten(extra), self.diagonal and self.weights is None
        for rows in [_ALL] if plain else self.chunks(width):
            white = self.whiten(matrix[rows], rows)
            gram[:width, :width] += white.T @ white
            gram[width, :width] += extra[rows] @ white
        gram[:width, width] = gram[width, :width]
        gram[width, width] = extra @ extra
        return gram

    @property
    def log_determinant(self) -> float:
        """Of the correlation matrix after each row is scaled by the root of its trust."""
        return 0.0


class SerialPrecision(Precision):
    """Rows are a hidden first-order process of variance `shared`, plus noise: a Kalman filter whitens them.

    Exchangeable is a process that never decays, and AR(1) one without noise. Both take time linear in the rows.
    """

    diagonal = False

    def __init__(self, clusters: Clusters, weights: Floats | None, trust: Floats, shared: float, decay: Floats) -> None:
        super().__init__(clusters, weights)
        self._trust = trust
        self._gain, self._root = _filter_gains(decay, trust, shared)
        self._recall, self._carry = decay * self._root, decay * (1 - self._gain)

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        columns = np.ascontiguousarray(values.T).reshape(-1, len(values))
        # The transpose is the same recursion, run backwards with its two gains exchanged.
        out, into = (self._gain, self._recall) if transpose else (self._recall, self._gain)
        filtered = _filter(columns, self._root[rows], out[rows], into[rows], self._carry[rows], transpose)
        return filtered.T.reshape(values.shape)

    @property
    def log_determinant(self) -> float:
        seen = self._root > 0
        return float(np.log(np.asarray(self._trust)[seen] / self._root[seen] ** 2).sum())


class DensePrecision(Precision):
    """Any correlation matrix over occasions, factored for all units of one size at once."""

    diagonal = False

    def __init__(
        self, clusters: Clusters, weights: Floats | None, trust: Floats, matrix: Floats, occasion: Ints
    ) -> None:
        from scipy import sparse

        super().__init__(clusters, weights)
        self._trust = trust
        off_diagonal = matrix - np.eye(len(matrix))
        entries, self._log_determinant = [], 0.0
        for rows in clusters.by_size():
            size, root, seen = rows.shape[1], np.sqrt(trust[rows]), occasion[rows]
            blocks = off_diagonal[seen[:, :, None], seen[:, None, :]] * root[:, :, None] * root[:, None, :]
            factor = np.linalg.cholesky(blocks + np.eye(size))
            self._log_determinant += 2 * np.log(np.diagonal(factor, axis1=1, axis2=2)).sum()
            below, beside = np.tril_indices(size)
            inverse = np.linalg.inv(factor)[:, below, beside] * root[:, beside]
            entries.append((inverse.ravel(), rows[:, below].ravel(), rows[:, beside].ravel()))
        values, row, column = map(np.concatenate, zip(*entries, strict=True))
        self._factor = sparse.csr_array((values, (row, column)), shape=(clusters.n_rows,) * 2)

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        factor = self._factor if len(values) == self.clusters.n_rows else self._factor[rows, rows]
        return (factor.T if transpose else factor) @ values

    @property
    def log_determinant(self) -> float:
        return float(self._log_determinant)


@kernel
def _filter_gains(decay: Floats, trust: Floats, shared: float) -> tuple[Floats, Floats]:
    """`decay` is zero at each unit's first row, which restarts the filter."""
    gain, root = np.empty(len(decay)), np.empty(len(decay))
    unknown = 0.0
    for i in range(len(decay)):
        unknown = shared + decay[i] * decay[i] * (unknown - shared)
        precision = trust[i] / max(trust[i] * (unknown - shared) + 1.0, 1e-12)
        gain[i], root[i] = unknown * precision, np.sqrt(precision)
        unknown *= 1.0 - gain[i]
    return gain, root


@kernel
def _filter(columns: Floats, root: Floats, out: Floats, into: Floats, carry: Floats, backwards: bool) -> Floats:
    filtered, last = np.empty(columns.shape), len(columns) - 1
    for first in range(0, last + 1, 3):
        # Each step waits for the one before, so three columns run side by side in the time of one.
        second, third = min(first + 1, last), min(first + 2, last)
        a = b = c = 0.0
        for count in range(len(root)):
            i = np.uintp(len(root) - 1 - count if backwards else count)
            x, y, z, scale, recall = columns[first, i], columns[second, i], columns[third, i], root[i], out[i]
            gain, decay = into[i], carry[i]
            filtered[first, i], a = scale * x - recall * a, decay * a + gain * x
            filtered[second, i], b = scale * y - recall * b, decay * b + gain * y
            filtered[third, i], c = scale * z - recall * c, decay * c + gain * z
    return filtered
