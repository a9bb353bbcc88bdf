"""Varying coefficients: labels, curves, coefficients and predictions tell one story."""

import numpy as np
import pandas as pd
import pytest
from fitting.cases import FORMULA, each_family, quiet_fit, visits
from numpy.testing import assert_allclose

import steadyfit as sf

INDEXES = {
    "spline": ({}, lambda u: u),
    "given spline": ({"basis": sf.Spline(df=5)}, lambda u: u),
    "taylor": ({"basis": sf.Taylor(3)}, lambda u: u),
    "raw taylor": ({"basis": sf.Taylor(2, center=False)}, lambda u: u + 1),
    "three values": ({}, lambda u: np.floor(3 * u)),
    "dates": ({}, lambda u: pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(900 * u), "D")),
    "levels": ({}, lambda u: pd.cut(u, 4, labels=list("klmn")).astype(str)),
}
OPTIONS = {
    "default": {},
    "single columns": {"grouped": False},
    "lasso": {"penalty": "lasso", "loss": "huber", "subject": "id"},
    "unpenalized": {"penalty": None, "weights": "w", "offset": "o"},
    "counts": {"family": "poisson", "offset": "o"},
}


def curves_at(fit, at, **options):
    return {term: rows["estimate"].to_numpy() for term, rows in fit.curves(at, **options).groupby("term")}


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS.keys())
def test_labels_curves_and_predictions_agree(kind, options):
    basis, recode = INDEXES[kind]
    data = visits(subjects=80, wave=1.5, **options)
    data["u"] = recode(data["u"])
    fit = quiet_fit(FORMULA, data, index="u", **basis, **options)
    curves, reported = curves_at(fit, data["u"], selection="given"), curves_at(fit, data["u"])
    whole, table = curves_at(fit, data["u"], averaged=False), fit.table()
    assert fit.converged
    assert fit.structure["a"] == "varying"
    for term, label in fit.structure.items():
        assert (np.ptp(curves[term]) > 0) == (label == "varying")
        assert curves[term].any() == (label != "zero")
        assert label == "varying" or curves[term][0] == fit.coef[term]
        if label == "varying":
            assert_allclose(reported[term], whole[term])
        else:
            assert_allclose([*reported[term], table.loc[term, "estimate"]], whole[term].mean(), atol=1e-9)
    total = curves["Intercept"] + sum(curves[term] * data[term] for term in "abc") + ("offset" in options) * data["o"]
    assert_allclose(fit.predict(data, scale="link"), total, atol=1e-9)
    assert_allclose(fit.predict(data), fit.diagnostics()["fitted"], atol=1e-9)


@pytest.mark.parametrize("loss", ["robust", "squared", "huber", "tukey", "lad"])
@pytest.mark.parametrize("subject", [None, "id"])
def test_the_structure_and_the_curve_are_found(loss, subject):
    fit = sf.fit(FORMULA, visits(subjects=125, wave=1.5), index="u", loss=loss, subject=subject)
    assert fit.structure == {"Intercept": "constant", "a": "varying", "b": "constant", "c": "zero"}
    at = np.linspace(0.1, 0.9, 9)
    assert_allclose(curves_at(fit, at)["a"], 1.5 + 1.5 * np.sin(2 * np.pi * at), atol=0.5)
    tests = fit.tests()
    assert tests.loc["a", "p_constant"] < 1e-6
    assert tests.loc["b", "p_zero"] < 1e-6
    assert min(tests.loc["b", "p_constant"], tests.loc["c", "p_zero"]) > 1e-3


def test_a_taylor_fit_is_least_squares_on_the_products():
    data = visits(wave=1)
    classical = {"loss": "squared", "penalty": None}
    fit = sf.fit("y ~ a", data, index="u", basis=sf.Taylor(2, center=False), **classical)
    plain = sf.fit("y ~ a + u + I(u**2) + I(a*u) + I(a*u**2)", data, **classical)
    assert_allclose(fit.table(), plain.table(), rtol=1e-6)
    at_half = plain.predict(pd.DataFrame({"a": [0.0], "u": [0.5]}), interval="confidence").iloc[0]
    baseline = fit.curves([0.5]).iloc[0]
    assert baseline["estimate"] == pytest.approx(at_half["estimate"])
    assert baseline["band_low"] < baseline["ci_low"] < baseline["estimate"] < baseline["ci_high"]


def test_factors_and_interactions_may_vary():
    data = visits(subjects=150)
    data["y"] += 4 * (data["u"] - 0.5) * ((data["g"] == "q") + data["a"] * data["b"])
    fit = sf.fit("y ~ a * b + g + c", data, index="u")
    assert [term for term, label in fit.structure.items() if label == "varying"] == ["a", "b", "g", "a:b"]
    curves = curves_at(fit, [0.2, 0.8])
    (level,) = (term for term in curves if "q" in term)
    assert_allclose([curves[level], curves["a:b"]], [[-1.2, 1.2]] * 2, atol=0.6)


def test_varying_limits_which_terms_may():
    fit = sf.fit(FORMULA, visits(wave=1.5), index="u", varying=["b"])
    assert fit.structure["a"] == "constant"
    assert not any(name.startswith(("a:", "c:")) for name in fit.coef.index)


@each_family
def test_outside_the_range_coefficients_keep_their_end_values(family):
    data = visits(family, subjects=150, wave=1.5)
    fit, rows = quiet_fit(FORMULA, data, index="u", family=family), data[:2]
    assert fit.structure["a"] == "varying"
    with pytest.warns(sf.FitWarning, match="2 value.* outside the fitted range"):
        beyond = fit.predict(rows.assign(u=[-5, 9]))
    assert_allclose(beyond, fit.predict(rows.assign(u=[data["u"].min(), data["u"].max()])))


def test_rounding_noise_on_a_tied_index_changes_nothing():
    data = visits(wave=1.0).assign(u=lambda rows: (6 * rows["u"]).round())
    noisy = data.assign(u=data["u"] + 1e-9 * np.random.default_rng(0).normal(size=len(data)))
    exact, other = (quiet_fit(FORMULA, rows, index="u") for rows in (data, noisy))
    np.testing.assert_allclose(other.coef, exact.coef, atol=1e-6)
