"""Each family and link through the rest of the library."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import steadyfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
CLASSICAL = {"loss": "squared", "penalty": None}
FORMULA = "y ~ a + b + noise"
# The options, the mean given a signal between about -1 and 1, and the draw.
OUTCOMES = {
    "gamma": ({"family": "gamma"}, np.exp, lambda rng, mean: rng.gamma(5, mean / 5)),
    "gamma-identity": (
        {"family": "gamma", "link": "identity"},
        lambda signal: 2 + signal,
        lambda rng, mean: rng.gamma(20, mean / 20),
    ),
    "gaussian-log": ({"link": "log"}, np.exp, lambda rng, mean: rng.normal(mean, 0.5)),
    "amounts": ({"family": "poisson"}, np.exp, lambda rng, mean: rng.poisson(3 * mean) / 3),
    "negative_binomial": (
        {"family": "negative_binomial"},
        lambda signal: np.exp(2 + signal),
        lambda rng, mean: rng.negative_binomial(5, 5 / (5 + mean)),
    ),
    "trials-probit": (
        {"family": "binomial", "trials": "n", "link": "probit"},
        special.ndtr,
        lambda rng, mean: rng.binomial(8, mean),
    ),
    "proportions": ({"family": "binomial"}, special.expit, lambda rng, mean: rng.beta(20 * mean, 20 * (1 - mean))),
}
WITH_UNITS = ["gamma", "gamma-identity", "gaussian-log", "amounts"]


def draw(name, n_rows=400):
    options, mean_of, sample = OUTCOMES[name]
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 4)), columns=["a", "b", "noise", "u"])
    data = data.assign(id=np.arange(n_rows) // 4, visit=np.arange(n_rows) % 4, n=8, w=rng.uniform(1, 2, n_rows))
    data["shift"] = rng.uniform(-0.2, 0.2, n_rows)
    return data.assign(y=sample(rng, mean_of(0.6 * data["a"] - 0.5 * data["b"] + data["shift"]))), options


@pytest.mark.parametrize(
    "extra",
    [
        {"penalty": "lasso", "criterion": "cv", "weights": "w"},
        {"penalty": "mcp", "subject": "id", "time": "visit", "correlation": "ar1"},
        {"index": "u", "subject": "id"},
    ],
    ids=["folds", "ar1", "index"],
)
@pytest.mark.parametrize("name", OUTCOMES)
def test_slopes_are_found_and_a_saved_model_predicts_alike(name, extra, tmp_path):
    data, options = draw(name)
    fit = sf.fit(FORMULA, data, loss="squared", offset="shift", **options, **extra)
    assert fit.converged
    assert_allclose(fit.coef[["a", "b", "noise"]], [0.6, -0.5, 0], atol=0.15)
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert_allclose(loaded.predict(data), fit.diagnostics()["fitted"])
    assert_allclose(loaded.evaluate(data), fit.evaluate(data))
    assert str(loaded.summary()) == str(fit.summary())


@pytest.mark.parametrize("loss", ["squared", "robust"])
@pytest.mark.parametrize("factor", [1e-6 * np.pi, 1e6 * np.pi])
@pytest.mark.parametrize("name", WITH_UNITS)
def test_the_units_of_the_response_change_nothing(name, factor, loss):
    data, options = draw(name)
    plain, scaled = (sf.fit(FORMULA, data.assign(y=data["y"] * by), loss=loss, **options) for by in (1, factor))
    assert scaled.converged
    assert scaled.lam == pytest.approx(plain.lam, rel=1e-4)
    assert_allclose(scaled.predict(data), factor * plain.predict(data), rtol=1e-4)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("name", ["gamma", "gamma-identity", "gaussian-log", "negative_binomial"])
def test_a_path_ends_at_the_unpenalized_fit(name, loss):
    data, options = draw(name)
    path = sf.path(data[["a", "b", "noise"]], data["y"], loss=loss, lambdas=[10, 0], **options)
    fit = sf.fit(FORMULA, data, loss=loss, penalty=None, **options)
    assert not path.coef[0].any()
    assert_allclose(np.r_[path.intercept[1], path.coef[1]], fit.coef, atol=2e-3)


@pytest.mark.parametrize("name", WITH_UNITS)
def test_the_lambdas_of_a_path_have_no_units(name):
    data, options = draw(name)
    plain, scaled = (sf.path(data[["a", "b"]], data["y"] * by, loss="squared", **options) for by in (1, 1e5 * np.pi))
    assert_allclose(scaled.lambdas, plain.lambdas, rtol=1e-5)


@pytest.mark.parametrize(("link", "mean_of"), [("log", np.exp), ("identity", lambda eta: eta)])
def test_a_fit_at_the_edge_is_the_constrained_maximum_and_says_so(link, mean_of):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 300)
    y = rng.random(300) < 0.3 + 0.9 * x
    with pytest.warns(sf.FitWarning, match=f"edge of the {link} link's range"):
        fit = sf.fit("y ~ x", {"y": y, "x": x}, family="binomial", link=link, **CLASSICAL)

    def misfit(slope):
        mean = mean_of(float(link == "identity") + slope * (x - x.max()))
        return -np.log(np.where(y, mean, 1 - mean).clip(1e-300)).sum()

    best = optimize.minimize_scalar(misfit, bounds=(0.1, 2 if link == "log" else 1), options={"xatol": 1e-9})
    assert fit.converged
    assert fit.coef["x"] == pytest.approx(best.x, abs=1e-5)


def test_a_fit_inside_the_range_has_no_note():
    data, options = draw("gamma-identity")
    assert not sf.fit(FORMULA, data, **options, **CLASSICAL).warnings


def test_counts_without_overdispersion_get_the_poisson_fit():
    data, _ = draw("trials-probit")
    fit = sf.fit(FORMULA, data, family="negative_binomial", **CLASSICAL)
    assert_allclose(fit.coef, sf.fit(FORMULA, data, family="poisson", **CLASSICAL).coef, atol=1e-7)
    assert "no overdispersion" in " ".join(str(fit.summary()).split())


def test_rows_without_trials_are_left_out_and_a_dot_skips_the_trials():
    data, options = draw("trials-probit")
    data = data[["y", "n", "a"]].copy()
    data.loc[:9, ["y", "n"]] = 0
    fit = sf.fit("y ~ .", data, **options, **CLASSICAL)
    assert fit.n_obs == 390
    pd.testing.assert_series_equal(fit.coef, sf.fit("y ~ a", data[10:], **options, **CLASSICAL).coef)


def test_a_family_may_be_written_as_a_call():
    data, _ = draw("gamma")
    assert sf.fit(FORMULA, data, family='Gamma(link = "identity")', **CLASSICAL).description.link == "identity"


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {"family": "Gamma"}, 'Write family="gamma"'),
        ("y ~ a", {"family": "poisson", "link": "logit"}, "logit link does not apply to the poisson"),
        ("y ~ a", {"family": "binomial(probit)", "link": "log"}, "different links"),
        ("y ~ a", {"family": "binomial"}, "option trials"),
        ("y ~ a", {"family": "poisson", "trials": "n"}, "trials does not apply to the poisson"),
        ("y ~ a", {"family": "binomial", "trials": "visit"}, "of 0 in row 0"),
        ("I(y / 9) ~ a", {"family": "binomial", "trials": "n"}, "For a proportion"),
        ("cbind(y, n - y) ~ a", {}, 'Use family="binomial"'),
        ("cbind(y, n - y) ~ a", {"family": "binomial", "trials": "n"}, "already gives the trials"),
        ("y ~ cbind(a, b)", {}, "on the left"),
        ("I(y - 20) ~ a", {"link": "log"}, "needs a positive mean"),
        ("y ~ a", {"link": "log", "loss": "lad"}, "with the log link"),
        ("y ~ a", {"family": "binomial", "trials": "n", "loss": "huber"}, "whole distribution"),
    ],
)
def test_what_cannot_be_fitted_says_why(formula, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit(formula, draw("trials-probit")[0], **options)
