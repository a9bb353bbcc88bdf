"""Errors of many sizes, as from a wrong unit in a covariate. The smaller ones leave no gap."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import centre_and_scale, ramp
from steadyfit.parts.scales import average
from steadyfit.support.arrays import Flags, Floats


def unmixed(values: Floats, counts: Floats, weights: Floats, least: float, outer: Flags) -> Floats:
    """Lower the `weights` of scattered values, and of those that are more likely their near end than honest.

    Only a symmetric core is cut: a skewed one has an honest tail where those errors would be. A wrong unit also puts
    its rows among the `outer` ones in the covariates; errors that are scattered everywhere are a heavy tail.
    """
    centre, scale = centre_and_scale(values, counts, least)
    z = (values - centre) / scale
    if (weights == 1).all() and not ramp(max(z.max(), -z.min()), constants.GROSS):
        return weights
    share = min(counts @ ramp(z, constants.SCATTERED), counts @ ramp(-z, constants.SCATTERED))
    share /= counts.sum() + constants.SCATTER_PRIOR
    clipped = z.clip(-constants.SKEW_CLIP, constants.SKEW_CLIP)
    skew = abs(average(clipped, counts * (1 - ramp(np.abs(z), constants.SCATTERED))))
    symmetric = ramp(skew - constants.SKEW_CHANCE / np.sqrt(counts.sum()), constants.SKEWED)
    far = counts * ramp(np.abs(z), constants.SCATTERED)
    scattered = ramp(share, constants.SCATTER_SHARE) * ramp(far @ outer / (far.sum() + 1e-9), constants.OUTER_SHARE)
    weights = weights * (1 - symmetric * scattered * ramp(np.abs(z), constants.GROSS))
    if (weights == 1).all():
        return weights
    kept = counts * weights
    centred = values - average(values, kept)
    scale = max(np.sqrt(average(centred**2, kept)), least)
    z = (centred / scale).clip(-1e30, 1e30)
    # A detached value at distance d stands for errors spread evenly up to d.
    crowding = (counts - kept) / np.maximum(np.abs(z), constants.NEAREST)
    side = (z > 0).astype(int)
    near = np.bincount(side, crowding * (1 - ramp(np.abs(z), constants.SCATTERED)), 2)
    # On one side alone, far errors may be a clump with no near end.
    density = np.maximum(np.bincount(side, crowding, 2).min(), near[side]) + 1e-300
    odds = np.log(kept.sum() / np.sqrt(2 * np.pi) / density) - z**2 / 2
    return weights * (1 - symmetric * np.minimum(density, 1.0) * ramp(odds, constants.ODDS))
