"""The working covariance of a model's rows, for every method."""

from steadyfit.model.model import Model
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.correlations.structures import Correlation, estimate_correlation
from steadyfit.support.arrays import Flags, Floats


def learn_correlation(
    model: Model,
    residuals: Floats,
    support: Flags,
    trust: Floats | None = None,
    structure: str | None = None,
    by_pair: bool = False,
) -> Correlation:
    """From the standardized residuals of a fit on `support`. A row of `trust` zero counts as a missed visit."""
    return estimate_correlation(structure or model.options.correlation, model.clusters, residuals, trust, by_pair)


def working_precision(
    model: Model, correlation: Correlation, trust: Floats | None = None, subject_weight: Floats | None = None
) -> Precision:
    weights = model.weights if subject_weight is None else model.times_weights(subject_weight)
    return correlation.precision(model.clusters, weights, trust)
