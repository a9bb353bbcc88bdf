"""Every loss with every penalty meets conditions that are recomputed from the data."""

import numpy as np
import optimality
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf
from steadyfit.solve import newton

LOSSES = [*optimality.SCORES, *optimality.CORNERS]
each_loss = pytest.mark.parametrize("loss", LOSSES)
UNSORTED = [0.1, 0.4, 0.03, 0.2]


def arrays(n=70, p=9):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)) + 1
    return X, 1 + X[:, :3] @ [2, -1, 0.5] + rng.standard_t(3, n), rng.uniform(0.2, 3, n)


@each_loss
@pytest.mark.parametrize("penalty", optimality.SLOPES)
@pytest.mark.parametrize("grouped", [False, True], ids=["single", "grouped"])
@pytest.mark.parametrize("case", ["plain", "weighted", "wide"])
def test_conditions_hold(loss, penalty, grouped, case):
    X, y, weights = arrays(30, 45) if case == "wide" else arrays()
    count = X.shape[1] // 3 + 1 if grouped else X.shape[1]
    groups = np.arange(X.shape[1]) % count
    factors = np.ones(count) if case == "plain" else np.r_[1.0, 0.0, np.linspace(0.5, 2, count - 2)]
    weights = weights if case == "weighted" else None
    given = {"groups": groups, "penalty_factor": factors, "sample_weight": weights, "lambdas": UNSORTED}
    path = sf.path(X, y, loss=loss, penalty=penalty, scale=1.0, standardize=False, **given)
    assert list(path.lambdas) == UNSORTED
    assert path.converged.all()
    factors = path.penalty_factor if penalty == "adaptive_lasso" else factors
    for solution in zip(path.intercept, path.coef, UNSORTED, strict=True):
        assert optimality.violation(X, y, *solution, loss, penalty, groups, factors, weights) < 1e-6


@each_loss
@pytest.mark.parametrize("penalty", ["lasso", "scad"])
def test_a_free_group_among_penalized_single_columns(loss, penalty):
    X, y, _ = arrays()
    groups, factors = np.r_[0:7, 6, 6], np.r_[np.ones(6), 0]
    given = {"groups": groups, "penalty_factor": factors, "scale": 1.0, "standardize": False}
    path = sf.path(X, y, loss=loss, penalty=penalty, lambdas=0.05, **given)
    assert optimality.violation(X, y, path.intercept[0], path.coef[0], 0.05, loss, penalty, groups, factors) < 1e-6


@each_loss
def test_lambda_zero_is_the_unpenalized_fit(loss):
    X, y, _ = arrays()
    path = sf.path(X, y, loss=loss, penalty="scad", lambdas=[0.0, 0.2], scale=1.0, standardize=False)
    assert optimality.violation(X, y, path.intercept[0], path.coef[0], 0.0, loss, "lasso") < 1e-6
    # The check itself must be able to fail.
    assert optimality.violation(X, y, path.intercept[1], path.coef[1], 0.0, loss, "lasso") > 1e-3


@pytest.mark.parametrize("loss", ["squared", "huber", "lad"])
def test_adaptive_factors_come_from_a_pilot_with_the_same_loss(loss):
    X, y, _ = arrays()
    common = {"loss": loss, "scale": 1.0, "standardize": False}
    pilot = sf.path(X, y, penalty=None, tol=1e-9, **common).coef[0]
    assert_allclose(sf.path(X, y, penalty=sf.AdaptiveLasso(2), lambdas=0.1, **common).penalty_factor, pilot**-2, 1e-4)


@each_loss
@pytest.mark.parametrize("groups", [None, [2, 0, 1, 0, 2, 1, 3, 3, 0]], ids=["single", "grouped"])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_standardized_path_is_free_of_units(loss, groups, unit):
    X, y, _ = arrays()
    units = np.geomspace(1e-8, 1e8, X.shape[1])
    plain, scaled = (
        sf.path(*data, loss=loss, groups=groups, n_lambdas=6, tol=1e-8) for data in [(X, y), (X * units, y * unit)]
    )
    assert_allclose(scaled.lambdas, plain.lambdas, rtol=1e-6)
    # At the first lambda a check loss has a whole segment of solutions.
    assert_allclose(scaled.coef[1:] * units / unit, plain.coef[1:], atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "scad", "hard"])
def test_the_grid_starts_where_the_first_column_enters(loss, penalty):
    X, y, _ = arrays()
    path = sf.path(X, y, loss=loss, penalty=penalty)
    assert not path.coef[0].any()
    assert sf.path(X, y, loss=loss, penalty=penalty, lambdas=0.999 * path.lambdas[0]).coef.any()


def test_a_missed_tolerance_is_reported(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 0)
    X, y, _ = arrays()
    with pytest.warns(sf.FitWarning, match="missed the tolerance"):
        path = sf.path(X, y, lambdas=0.05)
    assert not path.converged.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "robust"}, "no fixed objective"),
        ({"lambdas": [-1]}, "at least 0"),
        ({"penalty": None, "lambdas": 1}, "no effect"),
        ({"groups": [0, 1]}, "one label for each"),
        ({"groups": [0] * 9, "penalty_factor": np.arange(9)}, "differs between columns"),
        ({"sample_weight": -np.ones(70)}, "negative"),
        ({"family": "poisson"}, "not negative"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.path(*arrays()[:2], **options)
