"""The default estimator's second step: row weights, scale and correlation from a fit's residuals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyfit.methods.robust import trust as rules
from steadyfit.methods.robust.second_look import second_look
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.correlations.structures import estimate_correlation
from steadyfit.parts.families import Poisson
from steadyfit.parts.losses import Squared
from steadyfit.parts.scales import center_and_spread, trimmed_scale
from steadyfit.support.arrays import Flags, Floats

_SCALE_ROWS = 3000
# With more covariates than this, only those in the model are asked about the error's size.
_MOST_SCALE_COLUMNS = 200


def reweigh(
    model: Model, theta: Floats, support: Flags, guard: Floats, leverage: bool, core: Flags | None = None
) -> Pilot:
    """The equation's weights, scale and correlation, from the fit `theta`. A start passes its `core` rows."""
    eta, n_fitted = model.design.matrix @ theta, int(model.design.groups.sizes[support].sum())
    family, clusters = model.options.family, model.clusters
    weights, scale, slope_share = model.weights, 1.0, 1.0
    subject_weight: Floats | float = 1.0
    if family.linear:
        residuals, sizes, local = _judge(model, eta, support, core)
        if core is None and model.options.correlation != "independence":
            sizes = np.maximum(sizes, rules.sizes_within(residuals / local, clusters, sizes < rules.NONE))
        # A row forgiven for being hard to predict must not pass that error on to the scale or the correlation.
        standardized = (residuals / local).clip(-rules.NONE, rules.NONE)
        residuals = standardized * local
        # With few rows the scale is itself uncertain, and honest residuals reach further.
        sizes /= 1 + 2.5 / max(len(eta) - n_fitted, 1)
        trust = kept = rules.trust_of(sizes)
        variance = (trust * residuals) @ residuals / max(trust.sum() - n_fitted, 1.0)
        scale = max(float(np.sqrt(variance)), model.floor)
    else:
        eta = eta + model.offset
        mean, deviation, _ = family.moments(eta)
        standardized = ((model.y - mean) / deviation).clip(-1e6, 1e6)
        if family.labelled:
            sizes, kept = rules.binary_sizes(model.y, eta)
            trust = rules.trust_of(sizes)
        else:
            sizes, overdispersion = rules.count_sizes(model.y, mean, n_fitted)
            trust = kept = rules.trust_of(sizes)
            standardized /= np.sqrt(overdispersion[0] + overdispersion[1] * mean)
            family = _Overdispersed(family.link, 1.0, *overdispersion)
    if not family.labelled:
        slope_share = max(1 - rules.lost_slope(sizes).sum() / max(trust.sum(), 1.0), 0.5)

    correlation = estimate_correlation(model.options.correlation, clusters, standardized, np.minimum(trust, kept))
    if family.linear and correlation.n_parameters and not clusters.all_single:
        subject_weight = rules.subject_weights(standardized, correlation.precision(clusters, None, trust), trust)
        weights = model.times_weights(np.asarray(subject_weight))
    guard = rules.by_association(guard, trust, model.distances.far)
    precision = correlation.precision(clusters, weights, kept * guard if leverage else kept)
    equation, n_rows = replace(model.equation(Squared(), scale, precision), family=family), max(float(trust.sum()), 2.0)
    return Pilot(
        model,
        theta,
        support,
        equation,
        scale,
        correlation,
        n_rows,
        trust,
        guard,
        subject_weight,
        1.0 * (np.asarray(subject_weight) < 1),
        slope_share,
    )


@dataclass(frozen=True)
class _Overdispersed(Poisson):
    constant: float = 1.0
    slope: float = 0.0
    canonical = False

    def variance(self, mean: Floats) -> Floats:
        return mean * (self.constant + self.slope * mean)

    def half_deviance(self, y: Floats, eta: Floats) -> Any:
        return None


def _judge(model: Model, eta: Floats, support: Flags, core: Flags | None) -> tuple[Floats, Floats, Floats]:
    """The residuals, their sizes after a second look, and each row's error scale."""
    columns, distances = model.design.groups.spread(support), model.distances
    n_fitted, residuals = int(columns.sum()), model.y - eta
    outside = distances.far | distances.extreme(model.sources[columns]) if core is None else ~core
    if (~outside).sum() < n_fitted + 5:
        outside = np.zeros(len(eta), dtype=bool)
    scale = trimmed_scale(residuals[~outside], n_fitted, model.floor)
    sizes = (np.abs(residuals) / scale).clip(max=1e30)
    local = (
        local_scale(model, eta, columns, np.copysign(sizes, residuals), ~outside)
        if scale > model.floor
        else np.ones(len(eta))
    )
    sizes /= local
    if (doubtful := outside | (sizes > rules.FULL)).any():
        rows = model.some_rows(max(20_000, 20 * n_fitted))
        if not isinstance(rows, slice):
            rows = np.union1d(rows, np.flatnonzero(doubtful))
        y = model.y[rows] / scale
        sizes[rows] = second_look(model.part(rows, columns), y, sizes[rows], local[rows], outside[rows])
    if core is not None:
        # A start has not seen the rows outside its core, so their own residuals overstate the noise.
        residuals = np.sign(residuals) * np.minimum(np.abs(residuals), sizes * scale * local)
    return residuals, sizes.clip(max=1e6), scale * local


def local_scale(model: Model, eta: Floats, columns: Flags, standardized: Floats, usable: Flags) -> Floats:
    """Each row's scale over the common one. Never below one: it is there to spare rows, not to convict them."""
    sizes = np.abs(standardized)
    rows, extra = model.some_rows(_SCALE_ROWS), np.array([eta, *model.others]).T
    center, spread = center_and_spread(extra[rows])
    extra = (extra - center) / np.where(spread > 0, spread, np.inf)
    covariates = model.design.matrix[:, 1 : model.design.n_constants]
    if covariates.shape[1] > _MOST_SCALE_COLUMNS:
        covariates = covariates[:, columns[1 : model.design.n_constants]]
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
