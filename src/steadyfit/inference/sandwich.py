"""The sandwich covariance by independent unit, with Bell and McCaffrey's small-sample correction."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from steadyfit.design.design import Roughness
from steadyfit.model.evidence import whitened_scores
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.staying import Staying
from steadyfit.parts.scales import taper
from steadyfit.select.working import axes_of
from steadyfit.solve.equation import Equation, State
from steadyfit.support.arrays import Floats

_MOST_TERMS = 40
HIGHEST_LEVERAGE = 0.9999
_EXACT_FIT = 0.9995
_MOST_KEPT_VALUES = 1 << 22
# With this few subjects behind a coefficient, the fit passes through them and their residuals hide its error.
_FEW_DF = 3.0
# The same for a joint test, in subjects for each of its contrasts.
_OWN_SUBJECT = 1.0
# The allowance for smoothing bias rests on a learned smoothness, which is worth about this many subjects.
_BIAS_DF = 20.0
# Hotelling's test needs this many more subjects than contrasts to have any power.
_SPARE_DF = 4.0
# It corrects an inverse's bias to first order. The rest may be this share of the statistic's standard deviation.
_MOST_BIAS = 0.25


class _Piece(NamedTuple):
    """Some whole units. Their share of the bread is `left.T @ right`."""

    clusters: Clusters
    left: Floats
    right: Floats
    scores: Floats  # Coefficients x units.
    copies: Floats  # How many equal units each stands for.
    rows: slice


class Sandwich:
    """The bread leaves the selection's penalty out: shrinkage must not narrow an interval.

    `columns` gives the model's columns for a run of rows, so that big data needs no copy of them.
    `elasticity` is `Pilot.elasticity`. `copies` gives for each row how many equal units its own stands for, and
    `n_rows` counts those too. `units` hold whole subjects, or are the blocks of one series.
    """

    def __init__(
        self,
        equation: Equation,
        state: State,
        columns: Callable[[slice], Floats],
        slopes: Floats,
        elasticity: Floats,
        copies: Floats,
        n_rows: float,
        units: Clusters,
        staying: Staying | None = None,
        roughness: Roughness | None = None,
    ) -> None:
        precision, width = equation.precision, columns(slice(0, 1)).shape[1]
        self._equation, self._state, self._columns, self._units = equation, state, columns, units
        self._slopes, self._elasticity, self._copies, self._staying = slopes, elasticity, copies, staying
        self._width = width
        self._series = units.count > precision.clusters.count
        # Where few blocks of a series carry a coefficient, as for a step, all blocks estimate the model's variance.
        self.pooled_df = units.count - 1.0 if self._series else 0.0
        self._runs = list(precision.chunks(width, None if self._series else units))
        self._keeps_pieces, self._kept = len(copies) * width <= _MOST_KEPT_VALUES, list[_Piece]()
        self._residual_share = max(1 - (width if roughness is None else roughness.shares.sum()) / n_rows, 0.0)
        self.bread, lost = self._breads()
        self._ridge = np.zeros(width) if roughness is None else equation.n * roughness.ridge
        self.bread += np.diag(self._ridge)
        self._inverse = np.linalg.inv(self.bread + np.diag(1e-15 * np.abs(self.bread.diagonal()) + 1e-150))
        self._response = None
        if lost.any():
            # A subject that alone carries a direction must not empty the bread there.
            lost = self._inverse @ lost
            lost *= 0.7 / max(np.linalg.eigvals(lost).real.max(), 0.7)
            self._response = np.linalg.inv(np.eye(width) - lost)
        # These two are set before the covariances are read. `widening` allows for an estimated working covariance.
        self.widening: Floats | None = None
        self._bias: Floats | float = 0.0

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        return self._meats()

    @cached_property
    def plain(self) -> Floats:
        return self._sums[0] + self._bias

    @cached_property
    def corrected(self) -> Floats:
        own, widening = self._sums[1], self.widening
        return (own if widening is None else widening @ own @ widening.T) + self._bias

    def _pieces(self) -> Iterable[_Piece]:
        if self._keeps_pieces and not self._kept:
            self._kept = list(map(self._piece, self._runs))
        return self._kept or map(self._piece, self._runs)

    def _piece(self, rows: slice) -> _Piece:
        equation, state, own, matrix = self._equation, self._state, self._units.within(rows), self._columns(rows)
        if self._series:
            matrix = matrix if state.gain is None else matrix * state.gain[:, None]
            left, right = equation.precision.whiten(matrix), equation.precision.whiten(matrix * self._slopes[:, None])
            scores = own.weighted_totals(left, whitened_scores(equation, state)).T
        else:
            left, right = equation.jacobian_factors(state, matrix, self._slopes, rows)
            scores = own.weighted_totals(matrix, state.score[rows]).T
        if self._staying is not None:
            scores = scores - self._answer @ own.total(self._staying.moves[rows]).T
        return _Piece(own, left, right, scores, self._copies[rows][own.starts[:-1]], rows)

    @cached_property
    def _answer(self) -> Floats:
        """How the score answers to the parameters of the weights for dropout."""
        assert self._staying is not None
        score, gradients = self._state.score, self._staying.gradients
        return np.sum([(self._columns(rows).T * score[rows]) @ gradients[rows] for rows in self._runs], axis=0)

    def _breads(self) -> tuple[Floats, Floats]:
        """The bread, and what the subjects' weights take off it."""
        state, (bread, lost) = self._state, np.zeros((2, self._width, self._width))
        for piece in self._pieces():
            bread += piece.left.T @ piece.right
            rows, elasticity = piece.rows, self._elasticity[piece.rows]
            if elasticity.any():
                subjects = self._equation.precision.clusters.within(rows)
                scores = subjects.weighted_totals(self._columns(rows), state.score[rows])
                misfit = np.maximum(subjects.total(state.score[rows] * state.residual[rows]), 1e-300)
                lost += (scores.T * (elasticity[subjects.starts[:-1]] / misfit)) @ scores
        return bread, lost

    def _meats(self) -> tuple[Floats, Floats, Floats]:
        """The covariance without and with the correction, and the squared length of each unit's deletion."""
        (plain, corrected), lengths = np.zeros((2, *self.bread.shape)), []
        for piece in self._pieces():
            moves = self._inverse @ piece.scores
            inflated, deletions = self._inflate(piece, moves)
            moves, inflated = self._pooled(piece, moves), self._pooled(piece, inflated)
            plain += moves @ moves.T
            corrected += inflated @ inflated.T
            lengths.append(self._lengths(deletions / piece.copies))
        return plain, corrected, np.concatenate(lengths)

    def allow_for_bias(self, variances: Floats) -> None:
        """A roughness penalty pulls each column's score by about the root of its entry in `variances`."""
        self._bias = (self._inverse * variances) @ self._inverse.T

    def _pooled(self, piece: _Piece, moves: Floats) -> Floats:
        """Scaled so that a move's square is the sum of its copies' squares."""
        return (moves if self._response is None else self._response @ moves) / np.sqrt(piece.copies)

    def influence(self, contrasts: Floats) -> Floats:
        """Contrasts x subjects: a root of the uncorrected covariance, whose columns pair up between fits."""
        return np.hstack(list(self._influence_by_piece(contrasts)))

    def _influence_by_piece(self, contrasts: Floats) -> Iterator[Floats]:
        return (contrasts @ self._pooled(piece, self._inverse @ piece.scores) for piece in self._pieces())

    def variances_beside(self, other: "Sandwich", contrasts: Floats, others: Floats) -> Floats:
        """The uncorrected variances of these contrasts, and of their differences from another fit's."""
        squares = np.zeros((2, len(contrasts)))
        for own, theirs in zip(self._influence_by_piece(contrasts), other._influence_by_piece(others), strict=True):
            squares += [np.vecdot(part, part) for part in (own, own - theirs)]
        return squares

    @property
    def model(self) -> Floats:
        """The covariance if the model's variances and correlations are right, at a dispersion of one."""
        return (self._inverse + self._inverse.T) / 2

    def _lengths(self, moves: Floats) -> Floats:
        return np.abs(np.einsum("ij,ij->j", self.bread @ moves, moves))

    def _inflate(self, piece: _Piece, moves: Floats) -> tuple[Floats, Floats]:
        """Apply (I - A)^(-1/2) and (I - A)^-1 to each subject's move, A being its share of the bread.

        The first makes the variance unbiased, and the second gives the move from deleting the subject.
        Power series need no matrix for each subject, so time stays linear in the rows.
        """
        clusters, left, right, *_ = piece
        if clusters.all_single:
            leverage = np.einsum("ij,ij->j", self._inverse @ left.T, right.T) / piece.copies
            leverage = leverage.clip(0, HIGHEST_LEVERAGE)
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
        return self._sums[2] / (len(self.bread) * dispersion)

    def _sides(self, contrasts: Floats) -> Iterator[tuple[_Piece, Floats, Floats]]:
        """Contrasts x rows, twice: their product, summed by subject, is its share of the model's variance."""
        before, after = contrasts @ self._inverse, contrasts @ self._inverse.T
        for piece in self._pieces():
            left = before @ piece.left.T
            yield piece, left, left if piece.left is piece.right else after @ piece.right.T

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """Satterthwaite's, for each row of `contrasts`: about how many subjects carry its variance."""
        sums, squares = self._shares(contrasts)
        if self._ridge.any():
            bias = (contrasts @ self._inverse) ** 2 @ self._ridge
            sums, squares = sums + bias, squares + bias**2 / _BIAS_DF
        return np.maximum(self._carriers(sums**2, squares), 1.0)

    def _shares(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """The sum of the units' shares of each contrast's variance, and that of their squares."""
        sums, squares = np.zeros((2, len(contrasts)))
        for piece, left, right in self._sides(contrasts):
            shares = piece.clusters.total((left * right).T).T
            sums += shares.sum(axis=1)
            squares += np.vecdot(shares, shares / piece.copies)
        return sums, squares

    def fallback(self, df: Floats) -> tuple[Floats, Floats]:
        """How far the model's variance is a floor under one with `df` degrees of freedom, and what those become."""
        if not self.pooled_df:
            return 1.0 * (df < _FEW_DF), df
        share = taper(df, _FEW_DF, 2 * _FEW_DF)
        return share, np.maximum(df, 1 / (share / self.pooled_df + (1 - share) / df))

    def _carriers(self, squared_sum: Floats, squares: Floats) -> Floats:
        return squared_sum / np.maximum(squares, 1e-300) * self._residual_share - 1

    def wald(self, hypotheses: list[Floats], theta: Floats, dispersion: float) -> Floats:
        """For each hypothesis `contrasts @ theta = 0`: F, the number of contrasts, and the p-value.

        The covariance is itself estimated, so the reference is Hotelling's, with matched variance. With too few
        subjects to invert it, only its trace is used, as in Box's approximation.
        """
        hypotheses = [self.whitened(contrasts) for contrasts in hypotheses]
        counts = np.array([len(contrasts) for contrasts in hypotheses])
        squares, ends = np.zeros((len(counts), 2)), np.cumsum(counts)
        unseen = [np.zeros((count, count)) for count in counts]
        for piece, left, right in self._sides(np.vstack(hypotheses)):
            first, second = self._fitted_exactly(piece, left, right)
            for number, part in enumerate(map(slice, ends - counts, ends)):
                squares[number] += _squared_shares(piece, left[part], right[part])
                unseen[number] += first[part] @ second[part].T
        hotelling = self._carriers(counts * (counts + 1), squares.sum(axis=1))
        box, spherical = np.maximum(self._carriers(counts**2, squares.T), 1.0)
        results = np.full((len(counts), 3), np.nan)
        for number, (contrasts, count) in enumerate(zip(hypotheses, counts, strict=True)):
            values, covariance = contrasts @ theta, contrasts @ self.corrected @ contrasts.T
            if not (np.isfinite(covariance).all() and covariance.any()):
                continue
            # Where the model understates the variance that can be seen, it does so there too.
            factor = max(np.trace(covariance) / max(count - np.trace(unseen[number]), 1.0), dispersion)
            covariance += factor * (unseen[number] + unseen[number].T) / 2
            bias = ((count + 1) / max(hotelling[number], 1.0)) ** 2 * np.sqrt(count / 2)
            if hotelling[number] >= count + _SPARE_DF and bias <= _MOST_BIAS:
                above, below = count, hotelling[number] - count + 1
                statistic = values @ np.linalg.lstsq(covariance, values)[0] / count * below / hotelling[number]
            else:
                trace, carriers = np.trace(covariance), box[number]
                # The number of dimensions that the variance spans, with Huynh and Feldt's correction.
                spanned = trace**2 / (covariance**2).sum()
                above = np.clip(((carriers + 1) * spanned - 2) / max(carriers - spanned, 1.0), spanned, count)
                share, below = self.fallback(np.array(carriers))
                below = max(float(below), spherical[number] * above / count)
                if spherical[number] < _OWN_SUBJECT * count and not self.pooled_df:
                    # With a level for each subject, the residuals say nothing of how subjects differ by chance.
                    share, below = np.ones(()), 1.0
                statistic = values @ values / (trace + share * max(count * dispersion - trace, 0.0))
            results[number] = statistic, count, special.fdtrc(above, below, statistic)
        return results

    def _fitted_exactly(self, piece: _Piece, left: Floats, right: Floats) -> tuple[Floats, Floats]:
        """From `_sides`, two factors of the model's variance in the directions that one unit alone determines.

        That unit's residuals are zero there, as for a level with one row, so the sandwich sees none of it.
        """
        if self._series:
            return left[:, :0], right[:, :0]
        clusters, moves = piece.clusters, self._inverse @ piece.left.T
        leverages = clusters.total(np.einsum("ij,ji->j", moves, piece.right)) / piece.copies
        exact = leverages > _EXACT_FIT
        if clusters.all_single:
            return left[:, exact], right[:, exact]
        firsts, seconds = [left[:, :0]], [right[:, :0]]
        for rows in map(slice, clusters.starts[:-1][exact], clusters.starts[1:][exact]):
            axes = np.linalg.qr(piece.left[rows])[0]
            shares, turns = np.linalg.eig((axes.T @ piece.right[rows]) @ (moves[:, rows] @ axes))
            own = np.abs(shares - 1) < 1 - _EXACT_FIT
            projection = (turns[:, own] @ np.linalg.pinv(turns)[own]).real
            firsts.append(left[:, rows] @ axes @ projection)
            seconds.append(right[:, rows] @ axes)
        return np.hstack(firsts), np.hstack(seconds)

    def whitened(self, contrasts: Floats) -> Floats:
        """The same hypothesis, in rows that the model takes as independent. Zeros if it cannot be tested."""
        if len(empty := np.flatnonzero(self.bread.diagonal() == 0)):
            # Collinear functions leave a column of zeros, and with it a contrast that the others imply.
            contrasts = axes_of(contrasts.T).T
            contrasts[:, empty] = 0.0
        else:
            contrasts = np.linalg.qr(contrasts.T)[0].T
        variances, axes = np.linalg.eigh(contrasts @ self.model @ contrasts.T)
        return (axes / np.sqrt(variances)).T @ contrasts if variances[0] > 0 else 0 * contrasts


def _squared_shares(piece: _Piece, left: Floats, right: Floats) -> tuple[float, float]:
    """The sums over subjects of trace(S)^2 and of |S|^2, where S is `left @ right.T` on the subject's rows."""
    clusters = piece.clusters
    traces = clusters.total(np.einsum("ij,ij->j", left, right))
    of_traces = float(traces @ (traces / piece.copies))
    if len(left) == 1:
        return of_traces, of_traces
    total, left = 0.0, left / np.sqrt(clusters.spread(piece.copies))
    for rows in clusters.by_size():
        first, second = left.T[rows], right.T[rows]
        # Whichever is smaller: a matrix of rows by rows for each subject, or one of contrasts by contrasts.
        products = (first @ first.mT) * (second @ second.mT) if rows.shape[1] < len(left) else (first.mT @ second) ** 2
        total += float(products.sum())
    return of_traces, total
