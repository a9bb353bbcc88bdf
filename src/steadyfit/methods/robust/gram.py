"""The cross-products of one matrix under row weights that change in few rows from one round to the next."""

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.precision import Precision
from steadyfit.solve.columns import Matrix, bordered, cross_products, is_array
from steadyfit.support.arrays import Floats

# Taking out rows that held more than this multiple of a column's squares would cost too many digits.
_MOST_CANCELLED = 100.0
# Below this many products, finding the changed rows costs more than using all.
_FEW_PRODUCTS = 2_000_000


class KeptGram:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix, width = matrix, matrix.shape[1]
        self._weights, self._gram, self._peak = np.zeros(len(matrix)), np.zeros((width, width)), np.zeros(width)

    def under(self, weights: Floats) -> Floats:
        """`matrix' diag(weights) matrix`."""
        if is_array(self.matrix) and self.matrix.size * self.matrix.shape[1] < _FEW_PRODUCTS:
            return self._of_rows(weights)
        change = weights - self._weights
        if np.count_nonzero(change) < 0.7 * np.count_nonzero(weights):
            self._gram += self._of_rows(np.maximum(change, 0.0))
            self._peak = np.maximum(self._peak, self._gram.diagonal())
            self._gram -= self._of_rows(np.maximum(-change, 0.0))
            if (self._peak <= _MOST_CANCELLED * self._gram.diagonal()).all():
                self._weights = weights.copy()
                return self._gram.copy()
        self._gram, self._weights = self._of_rows(weights), weights.copy()
        self._peak = self._gram.diagonal().copy()
        return self._gram.copy()

    def _of_rows(self, weights: Floats) -> Floats:
        return cross_products(self.matrix, self.matrix, weights)


class KeptPrecision(Precision):
    """Independent rows, for least squares on the matrix of a `KeptGram`."""

    def __init__(self, clusters: Clusters, weights: Floats, kept: KeptGram) -> None:
        super().__init__(clusters, weights)
        self._kept = kept

    def keeps(self, matrix: object) -> bool:
        return matrix is self._kept.matrix

    def gram(self, matrix: Floats, extra: Floats) -> Floats:
        if not self.keeps(matrix) or self.weights is None:
            return super().gram(matrix, extra)
        weighted = self.weights * extra
        return bordered(self._kept.under(self.weights), weighted @ matrix, weighted @ extra)
