"""Convex paths against independent solvers, on the textbook objective."""

import numpy as np
import optimality
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import steadyfit as sf

LAMBDAS = [0.5, 0.1, 0.02]
TEXTBOOK = {"lambdas": LAMBDAS, "scale": 1.0, "standardize": False}
each_shape = pytest.mark.parametrize("shape", [(80, 8), (30, 60)], ids=["tall", "wide"])


def arrays(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + 0.7 * rng.normal(size=(shape[0], 1)) + 2
    return X, 1 + X[:, :3] @ [2, -1, 0.5] + rng.standard_t(3, len(X)), rng.uniform(0.2, 3, len(X))


@each_shape
@pytest.mark.parametrize(("penalty", "share"), [("lasso", 1.0), (sf.ElasticNet(0.3), 0.3)])
def test_least_squares_matches_scikit_learn(shape, penalty, share):
    X, y, weights = arrays(shape)
    path = sf.path(X, y, loss="squared", penalty=penalty, sample_weight=weights, **TEXTBOOK)
    for lam, intercept, coef, reported in zip(LAMBDAS, path.intercept, path.coef, path.objective, strict=True):
        peer = ElasticNet(lam, l1_ratio=share, tol=1e-12, max_iter=100_000).fit(X, y, sample_weight=weights)
        ours, theirs = (
            np.average((y - a - X @ b) ** 2, weights=weights) / 2
            + lam * (share * np.abs(b).sum() + (1 - share) * b @ b / 2)
            for a, b in [(intercept, coef), (peer.intercept_, peer.coef_)]
        )
        assert ours == pytest.approx(theirs, abs=1e-6)
        assert reported == pytest.approx(ours, abs=1e-9)
        assert list(coef == 0) == list(peer.coef_ == 0)


@each_shape
@pytest.mark.parametrize("loss", optimality.CORNERS)
@pytest.mark.parametrize("kind", ["continuous", "tied", "discrete", "repeated"])
def test_check_losses_match_highs(shape, loss, kind):
    X, y, _ = arrays(shape)
    X, y = {
        "continuous": (X, y),
        "tied": (X, np.round(y / 3)),
        "discrete": (1.0 * (X > 2), np.round(y / 2)),
        "repeated": (np.tile(np.round(X[::2]), (2, 1)), np.tile(np.round(y[::2]), 2)),
    }[kind]
    path = sf.path(X, y, loss=loss, **TEXTBOOK)
    for lam, intercept, coef in zip(LAMBDAS, path.intercept, path.coef, strict=True):
        ours = optimality.check_objective(X, y, intercept, coef, lam, loss)
        assert ours == pytest.approx(optimality.highs_objective(X, y, lam, loss), abs=1e-8)


def test_huber_matches_skglm():
    skglm = pytest.importorskip("skglm")
    X, y, _ = arrays((80, 8))
    path = sf.path(X, y, loss="huber", tol=1e-9, **TEXTBOOK)
    for lam, intercept, coef in zip(LAMBDAS, path.intercept, path.coef, strict=True):
        solver = skglm.solvers.AndersonCD(tol=1e-10, max_iter=500)
        peer = skglm.GeneralizedLinearEstimator(skglm.datafits.Huber(1.345), skglm.penalties.L1(lam), solver).fit(X, y)
        assert_allclose(np.r_[intercept, coef], np.r_[peer.intercept_, peer.coef_], atol=1e-6)
