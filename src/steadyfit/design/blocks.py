"""Blocks: runs of coefficients that share one recipe. Each makes its own columns, groups and map to the data's units.

Covariate 0 is the intercept, and covariate j is column j - 1 of `x`. Term -1 is the intercept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steadyfit.parts.bases import LearnedBasis
from steadyfit.support.arrays import Floats, Ints

if TYPE_CHECKING:
    from steadyfit.design.standardizer import Standardizer

Indices = Mapping[str, Floats]  # The variables that curves are functions of, by name.
Known = dict[object, Floats]  # Basis values that blocks share.


class Block:
    """Each array has an entry for each coefficient. Function 0 is the constant."""

    covariate: Ints
    factor: Ints  # The covariate that the column is a multiple of: its own, or the intercept.
    term: Ints
    function: Ints

    def multipliers(self, x: Floats, indices: Indices, wanted: Ints, known: Known) -> Floats | float:
        """What multiplies the `factor` in each `wanted` column."""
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
        self.factor = self.covariate

    def multipliers(self, x: Floats, indices: Indices, wanted: Ints, known: Known) -> float:
        return 1.0

    def names(self, covariates: Sequence[str]) -> list[str]:
        return list(covariates)

    def standardize(self, into: "Standardizer", slots: slice) -> None:
        into.write_covariates()


@dataclass(eq=False)
class Curves(Block):
    """The varying parts of one term: each of its covariates times each function of the model's index."""

    owner: int
    covariates: tuple[int, ...]
    index: str
    basis: LearnedBasis
    levels: tuple[str, ...] | None = None  # Of a categorical index.
    limit: int | None = None  # Only this many functions.

    labels: ClassVar = ("constant", "varying")  # Of the term, without and with its curve.
    shares_baseline: ClassVar = True  # The intercept has a curve in the same basis.

    def __post_init__(self) -> None:
        self.size = self.basis.baseline_size if self.owner < 0 else self.basis.size
        self.size = min(self.size, self.limit or self.size)
        self.covariate = self.factor = np.repeat(self.covariates, self.size)
        self.function = np.arange(len(self.covariate)) % self.size + 1
        self.term = np.full(len(self.covariate), self.owner)

    def index_values(self, x: Floats, indices: Indices) -> Floats:
        return indices[self.index]

    def functions(self, x: Floats, indices: Indices, count: int, known: Known) -> Floats:
        """Rows x the first `count` functions."""
        if (key := (self.index, id(self.basis))) not in known or known[key].shape[1] < count:
            values = self.index_values(x, indices)
            values = np.where(np.isnan(values), self.basis.low, values)  # Incomplete new rows are blanked later.
            known[key] = np.asfortranarray(self.basis(values, count))
        return known[key][:, :count]

    def multipliers(self, x: Floats, indices: Indices, wanted: Ints, known: Known) -> Floats:
        return self.functions(x, indices, self.function[wanted].max(), known)[:, self.function[wanted] - 1]

    def drawn(self, grid: Floats) -> Floats:
        """Grid x (the constant and the functions): what multiplies one covariate's coefficients along its curve."""
        return np.column_stack((np.ones(len(grid)), self.basis(grid, self.size)))

    def names(self, covariates: Sequence[str]) -> list[str]:
        labels = self.basis.column_labels(self.index, self.levels)[: self.size]
        return [f"{covariates[covariate]}:{label}" for covariate in self.covariates for label in labels]

    def standardize(self, into: "Standardizer", slots: slice) -> None:
        if not (into.centre_products and self.shares_baseline):
            # Centring needs a baseline, and single columns are selected as the user reads them.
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


class OwnCurves(Curves):
    """`s(u, by=x)`: the term's covariates times functions of an index of its own."""

    shares_baseline = False

    def names(self, covariates: Sequence[str]) -> list[str]:
        return [f"{covariates[own]}[{number}]" for own, number in zip(self.covariate, self.function, strict=True)]


class Bend(OwnCurves):
    """`s(x)`: functions of the covariate itself, which are added to its straight line."""

    labels = ("linear", "nonlinear")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.factor = 0 * self.covariate

    def index_values(self, x: Floats, indices: Indices) -> Floats:
        return x[:, self.covariates[0] - 1]

    def drawn(self, grid: Floats) -> Floats:
        """The line passes through zero at the covariate's mean, so the whole curve has a mean of zero."""
        return np.column_stack((grid - self.basis.origin, self.basis(grid, self.size)))
