"""Student's weights for whole subjects. Under symmetric heavy tails they gain precision and leave the mean alone."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import ramp
from steadyfit.model.pilot import Pilot
from steadyfit.parts.scales import median
from steadyfit.support.arrays import Floats


def student_weights(pilot: Pilot, trust: Floats) -> tuple[Floats, Floats, float]:
    """For each row its subject's weight and that weight's elasticity, and the precision that the weights gain."""
    model = pilot.model
    clusters, precisions = model.clusters, model.sample.precisions
    residuals = pilot.state.residual * (1.0 if precisions is None else np.sqrt(precisions))
    misfit = clusters.total(pilot.correlation.precision(clusters, None, trust).whiten(residuals) ** 2)
    visits, counts = clusters.total(trust), clusters.total(model.counts) / clusters.sizes
    df, variance = constants.T_DF, counts @ misfit / (counts @ visits) + 1e-300
    for _ in range(12):
        variance = counts @ ((df + visits) * misfit / (df + misfit / variance)) / (counts @ visits) + 1e-300
    weights = np.minimum((df + visits) / (df + misfit / variance), 1.0)
    elasticity = 2 * (weights < 1) * misfit / (df * variance + misfit)
    slope = counts @ (weights * (visits - elasticity)) / (counts @ visits)
    gain = slope**2 * (counts @ misfit) / (counts @ (weights**2 * misfit) + 1e-300)
    return clusters.spread(weights), clusters.spread(elasticity), float(gain)


def heaviness(pilot: Pilot, trust: Floats) -> float:
    """From zero to one: how far the errors are heavy-tailed and symmetric."""
    weights, _, gain = student_weights(pilot, trust)
    if gain <= constants.GAIN[0]:
        return 0.0
    model, residuals = pilot.model, pilot.state.residual
    counts = model.counts * trust
    centred = residuals - median(residuals, model.sample.counts)
    sides = (np.maximum(centred, 0), np.maximum(-centred, 0))
    short_side = min(counts @ side**2 * counts.sum() / 2 / ((counts @ side) ** 2 + 1e-300) for side in sides)
    centred = residuals - np.average(residuals, weights=counts)
    subjects = model.clusters.total(counts * centred) ** 2 * model.clusters.sizes / model.clusters.total(model.counts)
    # The weights are themselves centred on the mean, so they take about half of the way at first.
    shift = 2 * abs(np.average(centred, weights=counts * weights)) * counts.sum() / np.sqrt(subjects.sum())
    # Large errors that gather at one end of the data are a bend or a changing variance, and belong in the mean.
    fitted = pilot.state.eta - np.average(pilot.state.eta, weights=counts)
    fitted /= np.sqrt(np.average(fitted**2, weights=counts)) + 1e-9
    features = np.array([fitted, np.abs(fitted), np.log1p(model.distances.squared)])
    features -= (features @ counts / counts.sum())[:, None]
    scores = model.clusters.total((features * trust * (weights - np.average(weights, weights=counts))).T).T
    copies = model.clusters.total(model.counts) / model.clusters.sizes
    uneven = scores @ copies @ np.linalg.solve((scores * copies) @ scores.T + 1e-9 * np.eye(3), scores @ copies)
    return float(
        ramp(uneven, constants.UNEVEN)
        * ramp(gain, constants.GAIN)
        * ramp(short_side, constants.SHORT_SIDE)
        * ramp(shift, constants.SHIFT)
    )
