"""Errors scattered widely on both sides, as from a wrong unit in a centred covariate. They leave no gap."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import centre_and_scale, ramp
from steadyfit.support.arrays import Floats


def unmixed(values: Floats, counts: Floats, weights: Floats, least: float) -> Floats:
    """Lower the `weights` of scattered values, and of those that are more likely their near end than honest.

    Only errors on both sides count, so that what is cut is symmetric and leaves the mean alone.
    """
    centre, scale = centre_and_scale(values, counts, least)
    z = (values - centre) / scale
    share = min(counts @ ramp(z, constants.SCATTERED), counts @ ramp(-z, constants.SCATTERED)) / (counts.sum() + 50)
    skew = abs(np.average(z.clip(-2.5, 2.5), weights=counts * (1 - ramp(np.abs(z), constants.SCATTERED))))
    symmetric = ramp(skew - 1.5 / np.sqrt(counts.sum()), constants.SKEWED)
    weights = weights * (1 - symmetric * ramp(share, constants.SCATTER_SHARE) * ramp(np.abs(z), constants.GROSS))
    if (weights == 1).all():
        return weights
    kept = counts * weights
    centred = values - np.average(values, weights=kept)
    scale = max(np.sqrt(np.average(centred**2, weights=kept)), least)
    z = (centred / scale).clip(-1e30, 1e30)
    # A detached value at distance d stands for errors spread evenly up to d.
    crowding = (counts - kept) / np.maximum(np.abs(z), constants.NEAREST)
    density = min(crowding[z > 0].sum(), crowding[z < 0].sum())
    if density == 0:
        return weights
    odds = np.log(kept.sum() / np.sqrt(2 * np.pi) / density) - z**2 / 2
    return weights * (1 - symmetric * min(density, 1.0) * ramp(odds, constants.ODDS))
