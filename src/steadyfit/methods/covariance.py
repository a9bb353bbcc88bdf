"""The working covariance of a model's rows, for every method."""

from dataclasses import replace
from functools import partial

import numpy as np

from steadyfit.errors import InputError
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.serial import Exchangeable
from steadyfit.parts.correlations.structures import STRUCTURES, Correlation, choose_structure
from steadyfit.parts.scales import average
from steadyfit.solve.equation import State
from steadyfit.support.arrays import Flags, Floats

# Structures are compared on about this many rows, or this many subjects if that is more.
_ROWS_TO_CHOOSE, _SUBJECTS_TO_CHOOSE = 10_000, 500
# Residuals smaller than this, over the error scale, are the rounding error of an exact fit.
_LEAST_VARIANCE = 1e-6
# A miss of the responses' level matters from this share of the residuals' mean square. Fewer units cannot show one.
_LEVEL_SHARE, _FEWEST_UNITS = 0.1, 8
MISFIT_NOTE = "because the working correlation drove the fitted means away from the responses, a sign of a poor model"
_WEIGHTS_NOTE = "because the sampling weights vary {}, which biases any other working correlation"


def learn_correlation(
    model: Model,
    residuals: Floats,
    support: Flags,
    trust: Floats | None = None,
    structure: str | None = None,
    by_pair: bool = False,
    scale: float | None = None,
    current: Correlation | None = None,
) -> Correlation:
    """From the standardized residuals of a fit on `support`. A row of `trust` zero counts as a missed visit.

    Args:
        residuals: Over the error scale, and times the roots of `model.weights`.
        structure: In place of the model's option.
        by_pair: Asks for geepack's estimate of an exchangeable correlation.
        scale: The error scale, so that variances are shown in the response's units.
        current: The estimate of the round before. "auto" keeps its structure unless another is clearly better.
    """
    kind = STRUCTURES.get(structure or model.options.correlation)
    if _sampling_varies(model):
        note = _WEIGHTS_NOTE.format("along the series" if model.sample.is_series else "within subjects")
        return Correlation(note=None if model.options.correlation == Correlation.name else note)
    if kind is Correlation:
        return Correlation()
    if kind is not None and not kind.allows_repeats and (model.counts != 1).any():
        raise InputError(
            f"Frequency weights repeat a subject's visit, which the {kind.name} correlation cannot describe. "
            'Use correlation="exchangeable" or "random_slope", or another weight_type.'
        )
    # Of the three kinds of weight, only a precision says anything about a row's variance.
    residuals = residuals if model.weights is None else residuals / np.sqrt(model.weights) * _precision_roots(model)
    source, likelihood = residuals_of(model, residuals, trust), False
    wanted = _gaussian(model) and (model.options.correlation == "auto" or not kind or kind.has_variances)
    # Curves in time absorb much of a series' correlation, and only a restricted likelihood allows for that.
    if (wanted or model.sample.is_series) and source.sizes.max() > 1:
        columns = model.design.groups.spread(support)
        if columns.sum() < source.freedom - 2:
            projected = residuals_of(model, residuals, trust, model.part(slice(None), columns)).projected()
            if projected.variance > _LEAST_VARIANCE:
                source, likelihood = projected, True
    if likelihood and current and kind in (None, type(current)) and (same := _unchanged(current, source)):
        fitted = same
    elif kind is None:
        fitted = choose_structure(source, likelihood, partial(_few, model, source), current.name if current else "")
    elif likelihood:
        fitted = kind.by_likelihood(source)
    else:
        fitted = Exchangeable.by_pair(source) if by_pair and kind is Exchangeable else kind.by_moments(source)
    return replace(fitted, scale=scale, fitted_to=source.weights * source.values if likelihood else None)


def _unchanged(current: Correlation, source: Residuals) -> Correlation | None:
    """A linear model's projected residuals change only in scale from round to round, so its maximum still holds."""
    if (before := current.fitted_to) is None:
        return None
    now = source.weights * source.values
    factor = float(now @ before / (before @ before))
    same = np.linalg.norm(now - factor * before) <= 1e-10 * np.linalg.norm(now)
    return current.times_variances(factor**2) if same else None


def feeds_on_its_misfit(pilot: Pilot) -> bool:
    """Whether the residuals' common mean, and no longer the subjects' differences, is what the correlation measures.

    Under a link, a correlation within large subjects can move the fit off the responses' level. That miss is shared
    by all rows, so it raises the correlation, which moves the fit further.
    """
    equation, units = pilot.equation, pilot.model.units
    if equation.linear or equation.precision.diagonal or units.count < _FEWEST_UNITS:
        return False
    weights, scores = equation.precision.independent_weights, equation.psi(pilot.state)
    level, sizes = average(scores, weights), units.total(weights) + 1e-300
    between = average((units.total(weights * scores) / sizes - level) ** 2, sizes)
    return bool(level**2 > max(between, _LEVEL_SHARE * average(scores**2, weights)))


def working_precision(
    model: Model, correlation: Correlation, trust: Floats | None = None, subject_weight: Floats | None = None
) -> Precision:
    weights = model.weights if subject_weight is None else model.times_weights(subject_weight)
    counts = model.sample.counts
    if counts is None or weights is None or not correlation.n_parameters:
        return correlation.precision(model.clusters, weights, trust)
    return correlation.precision(model.clusters, weights / counts, trust, counts)


def error_widening(pilot: Pilot, state: State, columns: Floats) -> Floats | None:
    """M, such that `M @ covariance @ M.T` allows for the working covariance having been estimated.

    `covariance` is the sandwich of the coefficients of `columns`, at their fit `state`. None if nothing is added.
    """
    model, equation = pilot.model, pilot.equation
    if not pilot.correlation.widens or model.clusters.all_single:
        return None
    columns = columns if state.gain is None else columns * state.gain[:, None]
    source = residuals_of(model, equation.psi(state) * _precision_roots(model), pilot.trust, columns)
    projected, to_columns = source.projected(), source.orthonormalizer
    if projected.freedom < 2 or projected.variance < _LEAST_VARIANCE:
        return None
    if (widening := pilot.correlation.widening(projected)) is None:
        return None
    identity = np.eye(len(widening))
    return np.eye(len(to_columns)) + to_columns @ (widening - identity) @ np.linalg.pinv(to_columns)


def _gaussian(model: Model) -> bool:
    """Whether the residuals are those of a Gaussian linear model, rather than scores."""
    return model.options.family.linear and model.options.method.loss.quadratic


def _sampling(model: Model) -> Floats | None:
    sample = model.sample
    if sample.weights is None:
        return None
    return sample.weights / model.counts / (1.0 if sample.precisions is None else sample.precisions)


def _sampling_varies(model: Model) -> bool:
    """Within any subject, by more than the rounding of a stored number."""
    sampling = _sampling(model)
    return sampling is not None and bool((np.abs(np.diff(np.log(sampling)))[model.clusters.follows[1:]] > 1e-6).any())


def _precision_roots(model: Model) -> Floats:
    precisions = model.sample.precisions
    return np.ones(len(model.y)) if precisions is None else np.sqrt(precisions / precisions.mean())


def residuals_of(model: Model, values: Floats, trust: Floats | None, columns: Floats | None = None) -> Residuals:
    clusters, sampling = model.clusters, _sampling(model)
    if columns is not None and model.sample.precisions is not None:
        columns = columns * _precision_roots(model)[:, None]
    sampling = None if sampling is None else sampling[clusters.starts[:-1]] / sampling.max()
    return Residuals.of(clusters, values, trust, model.counts, sampling, columns)


def _few(model: Model, source: Residuals) -> Residuals | None:
    """A spread of subjects that does not depend on their order. None if there are few enough already."""
    clusters = model.clusters
    wanted = max(_SUBJECTS_TO_CHOOSE, _ROWS_TO_CHOOSE * clusters.count // clusters.n_rows, 10 * source.columns.shape[1])
    if clusters.count < 2 * wanted:
        return None
    return source.take(model.units_by_content(clusters)[:: clusters.count // wanted]).projected()
