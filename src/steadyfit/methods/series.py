"""Serial correlation among rows that their index puts in order."""

from dataclasses import replace

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.serial import on_grid
from steadyfit.select.working import axes_of, without
from steadyfit.support.arrays import Floats

FEWEST_TIMES = 20
# Each time's residual is compared with the one before, and with sums of several: a long memory can be weak.
_MEMORIES = (1, 3, 8)
# The least squared z that counts as evidence. Independent rows pass it about once in a hundred fits.
_LEAST_EVIDENCE = 6.25
# A baseline with this many times the coefficients must leave a z of this size.
_FINER, _CONFIRMED = 1.6, 1.6
# Beyond this cost only the baseline is regressed out, which makes the test a little conservative.
_MOST_PRODUCTS = 1e8


def is_ordered_by_index(sample: Sample, dated: bool) -> bool:
    """Dates order rows, and so do numbers that count off one row each. A measurement such as age does not."""
    if sample.index is None or sample.index_levels is not None or not sample.independent:
        return False
    gaps = np.diff(np.unique(sample.index))
    return len(gaps) + 1 >= FEWEST_TIMES and (dated or (len(gaps) + 1 == sample.n_rows and on_grid(gaps)))


def as_series(sample: Sample) -> Sample:
    assert sample.index is not None
    ordered = sample.take(np.argsort(sample.index, kind="stable"))
    return replace(ordered, time=ordered.index)


def is_serially_correlated(pilot: Pilot) -> bool:
    """A score test of positive correlation along the index, which holds under unequal variances."""
    model, design, index = pilot.model, pilot.model.design, pilot.model.sample.index
    assert index is not None
    order = np.argsort(index, kind="stable")
    times = Clusters(np.r_[0, np.flatnonzero(np.diff(index[order])) + 1, len(order)])
    weights, scores = pilot.equation.precision.independent_weights, pilot.equation.psi(pilot.state)
    if pilot.equation.linear and np.median(np.abs(pilot.state.residual)) * pilot.scale <= model.floor:
        return False  # What is left is rounding error.
    roots = np.sqrt(times.total(weights[order]))
    values = times.total((weights * (scores - np.average(scores, weights=weights)))[order]) / np.maximum(roots, 1e-150)
    limit = np.sqrt(max(np.log(len(values)), _LEAST_EVIDENCE))
    # No column hides more than one product for each lag, which settles most long runs of independent rows.
    if max(_z(values, memory, memory * pilot.n_fitted) for memory in _MEMORIES) <= limit:
        return False
    factors = (weights if pilot.state.gain is None else weights * pilot.state.gain)[order]

    def by_time(columns: Floats) -> Floats:
        return times.weighted_totals(columns, factors) / np.maximum(roots, 1e-150)[:, None]

    baseline = pilot.support & (design.group_term < 0)
    few = len(order) * pilot.n_fitted**2 <= _MOST_PRODUCTS
    fitted = by_time(model.part(order, design.groups.spread(pilot.support if few else baseline)))
    if _evidence(values, fitted) <= limit:
        return False
    # What a spline misses of a wiggly baseline is correlated too, but a finer spline removes that.
    used = int(design.groups.sizes @ baseline)
    if (size := min(round(_FINER * used), times.count // 5)) <= max(used, 4):
        return True
    finer = by_time(Spline(size).learn(index, None)(index[order]))
    return _evidence(values, np.hstack((fitted, finer))) > _CONFIRMED


def _evidence(values: Floats, columns: Floats) -> float:
    """The largest z, with `columns` regressed out. Smooth ones leave a negative correlation, which is allowed for."""
    axes = axes_of(columns)
    values = without(axes, values)
    inflation = len(values) / max(len(values) - axes.shape[1], 1)
    return max(_z(values, lags, inflation * float(np.sum(axes * _sum_before(axes, lags)))) for lags in _MEMORIES)


def _z(values: Floats, memory: int, hidden: float) -> float:
    """`hidden` is what the fit took from the sum of products, in mean squares."""
    products = values * _sum_before(values, memory)
    return float((products.sum() + hidden * np.mean(values**2)) / max(np.linalg.norm(products), 1e-150))


def _sum_before(values: Floats, count: int) -> Floats:
    sums = np.cumsum(values, axis=0) - values
    return np.concatenate((sums[:count], sums[count:] - sums[:-count]))
