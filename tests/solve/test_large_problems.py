"""The shortcuts that only large problems take, each against the definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optimality import violation

import steadyfit as sf
from steadyfit.methods.robust.gram import KeptGram


@pytest.mark.parametrize(("loss", "penalty", "size"), [("squared", "lasso", 4), ("huber", "elastic_net", 1)])
@pytest.mark.parametrize("shared", [0, 3], ids=["independent", "correlated"])
def test_a_path_with_more_active_columns_than_rows_is_optimal(loss, penalty, size, shared):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 400)) + shared * rng.normal(size=(80, 1))
    y, groups, weights = X[:, 0] - X[:, 9] + rng.normal(size=80), np.arange(400) // size, rng.uniform(0.5, 2, 80)
    lambdas = np.r_[np.geomspace(0.5, 0.02, 12), 0.0199, 0.01989, 0.005]
    given = {"groups": groups, "sample_weight": weights, "lambdas": lambdas, "scale": 1.0, "standardize": False}
    path = sf.path(X, y, loss=loss, penalty=penalty, **given)
    assert np.count_nonzero(path.coef[-1]) > 80
    for solution in zip(path.intercept, path.coef, lambdas, strict=True):
        assert violation(X, y, *solution, loss, penalty, groups, None, weights) <= 1e-6


@pytest.mark.parametrize("loss", ["lad", "quantile:0.1"])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_long_quantile_fit_started_at_the_pilot_is_optimal(loss, rounded):
    rng = np.random.default_rng(0)
    X = np.c_[rng.exponential(size=(2500, 2)), rng.random(2500) < 0.01]
    y = X @ [1, -1, 2] + (0.2 + X[:, 0]) * rng.normal(size=2500)
    X, y = (X.round(), y.round()) if rounded else (X, y)
    fit = sf.fit("y ~ .", pd.DataFrame(X, columns=list("abc")).assign(y=y), loss=loss, penalty=None)
    assert violation(X, y, fit.coef.iloc[0], fit.coef.to_numpy()[1:], 0.0, loss, "lasso") < 1e-6


def test_kept_cross_products_survive_the_removal_of_huge_rows():
    rng = np.random.default_rng(0)
    matrix, weights = np.asfortranarray(rng.normal(size=(3000, 12))), np.ones(3000)
    matrix[:5] *= 1e9
    kept = KeptGram(matrix)
    for rows, weight in [(slice(0), 1), (slice(50, 90), 0.5), (slice(5), 0), (slice(60, 400), 2), (slice(2), 1)]:
        weights[rows] = weight
        expected = np.einsum("i,ij,ik->jk", weights, matrix, matrix)
        assert_allclose(kept.under(weights), expected, rtol=0, atol=1e-12 * expected.max())


def test_many_equal_effects_are_not_taken_for_error():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1200, 150))
    assert sf.path(X, X.sum(axis=1) + rng.standard_normal(1200), n_lambdas=1).scale == pytest.approx(1, abs=0.15)
