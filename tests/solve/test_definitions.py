"""Losses, penalties, families and bases against their definitions."""

import numpy as np
import optimality
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import BSpline

import steadyfit as sf
from steadyfit.errors import build_named
from steadyfit.parts.families import as_family
from steadyfit.parts.losses import LOSSES
from steadyfit.parts.penalties import as_penalty
from steadyfit.solve.problem import Groups

POINTS = np.linspace(-7, 7, 200)


def derivative(function, at, step=1e-6):
    return (function(at + step) - function(at - step)) / (2 * step)


@pytest.mark.parametrize("name", [*optimality.SCORES, *optimality.CORNERS])
def test_a_score_is_the_derivative_of_its_loss(name):
    loss = build_named("loss", name, LOSSES)
    known = optimality.SCORES[name](POINTS) if name in optimality.SCORES else None
    assert_allclose(loss.score(POINTS), np.where(POINTS < 0, *optimality.CORNERS[name]) if known is None else known)
    assert_allclose(derivative(loss.value, POINTS), loss.score(POINTS), atol=1e-7)
    assert loss.value(np.zeros(1)) == 0
    weights = np.linspace(1, 2, len(POINTS))
    assert loss.total(POINTS, loss.score(POINTS), weights) == pytest.approx(loss.value(POINTS) @ weights)


@pytest.mark.parametrize("loss", [LOSSES["squared"](), sf.Huber(2), sf.Tukey(3), sf.Quantile(0.8).smoothed(1.5)])
def test_smooth_losses_have_both_derivatives(loss):
    assert_allclose(derivative(loss.value, POINTS), loss.score(POINTS), atol=1e-7)
    assert_allclose(derivative(loss.score, POINTS), 1.0 * loss.slope(POINTS), atol=1e-7)


@pytest.mark.parametrize("name", optimality.SLOPES)
def test_a_penalty_has_its_slope_and_curvature(name):
    penalty, sizes, level = as_penalty(name), POINTS[POINTS > 0], 0.9
    levels, one = np.full(len(sizes), level), Groups.of_sizes(np.array([1]), np.ones(1))
    value = np.vectorize(lambda size: one.penalty(penalty, level, np.array([size])))
    slope, curvature = penalty.derivatives(sizes, levels)
    assert_allclose(slope, [optimality.SLOPES[name](size, level) for size in sizes], atol=1e-12)
    assert_allclose(derivative(lambda at: penalty.derivatives(at, levels)[0], sizes), curvature, atol=1e-7)
    # The integral, unlike a derivative, would show a jump between two pieces.
    fine = np.linspace(0, 7, 7001)
    areas = np.cumsum([optimality.SLOPES[name](size + 0.0005, level) for size in fine[:-1]]) * 0.001
    assert_allclose(value(fine[1::100]), areas[::100], atol=1e-6)


@pytest.mark.parametrize("c", [0.5, 1.345, 3.0])
@pytest.mark.parametrize(
    ("family", "mass", "means"),
    [
        (as_family("poisson"), stats.poisson.pmf, [1e-4, 0.3, 1, 1.81, 4, 9, 57.3, 2000]),
        (as_family("binomial"), stats.bernoulli.pmf, [1e-4, 0.1, 0.5, 0.64, 0.999]),
        (
            as_family("negative_binomial").with_scale(0.5),
            lambda count, mean: stats.nbinom.pmf(count, 4, 4 / (4 + mean)),
            [1e-4, 0.3, 1, 4, 57.3],
        ),
    ],
)
def test_expected_huber_score_is_the_direct_sum(family, mass, means, c):
    means, outcomes = np.array(means), np.arange(3000)[:, None]
    spread = family.moments(family.link(means))[1]
    direct = (mass(outcomes, means) * ((outcomes - means) / spread).clip(-c, c)).sum(axis=0)
    assert_allclose(family.expected_huber(means, spread, c), direct, atol=1e-9)
    assert_allclose(family.variance(means), spread**2, rtol=1e-6)


@pytest.mark.parametrize("shape", [0.3, 2.0, 40.0])
def test_expected_huber_score_of_a_gamma_is_the_integral(shape):
    family, errors = as_family("gamma").with_scale(shape**-0.5), stats.gamma(shape, scale=1 / shape)
    direct = np.clip((errors.ppf((np.arange(50_000) + 0.5) / 50_000) - 1) * shape**0.5, -1.345, 1.345).mean()
    assert_allclose(family.expected_huber(np.ones(1), np.ones(1), 1.345), direct, atol=1e-6)


@pytest.mark.parametrize("name", ["identity", "log", "logit", "probit", "cloglog"])
def test_a_link_agrees_with_its_inverse_and_derivative(name):
    link, means = as_family("binomial", name).link, np.array([1e-3, 0.2, 0.5, 0.99])
    assert_allclose(link.inverse(link(means)), means)
    assert_allclose(link.complement(link(means)), 1 - means)
    assert_allclose(link.inverse_derivative(link(means)), derivative(link.inverse, link(means)), rtol=1e-6)


def test_a_zero_count_with_a_vast_mean_has_a_finite_size():
    assert as_family("poisson").surprise(np.zeros(1), np.log([1e30]))[0] == pytest.approx(-np.sqrt(2e30))


@pytest.mark.parametrize("df", [2, 3, 4, 9])
def test_the_spline_basis_is_scipys(df):
    index = np.random.default_rng(0).exponential(size=200)
    basis = sf.Spline(df).learn(index, None)
    knots = np.r_[[index.min()] * (basis.degree + 1), basis.knots, [index.max()] * (basis.degree + 1)]
    expected = BSpline.design_matrix(index, knots, basis.degree).toarray()[:, 1:]
    assert basis.size == df - 1
    assert_allclose(basis(index), expected - expected.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize(("df", "baseline_df"), [(4, 8), (6, 9), (6, 18)])
def test_the_baseline_spans_the_splines_of_all_its_knots(df, baseline_df):
    index = np.random.default_rng(0).exponential(size=200)
    basis = sf.Spline(df, baseline_df).learn(index, None)
    knots = np.r_[[index.min()] * 4, sorted(basis.knots + basis.baseline_knots), [index.max()] * 4]
    expected, ours = BSpline.design_matrix(index, knots, 3).toarray(), np.column_stack((np.ones(200), basis(index)))
    assert ours.shape == expected.shape == (200, baseline_df)
    assert_allclose(ours @ np.linalg.lstsq(ours, expected)[0], expected, atol=1e-9)
