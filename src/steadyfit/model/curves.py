"""Which terms get a curve, and in which basis."""

import operator
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.blocks import Bend, Block, Curves, OwnCurves
from steadyfit.design.layout import Layout
from steadyfit.model.options import Options
from steadyfit.papers.screen import CorrelationScreen
from steadyfit.parts.bases import LearnedBasis, Spline, distinct_values, starting_df
from steadyfit.parts.scales import quantile
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.memory import require_memory

_FEWEST_VALUES = 10
# Of the stretch before it: a gap that ends a bend, with one value beyond it and with `_FEWEST_VALUES` or more.
_WIDE_GAP = (0.75, 1.5)


def layout_of(sample: Sample, options: Options) -> Layout:
    return Layout.of(sample.terms, [*_along_the_index(sample, options), *_own_curves(sample, options)])


def pilot_sizes(layout: Layout, n_rows: int, options: Options) -> dict[int, int]:
    """By term, how many of a penalized curve's functions the pilot fits without penalty."""
    start, sizes = starting_df(n_rows) - 1, {}
    for block in (block for block in layout.curve_blocks if block.basis.penalized):
        # Waves come in pairs, and a bend's straight line is its term's constant part.
        own = start + start % 2 if block.basis.period else start - isinstance(block, Bend)
        sizes[block.owner] = min(max(own, options.pilot_sizes.get(block.owner, 0)), block.size)
    if -1 in sizes:
        sizes[-1] = max(sizes[block.owner] for block in layout.curve_blocks if block.shares_baseline)
    return sizes


def _along_the_index(sample: Sample, options: Options) -> list[Curves]:
    # A fold or a bootstrap draw can be left with a single value of the index.
    if options.basis is None or sample.index is None or np.ptp(sample.index) == 0:
        return []
    rule, varying = options.varying, dict[int, tuple[int, ...]]({-1: (0,)})
    for number, term in enumerate(sample.terms):
        if isinstance(rule, CorrelationScreen):
            allowed = rule.passes(sample.x[:, term.columns], sample.y)
        else:
            allowed = rule is None or term.name in rule
        if allowed and term.name != sample.index_name and term.curve is None and term.name not in options.smooth:
            varying[number] = tuple(column + 1 for column in term.columns)
    if (levels := sample.index_levels) is not None:
        needed = 2.0 * len(sample.y) * len(levels) * sum(map(len, varying.values()))
        require_memory(needed, f"An index of {len(levels):,} levels", "Merge levels.")
    basis, index = options.basis.learn(sample.index, sample.weights, sample.n_rows), str(sample.index_name)
    return [Curves(term, own, index, basis, levels) for term, own in varying.items()]


def _own_curves(sample: Sample, options: Options) -> Iterator[Curves]:
    """A variable with too few values for a curve gets none."""
    shared, bending = dict[tuple[str, float | None], LearnedBasis](), set(options.smooth)
    for number, term in enumerate(sample.terms):
        curve, covariates = term.curve, tuple(column + 1 for column in term.columns)
        if curve is not None and curve.multiplies:
            if np.ptp(index := sample.own_indices[curve.index]) > 0:
                if (key := (curve.index, curve.period)) not in shared:
                    shared[key] = Spline(period=curve.period).learn(index, sample.weights, sample.n_rows)
                yield OwnCurves(number, covariates, curve.index, shared[key])
        elif curve is not None or term.name in bending:
            period = None if curve is None else curve.period
            basis = _bend_basis(sample.x[:, term.columns[0]], sample, period, options.method.resists_outliers)
            if basis is not None:
                yield Bend(number, covariates, term.name if curve is None else curve.index, basis)


def within_kept_rows(layout: Layout, sample: Sample, kept: Flags) -> Layout:
    """Where only rejected rows hold up the end of a bend, nothing does. That bend then ends with the kept rows."""

    def trimmed(block: Block) -> Block:
        if not isinstance(block, Bend) or block.basis.period:
            return block
        basis, values = block.basis, block.index_values(sample.x, sample.indices)
        own = values[kept & (values >= basis.low) & (values <= basis.high)]
        knots = np.r_[basis.low, basis.knots, basis.high]
        if len(np.unique(own)) < _FEWEST_VALUES or (own.min() < knots[:2].mean() and own.max() > knots[-2:].mean()):
            return block
        return replace(block, basis=_bend_within(values, sample, own.min(), own.max()) or basis)

    blocks = tuple(map(trimmed, layout.blocks))
    return layout if all(map(operator.is_, blocks, layout.blocks)) else replace(layout, blocks=blocks)


def _bend_basis(values: Floats, sample: Sample, period: float | None, robust: bool) -> LearnedBasis | None:
    distinct = distinct_values(values)
    if len(distinct) < (2 if period else 3):
        return None
    if period:
        return Spline(period=period).learn(values, sample.weights, sample.n_rows)
    ends = _joined_range(distinct, _middle_values(values, sample.counts)) if robust else (-np.inf, np.inf)
    return _bend_within(values, sample, *ends)


def _bend_within(values: Floats, sample: Sample, low: float, high: float) -> LearnedBasis | None:
    inside = values.clip(low, high)
    basis = Spline().learn(inside, sample.weights, sample.n_rows)
    mixing, mean = basis.combinations[:, 1:], float(np.average(inside, weights=sample.weights))
    extremes = float(values.min()), float(values.max())
    return (
        replace(basis, mixing=tuple(mixing.ravel().tolist()), origin=mean, extremes=extremes) if mixing.size else None
    )


def _middle_values(values: Floats, counts: Floats | None) -> Floats:
    """The 15% and 85% points. A pile counts as no more than the third most common value, so they do not coincide."""
    distinct, places = np.unique(values, return_inverse=True)
    sizes = np.bincount(places, counts)
    return quantile(distinct, (0.15, 0.85), np.minimum(sizes, np.sort(sizes)[-3]))


def _joined_range(distinct: Floats, middle: Floats) -> tuple[float, float]:
    """Up to the first gap on each side that is wide beside the stretch from the `middle` values to it.

    A curve would pass through any rows beyond, right or wrong. On the straight line they can be judged.
    """
    gaps = np.diff(distinct)
    # The fewer values lie beyond a gap, the less they can check each other.
    wide = np.interp(np.arange(1, len(distinct)), (1, _FEWEST_VALUES), _WIDE_GAP)
    above = (distinct[:-1] >= middle[1]) & (gaps > wide[::-1] * (distinct[:-1] - middle[0]))
    below = (distinct[1:] <= middle[0]) & (gaps > wide * (middle[1] - distinct[1:]))
    return distinct[1:][below].max(initial=distinct[0]), distinct[:-1][above].min(initial=distinct[-1])
