"""The inverse working covariance of all rows, applied without ever forming it.

A row's `trust` below one adds `1 / trust - 1` to its own variance, so a row of trust zero acts as a missed
visit; under a random slope it divides the variance of the row's noise instead. A row's `weight` divides its
variance and leaves its correlations alone, as in geepack.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel
from steadyfit.support.products import weighted_products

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

    def chunks(self, width: int, units: Clusters | None = None) -> Iterator[slice]:
        """Runs of whole units that stay in the cache, at this many columns. `units` hold whole ones of its own."""
        return (units or self.clusters).chunks(max(_CHUNK_VALUES // width, 10 * width) | 1)

    def keeps(self, matrix: object) -> bool:
        """Whether it has its own way to this matrix's `gram`, which then need not be an array."""
        return False

    def gram(self, matrix: Floats, extra: Floats) -> Floats:
        """The whitened cross-products of the columns of `matrix`, followed by the column `extra`."""
        width = matrix.shape[1]
        gram = np.zeros((width + 1, width + 1))
        extra = self.whiten(extra)
        if self.diagonal:
            gram[width, :width] = self._weigh(extra) @ matrix
            gram[:width, :width] = weighted_products(matrix, matrix, self.weights)
        for rows in self.chunks(width) if width and not self.diagonal else ():
            white = self.whiten(matrix[rows], rows)
            gram[:width, :width] += white.T @ white
            gram[width, :width] += extra[rows] @ white
        gram[:width, width] = gram[width, :width]
        gram[width, width] = extra @ extra
        return gram

    @property
    def log_determinants(self) -> Floats:
        """Of each unit's covariance, without the weights, after each row is scaled by the root of its trust."""
        return np.zeros(self.clusters.count)


class SerialPrecision(Precision):
    """Rows are a hidden first-order process of variance `shared`, plus noise: a Kalman filter whitens them.

    Exchangeable is a process that never decays, and AR(1) one without noise. Both take time linear in the rows.
    """

    diagonal = False

    def __init__(
        self,
        clusters: Clusters,
        weights: Floats | None,
        trust: Floats | None,
        shared: float,
        decay: Floats,
        counts: Floats | None = None,
    ) -> None:
        super().__init__(clusters, weights)
        trust = np.ones(len(decay)) if trust is None else trust
        self._trust = trust if counts is None else trust * counts
        self._counts, self._noise = counts, 1 - trust * shared
        self._gain, self._root, self._surprise = _filter_gains(decay, self._trust, self._noise, shared)
        self._recall, self._carry = decay * self._root, decay * (1 - self._gain)

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        columns = np.ascontiguousarray(values.T).reshape(-1, len(values))
        # The transpose is the same recursion, run backwards with its two gains exchanged.
        out, into = (self._gain, self._recall) if transpose else (self._recall, self._gain)
        filtered = _filter(columns, self._root[rows], out[rows], into[rows], self._carry[rows], transpose)
        return filtered.T.reshape(values.shape)

    @property
    def log_determinants(self) -> Floats:
        repeats = 0.0 if self._counts is None else (self._counts - 1) * np.log(self._noise)
        return self.clusters.total(np.log(self._surprise) + repeats)


class FactorPrecision(Precision):
    """Independent noise of variance `noise`, plus each unit's own multiples of the two columns of `factors`.

    The multiples are independent, with the noise's variance. Time is linear in the rows.
    """

    diagonal = False

    def __init__(
        self, clusters: Clusters, weights: Floats | None, trust: Floats, factors: Floats, noise: Floats
    ) -> None:
        super().__init__(clusters, weights)
        self._trust, self._root = trust / (noise * (1 + np.vecdot(factors, factors))), np.sqrt(trust / noise)
        first, second = factors.T * np.sqrt(trust)
        # Each unit's two columns are turned until they are orthogonal, and then act one at a time.
        angle = clusters.spread(
            np.arctan2(2 * clusters.total(first * second), clusters.total(first**2 - second**2)) / 2
        )
        cosine, sine = np.cos(angle), np.sin(angle)
        turned = np.array([cosine * first + sine * second, cosine * second - sine * first])
        lengths = np.sqrt(1 + clusters.total(turned.T**2))
        self._axes = turned / np.sqrt(clusters.spread(lengths * (1 + lengths))).T
        self._log_determinants = 2 * np.log(lengths).sum(axis=1) + clusters.total(trust * np.log(noise))

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        clusters = self.clusters if len(values) == self.clusters.n_rows else self.clusters.within(rows)
        columns = values.T.reshape(-1, len(values)) * (1.0 if transpose else self._root[rows])
        for axis in self._axes[:, rows]:
            columns -= np.repeat(clusters.weighted_totals(columns.T, axis).T, clusters.sizes, axis=1) * axis
        return (columns * self._root[rows] if transpose else columns).T.reshape(values.shape)

    @property
    def log_determinants(self) -> Floats:
        return self._log_determinants


class DensePrecision(Precision):
    """Any covariance matrix over occasions, factored for all units of one size at once."""

    diagonal = False

    def __init__(
        self, clusters: Clusters, weights: Floats | None, trust: Floats | None, matrix: Floats, occasion: Ints
    ) -> None:
        from scipy import sparse

        super().__init__(clusters, weights)
        trust, spreads = np.ones(clusters.n_rows) if trust is None else trust, np.sqrt(matrix.diagonal())
        self._trust = trust / spreads[occasion] ** 2
        off_diagonal = matrix / np.outer(spreads, spreads) - np.eye(len(matrix))
        entries, self._logs = [], 2 * trust * np.log(spreads)[occasion]
        for rows in clusters.by_size():
            size, root, seen = rows.shape[1], np.sqrt(trust[rows]), occasion[rows]
            blocks = off_diagonal[seen[:, :, None], seen[:, None, :]] * root[:, :, None] * root[:, None, :]
            factor = np.linalg.cholesky(blocks + np.eye(size))
            self._logs[rows] += 2 * np.log(np.diagonal(factor, axis1=1, axis2=2))
            below, beside = np.tril_indices(size)
            inverse = np.linalg.inv(factor)[:, below, beside] * (root / spreads[seen])[:, beside]
            entries.append((inverse.ravel(), rows[:, below].ravel(), rows[:, beside].ravel()))
        values, row, column = map(np.concatenate, zip(*entries, strict=True))
        self._factor = sparse.csr_array((values, (row, column)), shape=(clusters.n_rows,) * 2)

    def _decorrelate(self, values: Floats, rows: slice, transpose: bool) -> Floats:
        factor = self._factor if len(values) == self.clusters.n_rows else self._factor[rows, rows]
        return (factor.T if transpose else factor) @ values

    @property
    def log_determinants(self) -> Floats:
        return self.clusters.total(self._logs)


@kernel
def _filter_gains(decay: Floats, trust: Floats, noise: Floats, shared: float) -> tuple[Floats, Floats, Floats]:
    """A row's noise has variance `noise / trust`. A `decay` of zero, at a unit's first row, restarts the filter."""
    gain, root, surprise = np.empty(len(decay)), np.empty(len(decay)), np.empty(len(decay))
    unknown = 0.0
    for i in range(len(decay)):
        unknown = shared + decay[i] * decay[i] * (unknown - shared)
        surprise[i] = max(trust[i] * unknown + noise[i], 1e-12)
        precision = trust[i] / surprise[i]
        gain[i], root[i] = unknown * precision, np.sqrt(precision)
        unknown *= 1.0 - gain[i]
    return gain, root, surprise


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
