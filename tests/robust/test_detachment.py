"""The default's parts, on samples whose answer is known."""

import numpy as np
import pytest
from scipy import stats

from steadyfit.methods.robust.detachment import attachment
from steadyfit.methods.robust.scatter import unmixed
from steadyfit.methods.robust.ties import find_ties


def ideal(distribution, count):
    """A sample without sampling noise."""
    return distribution.ppf((np.arange(count) + 0.5) / count)


def attached(values, counts=None):
    return attachment(values, np.ones(len(values)) if counts is None else counts, 1e-9)


@pytest.mark.parametrize("count", [20, 200, 20_000])
@pytest.mark.parametrize(
    "distribution",
    [stats.norm(), stats.expon(), stats.gamma(0.5), stats.lognorm(1), stats.lognorm(2), stats.t(3), stats.pareto(2)],
    ids=lambda frozen: f"{frozen.dist.name}{frozen.args}",
)
def test_a_smooth_tail_is_attached_however_long(distribution, count):
    assert attached(ideal(distribution, count)).min() == 1


@pytest.mark.parametrize("share", [0.005, 0.05, 0.2, 0.35])
@pytest.mark.parametrize("side", [1, -1])
def test_a_shifted_part_is_detached_and_nothing_else(share, side):
    honest, shifted = ideal(stats.norm(), 400), side * ideal(stats.norm(12), round(400 * share / (1 - share)))
    weights = attached(np.r_[honest, shifted])
    assert weights[:400].min() == 1
    assert weights[400:].max() == 0


def test_a_second_mode_needs_no_gap():
    values = np.r_[ideal(stats.norm(), 2000), ideal(stats.norm(6), 200)]
    weights = attached(values)
    assert weights[:2000].mean() > 0.999
    assert weights[2000:].mean() < 0.05


def test_a_code_beyond_a_skewed_tail_is_detached():
    costs = ideal(stats.lognorm(1, scale=1000), 1000)
    weights = attached(np.r_[costs, np.full(30, 99_999.0)])
    assert weights[:1000].min() == 1
    assert weights[1000:].max() == 0


def test_a_weight_falls_steadily_as_its_value_moves_out():
    weights = np.array([attached(np.r_[ideal(stats.norm(), 100), value])[-1] for value in np.arange(2, 9, 0.01)])
    assert (weights[0], weights[-1]) == (1, 0)
    assert -0.05 < np.diff(weights).min() <= np.diff(weights).max() <= 0


def test_counts_are_repeated_values():
    rng = np.random.default_rng(0)
    values, counts = np.r_[rng.normal(size=80), np.linspace(4, 9, 8)], rng.integers(1, 4, 88)
    expanded = attached(np.repeat(values, counts))
    assert 0 < expanded.mean() < 1
    np.testing.assert_allclose(np.repeat(attached(values, 1.0 * counts), counts), expanded, atol=1e-6)


def test_scatter_on_both_sides_is_cut_and_scatter_on_one_is_not():
    core, scatter = ideal(stats.norm(), 400), ideal(stats.norm(0, 30), 100)
    ones = np.ones(500)
    outer = np.arange(500) >= 250
    both = unmixed(np.r_[core, scatter], ones, ones, 1e-9, outer)
    assert both[:400].mean() > 0.99
    assert both[400:][np.abs(scatter) > 4].max() == 0
    assert unmixed(np.r_[core, np.abs(scatter)], ones, ones, 1e-9, outer).min() == 1
    assert unmixed(np.r_[core, scatter], ones, ones, 1e-9, np.arange(500) % 2 == 0).min() == 1


@pytest.mark.parametrize("noise", [0, 1e-9])
@pytest.mark.parametrize(("pile", "count", "honest"), [(0, 60, True), (0, 900, True), (999, 20, False)])
def test_a_pile_is_honest_where_it_joins_the_other_values(pile, count, honest, noise):
    values = np.r_[ideal(stats.gamma(2), 100), np.full(count, pile)]
    values += noise * np.random.default_rng(0).normal(size=len(values))
    ties = find_ties(values, np.ones(len(values)))
    assert ties.honest.tolist() == [False] * 100 + [honest] * count
    assert len(ties.levels) == 101
