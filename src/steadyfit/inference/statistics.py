"""Numbers for comparing fits. They describe the selected model, on the rows that it did not reject."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.inference.rows import rejected_rows
from steadyfit.inference.submodel import Submodel
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Squared
from steadyfit.support.arrays import Floats
from steadyfit.tune.estimate import Estimate


def fit_statistics(estimate: Estimate, given: Uncertainty, rows: dict[str, Floats], scale: float) -> dict[str, float]:
    """`rows` is from `judge_rows`, and `scale` is the reported one."""
    pilot, model = estimate.pilot, estimate.model
    sample, family, loss = model.sample, model.options.family, model.options.method.loss
    if not family.linear and family.has_scale:
        family = family.with_scale(scale)
    kept = 1.0 * ~(rejected_rows(rows) & loss.models_centre)
    y, weights = sample.y, _absolute_weights(estimate) * kept
    offset = np.zeros(len(y)) if sample.offset is None else sample.offset

    def predictor(theta: Floats) -> Floats:
        return model.design.matrix @ theta * pilot.scale + model.shift + offset

    def misfit(eta: Floats) -> float:
        return float(weights @ (family.half_deviance(y, eta) if loss.models_centre else loss.value(y - eta)))

    eta = predictor(estimate.theta)
    quasi_likelihood = cic = np.nan
    if loss.models_centre:
        quasi_likelihood = float(weights @ family.saturated(y)) - misfit(eta)
        mean, deviation, gain = replace(family, dispersion=1.0).moments(predictor(_independent(estimate, weights)))
        dispersion = weights @ ((y - mean) / deviation) ** 2 / (model.counts @ kept)
        moves = model.design.layout.expand(sample.x, sample.indices, given.slots) @ given.plain_root
        cic = float((weights * gain**2) @ np.vecdot(moves, moves) / max(dispersion, 1e-300))
    df = _effective_df(estimate)
    return {
        "r_squared": 1 - misfit(eta) / _least(lambda level: misfit(level + offset), eta - offset, family.unit),
        "qic": 2 * (cic - quasi_likelihood),
        "qicu": 2 * (df - quasi_likelihood),
        "cic": cic,
        "quasi_likelihood": quasi_likelihood,
        "effective_df": df,
    }


def _absolute_weights(estimate: Estimate) -> Floats:
    """Repeats, trials and precisions as they are, and sampling weights with a mean of one."""
    sample, counts = estimate.model.sample, estimate.model.counts
    if sample.weights is None:
        return counts
    sampling = sample.weights / counts / (1.0 if sample.precisions is None else sample.precisions)
    return sample.weights / np.average(sampling, weights=counts)


def _independent(estimate: Estimate, weights: Floats) -> Floats:
    """The same columns fitted with independent rows, at which Pan's criterion takes the information."""
    pilot, theta = estimate.pilot, estimate.theta
    if pilot.equation.precision.diagonal:
        return theta
    precision = Precision(estimate.model.clusters, weights / weights.mean())
    equation = replace(pilot.equation, precision=precision, loss=Squared(), leverage=None)
    return Submodel.solved(replace(pilot, equation=equation), np.union1d(0, np.flatnonzero(theta)), theta).whole_theta


def _least(misfit: Callable[[float], float], predictors: Floats, unit: float) -> float:
    """The misfit of the best constant, which lies near the fit's own predictors."""
    from scipy.optimize import minimize_scalar

    centre, span = predictors.mean(), np.ptp(predictors)
    best = minimize_scalar(lambda step: misfit(centre + step * (span or unit)), bracket=(0.0, 0.01))
    return max(float(best.fun), 1e-300)


def _effective_df(estimate: Estimate) -> float:
    """The coefficients in use. If shrunk or smoothed, the trace of the map from responses to fitted values."""
    step = estimate.steps[estimate.chosen]
    shrinkage = 0.0 if np.isnan(step.freedom) else 1 + np.count_nonzero(step.theta[1:]) - step.freedom
    return 1 + estimate.model.design.freedom(1 + np.flatnonzero(estimate.theta[1:])) - float(shrinkage)
