"""Annealing and MM against the default solver."""

import numpy as np
import pytest
import realdata
from numpy.testing import assert_allclose, assert_array_equal

import steadyfit as sf

# Annealing never meets the tolerance, and says so.
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def arrays():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    return X, X @ [2, 0, -1] + rng.standard_t(3, 60)


@pytest.mark.parametrize("penalty", ["lasso", "scad"])
def test_annealing_nears_the_exact_objective_from_above(penalty):
    common = {"loss": "lad", "penalty": penalty, "lambdas": [0.2, 0.05]}
    exact, annealed = sf.path(*arrays(), **common), sf.path(*arrays(), solver="anneal", **common)
    assert (exact.objective <= annealed.objective + 1e-12).all()
    assert_allclose(annealed.objective, exact.objective, rtol=0.05)


def test_annealing_is_seeded():
    common = {"loss": "lad", "lambdas": 0.1, "solver": sf.Anneal(cooling=0.99)}
    first, again, other = (sf.path(*arrays(), seed=seed, **common).coef for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_the_exact_solver_beats_annealing_at_every_lambda_of_auto_mpg():
    formula = "mpg ~ cylinders + displacement + horsepower + weight + acceleration + origin"
    paper = {"index": "model_year", "basis": sf.Taylor(2, center=False), "varying": sf.CorrelationScreen(0.8)}
    paper |= {"loss": "lad", "grouped": False, "lam": [0.5, 0.2, 0.05]}
    exact, annealed = (
        sf.fit(formula, sf.load_example("auto_mpg"), solver=solver, **paper).path.objective
        for solver in ("auto", "anneal")
    )
    assert (exact <= annealed).all()


@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "adaptive_lasso"])
@pytest.mark.parametrize("correlation", ["independence", "exchangeable", "ar1"])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_mm_agrees_with_the_default_on_convex_penalties(penalty, correlation, loss):
    common = {"subject": "Pig", "time": "Time", "correlation": correlation, "loss": loss, "leverage": loss == "huber"}
    default, mm = (
        sf.fit("Weight ~ Time + Cu + Evit + Start", realdata.dietox(), penalty=penalty, lam=0.03, solver=s, **common)
        for s in ("auto", "mm")
    )
    assert mm.converged
    assert mm.selected == default.selected
    assert_allclose(mm.coef, default.coef, rtol=1e-4, atol=1e-4 * default.scale)
