"""The sandwich's sums when every row is a unit of its own. They are then weighted cross-products of the columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from steadyfit.inference.sandwich import HIGHEST_LEVERAGE, Sandwich
from steadyfit.solve.banded import Banded
from steadyfit.solve.columns import Matrix, cross_products, row_products
from steadyfit.solve.dense import sparse_if_thin
from steadyfit.support.arrays import Floats


class RowSandwich(Sandwich):
    """`banded` is the model's columns in that form, if they have one."""

    def __init__(self, banded: Banded | None, *arguments: Any) -> None:
        self._banded = banded
        super().__init__(*arguments)

    def _parts(self) -> Iterator[tuple[slice, Matrix]]:
        if self._banded is not None:
            return iter([(slice(None), self._banded)])
        return ((rows, self._columns(rows)) for rows in self._runs)

    @cached_property
    def _information(self) -> Floats:
        gain = self._state.gain
        return self._equation.precision.solve(self._slopes if gain is None else self._slopes * gain**2)

    def _sum(self, weights: Floats) -> Floats:
        return np.sum([cross_products(part, part, weights[rows]) for rows, part in self._parts()], axis=0)

    def _breads(self) -> tuple[Floats, Floats]:
        bread, score = self._sum(self._information), self._state.score
        if not self._elasticity.any():
            return bread, 0 * bread
        return bread, self._sum(score**2 * self._elasticity / np.maximum(score * self._state.residual, 1e-300))

    def _meats(self) -> tuple[Floats, Floats, Floats]:
        (plain, corrected), lengths = np.zeros((2, *self.bread.shape)), []
        for rows, part in self._parts():
            moves, copies = _times(part, self._inverse), self._copies[rows]
            variances, squares = np.abs(row_products(moves, part)) / copies, self._state.score[rows] ** 2 / copies
            left = 1 - (variances * self._information[rows]).clip(0, HIGHEST_LEVERAGE)
            moves = moves if self._response is None else _times(moves, self._response)
            plain += cross_products(moves, moves, squares)
            corrected += cross_products(moves, moves, squares / left)
            lengths.append(variances * squares / left**2)
        return plain, corrected, np.concatenate(lengths)

    def variances_beside(self, other: Sandwich, contrasts: Floats, others: Floats) -> Floats:
        if self._banded is None:
            return super().variances_beside(other, contrasts, others)
        # The product of two scores follows from the square of their sum, which needs no negative weights.
        first, second = self._state.score, other._state.score
        own, theirs, both = (self._sum(score**2 / self._copies) for score in (first, second, first + second))
        left, right = (
            (rows if fit._response is None else rows @ fit._response) @ fit._inverse
            for fit, rows in ((self, contrasts), (other, others))
        )
        variances, shared = np.vecdot(left @ own, left), np.vecdot(left @ (both - own - theirs), right)
        return np.maximum([variances, variances - shared + np.vecdot(right @ theirs, right)], 0.0)

    def _shares(self, contrasts: Floats) -> tuple[Floats, Floats]:
        sums, squares = np.zeros((2, len(contrasts)))
        before, twice = sparse_if_thin(contrasts) @ self._inverse, self._information**2 / self._copies
        for own, part in self._parts():
            moves = _times(part, before)
            for rows, block in moves.blocks() if isinstance(moves, Banded) else [(own, moves)]:
                sums += self._information[rows] @ np.square(block, out=block)
                squares += twice[rows] @ np.square(block, out=block)
        return sums, squares


def _times(matrix: Matrix, mixing: Floats) -> Matrix:
    """`matrix @ mixing.T`, still column-major."""
    return matrix @ mixing.T if isinstance(matrix, Banded) else (mixing @ matrix.T).T
