"""Serial correlation among rows that a curve's variable puts in order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.methods.covariance import learn_correlation, working_precision
from steadyfit.methods.drift import account_for
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.serial import on_grid
from steadyfit.parts.criteria import EBIC
from steadyfit.select.working import axes_of, without
from steadyfit.support.arrays import Flags, Floats

FEWEST_TIMES = 20
# Each time's residual is compared with the one before, and with sums of several: a long memory can be weak.
_MEMORIES = (1, 3, 8)
# The least squared z that counts as evidence. Independent rows pass it about once in a hundred fits.
_LEAST_EVIDENCE = 6.25
# A baseline with this many times the coefficients must leave a z of this size.
_FINER, _CONFIRMED = 1.6, 1.6
# Beyond this cost only the baseline is regressed out, which makes the test a little conservative.
_MOST_PRODUCTS = 1e8
# Of a longer series, curves absorb too little to matter.
_MOST_TIMES = 1000
# Baselines with these multiples of the coefficients compete with the correlation.
_FINER_ACCOUNTS = (1.6, 2.4)
# So do these sizes, since the pilot's own baseline may have grown to follow the errors.
_SMALL_BASELINES = (5, 8)


def ordering(model: Model, is_date: Callable[[str], bool]) -> Floats | None:
    """The first variable of a curve that puts independent rows in order.

    Dates do, and so do numbers that count off one row each. A measurement such as age does not.
    """
    sample = model.sample
    blocks = {block.index: block for block in model.design.layout.curve_blocks if block.basis.kind != "levels"}
    for name, block in blocks.items() if sample.independent else ():
        gaps = np.diff(np.unique(values := block.index_values(sample.x, sample.indices)))
        if len(gaps) + 1 >= FEWEST_TIMES and (is_date(name) or (len(gaps) + 1 == sample.n_rows and on_grid(gaps))):
            return values
    return None


def as_series(sample: Sample, time: Floats) -> Sample:
    order = np.argsort(time, kind="stable")
    return replace(sample.take(order), time=time[order])


def is_serially_correlated(pilot: Pilot, time: Floats) -> bool:
    """Whether errors are positively correlated along `time`. The tests hold under unequal variances."""
    if _is_exact(pilot):
        return False
    series = _Series(pilot, time)
    limit = max(np.log(series.times.count), _LEAST_EVIDENCE)
    if _shows_beside_curves(series, np.sqrt(limit)):
        return True
    if not series.is_short:
        return False
    # The curves may have absorbed the correlation, so it is tested again beside only those that earn their place.
    accounts = [account_for(*series.regression(support)) for support in _simpler(pilot)]
    baselines = [series.baseline(size) for size in _SMALL_BASELINES if size <= series.times.count // 4]
    baselines += [basis for basis in map(series.finer_baseline, _FINER_ACCOUNTS) if basis is not None]
    for values, columns in map(series.regression, _simpler(pilot, baseline=False)):
        accounts += [account_for(values, np.hstack((columns, basis))) for basis in baselines]
    best, model = min(accounts, key=lambda account: account.cost), pilot.model
    # A binary response's mean fixes its variance, so its large errors come together only through the correlation.
    repeats_only = model.sample.weights is None or np.array_equal(model.sample.weights, model.counts)
    binary = repeats_only and np.isin(model.y, model.options.family.bounds).all()
    return bool(best.evidence > limit * (1.0 if binary else best.clumping))


def without_idle_curves(pilot: Pilot) -> Pilot:
    """A series' pilot, with its correlation learned beside only the curves that earn their place.

    A curve that follows the errors' drift lowers the estimate, and by that lower estimate it looks real.
    """
    model, equation = pilot.model, pilot.equation
    sample, options = model.sample, model.options
    if not (sample.is_series and equation.classical and options.penalty is not None) or _is_exact(pilot):
        return pilot
    assert sample.time is not None
    if len(supports := _simpler(pilot)) == 1 or not (series := _Series(pilot, sample.time)).is_short:
        return pilot
    accounts, groups = [account_for(*series.regression(support)) for support in supports], model.design.groups
    costs = [account.cost for account in accounts]
    if pilot.correlation.n_parameters:
        # The selection's own charges, raised as a likelihood ratio is when few independent values stand behind it.
        charges = EBIC().charges(groups.sizes, pilot.n_rows, groups.n_penalized)
        charges *= 1 + np.minimum(groups.sizes / accounts[-1].worth, 1.0)
        costs = [account.deviance + charges @ support for account, support in zip(accounts, supports, strict=True)]
    if (support := supports[np.argmin(costs)]) is pilot.support:
        return pilot
    trust = np.minimum(equation.precision.independent_weights / model.times_weights(np.ones(len(model.y))), 1.0)
    scores = equation.psi(replace(pilot, support=support).refitted().state) * np.sqrt(model.times_weights(trust > 0))
    correlation = learn_correlation(model, scores, support, trust, scale=pilot.correlation.scale)
    equation = replace(equation, precision=working_precision(model, correlation, trust))
    return replace(pilot, equation=equation, correlation=correlation).refitted()


def _is_exact(pilot: Pilot) -> bool:
    """Whether what is left is rounding error."""
    return bool(pilot.equation.linear and np.median(np.abs(pilot.state.residual)) * pilot.scale <= pilot.model.floor)


def _simpler(pilot: Pilot, baseline: bool = True) -> list[Flags]:
    """The pilot's groups, and those without the effects' curves, the baseline's, or both."""
    design, support = pilot.model.design, pilot.support
    curves = support & design.group_varies
    own, effects = curves & (design.group_term < 0), curves & (design.group_term >= 0) & (design.groups.factors > 0)
    supports = [support, support & ~effects] if effects.any() else [support]
    flat = [groups & ~own for groups in supports]
    return supports + flat if baseline and own.any() else flat


class _Series:
    """A pilot's scores and columns, added up for each distinct time."""

    def __init__(self, pilot: Pilot, time: Floats) -> None:
        self.pilot, self._time, self._order = pilot, time, np.argsort(time, kind="stable")
        self.times = Clusters(np.r_[0, np.flatnonzero(np.diff(time[self._order])) + 1, len(time)])
        weights, scores = pilot.equation.precision.independent_weights, pilot.equation.psi(pilot.state)
        self._roots = np.maximum(np.sqrt(self.times.total(weights[self._order])), 1e-150)
        self._factors = (weights if pilot.state.gain is None else weights * pilot.state.gain)[self._order]
        centred = weights * (scores - np.average(scores, weights=weights))
        self.values = self.times.total(centred[self._order]) / self._roots
        self.is_narrow = len(time) * pilot.n_fitted**2 <= _MOST_PRODUCTS
        self.is_short = self.is_narrow and self.times.count <= _MOST_TIMES

    def _by_time(self, columns: Floats) -> Floats:
        return self.times.weighted_totals(columns, self._factors) / self._roots[:, None]

    def columns(self, support: Flags) -> Floats:
        model = self.pilot.model
        return self._by_time(model.part(self._order, model.design.groups.spread(support)))

    def regression(self, support: Flags) -> tuple[Floats, Floats]:
        """The scores with what the pilot's other groups took from them put back, and the columns of `support`."""
        pilot, others = self.pilot, self.pilot.support & ~support
        slope = np.average(pilot.equation.expected_slopes(pilot.state), weights=pilot.model.counts)
        taken = self.columns(others) @ pilot.near[pilot.model.design.groups.spread(others)]
        return self.values + slope * taken, self.columns(support)

    def finer_baseline(self, multiple: float) -> Floats | None:
        """A spline with this many times the baseline's coefficients, if the times allow it."""
        design = self.pilot.model.design
        used = int(design.groups.sizes @ (self.pilot.support & (design.group_term < 0)))
        if design.layout.basis is None:  # Then the trend is one of the terms' curves.
            used += 1 + int((design.groups.sizes * (self.pilot.support & design.group_varies)).max())
        if (size := min(round(multiple * used), self.times.count // 5)) <= max(used, 4):
            return None
        return self.baseline(size)

    def baseline(self, size: int) -> Floats:
        return self._by_time(Spline(size).learn(self._time, None)(self._time[self._order]))


def _shows_beside_curves(series: _Series, limit: float) -> bool:
    """A score test on the pilot's own residuals."""
    pilot, values = series.pilot, series.values
    # No column hides more than one product for each lag, which settles most long runs of independent rows.
    if max(_z(values, memory, memory * pilot.n_fitted) for memory in _MEMORIES) <= limit:
        return False
    fitted = series.columns(pilot.support & (series.is_narrow | (pilot.model.design.group_term < 0)))
    if _evidence(values, fitted) <= limit:
        return False
    # What a spline misses of a wiggly baseline is correlated too, but a finer spline removes that.
    finer = series.finer_baseline(_FINER)
    return finer is None or _evidence(values, np.hstack((fitted, finer))) > _CONFIRMED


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
