"""What the fit made of each row."""

from typing import NamedTuple

import numpy as np

from steadyfit.methods.robust import trust as rules
from steadyfit.methods.robust.reweighting import local_scale
from steadyfit.parts.losses import Huber, Quantile
from steadyfit.parts.scales import median, trimmed_scale
from steadyfit.select.estimate import Estimate
from steadyfit.support.arrays import Flags, Floats


class RowVerdicts(NamedTuple):
    fitted: Floats
    residual: Floats
    weight: Floats
    leverage_weight: Floats
    outlier: Flags
    standardized_residual: Floats
    distance: Floats  # Robust Mahalanobis distance in the continuous covariates.


def judge_rows(estimate: Estimate) -> RowVerdicts:
    model = estimate.model
    options, setting, nuisance, y = model.options, model.setting, model.pilot.nuisance, model.sample.y
    family, n_fitted = options.family, int(np.count_nonzero(estimate.theta))
    state = model.problem.equation.at(setting.matrix @ estimate.theta)
    eta = state.eta * nuisance.scale + model.shift + (0.0 if model.sample.offset is None else model.sample.offset)
    fitted, standardized = family.mean(eta), state.residual

    if nuisance.trust is not None:
        trust, weight = nuisance.trust, nuisance.trust * nuisance.subject_weight
    else:
        if family.linear:
            # A robust yardstick, so that outliers cannot hide behind a classical scale that they inflated.
            centered = standardized - median(standardized)
            sizes = np.abs(centered) / trimmed_scale(centered, n_fitted, setting.floor / nuisance.scale)
        else:
            binary = family.response == "binary"
            sizes = (rules.binary_sizes(y, eta) if binary else rules.count_sizes(y, fitted, n_fitted))[0]
        loss = Huber(1.0) if isinstance(options.loss, Quantile) else options.loss
        size = np.maximum(np.abs(standardized), 1e-12)
        trust, weight = rules.trust_of(sizes), loss.score(size) / size
    leverage = model.pilot.guard if options.reweighted and options.leverage else nuisance.leverage
    leverage = np.ones(len(y)) if leverage is None else leverage
    outlier, distance = trust < rules.OUTLIER_TRUST, np.sqrt(setting.distances.squared)
    return RowVerdicts(fitted, y - fitted, weight, leverage, outlier, standardized, distance)


def even_spread(estimate: Estimate, verdicts: RowVerdicts) -> bool:
    """False if the size of a Gaussian error clearly depends on something known about its row."""
    setting = estimate.model.setting
    if not setting.family.linear:
        return False
    standardized = verdicts.residual / trimmed_scale(verdicts.residual, 0, setting.floor)
    local = local_scale(setting, verdicts.fitted, estimate.theta != 0, standardized, ~setting.distances.far)
    return bool(local.max() < 1.25)
