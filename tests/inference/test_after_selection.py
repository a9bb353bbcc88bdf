"""Tables, covariances and tests that hold whatever was selected."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitting.cases import FORMULA, each_family, quiet_fit, visits
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import false_discovery_control

import steadyfit as sf


def confounded(seed, n=200, p=400, family="gaussian"):
    """The treatment `t` does nothing, and shares two weak causes with the response."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    data["t"] = data["x0"] + data["x1"] + rng.normal(size=n)
    eta = 0.15 * (data["x0"] + data["x1"]) + data["x2"]
    draws = {"gaussian": rng.normal(eta), "binomial": eta > rng.logistic(size=n), "poisson": rng.poisson(np.exp(eta))}
    return data.assign(y=1.0 * draws[family], id=np.arange(n) // 4)


@each_family
@pytest.mark.parametrize("options", [{}, {"subject": "id"}, {"loss": "squared", "subject": "id"}, {"loss": "huber"}])
def test_with_rows_to_spare_the_table_is_the_full_models(family, options):
    data = visits(family)
    fit, full = (quiet_fit(FORMULA, data, family=family, penalty=penalty, **options) for penalty in ("scad", None))
    assert_frame_equal(fit.table(), full.table(), rtol=1e-5)
    assert_frame_equal(fit.tests(), full.tests(), rtol=1e-5)


def test_a_dropped_term_has_the_least_squares_estimate_and_covariance():
    data = visits()
    fit, peer = sf.fit(FORMULA, data, loss="squared"), smf.ols(FORMULA, data).fit(cov_type="HC2")
    assert fit.coef["c"] == 0
    assert_allclose(fit.table()["estimate"], peer.params)
    assert_frame_equal(fit.vcov(), peer.cov_params())
    assert_allclose(fit.tests()["f_zero"], peer.tvalues**2)
    assert fit.vcov(selection="given")["c"].isna().all()


def test_double_selection_adjusts_for_confounders_that_the_fit_left_out(tmp_path):
    data = confounded(0, p=210).drop(columns="id")
    fit = sf.fit("y ~ .", data, loss="squared", criterion="ebic")
    table, oracle = fit.table(), smf.ols("y ~ t + x0 + x1 + x2", data).fit(cov_type="HC2")
    assert not {"x0", "x1"} <= set(fit.selected)
    assert table.loc["t", "estimate"] == pytest.approx(oracle.params["t"], abs=oracle.bse["t"])
    assert table.loc["t", "std_error"] == pytest.approx(oracle.bse["t"], rel=0.15)
    assert np.mean(table["p_value"][4:-1] < 0.05) == pytest.approx(0.05, abs=0.04)
    assert_allclose(table["q_value"][1:], false_discovery_control(table["p_value"][1:]))
    assert_allclose(fit.tests()["p_zero"], table["p_value"], rtol=1e-6)

    covariance = fit.vcov()
    assert_allclose(np.diag(covariance) ** 0.5, table["std_error"], rtol=1e-5)
    assert covariance.loc["t", "x0"] == pytest.approx(oracle.cov_params().loc["t", "x0"], rel=0.3)
    fit.save(tmp_path / "wide.json")
    loaded = sf.load(tmp_path / "wide.json")
    assert_frame_equal(loaded.table(), table, check_exact=True)
    assert str(loaded.summary()) == str(fit.summary())
    with pytest.raises(sf.InputError, match="no covariances between terms"):
        loaded.vcov()


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "poisson", "subject": "id"},
        {"loss": "lad"},
        {"loss": "huber", "leverage": True, "subject": "id"},
        {"index": "x5"},
    ],
    ids=str,
)
def test_every_term_of_a_wide_model_has_an_interval(options):
    data = confounded(1, n=100, p=55, family=options.get("family", "gaussian"))
    fit = quiet_fit("y ~ ." + ("" if "subject" in options else " - id"), data, **options)
    table = fit.table().loc[[f"x{j}" for j in range(6, 55)]]
    assert "double selection" in fit.summary()
    assert table.notna().all(axis=None)
    assert fit.tests()["p_zero"].notna().all()
    # Three standard errors of 49 intervals.
    assert np.mean((table["ci_low"] < 0) & (table["ci_high"] > 0)) > 0.85


def test_many_traits_of_few_subjects_leave_a_usable_interval():
    rng, subject = np.random.default_rng(0), np.arange(200) // 5
    data = pd.DataFrame(rng.normal(size=(40, 250))[subject]).add_prefix("x").assign(id=subject)
    data["y"] = 3 * data["x0"] + rng.normal(size=40)[subject] + rng.normal(size=200)
    errors = quiet_fit("y ~ .", data, subject="id", loss="squared").table(terms=data.columns[:20])["std_error"]
    # A subject's mean has variance 1.2, and there are 40 of them.
    assert errors.median() == pytest.approx(np.sqrt(1.2 / 40), rel=0.35)


def test_a_summary_of_very_many_terms_agrees_with_the_table():
    fit = sf.fit("y ~ . - id", confounded(2, n=60, p=520))
    line = next(line for line in str(fit.summary()).splitlines() if line.startswith("x2 "))
    some = fit.table(terms=["t", "Intercept"])
    assert "_inference" not in vars(fit)
    assert_frame_equal(some, fit.table().loc[["Intercept", "t"]].drop(columns="q_value"))
    assert float(line.split()[2]) == pytest.approx(fit.table().loc["x2", "estimate"], rel=1e-3)


@pytest.mark.parametrize("subjects", [12, 20])
def test_a_large_effect_is_found_with_more_contrasts_than_subjects_can_carry(subjects):
    data = visits(subjects=subjects, each=10).assign(arm=lambda rows: rows["id"] % 4)
    data["y"] += 5 * data["arm"] - 1.5 * data["a"] + data["b"]
    tests = quiet_fit("y ~ C(arm)", data, subject="id", index="t").tests()
    assert tests.notna().all(axis=None)
    assert tests.loc["C(arm)", "p_zero"] < 1e-3 < tests.loc["C(arm)", "p_constant"]


def test_many_small_levels_without_effect_are_not_significant():
    p_values = []
    for seed in range(30):
        data = {"y": np.random.default_rng(seed).normal(size=400), "g": np.arange(400) % 100}
        p_values.append(sf.fit("y ~ C(g)", data, loss="squared", penalty=None).tests().loc["C(g)", "p_zero"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.15


def test_a_missing_test_is_explained():
    data = visits("binomial").assign(twin=lambda rows: rows["a"], rare=0.0)
    data.loc[data.index[data["y"] == 1][:4], "rare"] = 1.0
    fit = quiet_fit("y ~ a + b + twin + rare", data, family="binomial", loss="squared")
    with pytest.warns(sf.FitWarning, match="'twin': constant, or collinear.*'rare': .*separation"):
        assert fit.tests()["p_zero"].isna().tolist() == [False, False, False, True, True]


def test_ratios_need_a_link_that_has_them():
    fit = sf.fit(FORMULA, visits("binomial"), family="binomial")
    plain, ratios = fit.table(), fit.table(exponentiate=True)
    assert_frame_equal(ratios[["estimate", "ci_low", "ci_high"]], np.exp(plain[["estimate", "ci_low", "ci_high"]]))
    assert_allclose(ratios["p_value"], plain["p_value"])
    with pytest.raises(sf.InputError, match="identity link"):
        sf.fit(FORMULA, visits()).table(exponentiate=True)
