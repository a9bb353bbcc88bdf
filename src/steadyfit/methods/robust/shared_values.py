"""Many rows at one value of a curve's variable. If most of them miss the fit alike, it is the curve that is wrong."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import centre_and_scale, ramp
from steadyfit.model.model import Model
from steadyfit.parts.scales import median
from steadyfit.support.arrays import Floats, Ints


def crowded_values(model: Model) -> list[Ints]:
    """Ways to number the rows by such a value, and by their level where each has a curve. Zero is for the others."""
    x, found, by_variable = model.sample.x, [], dict[str, Ints | None]()
    for block in (block for block in model.design.layout.curve_blocks if block.basis.penalized):
        if block.index not in by_variable:
            values = block.index_values(x, model.sample.indices)
            # Beyond a bend's range a shared value is more likely a code for "missing".
            inside = ((values >= block.basis.low) & (values <= block.basis.high)) | bool(block.basis.period)
            by_variable[block.index] = _crowded(values, inside * model.counts)
            found.append(by_variable[block.index])
        if (cells := by_variable[block.index]) is not None and block.factor[0]:
            flags = x[:, np.array(block.covariates) - 1]
            if ((flags == 0) | (flags == 1)).all():
                levels = flags @ np.arange(1, flags.shape[1] + 1)
                found.append(_crowded(cells * (flags.shape[1] + 1) + levels, (cells > 0) * model.counts))
    return [cells for cells in found if cells is not None]


def _crowded(values: Floats, counts: Floats) -> Ints | None:
    places = np.unique(values, return_inverse=True)[1]
    crowded = np.bincount(places, counts) >= constants.CROWDED_VALUE
    return (np.cumsum(crowded) * crowded)[places] if crowded.any() else None


def without_shared_misses(errors: Floats, ways: list[Ints], counts: Floats, least: float) -> Floats:
    """Less the median error at each crowded value, as far as that is beyond the errors' own scale."""
    for cells in ways:
        centre, scale = centre_and_scale(errors, counts, least)
        sides = np.sign(errors - centre) * (np.abs(errors - centre) > constants.SHARED_MISS[0] * scale) * counts
        most = np.maximum(*(np.bincount(cells, np.maximum(side, 0)) for side in (sides, -sides)))
        for cell in 1 + np.flatnonzero(most[1:] > np.bincount(cells, counts)[1:] / 2):
            rows = (cells == cell) & (counts > 0)
            miss = median(errors[rows], counts[rows]) - centre
            errors = errors - rows * miss * ramp(abs(miss) / scale, constants.SHARED_MISS)
    return errors
