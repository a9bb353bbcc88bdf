"""Weight each row by its inverse chance of still being in the study."""

from dataclasses import replace

import numpy as np

from steadyfit.model.model import Model, build_model
from steadyfit.parts.correlations.staying import fit_staying


def with_dropout_weights(model: Model) -> Model:
    """The model itself, unless its options ask for such weights and some subjects leave."""
    sample, options = model.sample, model.options
    if options.dropout is None:
        return model
    # A gross error in the history would flatten the model of staying, and with it every weight.
    trust = options.method.pilot(model).trust if options.method.resists_outliers else None
    trusted = np.ones(len(sample.y), dtype=bool) if trust is None else trust >= 0.5
    staying = fit_staying(model.clusters, sample.y, trusted, np.column_stack((sample.x, *model.others)))
    if staying is None:
        return model
    weights = staying.weights if sample.weights is None else staying.weights * sample.weights
    return build_model(replace(sample, weights=weights, staying=staying), options)
