"""Errors and influence that take the selected model as given."""

import numpy as np

from steadyfit.inference.submodel import Submodel
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.support.arrays import Floats
from steadyfit.tune.baseline import baseline_constraint
from steadyfit.tune.estimate import Estimate


def assess(estimate: Estimate) -> tuple[Uncertainty, Floats]:
    """The coefficients' uncertainty, and each unit's Cook's distance."""
    pilot, model, theta = estimate.pilot, estimate.model, estimate.theta
    design = model.design
    support = estimate.support
    # A curve's level is uncertain even where the penalty has set it to zero.
    levels = np.isin(design.group_term, design.group_term[support & design.group_varies]) & ~design.group_varies
    used = design.groups.spread(support | (levels & model.options.grouped))
    directions = baseline_constraint(model, 1.0 * used) if estimate.flat_baseline else None
    columns = np.flatnonzero(used if directions is None else directions.any(axis=1))
    mixing = None if directions is None else directions[columns]
    fitted = Submodel(pilot, columns, theta[columns], pilot.equation.at(design.matrix @ theta), mixing=mixing)
    slots, to_coef = fitted.to_coef
    baseline = design.layout.baseline
    free = to_coef.any(axis=1) & ~(estimate.flat_baseline & (slots >= baseline.start) & (slots < baseline.stop))
    uncertainty = fitted.uncertainty(slots[free], to_coef[free])
    if not fitted.has_errors:
        return uncertainty, np.full(model.units.count, np.nan)
    return uncertainty, fitted.sandwich.cooks_distances(fitted.dispersion)
