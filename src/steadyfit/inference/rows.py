"""What the fit made of each row."""

import numpy as np

from steadyfit.methods.robust import trust as rules
from steadyfit.methods.robust.reweighting import local_scale
from steadyfit.parts.scales import trimmed_scale
from steadyfit.support.arrays import Floats
from steadyfit.tune.estimate import Estimate


def judge_rows(estimate: Estimate) -> dict[str, Floats]:
    """The columns of `Fit.diagnostics`, in the sample's order."""
    pilot, model = estimate.pilot, estimate.model
    y, offset = model.sample.y, model.sample.offset
    state = pilot.equation.at(model.design.matrix @ estimate.theta)
    fitted = model.options.family.link.inverse(
        state.eta * pilot.scale + model.shift + (0.0 if offset is None else offset)
    )
    trust, weight, leverage = model.options.method.row_weights(pilot, state, int(np.count_nonzero(estimate.theta)))
    return {
        "fitted": fitted,
        "residual": y - fitted,
        "weight": weight,
        "leverage_weight": np.ones(len(y)) if leverage is None else leverage,
        "outlier": trust < rules.OUTLIER_TRUST,
        "standardized_residual": state.residual,
        "distance": np.sqrt(model.distances.squared),
    }


def even_spread(estimate: Estimate, rows: dict[str, Floats]) -> bool:
    """False if the size of an additive error clearly depends on something known about its row."""
    model = estimate.model
    if not estimate.pilot.equation.linear:
        return False
    standardized = rows["residual"] / trimmed_scale(rows["residual"], 0, model.floor)
    return bool(
        local_scale(model, rows["fitted"], estimate.theta != 0, standardized, ~model.distances.far).max() < 1.25
    )
