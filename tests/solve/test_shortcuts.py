"""Kept factors, rounded columns and compiled sums, each against the plain way to the same answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import violation
from scipy import sparse, special
from sklearn.linear_model import lars_path

import steadyfit as sf
from steadyfit.parts.scales import center_and_spread, median
from steadyfit.solve.sketch import Sketch
from steadyfit.support.products import weighted_products

PLAIN = {"loss": "squared", "scale": 1.0, "standardize": False}


def wide(n=150, p=1200, correlation=0.9, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p)) + np.sqrt(correlation) * rng.normal(size=(n, 1))
    return X, X[:, :10] @ rng.normal(size=10) + rng.normal(size=n)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_lasso_whose_columns_come_and_go_follows_lars(correlation):
    X, y = wide(correlation=correlation)
    knots, _, coefs = lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso")
    lambdas = knots[0] * np.geomspace(1, 0.003, 60)
    path = sf.path(X, y, lambdas=lambdas, **PLAIN)
    assert ((path.coef[:-1] != 0) & (path.coef[1:] == 0)).sum() > 10
    exact = np.array([np.interp(-lambdas, -knots, coef) for coef in coefs]).T
    assert_allclose(path.coef[-20:], exact[-20:], atol=1e-4)


def test_repeated_columns_do_not_break_the_factor():
    X, y = wide(p=600, correlation=0.3)
    X = np.hstack((X, X[:, :300], X[:, :100] + X[:, 100:200]))
    path = sf.path(X, y, n_lambdas=30, **PLAIN)
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        assert violation(X, y, intercept, coef, lam, "squared", "lasso") <= 1e-6


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_stale_jacobian_still_leads_to_the_solution(family):
    X, eta = wide(300, 800, 0.3)
    rng, mean = np.random.default_rng(1), special.expit if family == "binomial" else np.exp
    y = rng.random(300) < mean(eta) if family == "binomial" else rng.poisson(mean(eta / 3))
    path = sf.path(X, y, family=family, loss="squared", standardize=False, n_lambdas=40)
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        gradient = (y - mean(intercept + X @ coef)) @ X / len(y)
        assert np.where(coef == 0, np.abs(gradient) - lam, np.abs(gradient - lam * np.sign(coef))).max() <= 1e-6


@pytest.mark.parametrize("unit", [1.0, 1e5])
def test_sweeps_in_single_precision_reach_the_full_tolerance(unit):
    X, y = wide(100, 2000, 0.0)
    groups = np.arange(2000) // 10
    path = sf.path(X, unit * y, groups=groups, n_lambdas=15, **PLAIN)
    assert np.count_nonzero(path.coef[-1]) > 200
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        assert violation(X, unit * y, intercept, coef, lam, "squared", "lasso", groups) <= 1e-6


def test_thousands_of_active_sparse_columns_are_optimal():
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((8000, 5000), density=0.002, format="csc", rng=rng), rng.normal(size=8000)
    path = sf.path(X, y, n_lambdas=20, **PLAIN)
    assert np.count_nonzero(path.coef[-3]) > 3000
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        gradient = (y - intercept - X @ coef) @ X / len(y)
        assert np.where(coef == 0, np.abs(gradient) - lam, np.abs(gradient - lam * np.sign(coef))).max() <= 1e-6


@pytest.mark.parametrize("n", [3, 500, 5000])
def test_rounded_products_stay_within_their_bounds(n):
    rng = np.random.default_rng(0)
    matrix = np.asfortranarray(rng.standard_cauchy((n, 40)) * 10.0 ** rng.integers(-100, 100, 40))
    matrix[:, 0], matrix[:, 1] = 0.0, 1.0
    sketch, rounded = Sketch(matrix), 0
    for vector in (*rng.normal(size=(4, n)), np.ones(n), np.sign(matrix[:, 2]), np.eye(1, n)[0]):
        unit = vector / np.linalg.norm(vector)
        products, errors = sketch.products(unit, np.ones(40, dtype=bool))
        if errors is not None:
            rounded += 1
            assert (np.abs(products - unit @ matrix) <= errors).all()
            assert (errors <= 1e-4 * np.sqrt(n) * np.abs(matrix).max(axis=0) + 1e-290).all()
    assert rounded >= 4


@pytest.mark.parametrize(("n", "p"), [(50, 4), (40_000, 1), (5000, 20), (2000, 47), (3000, 70)])
@pytest.mark.parametrize("zeros", [0, 0.1, 0.9, 1])
def test_weighted_products_are_numpys(n, p, zeros):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(p, n)).T, rng.normal(size=(n, p + 1))
    weights = rng.random(n) * (rng.random(n) >= zeros)
    for other in (left, right):
        assert_allclose(weighted_products(left, other, weights), left.T * weights @ other, atol=1e-9)


@pytest.mark.parametrize("n", [1499, 1500, 8000, 8001])
def test_medians_of_many_values_are_numpys(n):
    rng, steps = np.random.default_rng(0), np.arange(n)
    # A period that matches the stride of the sample makes its bracket miss.
    periodic = [steps % period + rng.random(n) for period in range(10, 22)]
    matrix = np.column_stack([rng.normal(size=n), steps, -steps, rng.integers(4, size=n), *periodic])
    assert_array_equal(median(matrix), middle := np.median(matrix, axis=0))
    assert_allclose(center_and_spread(matrix)[1], 1.4826 * np.median(np.abs(matrix - middle), axis=0))


def test_gamma_paths_converge_where_the_expected_curvature_misleads():
    X, eta = wide(200, 1000, 0.0)
    y = np.exp((eta / eta.std()).clip(-4, 4)) * np.random.default_rng(1).gamma(0.7, size=200)
    path = sf.path(X, y, family="gamma", n_lambdas=30, **PLAIN)
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        gradient = (y * np.exp(-intercept - X @ coef) - 1) @ X / len(y)
        assert np.where(coef == 0, np.abs(gradient) - lam, np.abs(gradient - lam * np.sign(coef))).max() <= 1e-6
