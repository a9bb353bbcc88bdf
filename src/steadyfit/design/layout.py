"""The model's coefficients in the data's own units, block after block."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from steadyfit.data.sample import Term
from steadyfit.design.blocks import Block, Constants, Curves, Indices
from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Layout:
    """The constants come first, then the intercept's curve, then the terms'. A slot is a coefficient's place."""

    blocks: tuple[Block, ...]
    lower_terms: tuple[tuple[int, ...], ...] = ()  # For each term, those that it brings.

    @classmethod
    def of(cls, terms: Sequence[Term], curves: Sequence[Curves] = ()) -> "Layout":
        sizes = [1, *(len(term.columns) for term in terms)]
        return cls(
            (Constants(np.repeat(np.arange(-1, len(terms)), sizes)), *curves), tuple(term.lower for term in terms)
        )

    @cached_property
    def placed(self) -> list[tuple[Block, slice]]:
        ends = accumulate((len(block.term) for block in self.blocks), initial=0)
        return [(block, slice(*span)) for block, span in zip(self.blocks, pairwise(ends), strict=True)]

    @cached_property
    def covariate(self) -> Ints:
        return np.concatenate([block.covariate for block in self.blocks])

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
        """Of the intercept's curve."""
        return self.curve_blocks[0].basis if self.curve_blocks else None

    @property
    def baseline(self) -> slice:
        """The slots of the intercept's curve."""
        return self.placed[1][1] if self.curve_blocks else slice(0, 0)

    @property
    def varying(self) -> Ints:
        """The covariates that have a curve."""
        return np.unique(self.covariate[self.function > 0])

    def expand(self, x: Floats, indices: Indices, wanted: Ints) -> Floats:
        """The columns that multiply the coefficients in the increasing slots `wanted`."""
        covariate, known = self.covariate[wanted], dict[object, Floats]()
        columns = np.ones((len(x), len(wanted)), order="F")
        columns[:, covariate > 0] = x[:, covariate[covariate > 0] - 1]
        for block, slots in self.placed:
            first, last = np.searchsorted(wanted, (slots.start, slots.stop))
            if last > first:
                columns[:, first:last] *= block.multipliers(indices, wanted[first:last] - slots.start, known)
        return columns

    def predictor(self, x: Floats, indices: Indices, coef: Floats) -> Floats:
        """The linear predictor for one vector of coefficients, or for each column of several."""
        wanted = np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))
        return self.expand(x, indices, wanted) @ coef[wanted]

    def functions(self, index: Floats) -> Floats:
        """The constant and the basis functions, at these index values."""
        assert self.basis is not None
        return np.column_stack((np.ones(len(index)), self.basis(index)))

    def curves(self, coef: Floats, index: Floats) -> Floats:
        """Covariates x index values: each covariate's coefficient at each."""
        table = np.zeros((self.n_covariates, 1 + self.function.max()))
        table[self.covariate, self.function] = coef
        return table @ self.functions(index).T

    def names(self, column_names: Sequence[str]) -> list[str]:
        covariates = ["Intercept", *column_names]
        return [name for block in self.blocks for name in block.names(covariates)]
