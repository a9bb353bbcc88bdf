"""The standardized matrix of a layout, its penalty groups, and the map from its coefficients to the data's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steadyfit.design.bands import banded_form
from steadyfit.design.blocks import Indices
from steadyfit.design.hierarchy import Hierarchy, free_of_lower_terms, row_discounts
from steadyfit.design.layout import Layout
from steadyfit.design.rank import EXACT, ILL_CONDITIONED, novelty
from steadyfit.design.scaling import discount, equal_runs, orthonormalize, orthonormalize_banded
from steadyfit.design.standardizer import Standardizer
from steadyfit.solve.banded import Banded
from steadyfit.solve.columns import Matrix
from steadyfit.solve.equation import Equation
from steadyfit.solve.problem import Groups
from steadyfit.solve.sketch import Sketch
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.memory import require_memory


class Roughness(NamedTuple):
    """The roughness penalty, by column."""

    ridge: Floats  # In the equation's units. Zero for a column without penalty.
    excess: Floats  # The factor by which the bias is less certain than the ridge alone says.
    shares: Floats  # About how much of its unpenalized estimate is left: its degrees of freedom.

    def of(self, columns: Flags | Ints) -> "Roughness":
        return Roughness(*(values[columns] for values in self))


@dataclass(frozen=True, eq=False)
class Design:
    matrix: Floats
    groups: Groups
    layout: Layout
    slots: Ints  # For each column, its place in the layout.
    redundant: Ints  # Places that are combinations of others.
    ill_conditioned: Ints  # Redundant places that are nearly, but not exactly, combinations of others.
    to_units: Any  # Sparse, slots x columns: from the columns' coefficients to the layout's.
    grouped: bool
    margins: Hierarchy  # Between terms: an interaction or a power brings its lower terms.
    roughness: Roughness | None = None
    bands: Banded | None = None  # The layout's own columns, if they have this form.

    @cached_property
    def banded(self) -> Banded | None:
        return None if self.bands is None else self.bands @ self.to_units

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch(self.matrix)

    def matrix_for(self, equation: Equation) -> Matrix:
        """In the form in which this equation is quickest to solve without selection."""
        fits = self.bands is not None and equation.precision.diagonal and equation.loss.smooth
        return self.banded if fits else self.matrix

    @property
    def n_constants(self) -> int:
        """The leading columns, which involve no basis function."""
        return int(np.searchsorted(self.slots, self.layout.n_covariates))

    @cached_property
    def group_term(self) -> Ints:
        return self.layout.term[self.slots[self.groups.starts[:-1]]]

    @cached_property
    def group_varies(self) -> Flags:
        return self.layout.function[self.slots[self.groups.starts[:-1]]] > 0

    @property
    def baseline(self) -> Flags:
        """The columns of the intercept's curve."""
        return self.groups.spread(self.group_varies & (self.group_term < 0))

    @cached_property
    def parents(self) -> Ints:
        """For a varying part, the group of its constant part; for any other group, itself."""
        own, constants = np.arange(len(self.group_term)), self.group_term[~self.group_varies]
        holders = self.layout.constant_terms[self.group_term]
        found = np.searchsorted(constants, holders).clip(max=len(constants) - 1)
        return np.where(constants[found] == holders, found, own) if self.grouped else own

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """`margins`, and a varying part brings its constant part: a curve's average is not forced to zero."""
        return self.margins.with_parents(self.parents)

    def freedom(self, columns: Flags | Ints) -> float:
        """The effective degrees of freedom of these columns."""
        return float((np.ones(len(self.slots)) if self.roughness is None else self.roughness.shares)[columns].sum())

    def to_coef(self, theta: Floats) -> Floats:
        """A linear map, applied to a vector or to each column of a matrix."""
        return self.to_units @ theta + 0.0


def build_design(
    layout: Layout,
    x: Floats,
    indices: Indices,
    weights: Floats | None,
    term_factors: Floats,
    *,
    robust: bool,
    grouped: bool = True,
    rescale: bool = True,
    drop_redundant: bool = True,
    selects: bool = True,
    counts: Floats | None = None,
    sizes: Mapping[int, int] | None = None,
) -> Design:
    """`term_factors` multiplies each term's penalty level. With `rescale`, groups are made orthonormal.

    Unless something `selects` among them, a large factor's levels are spared that.
    `sizes` says for some terms how many of their curve's functions get a column.
    """
    whole, (layout, places) = layout, layout.limited(sizes or {})
    n_rows, n_slots = len(x), len(layout.term)
    remedy = "Let fewer terms vary, use a smaller basis, or use fewer rows."
    require_memory(1.5 * n_rows * n_slots, f"A model of {n_rows:,} rows and {n_slots:,} columns", remedy)
    columns = Standardizer(layout, x, indices, weights, robust, grouped, rescale, counts)
    matrix, to_units, varies = columns.matrix, columns.map_to_units(), layout.function > 0
    matrix[:, layout.unused] = 0.0
    # With centred covariates the baseline curve is a nuisance: it is judged after the terms are chosen.
    factors = np.where(layout.term < 0, varies & (not grouped), np.r_[term_factors, 0.0][layout.term])
    bands, shares = None, np.ones(n_slots)
    if drop_redundant:
        bands = banded_form(whole, x, indices, *(own[: layout.n_covariates] for own in (columns.center, columns.scale)))
        order = np.lexsort((factors > 0, layout.term >= 0))
        shares = novelty(matrix, order, None if bands is None else bands[:, places] @ to_units)
    slots = np.flatnonzero(shares > ILL_CONDITIONED)
    if len(slots) < n_slots:
        for place in np.flatnonzero(slots != np.arange(len(slots))):
            matrix[:, place] = matrix[:, slots[place]]
        matrix, to_units = matrix[:, : len(slots)], to_units[:, slots]

    labels = (2 * layout.term + varies)[slots] if grouped else slots
    starts = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, len(slots)]
    first = slots[starts[:-1]]
    margins = Hierarchy.of_terms(layout.lower_terms if grouped else (), layout.term[first], varies[first])
    groups = Groups(starts, np.sqrt(np.diff(starts)) * factors[first] * ~margins.brought(factors[first] == 0))
    discounts = row_discounts(matrix, groups, margins, columns.reach[slots])
    spared = not (selects or bands is None or layout.curve_blocks) and np.count_nonzero(groups.sizes > 1) == 1
    if rescale and not groups.all_single and not spared:
        covariates = np.where(shares[layout.covariate] > ILL_CONDITIONED, layout.covariate, 0)[slots]
        sources = np.searchsorted(slots, covariates)
        banded = None if bands is None else bands[:, places] @ to_units
        to_units = to_units @ _orthonormalize(matrix, banded, groups, weights, sources, columns.reach[covariates])
    if discounts:
        rows = discounts if weights is None else {group: weights * own for group, own in discounts.items()}
        to_units = to_units @ free_of_lower_terms(matrix, groups, margins, layout.term[first] < 0, rows, varies[first])
    # A column far from zero carries this relative error into its standardized values.
    rounding = 1e-15 * float(np.abs(columns.center / columns.scale).max())
    # A roughness penalty settles what the rows leave open.
    redundant = np.setdiff1d(np.flatnonzero((shares <= ILL_CONDITIONED) & ~layout.penalized), layout.unused)
    doubtful = redundant[shares[redundant] > EXACT + rounding]
    to_units = to_units if whole is layout else _placed(to_units, places, len(whole.term))
    used, redundant, doubtful = places[slots], places[redundant], places[doubtful]
    return Design(matrix, groups, whole, used, redundant, doubtful, to_units, grouped, margins, bands=bands)


def _placed(to_units: Any, places: Ints, n_slots: int) -> Any:
    from scipy import sparse

    own = to_units.tocsc()
    return sparse.csc_array((own.data, places[own.indices], own.indptr), shape=(n_slots, own.shape[1]))


def _orthonormalize(
    matrix: Floats, banded: Banded | None, groups: Groups, weights: Floats | None, sources: Ints, reach: Floats
) -> Any:
    """In place. Returns the block-diagonal map from the new coefficients to the old.

    Rows count less where a column's covariate, column `sources`, is beyond its `reach`. A basis function's own peak
    is no outlier.
    """
    from scipy import sparse

    ends = np.cumsum(groups.sizes**2)
    values, ones = np.ones(ends[-1]), np.ones(len(matrix)) if weights is None else weights
    # Backwards, so that a constant part is still as it was when its curves read their weights from it.
    for first, last in reversed(equal_runs(groups.sizes, len(matrix))):
        size, rows = groups.sizes[first], np.tile(ones, (last - first, 1))
        for g in np.arange(first, last) if np.isfinite(reach[groups.starts[first] : groups.starts[last]]).any() else ():
            part = slice(*groups.starts[g : g + 2])
            own, places = np.unique(sources[part], return_index=True)
            rows[g - first] *= discount(matrix[:, own], reach[part][places])
        part = slice(groups.starts[first], groups.starts[last])
        if banded is not None and last == first + 1 and size > 2 * len(banded.values):
            transform = orthonormalize_banded(matrix[:, part], banded[:, part], rows[0])
        else:
            transform = orthonormalize(matrix.T[part].reshape(last - first, size, -1).mT, rows)
        values[ends[first] - size**2 : ends[last - 1]] = transform.mT.ravel()
    rows_of_columns = groups.columns(groups.spread(np.arange(len(groups.sizes))))
    return sparse.csc_array((values, rows_of_columns, np.r_[0, np.cumsum(groups.spread(groups.sizes))]))
