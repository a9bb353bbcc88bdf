"""What the fit made of each row."""

import numpy as np

from steadyfit.support.arrays import Flags, Floats
from steadyfit.tune.estimate import Estimate

# A row that keeps less than this share of its weight is rejected.
REJECTED = 0.5


def judge_rows(estimate: Estimate) -> dict[str, Floats]:
    """The columns of `Fit.diagnostics`, in the sample's order. The distance is there if the method has measured it."""
    pilot, model = estimate.pilot, estimate.model
    y, offset = model.sample.y, model.sample.offset
    state = pilot.equation.at(model.design.matrix @ estimate.theta)
    fitted = model.options.family.link.inverse(
        state.eta * pilot.scale + model.shift + (0.0 if offset is None else offset)
    )
    trust, weight, leverage = model.options.method.row_weights(pilot, state, estimate.n_fitted)
    precisions = model.sample.precisions
    if precisions is not None and not model.options.family.unit_dispersion:
        precisions = precisions / np.average(precisions, weights=model.counts)
    measured = {} if pilot.trust is None else {"distance": np.sqrt(model.distances.squared)}
    return {
        "fitted": fitted,
        "residual": y - fitted,
        "weight": weight,
        "leverage_weight": np.ones(len(y)) if leverage is None else leverage,
        "outlier": trust < REJECTED,
        "standardized_residual": state.residual * (1.0 if precisions is None else np.sqrt(precisions)),
        **measured,
    }


def rejected_rows(rows: dict[str, Floats]) -> Flags:
    """For the residual or for the covariates. The classical fit flags outliers, but rejects none."""
    outliers = rows["outlier"] & (rows["weight"] < 1)
    return outliers | (rows["leverage_weight"] < REJECTED)


def weight_lost(estimate: Estimate, rows: dict[str, Floats]) -> float:
    """The share of all weight, whether rows were rejected or weighed down for heavy tails."""
    kept = rows["weight"] * rows["leverage_weight"]
    return float(np.average(1 - kept.clip(0, 1), weights=estimate.model.weights))
