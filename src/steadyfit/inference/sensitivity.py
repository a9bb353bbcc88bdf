"""The same terms with and without the row weights, and whether the two answers differ by more than chance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from steadyfit.inference.submodel import Submodel
from steadyfit.methods.choice import choose_method
from steadyfit.model.model import Model
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.tune.estimate import Estimate

# A model with up to this many columns is compared whole. A larger one adds this many groups to the selected.
_WHOLE_MODEL, _ADDED_GROUPS = 60, 10
# A difference is material if it is this unlikely by chance in any column, and this many standard errors.
_CHANCE, _ERRORS = 0.01, 2.0
# For central rows the statistic is about the root of their number at most, so fewer than this cannot reach that.
_FEWEST_REJECTED = 5


@dataclass(frozen=True, eq=False)
class Sensitivity:
    slots: Ints
    robust: Floats
    classical: Floats
    p_value: Floats
    material: Ints  # The slots whose two answers differ materially.


def may_matter(model: Model, rejected: Flags) -> bool:
    """Whether these rows are enough, or far enough out in the covariates, to make a material difference."""
    return model.counts[rejected].sum() >= _FEWEST_REJECTED or not model.distances.within(0.999)[rejected].all()


def compare(estimate: Estimate, rows: dict[str, Floats]) -> Sensitivity:
    """`rows` is what `judge_rows` gave."""
    pilot, model = estimate.pilot, estimate.model
    design, support = model.design, _compared_groups(estimate, rows)
    robust = Submodel.solved(pilot, np.flatnonzero(design.groups.spread(support)), estimate.theta)
    method = choose_method("squared", model.options.family)
    if method == model.options.method:
        classical = robust
    else:
        plain_model = replace(model, options=replace(model.options, method=method))
        structure = pilot.correlation.name if pilot.correlation.note else None
        plain = method.iterate(plain_model, robust.whole_theta * pilot.scale, support, True, structure=structure)
        classical = Submodel(plain, robust.columns, plain.near[robust.columns], plain.state)
    slots, fits = robust.to_coef[0], (robust, classical)
    one, other = (fit.to_coef[1] @ fit.theta + (slots == 0) * model.shift for fit in fits)
    if not (robust.has_errors and classical.has_errors):
        return Sensitivity(slots, one, other, np.full(len(slots), np.nan), slots[:0])
    squares = robust.sandwich.variances_beside(classical.sandwich, robust.to_coef[1], classical.to_coef[1])
    # Two fits that agree within the solver's tolerance have no difference to test.
    (errors, noise), gap = np.maximum(np.sqrt(squares), 1e-300), np.abs(one - other)
    units = model.counts.sum() if model.sample.independent else model.units.count
    p_value = np.where(gap <= 1e-3 * errors, 1.0, 2 * special.stdtr(units - 1, -gap / noise))
    # Errors on one side always move the intercept. That is no finding, unless the intercept is the whole model.
    effects = (design.layout.term[slots] >= 0) | (len(model.sample.terms) == 0)
    material = effects & (p_value * effects.sum() < _CHANCE) & (gap > _ERRORS * errors)
    return Sensitivity(slots, one, other, p_value, slots[material])


def _compared_groups(estimate: Estimate, rows: dict[str, Floats]) -> Flags:
    """The selected ones, and those that the lost weight may have kept out."""
    model = estimate.model
    groups, matrix, n_rows = model.design.groups, model.design.matrix, estimate.pilot.counted_rows
    support = groups.support(estimate.theta)
    if matrix.shape[1] <= min(_WHOLE_MODEL, n_rows / 2):
        return np.ones_like(support)
    lost = model.times_weights((1 - rows["weight"] * rows["leverage_weight"]) * np.sign(rows["residual"]))
    pulls = np.where(support, 0.0, groups.total((lost @ matrix) ** 2) / groups.sizes)
    added = np.argsort(-pulls, kind="stable")[:_ADDED_GROUPS]
    room = min(_WHOLE_MODEL, n_rows / 4 - groups.sizes[support].sum())
    support[added[(pulls[added] > 0) & (np.cumsum(groups.sizes[added]) <= room)]] = True
    return support
