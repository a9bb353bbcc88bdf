"""Blocks: runs of coefficients that share one recipe. Each makes its own columns, groups and map to the data's units.

Covariate 0 is the intercept, and covariate j is column j - 1 of `x`. Term -1 is the intercept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Floats, Ints

if TYPE_CHECKING:
    from steadyfit.design.standardizer import Standardizer

Indices = Mapping[str, Floats]  # The variables that curves are functions of, by name.


class Block:
    """`covariate`, `term` and `function` have an entry for each coefficient. Function 0 is the constant."""

    covariate: Ints
    term: Ints
    function: Ints

    def multipliers(self, indices: Indices, wanted: Ints, known: dict[object, Floats]) -> Floats | float:
        """What multiplies the covariate in each `wanted` column. Blocks share their basis values through `known`."""
        raise NotImplementedError

    def names(self, covariates: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def standardize(self, into: "Standardizer", slots: slice) -> None:
        """Write the standardized columns, and say how their coefficients map back to the data's units."""
        raise NotImplementedError


class Constants(Block):
    """One coefficient for each covariate: slopes, and the levels of factors."""

    def __init__(self, term: Ints) -> None:
        self.term, self.covariate, self.function = term, np.arange(len(term)), np.zeros(len(term), dtype=int)

    def multipliers(self, indices: Indices, wanted: Ints, known: dict[object, Floats]) -> float:
        return 1.0

    def names(self, covariates: Sequence[str]) -> list[str]:
        return list(covariates)

    def standardize(self, into: "Standardizer", slots: slice) -> None:
        into.write_covariates()


@dataclass(eq=False)
class Curves(Block):
    """The varying parts of one term: each of its covariates times each function of an index."""

    owner: int
    covariates: tuple[int, ...]
    index: str
    basis: LearnedBasis
    levels: tuple[str, ...] | None = None  # Of a categorical index.

    def __post_init__(self) -> None:
        self.size = self.basis.baseline_size if self.owner < 0 else self.basis.size
        self.covariate = np.repeat(self.covariates, self.size)
        self.function = np.arange(len(self.covariate)) % self.size + 1
        self.term = np.full(len(self.covariate), self.owner)

    def multipliers(self, indices: Indices, wanted: Ints, known: dict[object, Floats]) -> Floats:
        if (key := (self.index, self.basis)) not in known:
            known[key] = self.basis(indices[self.index])
        return known[key][:, self.function[wanted] - 1]

    def names(self, covariates: Sequence[str]) -> list[str]:
        labels = self.basis.column_labels(self.index, self.levels)[: self.size]
        return [f"{covariates[covariate]}:{label}" for covariate in self.covariates for label in labels]

    def standardize(self, into: "Standardizer", slots: slice) -> None:
        if not into.centre_products:
            # Single columns are selected as the user reads them, so the products are of the raw values.
            return into.write_plain(into.layout.expand(into.x, into.indices, np.r_[slots]), slots, robust=False)
        # Centred covariates times centred functions: no selection then depends on a covariate's origin.
        functions, means, spreads, baseline = into.centred_functions(self, slots)
        own, function = np.r_[slots], self.function - 1
        for place, covariate in zip(own[:: self.size], self.covariates, strict=True):
            out = into.matrix[:, place : place + self.size]
            np.multiply(functions[:, : self.size], into.matrix[:, covariate, None], out=out)
        # (x - center) (f - mean) / (scale spread), multiplied out.
        unit, center = 1 / (into.scale[self.covariate] * spreads[function]), into.center[self.covariate]
        into.contribute(own, own, unit)
        into.contribute(self.covariate, own, -unit * means[function])
        into.contribute(baseline + function, own, -unit * center)
        into.contribute(0 * own, own, unit * center * means[function])
