"""Tied values: piles at a floor, a ceiling or zero, and the steps of a score or a count."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import centre_and_scale
from steadyfit.support.arrays import Flags, Floats


class Ties(NamedTuple):
    honest: Flags  # The rows in a pile that joins the other values.
    largest: Flags  # The rows in such a pile that dwarfs every other value. It says nothing about the others' spread.
    least: float  # The smallest scale that the values can show.
    levels: Floats  # The distinct values: the least of each run of ties.
    values: Floats


def find_ties(values: Floats, counts: Floats, bounds: tuple[float, float] = (0.0, 0.0)) -> Ties:
    if counts.min() == counts.max():
        ordered = np.sort(values)  # Several times as fast as finding the order.
    else:
        order = np.argsort(values)
        ordered, counts = values[order], counts[order]
    total = counts.sum()
    # A few wild values must not make the rest look equal, nor must noise on a pile pass for a spread.
    below = np.cumsum(counts) / total
    inner = [np.ptp(ordered[np.searchsorted(below, (share, 1 - share))]) for share in (0.2, 0.05, 0.01)]
    spans = [*inner, ordered[-1] - ordered[0]]
    span = next((near for near, far in pairwise(spans) if near > 1e-5 * far), spans[-1])
    gaps = np.diff(ordered)
    apart = gaps > constants.TIE * span / np.sqrt(total)
    runs = np.r_[0, np.cumsum(apart)]
    sizes = np.bincount(runs, counts)
    shares, tied = sizes / total, 1 - len(sizes) / total
    step = tied * _step(gaps[apart], sizes) if tied else 0.0
    least = max(constants.RESOLUTION * step, 1e-7 * span, 1e-300)

    levels = ordered[np.r_[True, apart]]
    honest, largest = np.zeros((2, len(values)), dtype=bool)
    for run in np.flatnonzero((shares >= constants.PILE) & (shares * total > 2.5)):
        inside = runs == run
        if inside.all():
            return Ties(~honest, largest, least, levels, values)
        value = ordered[inside][0]
        centre, scale = centre_and_scale(ordered[~inside], counts[~inside], least / constants.RESOLUTION)
        natural = min(abs(value - bound) for bound in (0.0, *bounds)) < constants.TIE * span
        if abs(value - centre) < constants.PILE_REACH * scale or shares[run] > (constants.BIG_PILE if natural else 0.5):
            rows = (values >= value) & (values <= ordered[inside][-1])
            honest |= rows
            if shares[run] > constants.SPIKE * np.delete(shares, run).max():
                largest = rows
    return Ties(honest, largest, least, levels, values)


def _step(gaps: Floats, sizes: Floats) -> float:
    """The median gap between neighbouring values. Each counts by its rarer end, so that errors cannot set the step."""
    if not len(gaps):
        return 0.0
    shares = np.minimum(sizes[:-1], sizes[1:])
    if shares.sum() <= 2 * len(gaps) and (shares == (repeats := shares.astype(int))).all():
        middle = (repeats.sum() - 1) // 2
        return float(np.partition(np.repeat(gaps, repeats), middle)[middle])
    order = np.argsort(gaps)
    below = np.cumsum(shares[order])
    return float(gaps[order[np.searchsorted(below, below[-1] / 2)]])
