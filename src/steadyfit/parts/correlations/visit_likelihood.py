"""The restricted likelihood of a covariance matrix over scheduled visits that is linear in its parameters.

Subjects with the same visits and the same trust share a pattern, and each pattern's matrix is inverted once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steadyfit.parts.correlations.independence import matrix_function
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.support.arrays import Floats, Ints

_MOST_ITERATIONS = 100
# A correlation's least eigenvalue, or a variance's share of the mean one, below which the estimate is singular.
_LEAST = 1e-7
# The largest share of a coefficient's information that estimating the covariance is taken to use up.
_MOST_LOST = 0.9
# A Hessian that is not positive definite is mixed with the least of these shares of its expectation that mends it.
_FISHER_SHARES = (0.0, 0.01, 0.04, 0.15, 0.5)
# Beyond this cost the Hessian leaves out two terms that partly cancel, and fade with the number of subjects.
_MOST_PRODUCTS = 2e7


class _Point(NamedTuple):
    matrix: Floats
    deviance: float
    inverses: Floats  # Patterns x visits x visits.
    solved: Floats  # Subjects x visits x (columns and residuals), each subject's times its inverse.
    factor: Floats  # The triangular factor of their cross-products.


class _Derivatives(NamedTuple):
    """The deviance's gradient, and for each pattern the factors of its Hessians at fixed coefficients."""

    gradient: Floats
    inverses: Floats
    expected: Floats
    observed: Floats


class VisitLikelihood:
    """`places[j, k]` numbers the parameter that is the covariance of visits j and k.

    `imagined` subjects, with independent visits of equal variance, keep the estimate from being singular.
    """

    def __init__(self, residuals: Residuals, occasion: Ints, places: Ints, imagined: float = 0.0) -> None:
        clusters, size = residuals.clusters, len(places)
        unit = clusters.spread(np.arange(clusters.count))
        trust = np.zeros((clusters.count, size))
        trust[unit, occasion] = residuals.trust
        _, firsts, pattern = np.unique(trust @ np.cos(np.arange(size) + 0.5), return_index=True, return_inverse=True)
        order = np.argsort(pattern, kind="stable")
        self._pattern = pattern[order]
        self._starts = np.searchsorted(self._pattern, np.arange(len(firsts)))
        self._table = np.zeros((clusters.count, size, residuals.columns.shape[1] + 1))
        both = np.column_stack((residuals.columns, residuals.values)) * np.sqrt(residuals.weights)[:, None]
        self._table[np.argsort(order)[unit], occasion] = both
        self._subjects, self._roots = np.bincount(pattern, residuals.sampling), np.sqrt(trust[firsts])
        self._pairs = self._roots[:, :, None] * self._roots[:, None, :]
        self._mask = np.maximum(self._pairs, np.eye(size))
        self._missed = residuals.sampling @ (1 - trust)
        self._places, self._imagined, self._variance = places, imagined, residuals.variance
        self._basis = 1.0 * (places.ravel() == np.arange(places.max() + 1)[:, None])

    def _at(self, matrix: Floats) -> _Point | None:
        """None for a matrix that is singular, or nearly."""
        variances = matrix.diagonal()
        if not variances.min() > _LEAST * variances.mean():
            return None
        if np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))[0] < _LEAST:
            return None
        blocks = matrix * self._mask
        inverses = np.linalg.inv(blocks)
        solved, width = inverses[self._pattern] @ self._table, self._table.shape[2]
        try:
            factor = np.linalg.cholesky(self._table.reshape(-1, width).T @ solved.reshape(-1, width))
        except np.linalg.LinAlgError:
            return None
        deviance = self._subjects @ np.linalg.slogdet(blocks)[1] - self._missed @ np.log(variances)
        deviance += 2 * np.log(factor.diagonal()[:-1]).sum() + factor[-1, -1] ** 2
        if self._imagined:
            deviance += self._imagined * (np.linalg.slogdet(matrix)[1] + self._variance * np.linalg.inv(matrix).trace())
        return _Point(matrix, float(deviance), inverses, solved, factor)

    def _parts(self, point: _Point) -> tuple[Floats, Floats]:
        """Each subject's inverse times the whitened columns, and times the best fit's residuals."""
        width = len(point.factor)
        turned = (point.solved.reshape(-1, width) @ np.linalg.inv(point.factor).T).reshape(point.solved.shape)
        return turned[:, :, :-1], turned[:, :, -1:] * point.factor[-1, -1]

    def _squares(self, table: Floats) -> Floats:
        """For each pattern, the sum of its subjects' outer products."""
        if len(self._starts) * 20 > len(table):
            return np.add.reduceat(table @ table.mT, self._starts)
        runs = (run.transpose(1, 0, 2).reshape(table.shape[1], -1) for run in np.split(table, self._starts[1:]))
        return np.array([run @ run.T for run in runs])

    def _traces(self, first: Floats, second: Floats, exact: bool = False) -> Floats:
        """For parameters a and b with derivatives A and B, the sum over patterns of trace(first A second B).

        Trust scales a row's covariances but not its variance. Unless `exact`, it is taken to scale both.
        """
        size, own = first.shape[1], np.arange(first.shape[1])
        # The imagined subjects come last, and are trusted in full.
        imagined = np.ones((len(first) - len(self._pairs), size, size))
        pairs, mask = (np.concatenate((part, imagined)) for part in (self._pairs, self._mask))
        products = ((first * pairs).reshape(-1, size**2).T @ (second * pairs).reshape(-1, size**2)).reshape((size,) * 4)
        products = products.transpose(0, 2, 1, 3)
        if exact:
            rows = np.einsum("pjl,pjm,plm->jlm", first, second, mask)
            products[own, own], products[:, :, own, own] = rows, rows.transpose(1, 2, 0)
        return self._basis @ products.reshape(size**2, -1) @ self._basis.T

    def _links(self, columns: Floats, values: Floats, exact: bool = False) -> Floats:
        """Parameters x columns x values: how fast the columns' equations change with each parameter."""
        count, size, width = columns.shape
        roots = self._roots[self._pattern, :, None]
        links = (columns * roots).reshape(count, -1).T @ (values * roots).reshape(count, -1)
        links = links.reshape(size, width, size, values.shape[2]).transpose(0, 2, 1, 3).reshape(size**2, -1)
        if exact:
            links[:: size + 1] = (columns.transpose(1, 2, 0) @ values.transpose(1, 0, 2)).reshape(size, -1)
        return (self._basis @ links).reshape(len(self._basis), width, values.shape[2])

    def _derivatives(self, point: _Point, columns: Floats, values: Floats) -> _Derivatives:
        expected, seen = self._subjects[:, None, None] * point.inverses, self._squares(values)
        shortfall = expected - seen - self._squares(columns)
        gradient = (shortfall * self._mask).sum(axis=0) - np.diag(self._missed / point.matrix.diagonal())
        inverses, observed = point.inverses, seen - shortfall
        if self._imagined:
            inverse = np.linalg.inv(point.matrix)[None]
            own, squares = self._imagined * inverse, self._imagined * self._variance * inverse @ inverse
            gradient += (own - squares)[0]
            inverses, expected = np.r_[inverses, inverse], np.r_[expected, own]
            observed = np.r_[observed, 2 * squares - own]
        return _Derivatives(self._basis @ gradient.ravel(), inverses, expected, observed)

    def _hessian(self, point: _Point, columns: Floats, values: Floats, derivatives: _Derivatives) -> Floats:
        """The deviance's own, with the coefficients at their best. Newton's method is only linear with less."""
        variances, observed = self._basis[:, :: len(point.matrix) + 1], derivatives.observed.copy()
        links = self._links(columns, values, exact=True)[:, :, 0]
        hessian = (variances * self._missed / point.matrix.diagonal() ** 2) @ variances.T - 2 * links @ links.T
        if columns.size * columns[0].size <= _MOST_PRODUCTS:
            among = self._links(columns, columns, exact=True).reshape(len(hessian), -1)
            observed[: len(self._starts)] += self._squares(columns)
            hessian -= among @ among.T
        return hessian + self._traces(derivatives.inverses, observed, exact=True)

    def _moves(self, point: _Point) -> Iterator[tuple[Floats, float]]:
        """Steps to try, best first, each with the fall in deviance that its slope promises."""
        parts = self._parts(point)
        gradient, inverses, expected, _ = derivatives = self._derivatives(point, *parts)
        information = self._traces(inverses, expected)
        if (scoring := _solve(information, gradient)) is None:
            return
        # Fisher scoring is the safer far from the maximum, and Newton's method the faster near it.
        if scoring @ gradient < len(gradient):
            hessian = self._hessian(point, *parts, derivatives)
            blends = (_solve(hessian + share * (information - hessian), gradient) for share in _FISHER_SHARES)
            if (newton := next((blend for blend in blends if blend is not None), None)) is not None:
                yield newton, float(newton @ gradient)
        yield scoring, float(scoring @ gradient)

    def _downhill(self, point: _Point, move: Floats, gain: float) -> _Point | None:
        for halvings in range(12):
            trial = self._at(point.matrix - move[self._places] / 2**halvings)
            # So small a gain is lost in the deviance's rounding error.
            if trial is not None and (trial.deviance < point.deviance or gain < 1e-6):
                return trial
        return None

    def maximize(self) -> tuple[Floats, float, bool]:
        """The matrix, its deviance, and whether that is a maximum of the likelihood."""
        point = self._at(self._variance * np.eye(len(self._places)))
        assert point is not None
        for _ in range(_MOST_ITERATIONS):
            for move, gain in self._moves(point):
                if gain < 1e-13:
                    return point.matrix, point.deviance, True
                if (trial := self._downhill(point, move, gain)) is not None:
                    break
            else:
                return point.matrix, point.deviance, False
            point = trial
        return point.matrix, point.deviance, gain < 1e-6

    def widening(self, matrix: Floats) -> Floats | None:
        """See `Correlation.widening`. Two shares of the information are lost, and each is made up in full.

        The first is what the observed information loses when the covariance is free. The second is its
        expectation, Kackar and Harville's term, by which the fitted covariance flatters the fit.
        """
        if (point := self._at(matrix)) is None:
            return None
        columns, values = self._parts(point)
        _, inverses, *factors = self._derivatives(point, columns, values)
        expected, observed = (self._traces(inverses, factor) for factor in factors)
        links, size = self._links(columns, values)[:, :, 0], len(matrix)
        doubt = _solve(expected, 2 * np.eye(len(expected)))
        if doubt is None:
            return None
        solved = _solve(observed, 2 * links)
        lost = links.T @ (doubt @ links if solved is None else solved)
        spread = (self._basis.T @ doubt @ self._basis).reshape((size,) * 4)
        middles = np.tensordot(point.inverses * self._pairs, spread, ((1, 2), (1, 2))) * self._pairs
        among = self._links(columns, columns)
        flattery = np.tensordot(columns, middles[self._pattern] @ columns, ((0, 1), (0, 1)))
        flattery -= np.tensordot(among, np.tensordot(doubt, among, 1), ((0, 2), (0, 1)))
        first, second = (
            matrix_function(share, lambda shares: (1 - shares.clip(0, _MOST_LOST)) ** -0.5)
            for share in (lost, flattery)
        )
        root = point.factor[:-1, :-1].T
        return np.linalg.solve(root, first @ second @ root)


def _solve(hessian: Floats, target: Floats) -> Floats | None:
    """None unless the Hessian is positive definite. A parameter that no subject bears on stays where it is."""
    diagonal = hessian.diagonal()
    if not (diagonal >= 0).all():
        return None
    spread = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    scaled = hessian / np.outer(spread, spread) + 1e-14 * np.eye(len(spread))
    try:
        np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        return None
    return (np.linalg.solve(scaled, (target.T / spread).T).T / spread).T
