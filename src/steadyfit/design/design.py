"""The standardized matrix of a sample, its groups, and the map from its coefficients to the data's units."""

from dataclasses import dataclass

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.layout import Layout
from steadyfit.design.redundancy import EXACT, ILL_CONDITIONED, novelty
from steadyfit.design.scaling import Scaling, discount, orthonormalize, standardize
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.memory import require_memory


@dataclass(frozen=True, eq=False)
class Design:
    matrix: Floats
    groups: Groups
    layout: Layout
    slots: Ints  # For each column, its place in the layout. Redundant places have no column.
    term_of_slot: Ints  # Position in `Sample.terms`, or -1 for the intercept.
    ill_conditioned: Ints  # Redundant places that are nearly, but not exactly, combinations of others.
    scaling: Scaling
    basis_scaling: Scaling | None  # None when products were standardized as columns of their own.
    rotations: list[tuple[slice, Floats]]

    @property
    def redundant(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.term_of_slot)), self.slots, assume_unique=True)

    @property
    def group_term(self) -> Ints:
        return self.term_of_slot[self.slots[self.groups.starts[:-1]]]

    @property
    def group_varies(self) -> Flags:
        return self.slots[self.groups.starts[:-1]] >= self.layout.n_covariates

    def to_coef(self, theta: Floats) -> Floats:
        """A linear map, applied to a vector or to each column of a matrix."""
        rotated = theta.reshape(len(theta), -1).copy()
        for part, rotation in self.rotations:
            rotated[part] = rotation @ rotated[part]
        coef = np.zeros((len(self.term_of_slot), rotated.shape[1]))
        coef[self.slots] = rotated
        center, scale, _ = self.scaling
        coef[1 : 1 + len(scale)] /= scale[:, None]
        coef[0] -= center @ coef[1 : 1 + len(scale)]
        if self.basis_scaling is not None:
            layout, others = self.layout, np.array(self.layout.varying[1:], dtype=int) - 1
            size, baseline, (means, spreads, _) = layout.basis_size, coef[layout.baseline], self.basis_scaling
            curves = coef[layout.baseline.stop :].reshape(len(others), size, coef.shape[1])
            baseline /= spreads[:, None]
            curves /= spreads[:size, None] * scale[others, None, None]
            baseline[:size] -= np.tensordot(center[others], curves, axes=1)
            coef[0] -= means @ baseline
            coef[others + 1] -= means[:size] @ curves
        return coef.reshape(len(coef), *theta.shape[1:]) + 0.0


def build_design(
    sample: Sample, layout: Layout, weights: Floats | None, keep: tuple[str, ...], grouped: bool, robust: bool
) -> Design:
    n_rows, n_slots, n_covariates = len(sample.y), len(layout.covariate), layout.n_covariates
    remedy = "Let fewer terms vary, use a smaller basis, or use fewer rows."
    require_memory(1.5 * n_rows * n_slots, f"A model of {n_rows:,} rows and {n_slots:,} columns", remedy)
    matrix = np.empty((n_rows, n_slots), order="F")
    matrix[:, 0] = 1.0
    basis_scaling = None
    if layout.basis is not None and not grouped:
        # Single columns are selected as the user reads them, so the products are of the raw values.
        raw = layout.expand(sample.x, sample.index, np.arange(1, n_slots))
        scaling = standardize(raw, matrix[:, 1:], weights, robust=False)
    else:
        scaling = standardize(sample.x, matrix[:, 1:n_covariates], weights, robust)
        if layout.basis is not None:
            basis_scaling = _fill_products(matrix, layout, sample, weights)

    term_of = np.full(n_covariates, -1)
    for number, term in enumerate(sample.terms):
        for column in term.columns:
            term_of[column + 1] = number
    term_of_slot, varies = term_of[layout.covariate], layout.function > 0
    kept = np.array([term.name in keep for term in sample.terms] + [False])[term_of_slot]
    # With centred covariates the baseline curve is a nuisance: it is judged after the terms are chosen.
    free = kept | ((term_of_slot < 0) & (grouped | ~varies))
    shares = novelty(matrix, np.lexsort((~free, term_of_slot >= 0)))
    slots = np.flatnonzero(shares > ILL_CONDITIONED)
    for place in np.flatnonzero(slots != np.arange(len(slots))):
        matrix[:, place] = matrix[:, slots[place]]
    matrix = matrix[:, : len(slots)]

    labels = (2 * term_of_slot + varies)[slots] if grouped else slots
    starts = np.r_[0, np.flatnonzero(np.diff(labels)) + 1, len(slots)]
    groups = Groups(starts, np.sqrt(np.diff(starts)) * ~free[slots[starts[:-1]]])
    rotations, reach = [], np.r_[np.inf, scaling.reach]
    for g in np.flatnonzero(groups.sizes > 1):
        part = slice(starts[g], starts[g + 1])
        # Outlying covariates are discounted. A basis function's own peak is no outlier.
        covariates = np.intersect1d(layout.covariate[slots[part]], slots)
        rows = np.ones(n_rows) if weights is None else weights
        if robust and len(covariates):
            rows = rows * discount(matrix[:, np.searchsorted(slots, covariates)], reach[covariates])
        rotations.append((part, rows))
    # Rotating comes last, since it changes the columns that the weights are read from.
    rotations = [(part, orthonormalize(matrix[:, part], rows)) for part, rows in rotations]
    doubtful = np.flatnonzero((shares <= ILL_CONDITIONED) & (shares > EXACT + _rounding(scaling)))
    return Design(matrix, groups, layout, slots, term_of_slot, doubtful, scaling, basis_scaling, rotations)


def _rounding(scaling: Scaling) -> float:
    """The relative error that a column far from zero carries into its standardized values."""
    return 1e-15 * float(np.abs(scaling.center / scaling.scale).max(initial=0.0))


def _fill_products(matrix: Floats, layout: Layout, sample: Sample, weights: Floats | None) -> Scaling:
    """Multiply centred covariates by centred functions, so that no selection depends on a covariate's origin."""
    assert layout.basis is not None and sample.index is not None
    functions = np.asfortranarray(layout.basis(sample.index))
    scaling = standardize(functions, functions, weights, robust=False)
    if layout.basis.means:
        scaling.center[:] = 0.0  # Already centred: rounding must not leak into a constant part of zero.
    matrix[:, layout.baseline], size = functions, layout.basis_size
    for number, covariate in enumerate(layout.varying[1:]):
        start = layout.baseline.stop + number * size
        np.multiply(functions[:, :size], matrix[:, covariate, None], out=matrix[:, start : start + size])
    return scaling
