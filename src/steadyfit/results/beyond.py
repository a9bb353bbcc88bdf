"""How `s(x)` goes on beyond the data: straight, with the gentler of its slope at that end and its overall slope."""

import numpy as np

from steadyfit.design.blocks import Bend
from steadyfit.results.record import Record
from steadyfit.support.arrays import Floats

_END_SHARE = 0.1  # Of the range: the stretch over which the slope at an end is taken.


def bends_of(record: Record) -> list[Bend]:
    """Those in the model whose straight line is their own."""
    layout = record.layout
    return [
        block
        for block, slots in layout.placed
        if isinstance(block, Bend) and block.basis.extremes and record.coef[slots].any()
        if block.covariates[0] not in layout.unused
    ]


def eased(record: Record, bend: Bend, values: Floats) -> tuple[Floats, Floats]:
    """The values at which the overall line gives that continuation, and how far a guess at the slope could be off.

    The curved part keeps its end value, so only the line's argument has to change.
    """
    (low, high), overall = bend.basis.extremes, record.coef[bend.covariates[0]]
    step = _END_SHARE * (high - low)
    slots, multipliers = record.layout.along(bend.covariates[0], np.array([low, low + step, high - step, high]))
    ends = np.diff(multipliers @ record.coef[slots])[::2] / step
    shares = (ends / overall).clip(0, 1) if overall else np.zeros(2)
    inside, side = values.clip(low, high), 1 * (values > high)
    return inside + shares[side] * (values - inside), np.abs((ends - overall)[side] * (values - inside))


def eased_rows(record: Record, x: Floats) -> tuple[Floats, Floats]:
    """A model matrix with its bends' columns eased, and the variance that this guess adds to each prediction."""
    variance = np.zeros(len(x))
    if bends := bends_of(record):
        x = x.copy(order="F")
    for bend in bends:
        x[:, bend.covariates[0] - 1], doubt = eased(record, bend, x[:, bend.covariates[0] - 1])
        variance += doubt**2
    return x, variance
