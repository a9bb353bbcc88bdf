"""Which values are detached from the rest of a sample: beyond a gap, in a second mode, or in a crowd.

Each side of the median is judged alone, from the inside out, so a long tail is honest and no outlier hides another.
"""

import numpy as np
from scipy import special

from steadyfit.methods.robust import constants
from steadyfit.parts.scales import MAD_TO_SD, median
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import for_kernel, inlined, kernel

_SHAPES = np.array(constants.TAIL_SHAPES)
_BIN, _BINS, _LOOK_AHEAD = 0.05, 160, 14
_BEFORE, _AFTER = (np.array(constants.WINDOWS).T / _BIN).round().astype(int).copy()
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
    values, counts = for_kernel(values), for_kernel(counts)
    weights, (centre, scale) = np.ones(len(values)), centre_and_scale(values, counts, least)
    for side, furthest in ((scale, values.max()), (-scale, values.min())):
        if (furthest - centre) / side > _CLEAR:
            outer, inner, inner_counts = _split(values, counts, centre, side, constants.TIE, constants.NEAREST)
            outer = outer[np.argsort(values[outer] / side)]
            sizes = np.concatenate((inner, np.minimum((values[outer] - centre) / side, 1e100)))
            own = np.concatenate((inner_counts, counts[outer])) / dependence
            gaps, modes, crowds = (
                test(sizes, own, len(inner), least / scale, caution) for test in (_gaps, _modes, _crowds)
            )
            weights[outer] = 1 - np.maximum.accumulate(np.maximum(np.maximum(gaps, modes), crowds))
    return weights


@kernel
def _split(
    values: Floats, counts: Floats, centre: float, scale: float, tie: float, nearest: float
) -> tuple[Ints, Floats, Floats]:
    """Places of the values from `nearest` scales above the centre on, and the means and counts of the others' bins.

    Those are too near to be detached, and narrow bins spare sorting them.
    """
    last = int(nearest / _INNER_BIN) + 1
    room = max(last + 1, 64)  # Counts of zero go round the first 64 bins, so that no addition waits for another.
    totals, sums, outer, n_outer = np.zeros(room), np.zeros(room), np.empty(len(values) + 1, np.int64), 0
    for i in range(len(values)):
        excess = (values[i] - centre) / scale
        outer[n_outer] = i
        n_outer += excess >= nearest
        # Values tied with the median belong half to each side. Without branches, the rest count for nothing.
        size = min(max(0.0, excess), nearest)
        count = counts[i] * min(max(0.0, (excess + tie) * (0.5 / tie)), 1.0) * (excess < nearest)
        place = np.uintp(int(size * (1 / _INNER_BIN)) if count > 0 else i & 63)
        totals[place] += count
        sums[place] += count * size
    filled = 0
    for j in range(last):
        if totals[j] > 0:
            sums[filled], totals[filled] = sums[j] / totals[j], totals[j]
            filled += 1
    return outer[:n_outer], sums[:filled], totals[:filled]


def _gaps(sizes: Floats, counts: Floats, first: int, step: float, caution: float) -> Floats:
    """For each size from `first` on, how far the gap before it is beyond the tail of the smaller sizes.

    Under shape g, `log(1 + g size)` is half-normal. Its scale is integrated out, which leaves Student's t, and the
    shapes are averaged by their posterior.
    """
    settings = step, constants.TAIL_PRIOR, constants.LONG_TAIL, constants.GAP_POWER, caution * constants.GAP[0]
    evidence = _gap_evidence(sizes, np.log1p(sizes[:, None] * _SHAPES), counts, first, _SHAPES, *settings)
    return ramp(evidence / caution, constants.GAP)


@kernel
def _gap_evidence(
    sizes: Floats,
    logs: Floats,
    counts: Floats,
    first: int,
    shapes: Floats,
    step: float,
    prior: float,
    long_tail: float,
    power: float,
    least: float,
) -> Floats:
    """Zero where a cheap bound shows that it is below `least`."""
    evidence, (totals, squares, floors, fits, chances) = np.zeros(len(sizes) - first), np.zeros((5, len(shapes)))
    n = whole = 1e-9
    for i in range(len(sizes)):
        whole += counts[i]
    for g in range(len(shapes)):
        floors[g] = np.log1p(shapes[g] * step) ** 2
    for i in range(len(sizes)):
        if i >= first:
            beyond, bound = max(whole - n, 1.0), 0.0
            for g in range(len(shapes)):
                here, before = logs[i, g], logs[i - 1, g] if i else 0.0
                precision = n / max(squares[g], n * floors[g])
                bound = max(bound, (here - before) * (0.5 * (here + before) * precision + np.sqrt(precision)))
            if bound * beyond**power > least:
                reached, best = min((sizes[i - 1] if i else 0.0) + step, sizes[i]), -np.inf
                for g in range(len(shapes)):
                    own = max(squares[g], n * floors[g])
                    fits[g] = n * (np.log(shapes[g]) - 0.5 * np.log(own)) - totals[g] - prior * g
                    start = _log_survival(np.log1p(shapes[g] * reached) ** 2 / own, n)
                    chances[g], best = np.exp(_log_survival(logs[i, g] ** 2 / own, n) - start), max(best, fits[g])
                mass = chance = shape = 0.0
                for g in range(len(shapes)):
                    posterior = np.exp(fits[g] - best)
                    mass, chance, shape = (
                        mass + posterior,
                        chance + posterior * chances[g],
                        shape + posterior * shapes[g],
                    )
                surprise = -np.log(chance / mass + 1e-300) * beyond**power - np.log(beyond)
                evidence[i - first] = surprise / (1 + long_tail * min(shape / mass, 1.0))
        n += counts[i]
        for g in range(len(shapes)):
            totals[g] += logs[i, g] * counts[i]
            squares[g] += logs[i, g] ** 2 * counts[i]
    return evidence


@inlined
def _log_survival(ratio: float, n: float) -> float:
    return -0.5 * max(n - 1, 0.0) * np.log1p(ratio) - np.log1p(np.sqrt(n * ratio))


def _modes(sizes: Floats, counts: Floats, first: int, step: float, caution: float) -> Floats:
    """For each size from `first` on, how surely a second mode starts there. An honest tail only thins out."""
    origin, last = _BEFORE.max(), _BINS + _BEFORE.max() + _AFTER.max()
    lift = constants.MODE_STEPS * step
    places = (np.log((sizes + lift + 1e-9) / (constants.NEAREST + lift)) / _BIN + origin).clip(-1, last)
    grid = origin + np.arange(_BINS)
    z = _rises(places, counts, grid, _BEFORE, _AFTER, constants.RISE, last) / np.sqrt(caution)
    if z.max() <= constants.SECOND_MODE[0]:
        return np.zeros(len(sizes) - first)
    peak = np.lib.stride_tricks.sliding_window_view(np.r_[z, np.zeros(_LOOK_AHEAD)], _LOOK_AHEAD + 1).max(axis=1)
    evidence = ramp(peak, constants.SECOND_MODE) * ramp(z / (peak + 1e-9), constants.MODE_EDGE)
    return np.interp(places[first:], grid, np.maximum.accumulate(evidence))


@kernel
def _rises(places: Floats, counts: Floats, grid: Ints, befores: Ints, afters: Ints, rise: float, last: int) -> Floats:
    """At each bin of `grid`, the largest z for a density that is over `rise` times higher after it than before."""
    below, z = np.zeros(last + 3), np.zeros(len(grid))
    for i in range(len(places)):
        # Each value is shared between two bins, so that the counts are continuous in it.
        place = int(places[i] + 1)
        below[place] += counts[i] * (place - places[i])
        below[place + 1] += counts[i] * (places[i] + 1 - place)
    for place in range(last + 2):
        below[place + 1] += below[place]
    for i in range(len(grid)):
        for k in range(len(befores)):
            before, after = below[grid[i]] - below[grid[i] - befores[k]], below[grid[i] + afters[k]] - below[grid[i]]
            expected = (before + after) * rise * afters[k] / (rise * afters[k] + befores[k])
            if after > expected + 1e-9:
                half = after * np.log(after / expected)
                half += before * np.log(before / (before + after - expected)) if before > 0 else 0.0
                z[i] = max(z[i], np.sqrt(2 * abs(half)))
    return z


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
