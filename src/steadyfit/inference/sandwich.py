"""The sandwich covariance by subject, with Bell and McCaffrey's small-sample correction."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.solve.equation import Equation, State
from steadyfit.support.arrays import Floats

_MOST_TERMS = 40
_HIGHEST_LEVERAGE = 0.9999
_MOST_KEPT_VALUES = 1 << 22


class _Piece(NamedTuple):
    """Some whole subjects. Their share of the bread is `left.T @ right`."""

    clusters: Clusters
    left: Floats
    right: Floats
    scores: Floats  # Coefficients x subjects.
    discount: Floats  # How much of the outer product of its score each subject's weight takes off the bread.


class Sandwich:
    """The bread leaves the penalty out: shrinkage must not narrow an interval.

    `columns` gives the model's columns for a run of rows, so that big data needs no copy of them.
    `slope_share` scales the bread for row weights that were chosen from the residuals, and `elasticity` is
    `Pilot.elasticity`.
    """

    def __init__(
        self,
        equation: Equation,
        state: State,
        columns: Callable[[slice], Floats],
        slopes: Floats,
        slope_share: float,
        elasticity: Floats,
    ) -> None:
        precision, width = equation.precision, columns(slice(0, 1)).shape[1]
        n_rows = precision.clusters.n_rows

        def pieces() -> Iterator[_Piece]:
            for rows in precision.chunks(width):
                clusters, matrix = precision.clusters.within(rows), columns(rows)
                factors = equation.jacobian_factors(state, matrix, slopes, rows)
                scores = clusters.weighted_totals(matrix, state.score[rows]).T
                misfit = np.maximum(clusters.total(state.score[rows] * state.residual[rows]), 1e-300)
                yield _Piece(clusters, *factors, scores, elasticity[rows][clusters.starts[:-1]] / misfit)

        kept = list(pieces()) if n_rows * width <= _MOST_KEPT_VALUES else None
        self._pieces = lambda: kept or pieces()
        self._share, self._residual_share = slope_share, max(1 - width / n_rows, 0.0)
        self.bread, lost, self.plain, self.corrected = np.zeros((4, width, width))
        for piece in self._pieces():
            self.bread += piece.left.T @ piece.right
            lost += (piece.scores * piece.discount) @ piece.scores.T if piece.discount.any() else 0.0
        self._inverse = np.linalg.inv(self.bread + np.diag(1e-15 * np.abs(self.bread.diagonal()) + 1e-150))
        # A subject that alone carries a direction must not empty the bread there.
        lost = self._inverse @ lost
        lost *= 0.7 / max(np.linalg.eigvals(lost).real.max(), 0.7) if lost.any() else 0.0
        response = np.linalg.inv(np.eye(width) - lost) / slope_share
        distances = []
        for piece in self._pieces():
            moves = self._inverse @ piece.scores
            corrected, deletions = self._inflate(piece, moves)
            self.plain += moves @ moves.T
            self.corrected += corrected @ corrected.T
            distances.append(self._lengths(deletions))
        self.plain, self.corrected = (response @ part @ response.T for part in (self.plain, self.corrected))
        self._deletion_lengths = np.concatenate(distances)

    def _lengths(self, moves: Floats) -> Floats:
        return np.abs(np.einsum("ij,ij->j", self.bread @ moves, moves))

    def _inflate(self, piece: _Piece, moves: Floats) -> tuple[Floats, Floats]:
        """Apply (I - A)^(-1/2) and (I - A)^-1 to each subject's move, A being its share of the bread.

        The first makes the variance unbiased, and the second gives the move from deleting the subject.
        Power series need no matrix for each subject, so time stays linear in the rows.
        """
        clusters, left, right, *_ = piece
        if clusters.all_single:
            leverage = np.einsum("ij,ij->j", self._inverse @ left.T, right.T).clip(0, _HIGHEST_LEVERAGE)
            return moves / np.sqrt(1 - leverage), moves / (1 - leverage)
        halves, wholes, term, coefficient = moves.copy(), moves.copy(), moves, 1.0
        first = least = self._lengths(moves).sum()
        for power in range(1, _MOST_TERMS + 1):
            along = np.einsum("ij,ij->j", right.T, np.repeat(term, clusters.sizes, axis=1))
            term = self._inverse @ clusters.weighted_totals(left, along).T
            size = self._lengths(term).sum()
            if not size < 4 * least:  # A non-symmetric bread can make the series diverge.
                break
            coefficient *= (2 * power - 1) / (2 * power)
            halves += coefficient * term
            wholes += term
            least = min(least, size)
            if size < 1e-6 * first:
                break
        return halves, wholes

    def cooks_distances(self, dispersion: float) -> Floats:
        return self._deletion_lengths / (len(self.bread) * dispersion)

    def _sides(self, contrasts: Floats) -> Iterator[tuple[Clusters, Floats, Floats]]:
        """Contrasts x rows, twice: their product, summed by subject, is its share of the model's variance."""
        before, after = contrasts @ self._inverse, contrasts @ self._inverse.T
        for clusters, left, right, *_ in self._pieces():
            yield clusters, before @ left.T, after @ right.T

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, for each row of `contrasts`: about how many subjects carry its variance."""
        sums, squares = np.zeros((2, len(contrasts)))
        for clusters, left, right in self._sides(contrasts):
            shares = clusters.weighted_totals((left * right).T, np.ones(clusters.n_rows)).T
            sums += shares.sum(axis=1)
            squares += np.vecdot(shares, shares)
        return np.maximum(sums**2 / np.maximum(squares, 1e-300) * self._residual_share - 1, 1.0)

    def model_variances(self, contrasts: Floats, dispersion: float) -> Floats:
        return dispersion * np.abs(np.vecdot(contrasts @ self._inverse, contrasts)) / self._share**2

    def wald(self, hypotheses: list[Floats], theta: Floats, slope_shares: Floats) -> Floats:
        """For each hypothesis `contrasts @ theta = 0`: F, its numerator degrees of freedom, and its p-value.

        The covariance is itself estimated, so the reference is Hotelling's, with matched variance.
        """
        hypotheses = [self._whitened(contrasts) for contrasts in hypotheses]
        counts = np.array([len(contrasts) for contrasts in hypotheses])
        noise, ends = np.zeros(len(counts)), np.cumsum(counts)
        for clusters, left, right in self._sides(np.vstack(hypotheses)):
            for number, part in enumerate(map(slice, ends - counts, ends)):
                noise[number] += _squared_shares(clusters, left[part], right[part])
        freedom = counts * (counts + 1) / np.maximum(noise, 1e-300) * self._residual_share - 1
        residual_df = np.where((freedom >= counts) & (noise > 0), freedom - counts + 1, np.nan)
        squares = [c @ theta @ np.linalg.lstsq(c @ self.corrected @ c.T, c @ theta)[0] for c in hypotheses]
        statistics = np.array(squares) * slope_shares**2 / counts * residual_df / freedom
        return np.column_stack((statistics, counts, special.fdtrc(counts, residual_df, statistics)))

    def _whitened(self, contrasts: Floats) -> Floats:
        """The same hypothesis, in rows that the model takes as independent. Zeros if it cannot be tested."""
        contrasts = np.linalg.qr(contrasts.T)[0].T
        variances, axes = np.linalg.eigh(contrasts @ (self._inverse + self._inverse.T) @ contrasts.T / 2)
        return (axes / np.sqrt(variances)).T @ contrasts if variances[0] > 0 else 0 * contrasts


def _squared_shares(clusters: Clusters, left: Floats, right: Floats) -> float:
    """The sum over subjects of trace(S)^2 + |S|^2, where S is `left @ right.T` on the subject's rows."""
    traces = clusters.total(np.einsum("ij,ij->j", left, right))
    total = float(traces @ traces)
    for rows in clusters.by_size():
        first, second = left.T[rows], right.T[rows]
        # Whichever is smaller: a matrix of rows by rows for each subject, or one of contrasts by contrasts.
        products = (first @ first.mT) * (second @ second.mT) if rows.shape[1] < len(left) else (first.mT @ second) ** 2
        total += float(products.sum())
    return total
