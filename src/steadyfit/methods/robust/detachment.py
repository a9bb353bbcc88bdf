"""Which values are detached from the rest of a sample: beyond a gap, in a second mode, or in a crowd.

Each side of the median is judged alone, from the inside out, so a long tail is honest and no outlier hides another.
"""

import numpy as np
from scipy import special

from steadyfit.methods.robust import constants
from steadyfit.parts.scales import MAD_TO_SD, median
from steadyfit.support.arrays import Floats
from steadyfit.support.compiled import kernel

_SHAPES = np.array(constants.TAIL_SHAPES)[:, None]
_LOG_PRIOR = -constants.TAIL_PRIOR * np.arange(len(_SHAPES))[:, None]
_BIN, _BINS, _LOOK_AHEAD = 0.05, 160, 14
_BEFORE, _AFTER = (np.array(constants.WINDOWS).T[:, :, None] / _BIN).round().astype(int)
_SHAPE_GRID = np.linspace(0.001, 4, 41)
_SHAPE_SCORES = special.ndtri((1 + np.array(constants.SHAPE_QUANTILES)) / 2)
_QUANTILE_RATIOS = np.expm1(_SHAPE_GRID * _SHAPE_SCORES[1]) / np.expm1(_SHAPE_GRID * _SHAPE_SCORES[0])
# Nothing within this many scales can be detached, so most samples need no sorting.
_CLEAR = 3.2
_INNER_BIN = 0.0211


def ramp(values: Floats | float, ends: tuple[float, float]) -> Floats:
    """Zero at the first end and one at the second."""
    return np.minimum(np.maximum((values - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


def centre_and_scale(values: Floats, counts: Floats, least: float) -> tuple[float, float]:
    repeats = None if counts.max() == 1 else counts
    centre = float(median(values, repeats))
    return centre, max(MAD_TO_SD * float(median(np.abs(values - centre), repeats)), least)


def attachment(values: Floats, counts: Floats, least: float, dependence: float = 1.0, caution: float = 1.0) -> Floats:
    """One for each value that joins the rest, falling to zero for one that is detached.

    `least` is the smallest scale that the values can show. `dependence` rows carry the evidence of one.
    """
    weights = np.ones(len(values))
    centre, scale = centre_and_scale(values, counts, least)
    for excess in ((values - centre) / scale, (centre - values) / scale):
        if excess.max() > _CLEAR:
            outer = np.flatnonzero(excess >= constants.NEAREST)
            outer = outer[np.argsort(excess[outer])]
            inner, inner_counts = _binned(excess, counts)
            sizes, own = np.r_[inner, excess[outer].clip(max=1e100)], np.r_[inner_counts, counts[outer]] / dependence
            detached = [test(sizes, own, len(inner), least / scale, caution) for test in (_gaps, _modes, _crowds)]
            weights[outer] = 1 - np.maximum.accumulate(np.max(detached, axis=0))
    return weights


def _binned(excess: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The values too near to be detached, as the means and counts of narrow bins. That spares sorting them."""
    totals, sums = np.zeros((2, int(constants.NEAREST / _INNER_BIN) + 1))
    _fill_bins(excess, counts, constants.TIE, constants.NEAREST, totals, sums)
    return sums[totals > 0] / totals[totals > 0], totals[totals > 0]


@kernel
def _fill_bins(excess: Floats, counts: Floats, tie: float, nearest: float, totals: Floats, sums: Floats) -> None:
    for i in range(len(excess)):
        if -tie < excess[i] < nearest:
            # Values tied with the median belong half to each side.
            size, count = max(excess[i], 0.0), counts[i] * min((excess[i] + tie) / (2 * tie), 1.0)
            place = int(size / _INNER_BIN)
            totals[place] += count
            sums[place] += count * size


def _gaps(sizes: Floats, counts: Floats, first: int, step: float, caution: float) -> Floats:
    """For each size from `first` on, how far the gap before it is beyond the tail of the smaller sizes.

    Under shape g, `log(1 + g size)` is half-normal. Its scale is integrated out, which leaves Student's t, and the
    shapes are averaged by their posterior.
    """
    padded, counts = np.r_[0.0, sizes], np.r_[1e-9, counts]
    logs = np.log1p(_SHAPES * padded)
    inner = slice(first, -1)
    n, log_total = np.cumsum(counts)[inner], np.cumsum(logs * counts, axis=1)[:, inner]
    squares = np.maximum(np.cumsum(logs**2 * counts, axis=1)[:, inner], n * np.log1p(_SHAPES * step) ** 2)
    fit = _LOG_PRIOR + n * (np.log(_SHAPES) - 0.5 * np.log(squares)) - log_total
    posterior = np.exp(fit - fit.max(axis=0))

    def log_survival(logged: Floats) -> Floats:
        ratio = logged**2 / squares
        return -0.5 * np.maximum(n - 1, 0) * np.log1p(ratio) - np.log1p(np.sqrt(n * ratio))

    reached = np.log1p(_SHAPES * np.minimum(padded[inner] + step, sizes[first:]))
    chance = np.exp(log_survival(logs[:, first + 1 :]) - log_survival(reached))
    posterior /= posterior.sum(axis=0)
    surprise = -np.log((posterior * chance).sum(axis=0) + 1e-300)
    caution = caution * (1 + constants.LONG_TAIL * (posterior * _SHAPES).sum(axis=0).clip(max=1))
    beyond = np.maximum(counts.sum() - n, 1.0)
    return ramp((surprise * beyond**constants.GAP_POWER - np.log(beyond)) / caution, constants.GAP)


def _modes(sizes: Floats, counts: Floats, first: int, step: float, caution: float) -> Floats:
    """For each size from `first` on, how surely a second mode starts there. An honest tail only thins out."""
    origin, last = _BEFORE.max(), _BINS + _BEFORE.max() + _AFTER.max()
    lift = constants.MODE_STEPS * step
    places = (np.log((sizes + lift + 1e-9) / (constants.NEAREST + lift)) / _BIN + origin).clip(-1, last)
    # Each value is shared between two bins, so that the counts are continuous in it.
    bins, share = np.divmod(places + 1, 1)
    bins = bins.astype(int)
    below = np.cumsum(
        np.bincount(bins, counts * (1 - share), last + 3) + np.bincount(bins + 1, counts * share, last + 3)
    )
    grid = origin + np.arange(_BINS)
    before, after = below[grid] - below[grid - _BEFORE], below[grid + _AFTER] - below[grid]
    expected = (before + after) * constants.RISE * _AFTER / (constants.RISE * _AFTER + _BEFORE)
    halves = special.rel_entr(after, expected) + special.rel_entr(before, before + after - expected)
    z = np.sqrt(2 * np.abs(np.where(after > expected + 1e-9, halves, 0.0)) / caution).max(axis=0)
    if z.max() <= constants.SECOND_MODE[0]:
        return np.zeros(len(sizes) - first)
    peak = np.lib.stride_tricks.sliding_window_view(np.r_[z, np.zeros(_LOOK_AHEAD)], _LOOK_AHEAD + 1).max(axis=1)
    evidence = ramp(peak, constants.SECOND_MODE) * ramp(z / (peak + 1e-9), constants.MODE_EDGE)
    return np.interp(places[first:], grid, np.maximum.accumulate(evidence))


def _crowds(sizes: Floats, counts: Floats, first: int, step: float, caution: float) -> Floats:
    """For each size from `first` on, how far the values from there outnumber what the inner ones allow."""
    below, total = np.cumsum(counts), counts.sum()
    near, far = (
        sizes[np.searchsorted(below, total * np.array(constants.SHAPE_QUANTILES) + 1e-6).clip(max=len(sizes) - 1)]
        + step
    )
    shape = np.interp(far / max(near, 1e-9), _QUANTILE_RATIOS, _SHAPE_GRID)
    shape += constants.SHAPE_MARGIN[0] + constants.SHAPE_MARGIN[1] / np.sqrt(total)
    shape -= (1 - constants.HEAVY_SHAPE[1]) * max(shape - constants.HEAVY_SHAPE[0], 0)
    z = np.log1p(sizes[first:] * np.expm1(shape * _SHAPE_SCORES[1]) / max(far, 1e-9)) / shape
    beyond = np.maximum(total - (below - counts)[first:], 1.0)
    excess = np.log(beyond / (2 * total)) - special.log_ndtr(-z) - constants.CROWD_EVIDENCE / beyond
    return ramp(excess / max(caution, 1.0), constants.CROWD)
