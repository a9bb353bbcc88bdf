"""Double selection: the columns that explain the response, and for each term those that explain the term."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import special

from steadyfit.inference.submodel import Submodel
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.select.search import selected
from steadyfit.support.arrays import Flags, Floats, Ints

# How many columns of pure noise each side lets in, on average. On the response's side they soak up real effects and
# shrink the residuals; on the term's side they only cost width.
_NOISE_FOR_RESPONSE, _NOISE_FOR_TERM = 0.25, 1.0
_CANDIDATES = 30
_BATCH_VALUES = 1 << 22


class _Whitened:
    """The design in the metric of a fit, where the equation is least squares."""

    def __init__(self, base: Submodel) -> None:
        equation, state = base.pilot.equation, base.state
        roots = np.ones(len(state.eta)) if equation.leverage is None else np.sqrt(equation.leverage)
        factors = roots if state.gain is None else roots * state.gain
        self.matrix = np.asfortranarray(equation.precision.whiten(base.pilot.model.design.matrix * factors[:, None]))
        self.residual = equation.precision.whiten(equation.psi(state) * roots)
        self.basis = self.basis_of(base.columns)
        lengths, inside = np.vecdot(self.matrix.T, self.matrix.T), self.basis.T @ self.matrix
        left = lengths - np.vecdot(inside.T, inside.T)
        # One over each column's squared length outside the fit's own columns; zero if it lies among them.
        self.novelty = 1 / np.where(left > 1e-9 * lengths, left, np.inf)

    def basis_of(self, columns: Ints) -> Floats:
        return np.linalg.qr(self.matrix[:, columns])[0]

    def outside(self, columns: Ints, basis: Floats) -> Floats:
        part = self.matrix[:, columns]
        return part - basis @ (basis.T @ part)


def response_model(pilot: Pilot, room: float) -> Submodel:
    """The strict selection, and then each group that stands out from noise, up to half of `room` columns."""
    groups = pilot.model.design.groups
    if groups.sizes[pilot.support].sum() > room:
        pilot = selected(pilot)
    support = pilot.support | (groups.factors == 0)
    base = Submodel.solved(pilot, np.flatnonzero(groups.spread(support)), pilot.near)
    while not support.all():
        white = _Whitened(base)
        variance = max(float(white.residual @ white.residual), 1e-300) / max(base.n_rows - base.width, 1.0)
        statistics = groups.total((white.residual @ white.matrix) ** 2 * white.novelty) / variance
        chances = np.where(support, 1.0, special.chdtrc(groups.sizes, statistics / pilot.excess))
        best = int(np.argmin(chances))
        if chances[best] > min(_NOISE_FOR_RESPONSE / len(chances), 0.15) or base.width + groups.sizes[best] > room / 2:
            break
        support[best] = True
        larger = Submodel.solved(pilot, np.flatnonzero(groups.spread(support)), base.whole_theta)
        if not larger.converged or is_separated(larger):
            break
        base = larger
    return base


def is_separated(fitted: Submodel) -> bool:
    """Whether every response is at a bound, and the fit predicts them all."""
    model = fitted.pilot.model
    at_bounds = np.isin(model.y, model.options.family.bounds).all()
    counted = fitted.pilot.equation.precision.independent_weights > 1e-3
    return bool(at_bounds and np.abs(fitted.state.residual[counted]).max() < 0.1)


def between_subjects(model: Model, clusters: Clusters) -> Flags:
    """The columns that never change within one of these subjects or clusters. For them those are the rows."""
    matrix = model.design.matrix
    if clusters.all_single:
        return np.zeros(matrix.shape[1], dtype=bool)
    later = np.flatnonzero(clusters.follows)
    return np.array([np.abs(column[later] - column[later - 1]).max() < 1e-9 for column in matrix.T])


class Controls:
    """For each term, the columns of a fit that estimates it. `base` is the response's model."""

    def __init__(self, base: Submodel, room: float) -> None:
        self._base, self._room = base, room
        design = base.pilot.model.design
        owners = design.layout.term[design.slots]
        self._order = np.argsort(owners, kind="stable")
        self._starts = np.searchsorted(owners[self._order], np.arange(len(base.pilot.model.sample.terms) + 1))
        model = base.pilot.model
        self._levels = [(level.count, between_subjects(model, level)) for level in model.levels]
        self._in_base = set(owners[base.columns].tolist())

    @cached_property
    def _white(self) -> _Whitened:
        return _Whitened(self._base)

    def of(self, terms: Ints) -> Iterator[tuple[int, Ints]]:
        """Terms without a column, all of theirs being redundant, are left out."""
        white, sizes = self._white, np.diff(self._starts)[terms]
        terms, sizes = terms[sizes > 0], sizes[sizes > 0]
        batches = np.cumsum(sizes) // max(_BATCH_VALUES // max(white.matrix.shape), 1)
        for batch in np.split(terms, np.flatnonzero(np.diff(batches)) + 1) if len(terms) else ():
            owns = [self._order[self._starts[term] : self._starts[term + 1]] for term in batch]
            bases = [
                white.basis_of(np.setdiff1d(self._base.columns, own)) if term in self._in_base else white.basis
                for term, own in zip(batch, owns, strict=True)
            ]
            targets = [_orthonormal(white.outside(own, basis)) for own, basis in zip(owns, bases, strict=True)]
            overlaps = (np.hstack(targets).T @ white.matrix) ** 2
            ends = np.cumsum([len(own) for own in owns])
            for term, own, basis, target, end in zip(batch, owns, bases, targets, ends, strict=True):
                merit = overlaps[end - len(own) : end].sum(axis=0) * white.novelty
                merit[own] = 0.0
                columns = np.union1d(self._base.columns, own)
                yield (
                    int(term),
                    np.union1d(columns, self._explaining(target, basis, merit, *self._limits(own, columns))),
                )

    def _limits(self, own: Ints, columns: Ints) -> tuple[float, float]:
        """The rows that a term has to spare beside `columns`, and how many more columns it can take."""
        n_rows, n_used, room = self._base.n_rows, len(columns), self._room
        for count, between in self._levels:
            if between[own].all():
                n_rows, n_used, room = count, int(between[columns].sum()), min(room, count / 2)
        return n_rows - n_used + len(own), min(max(room - n_used, 3), n_rows - n_used - 3)

    def _explaining(self, target: Floats, basis: Floats, merit: Floats, spare: float, most: float) -> Ints:
        """Forward selection for the columns `target`, among those with the most `merit` on their own."""
        size = target.shape[1]
        count = min(_CANDIDATES + 3 * size, np.count_nonzero(merit))
        if not count:
            return np.empty(0, dtype=int)
        candidates = np.argpartition(merit, -count)[-count:]
        block = np.hstack((target, self._white.outside(candidates, basis)))
        gram, chosen = block.T @ block, list[int]()
        least = 1e-9 * gram.diagonal()[size:]
        limit = special.chdtri(size, min(_NOISE_FOR_TERM / len(merit), 0.15))
        while len(chosen) < most:
            lengths = gram.diagonal()[size:]
            gains = (gram[:size, size:] ** 2).sum(axis=0) / np.where(lengths > least, lengths, np.inf)
            best, left = int(np.argmax(gains)), np.trace(gram[:size, :size])
            # A column that is the term itself in disguise would leave nothing to estimate it from.
            if gains[best] * (spare - len(chosen)) * size <= limit * left or gains[best] > left * (1 - 1e-9):
                break
            chosen.append(best)
            gram = gram - np.outer(gram[size + best], gram[size + best] / lengths[best])
        return candidates[chosen]


def _orthonormal(columns: Floats) -> Floats:
    if columns.shape[1] == 1:
        return columns / max(float(np.linalg.norm(columns)), 1e-150)
    return np.linalg.qr(columns)[0]
