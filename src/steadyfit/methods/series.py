"""Serial correlation among rows that their index puts in order."""

from dataclasses import replace

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.serial import on_grid
from steadyfit.support.arrays import Floats

FEWEST_TIMES = 20
# Each time's residual is compared with the one before, and with the sum of several: a long memory can be weak.
_MEMORIES = (1, 8)
# The least squared z that counts as evidence. Independent rows pass it about once in a hundred fits.
_LEAST_EVIDENCE = 6.25
_FINER = 1.6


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
    firsts = order[times.starts[:-1]]
    baseline = design.matrix.T[design.groups.spread(pilot.support & (design.group_term < 0))].T[firsts]
    if not _follow_one_another(values, baseline * roots[:, None]):
        return False
    # What a spline misses of a smooth baseline is correlated too, but a finer spline removes that.
    size = min(round(_FINER * baseline.shape[1]), len(firsts) // 5)
    if size <= max(baseline.shape[1], 4):
        return True
    finer = Spline(size).learn(index[firsts], None)(index[firsts])
    return _follow_one_another(values, np.column_stack((np.ones(len(finer)), finer)) * roots[:, None])


def _follow_one_another(values: Floats, curves: Floats) -> bool:
    """Once `curves` are regressed out. That makes neighbours negatively correlated, which would hide the truth."""
    inverse = np.linalg.pinv(curves.T @ curves, hermitian=True)
    values = values - curves @ (inverse @ (values @ curves))
    for memory in _MEMORIES:
        products = values * _sum_before(values, memory)
        hidden = np.mean(values**2) * np.sum(inverse * (curves.T @ _sum_before(curves, memory)))
        if products.sum() + hidden > np.sqrt(max(np.log(len(values)), _LEAST_EVIDENCE) * (products @ products)):
            return True
    return False


def _sum_before(values: Floats, count: int) -> Floats:
    sums = np.cumsum(values, axis=0) - values
    return np.concatenate((sums[:count], sums[count:] - sums[:-count]))
