"""The default estimator's second step: row weights, scale and correlation from a fit's residuals."""

import numpy as np

from steadyfit.methods.robust import trust as rules
from steadyfit.methods.robust.second_look import second_look
from steadyfit.methods.setting import Nuisance, Setting
from steadyfit.parts.losses import Squared
from steadyfit.parts.scales import center_and_spread, trimmed_scale
from steadyfit.support.arrays import Flags, Floats

_SCALE_ROWS = 3000
# With more covariates than this, only those in the model are asked about the error's size.
_MOST_SCALE_COLUMNS = 200


def reweigh(setting: Setting, theta: Floats, support: Flags, guard: Floats | None, core: Flags | None) -> Nuisance:
    """The equation's weights, scale and correlation, from the fit `theta`. A start passes its `core` rows."""
    eta, n_fitted = setting.matrix @ theta, int(setting.groups.sizes[support].sum())
    family, clusters = setting.family, setting.clusters
    weights, scale, slope_share, overdispersion = setting.weights, 1.0, 1.0, None
    subject_weight: Floats | float = 1.0
    if family.linear:
        residuals, sizes, local = _judge(setting, eta, support, core)
        if core is None and setting.structure != "independence":
            sizes = np.maximum(sizes, rules.sizes_within(residuals / local, clusters, sizes < rules.NONE))
        # A row forgiven for being hard to predict must not pass that error on to the scale or the correlation.
        standardized = (residuals / local).clip(-rules.NONE, rules.NONE)
        residuals = standardized * local
        # With few rows the scale is itself uncertain, and honest residuals reach further.
        sizes /= 1 + 2.5 / max(len(eta) - n_fitted, 1)
        trust = kept = rules.trust_of(sizes)
        variance = (trust * residuals) @ residuals / max(trust.sum() - n_fitted, 1.0)
        scale = max(float(np.sqrt(variance)), setting.floor)
    else:
        eta = eta + setting.offset
        mean = family.mean(eta)
        standardized = ((setting.y - mean) / family.spread(eta)).clip(-1e6, 1e6)
        if family.response == "binary":
            sizes, kept = rules.binary_sizes(setting.y, eta)
            trust = rules.trust_of(sizes)
        else:
            sizes, overdispersion = rules.count_sizes(setting.y, mean, n_fitted)
            trust = kept = rules.trust_of(sizes)
            standardized /= np.sqrt(overdispersion[0] + overdispersion[1] * mean)
    if family.response != "binary":
        slope_share = max(1 - rules.lost_slope(sizes).sum() / max(trust.sum(), 1.0), 0.5)

    correlation = setting.correlation(standardized, np.minimum(trust, kept))
    if family.linear and correlation.n_parameters and not clusters.all_single:
        subject_weight = rules.subject_weights(standardized, correlation.precision(clusters, None, trust), trust)
        weights = setting.times_weights(np.asarray(subject_weight))
    if guard is not None:
        kept = kept * rules.by_association(guard, trust, setting.distances.far)
    precision = correlation.precision(clusters, weights, kept)
    return Nuisance(Squared(), scale, correlation, precision, None, trust, subject_weight, slope_share, overdispersion)


def _judge(setting: Setting, eta: Floats, support: Flags, core: Flags | None) -> tuple[Floats, Floats, Floats]:
    """The residuals, their sizes after a second look, and each row's error scale."""
    columns, distances = setting.groups.spread(support), setting.distances
    n_fitted, residuals = int(columns.sum()), setting.y - eta
    outside = distances.far | distances.extreme(setting.covariates_of(support)) if core is None else ~core
    if (~outside).sum() < n_fitted + 5:
        outside = np.zeros(len(eta), dtype=bool)
    scale = trimmed_scale(residuals[~outside], n_fitted, setting.floor)
    sizes = (np.abs(residuals) / scale).clip(max=1e30)
    local = (
        local_scale(setting, eta, columns, np.copysign(sizes, residuals), ~outside)
        if scale > setting.floor
        else np.ones(len(eta))
    )
    sizes /= local
    if (doubtful := outside | (sizes > rules.FULL)).any():
        rows = setting.some_rows(max(20_000, 20 * n_fitted))
        if not isinstance(rows, slice):
            rows = np.union1d(rows, np.flatnonzero(doubtful))
        y = setting.y[rows] / scale
        sizes[rows] = second_look(setting.part(rows, columns), y, sizes[rows], local[rows], outside[rows])
    if core is not None:
        # A start has not seen the rows outside its core, so their own residuals overstate the noise.
        residuals = np.sign(residuals) * np.minimum(np.abs(residuals), sizes * scale * local)
    return residuals, sizes.clip(max=1e6), scale * local


def local_scale(setting: Setting, eta: Floats, columns: Flags, standardized: Floats, usable: Flags) -> Floats:
    """Each row's scale over the common one. Never below one: it is there to spare rows, not to convict them."""
    sizes = np.abs(standardized)
    rows, extra = setting.some_rows(_SCALE_ROWS), np.array([eta, *setting.others]).T
    center, spread = center_and_spread(extra[rows])
    extra = (extra - center) / np.where(spread > 0, spread, np.inf)
    covariates = setting.matrix[:, 1 : setting.n_covariates]
    if covariates.shape[1] > _MOST_SCALE_COLUMNS:
        covariates = covariates[:, columns[1 : setting.n_covariates]]
    features = rules.scale_features(np.hstack((extra[rows], covariates[rows])))
    chosen, coefficients = rules.learn_local_scale(sizes[rows], features, usable[rows])
    logs = np.full(len(eta), coefficients[0])
    for feature, coefficient in zip(chosen, coefficients[1:], strict=True):
        form, variable = divmod(feature, features.shape[1] // 2)
        column = extra[:, variable] if variable < extra.shape[1] else covariates[:, variable - extra.shape[1]]
        logs += coefficient * rules.scale_features(column[:, None])[:, form]
    local = np.exp(logs.clip(0, 5))
    # Real noise widens both sides. If one side stays quiet, the model has stretched to cover shifted outliers.
    noisy = standardized[usable & (local > 2)]
    for toward in (noisy, -noisy):
        gross = np.count_nonzero(toward > rules.NONE)
        if gross >= 5 and np.count_nonzero(toward < -rules.FULL) <= 0.05 * gross:
            return np.ones(len(eta))
    return local
