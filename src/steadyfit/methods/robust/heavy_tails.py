"""Student's weights for whole subjects. Under symmetric heavy tails they gain precision and leave the mean alone."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import ramp
from steadyfit.methods.robust.trends import group_scales, level_groups
from steadyfit.model.pilot import Pilot
from steadyfit.parts.scales import average
from steadyfit.support.arrays import Floats
from steadyfit.support.compiled import kernel


def student_weights(pilot: Pilot, trust: Floats) -> tuple[Floats, Floats, float]:
    """For each row its subject's weight and that weight's elasticity, and the precision that the weights gain."""
    model = pilot.model
    clusters, precisions = model.clusters, model.sample.precisions
    residuals = pilot.state.residual * (1.0 if precisions is None else np.sqrt(precisions))
    misfit = clusters.total(pilot.correlation.precision(clusters, None, trust).whiten(residuals) ** 2)
    visits, counts = clusters.total(trust), clusters.total(model.counts) / clusters.sizes
    df, variance = constants.T_DF, counts @ misfit / (counts @ visits) + 1e-300
    variance = _student_variance(misfit, counts * (df + visits) * misfit / (counts @ visits), df, variance)
    weights = np.minimum((df + visits) / (df + misfit / variance), 1.0)
    elasticity = 2 * (weights < 1) * misfit / (df * variance + misfit)
    slope = counts @ (weights * (visits - elasticity)) / (counts @ visits)
    gain = slope**2 * (counts @ misfit) / (counts @ (weights**2 * misfit) + 1e-300)
    return clusters.spread(weights), clusters.spread(elasticity), float(gain)


@kernel
def _student_variance(misfits: Floats, shares: Floats, df: float, variance: float) -> float:
    for _ in range(12):
        total, precision = 1e-300, 1 / variance
        for i in range(len(misfits)):
            total += shares[i] / (df + misfits[i] * precision)
        variance = total
    return variance


def heaviness(pilot: Pilot, trust: Floats) -> float:
    """From zero to one: how far the errors are heavy-tailed and symmetric."""
    if np.abs(pilot.state.residual[trust > 0]).max(initial=0.0) * pilot.scale <= pilot.model.floor:
        return 0.0  # The residuals of an exact fit are rounding error.
    weights, _, gain = student_weights(pilot, trust)
    if gain <= constants.GAIN[0]:
        return 0.0
    model, residuals = pilot.model, pilot.state.residual
    counts = model.counts * trust
    centred = residuals - average(residuals, counts)
    subjects = model.clusters.total(counts * centred) ** 2 * model.clusters.sizes / model.clusters.total(model.counts)
    # The weights are themselves centred on the mean, so they take about half of the way at first.
    shift = 2 * abs(average(centred, counts * weights)) * counts.sum() / np.sqrt(subjects.sum())
    # Large errors that gather at one end or in one level are a bend or a changing variance, and belong in the mean.
    fitted = pilot.state.eta - average(pilot.state.eta, counts)
    fitted /= np.sqrt(average(fitted**2, counts)) + 1e-9
    groups = level_groups(model, np.ones(model.sample.x.shape[1], dtype=bool))
    levels = np.log(group_scales(residuals, groups, model.counts, trust, 1e-300)) * np.ones(len(trust))
    features = np.array([fitted, np.abs(fitted), np.log1p(model.distances.squared), levels])
    features -= (features @ counts / counts.sum())[:, None]
    scores = model.clusters.total((features * trust * (weights - average(weights, counts))).T).T
    copies = model.clusters.total(model.counts) / model.clusters.sizes
    uneven = scores @ copies @ np.linalg.solve((scores * copies) @ scores.T + 1e-9 * np.eye(4), scores @ copies)
    # Hotelling's form. The score statistic is at most the number of subjects, so a few could never fail it.
    uneven /= max(1 - uneven / copies.sum(), 1e-9)
    return float(ramp(uneven, constants.UNEVEN) * ramp(gain, constants.GAIN) * ramp(shift, constants.SHIFT))
