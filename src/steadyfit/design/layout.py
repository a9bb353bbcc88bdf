"""The model's coefficients in the data's own units, block after block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from steadyfit.data.sample import Term
from steadyfit.design.blocks import Block, Constants, Curves, Indices, Known
from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Layout:
    """The constants come first, then the intercept's curve, then the terms'. A slot is a coefficient's place."""

    blocks: tuple[Block, ...]
    lower_terms: tuple[tuple[int, ...], ...] = ()  # For each term, those that it brings.
    # For each covariate, the slot of its constant coefficient: its own, another term's, or none (-1).
    constant_slots: tuple[int, ...] = ()

    @classmethod
    def of(cls, terms: Sequence[Term], curves: Sequence[Curves] = ()) -> "Layout":
        sizes = [1, *(len(term.columns) for term in terms)]
        columns = (column for term in terms for column in (term.curve.constants if term.curve else term.columns))
        return cls(
            (Constants(np.repeat(np.arange(-1, len(terms)), sizes)), *curves),
            tuple(term.lower for term in terms),
            (0, *(column + 1 or -1 for column in columns)),
        )

    def limited(self, sizes: Mapping[int, int]) -> tuple["Layout", Ints]:
        """With only so many functions in these terms' curves, and the slots that remain."""
        if not sizes:
            return self, np.arange(len(self.term))
        curves = [replace(block, limit=sizes.get(block.owner)) for block in self.curve_blocks]
        limits = np.repeat([0, *(block.size for block in curves)], [len(block.term) for block in self.blocks])
        return replace(self, blocks=(self.blocks[0], *curves)), np.flatnonzero(self.function <= limits)

    @cached_property
    def placed(self) -> list[tuple[Block, slice]]:
        ends = accumulate((len(block.term) for block in self.blocks), initial=0)
        return [(block, slice(*span)) for block, span in zip(self.blocks, pairwise(ends), strict=True)]

    @cached_property
    def covariate(self) -> Ints:
        return np.concatenate([block.covariate for block in self.blocks])

    @cached_property
    def factor(self) -> Ints:
        return np.concatenate([block.factor for block in self.blocks])

    @cached_property
    def term(self) -> Ints:
        return np.concatenate([block.term for block in self.blocks])

    @cached_property
    def function(self) -> Ints:
        return np.concatenate([block.function for block in self.blocks])

    @property
    def n_covariates(self) -> int:
        return len(self.blocks[0].term)

    @cached_property
    def curve_blocks(self) -> list[Curves]:
        return [block for block in self.blocks if isinstance(block, Curves)]

    @property
    def basis(self) -> LearnedBasis | None:
        """Of the intercept's curve, which a model has if it has an index."""
        return next((block.basis for block in self.curve_blocks[:1] if block.owner < 0), None)

    @property
    def baseline(self) -> slice:
        """The slots of the intercept's curve."""
        return slice(0, 0) if self.basis is None else self.placed[1][1]

    @cached_property
    def curve_of(self) -> dict[int, tuple[Curves, int]]:
        """For each covariate that has a curve, its block and the first of its slots."""
        return {
            covariate: (block, slots.start + number * block.size)
            for block, slots in self.placed
            if isinstance(block, Curves)
            for number, covariate in enumerate(block.covariates)
        }

    @cached_property
    def penalized(self) -> Flags:
        """The slots that have a roughness penalty."""
        kinds = [False, *(block.basis.penalized for block in self.curve_blocks)]
        return np.repeat(kinds, [len(block.term) for block in self.blocks])

    @cached_property
    def unused(self) -> Ints:
        """The constant slots of covariates whose constant is another term's, or that have none."""
        return np.flatnonzero(np.array(self.constant_slots) != np.arange(len(self.constant_slots)))

    @cached_property
    def constant_terms(self) -> Ints:
        """For each term, and last for the intercept, the term that has its constant part: nearly always itself."""
        terms = np.r_[np.arange(self.term.max() + 1), -1]
        for covariate in self.unused:
            if (holder := self.constant_slots[covariate]) >= 0:
                terms[self.term[covariate]] = self.term[holder]
        return terms

    def expand(self, x: Floats, indices: Indices, wanted: Ints) -> Floats:
        """The columns that multiply the coefficients in the increasing slots `wanted`."""
        covariate, known = self.factor[wanted], Known()
        columns = np.ones((len(x), len(wanted)), order="F")
        columns[:, covariate > 0] = x[:, covariate[covariate > 0] - 1]
        for block, slots in self.placed:
            first, last = np.searchsorted(wanted, (slots.start, slots.stop))
            if last > first:
                columns[:, first:last] *= block.multipliers(x, indices, wanted[first:last] - slots.start, known)
        return columns

    def predictor(self, x: Floats, indices: Indices, coef: Floats) -> Floats:
        """The linear predictor for one vector of coefficients, or for each column of several."""
        wanted = np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))
        return self.expand(x, indices, wanted) @ coef[wanted]

    def along(self, covariate: int, grid: Floats) -> tuple[Ints, Floats]:
        """The slots of a covariate's curve, and grid x slots: what multiplies them. Without a curve it is flat."""
        if covariate not in self.curve_of:
            return np.array([covariate]), np.ones((len(grid), 1))
        (block, start), first = self.curve_of[covariate], int(self.constant_slots[covariate] != covariate)
        return np.r_[covariate, start : start + block.size][first:], block.drawn(grid)[:, first:]

    def names(self, column_names: Sequence[str]) -> list[str]:
        covariates = ["Intercept", *column_names]
        return [name for block in self.blocks for name in block.names(covariates)]
