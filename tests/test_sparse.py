"""Sparse input gives the dense call's answers, without being filled in."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import violation
from scipy import sparse
from sklearn.base import clone

import steadyfit as sf
from steadyfit.methods import screening


def arrays(n=120, p=20, filled=0.2):
    rng = np.random.default_rng(0)
    places = np.divmod(rng.choice(n * p, round(filled * n * p), replace=False), p)
    X = sparse.csr_array((rng.normal(size=len(places[0])), places), shape=(n, p))
    return X, X[:, :3] @ [3, -2, 2] + 0.5 * rng.normal(size=n)


def awkward():
    """With a column far from zero, an empty one, a dummy, a wild value, and a pile of rounding noise."""
    X, y = arrays()
    X, rng = X.toarray(), np.random.default_rng(1)
    X[:, 3], X[:, 4], X[:, 5], X[7, 6] = 1e9 + rng.normal(size=len(y)), 0, X[:, 5] != 0, 300
    X[:30, 7], X[30:, 7] = np.r_[np.full(20, 1e-15), np.arange(1, 11)], 0
    return X, y


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "squared", "sample_weight": np.arange(120) % 4},
        {"loss": "squared", "family": "poisson"},
        {"loss": "squared", "family": "gamma", "link": "identity"},
        {"loss": "lad", "penalty": "scad"},
        {"loss": "tukey", "penalty": "mcp"},
        {"penalty": "elastic_net", "sample_weight": 1 + np.arange(120) % 3},
        {"groups": np.arange(20) % 8, "penalty_factor": np.arange(8)},
        {"penalty": "adaptive_lasso", "scale": 1.0},
        {"loss": "squared", "penalty": None},
    ],
    ids=str,
)
def test_a_sparse_path_is_the_dense_one(options):
    X, y = awkward()
    y = np.round(y - y.min() + 1) if "family" in options else y
    dense, stored = (sf.path(given, y, n_lambdas=8, tol=1e-9, **options) for given in (X, sparse.coo_matrix(X)))
    assert stored.converged.all()
    assert_allclose(stored.scale, dense.scale, rtol=1e-6)
    assert_allclose(stored.lambdas, dense.lambdas, rtol=1e-6)
    assert_allclose(stored.coef, dense.coef, atol=1e-6)


@pytest.mark.parametrize(("loss", "penalty"), [("squared", "lasso"), ("huber", "lasso"), ("squared", "scad")])
def test_a_wide_sparse_path_is_optimal(loss, penalty):
    X, y = arrays(150, 700, 0.03)
    path = sf.path(X, y, loss=loss, penalty=penalty, scale=1.0, standardize=False, n_lambdas=12)
    for lam, intercept, coef in zip(path.lambdas[::-4], path.intercept[::-4], path.coef[::-4], strict=True):
        assert violation(X.toarray(), y, intercept, coef, lam, loss, penalty) <= 1e-6


def test_nearly_equal_sparse_columns_converge():
    X, y = arrays()
    X = sparse.hstack([X, X[:, :3] + 1e-3 * X[:, 3:6]])
    assert sf.path(X, y, scale=1.0, lambdas=np.geomspace(1, 1e-5, 8)).converged.all()


def test_the_input_is_left_alone_and_duplicates_add_up():
    X, y = arrays()
    X = X.tocsc()
    twice = sparse.csc_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), shape=X.shape)
    assert_allclose(sf.path(twice, y, lambdas=0.1).coef, sf.path(X, y, lambdas=0.1).coef)
    assert twice.nnz == 2 * X.nnz


def test_bad_sparse_input():
    X, y = arrays()
    holed = X.tolil()
    holed[5, 2] = np.nan
    for given, options, message in [
        (holed, {}, r"X\[5, 2\] is missing"),
        (X * 1j, {}, "real numbers"),
        (X, {"solver": "mm"}, "needs a dense X"),
        (sparse.hstack([X, X[:, :1]]), {"penalty": None}, "collinear"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            sf.path(given, y, **options)


@pytest.mark.parametrize(
    "call", [lambda X, y: sf.path(X, y, lambdas=0.02), lambda X, y: sf.SteadyRegressor().fit(X, y).predict(X)]
)
def test_memory_is_far_below_the_dense_matrix(call):
    X, y = arrays(4000, 8000, 0.004)
    call(*arrays())
    tracemalloc.start()
    call(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000 * 8000 / 5


@pytest.mark.parametrize(
    "model",
    [
        sf.SteadyRegressor(),
        sf.SteadyRegressor(loss="squared", penalty="lasso", lam=0.05),
        sf.SteadyClassifier(),
    ],
    ids=["default", "lasso", "classifier"],
)
def test_screened_estimators_agree_with_dense_ones(model, monkeypatch):
    monkeypatch.setattr(screening, "_FEW_VALUES", 0)
    X, y = arrays(600, 200, 0.1)
    y = y + np.random.default_rng(1).logistic(size=600) > 0 if isinstance(model, sf.SteadyClassifier) else y
    # After screening, "auto" is EBIC.
    whole = clone(model).set_params(criterion="ebic").fit(X.toarray(), y)
    dense, predicted = whole.coef_, whole.predict(X)
    model.fit(X, y)
    assert len(model.result_.coef) < 200
    assert_array_equal(model.coef_ != 0, dense != 0)
    # A given lambda is in error scales, and the scale is learned from the screened columns.
    assert_allclose(model.coef_, dense, atol=1e-5 if model.lam is None else 0.02)
    assert_allclose(model.predict(X), model.predict(X.toarray()))
    assert model.lam is not None or np.allclose(model.predict(X), predicted, atol=1e-4)


def test_screening_keeps_a_confounder_that_has_no_effect(monkeypatch):
    monkeypatch.setattr(screening, "_FEW_VALUES", 0)
    X, y = arrays(600, 200, 0.1)
    X = sparse.hstack([X, X[:, [50]] + X[:, [60]]])
    assert sf.SteadyRegressor(keep=200).fit(X, y).coef_[[50, 60]].any()


@pytest.mark.parametrize("options", [{"penalty": None}, {"criterion": "cv"}, {"index": 0}, {"missing": "drop"}])
def test_what_needs_every_column_is_refused(options):
    with pytest.raises(sf.InputError, match="too large to fill in"):
        sf.SteadyRegressor(**options).fit(*arrays(2000, 2000, 0.001))


@pytest.mark.parametrize("binary", [False, True])
def test_many_small_effects_of_one_hot_codes_are_kept_and_shrunk(binary, monkeypatch):
    monkeypatch.setattr(screening, "_FEW_VALUES", 0)
    rng = np.random.default_rng(2)
    codes, effects = rng.integers(150, size=3000), rng.normal(0, 0.5 + 0.4 * binary, 150)
    X = sparse.csr_array((np.ones(3000), (np.arange(3000), codes)))
    y = effects[codes] + (rng.logistic(size=3000) if binary else rng.normal(size=3000))
    model = sf.SteadyClassifier().fit(X, y > 0) if binary else sf.SteadyRegressor().fit(X, y)
    assert np.var(model.coef_ - effects) < 0.4 * np.var(effects)
