"""The default estimator's second step: row weights, scale and correlation from a fit's residuals."""

import numpy as np

from steadyfit.arrays import Flags, Floats
from steadyfit.estimation.setting import Nuisance, Setting
from steadyfit.losses import Squared
from steadyfit.robust import trust as rules
from steadyfit.robust.scale import center_and_spread, trimmed_scale
from steadyfit.robust.start import held_out_residuals

_SCALE_ROWS = 3000


def reweigh(setting: Setting, theta: Floats, support: Flags, guard: Floats | None, core: Flags | None) -> Nuisance:
    """The equation's weights, scale and correlation, from the fit `theta`. A start passes its `core` rows."""
    eta, n_fitted = setting.matrix @ theta, int(setting.groups.sizes[support].sum())
    family, clusters = setting.family, setting.clusters
    weights, scale, slope_share = setting.weights, 1.0, 1.0
    subject_weight: Floats | float = 1.0
    if family.linear:
        judged, local = _judged_residuals(setting, eta, support, core)
        # A start has not seen the rows outside its core, so their own residuals overstate the noise.
        residuals = setting.y - eta if core is None else judged
        standardized = (residuals / local).clip(-1e6, 1e6)
        # With few rows the scale is itself uncertain, and honest residuals reach further.
        sizes = np.abs(judged / local).clip(max=1e6) / (1 + 2.5 / max(len(eta) - n_fitted, 1))
        trust = kept = rules.trust_of(sizes)
        variance = (trust * residuals) @ residuals / max(trust.sum() - n_fitted, 1.0)
        scale = max(float(np.sqrt(variance)), setting.floor)
    else:
        eta = eta + setting.offset
        standardized = ((setting.y - family.mean(eta)) / family.spread(eta)).clip(-1e6, 1e6)
        if family.response == "binary":
            sizes, kept = rules.binary_sizes(setting.y, eta)
            trust = rules.trust_of(sizes)
        else:
            sizes, overdispersion = rules.count_sizes(setting.y, family.mean(eta), n_fitted)
            trust = kept = rules.trust_of(sizes)
            standardized, weights = (
                standardized / np.sqrt(overdispersion),
                setting.times_weights(1 / overdispersion),
            )
    if family.response != "binary":
        slope_share = max(1 - rules.lost_slope(sizes).sum() / max(trust.sum(), 1.0), 0.5)

    correlation = setting.correlation(standardized, np.minimum(trust, kept))
    if family.linear and correlation.n_parameters and not clusters.all_single:
        subject_weight, share = rules.subject_weights(
            standardized, correlation.precision(clusters, None, trust), trust
        )
        weights, slope_share = setting.times_weights(np.asarray(subject_weight)), slope_share * share
    if guard is not None:
        kept = kept * guard
    precision = correlation.precision(clusters, weights, kept)
    return Nuisance(Squared(), scale, correlation, precision, None, trust, subject_weight, slope_share)


def _judged_residuals(setting: Setting, eta: Floats, support: Flags, core: Flags | None) -> tuple[Floats, Floats]:
    """Residuals in which no leverage point vouches for itself, and each row's error scale."""
    columns, distances = setting.groups.spread(support), setting.distances
    n_fitted, residuals = int(columns.sum()), setting.y - eta
    outside = distances.far | distances.extreme(setting.covariates_of(support)) if core is None else ~core
    if (~outside).sum() < n_fitted + 5:
        outside = np.zeros(len(eta), dtype=bool)
    scale = trimmed_scale(residuals[~outside], n_fitted, setting.floor)
    sizes = np.abs(residuals) / scale
    local = _local_scale(setting, eta, sizes, ~outside) if scale > setting.floor else np.ones(len(eta))
    if outside.any():
        rows = setting.some_rows(max(20_000, 20 * n_fitted))
        if not isinstance(rows, slice):
            rows = np.union1d(rows, np.flatnonzero(outside))
        matrix, trust = setting.part(rows, columns), rules.trust_of(sizes[rows] / local[rows])
        residuals[outside] = scale * held_out_residuals(matrix, setting.y[rows] / scale, trust, outside[rows], sizes[rows])
    return residuals, scale * local


def _local_scale(setting: Setting, eta: Floats, sizes: Floats, usable: Flags) -> Floats:
    """Each row's scale over the common one. Never below one: it is there to spare rows, not to convict them."""
    rows, extra = setting.some_rows(_SCALE_ROWS), np.array([eta, *setting.others]).T
    center, spread = center_and_spread(extra[rows])
    extra = (extra - center) / np.where(spread > 0, spread, np.inf)
    covariates = setting.matrix[:, 1 : setting.n_covariates]
    features = rules.scale_features(np.hstack((extra[rows], covariates[rows])))
    chosen, coefficients = rules.learn_local_scale(sizes[rows], features, usable[rows])
    logs = np.full(len(eta), coefficients[0])
    for feature, coefficient in zip(chosen, coefficients[1:], strict=True):
        form, variable = divmod(feature, features.shape[1] // 2)
        column = extra[:, variable] if variable < extra.shape[1] else covariates[:, variable - extra.shape[1]]
        logs += coefficient * rules.scale_features(column[:, None])[:, form]
    return np.exp(logs.clip(0, 5))
