"""Awkward but ordinary data give the right answer, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fitting.cases import FORMULA, each_family, each_gaussian_model, each_model, quiet_fit, visits
from numpy.testing import assert_allclose

import steadyfit as sf


def warned(fit, *words):
    return any(all(word in warning for word in words) for warning in fit.warnings)


@each_model
def test_units_and_origins_of_columns(model):
    data = visits(**model)
    plain = quiet_fit(FORMULA, data, **model)
    for change in [{"a": data["a"] * 1e8, "b": data["b"] * 1e-8, "u": data["u"] * 1e8}, {"b": data["b"] + 1e9}]:
        fit = quiet_fit(FORMULA, data.assign(**change), **model)
        assert fit.structure == plain.structure
        assert_allclose(fit.predict(data.assign(**change)), plain.predict(data), rtol=1e-4, atol=1e-4)


@each_gaussian_model
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_of_the_response(model, unit):
    data = visits()
    plain, fit = quiet_fit(FORMULA, data, **model), quiet_fit(FORMULA, data.assign(y=data["y"] * unit), **model)
    columns = ["estimate", "std_error"]
    assert_allclose(fit.table()[columns] / unit, plain.table()[columns], rtol=1e-5)


@each_model
def test_redundant_columns_are_zero_and_named(model):
    data = visits(**model).assign(flat=3.0, twin=lambda d: d["a"], blend=lambda d: d["a"] - 2 * d["b"] + 1)
    fit = quiet_fit(FORMULA + " + flat + twin + blend", data, **model)
    assert warned(fit, "flat", "twin", "blend", "collinear")
    assert_allclose(fit.predict(data), quiet_fit(FORMULA, data, **model).predict(data), rtol=1e-5, atol=1e-5)
    assert not {"flat", "twin", "blend"} & set(fit.selected)


@each_family
@pytest.mark.parametrize("kind", ["nan", "none", "na", "polars"])
def test_missing_values_in_every_role(family, kind):
    roles = {"index": "u", "subject": "id", "time": "t", "correlation": "ar1", "weights": "w", "offset": "o"}
    whole = visits(family)
    holed = whole.astype({"id": float, "t": float})
    for row, column in enumerate(["y", "a", "g", "u", "id", "t", "w", "o"]):  # The first two subjects go.
        holed.loc[row, column] = np.nan
    holed = {
        "nan": lambda: holed,
        "none": lambda: holed.astype(object).where(holed.notna(), None),
        "na": holed.convert_dtypes,
        "polars": lambda: pl.from_pandas(holed),
    }[kind]()
    fit, clean = (quiet_fit(FORMULA + " + g", data, family=family, **roles) for data in (holed, whole[8:]))
    assert warned(fit, "Dropped 8 of 200")
    assert_allclose(fit.coef, clean.coef, atol=1e-9)
    assert list(np.flatnonzero(np.isnan(fit.predict(holed)))) == [1, 2, 3, 7]
    assert list(np.flatnonzero(fit.diagnostics()["fitted"].isna())) == list(range(8))
    with pytest.raises(sf.InputError, match="missing"):
        sf.fit(FORMULA, holed, family=family, missing="raise", **roles)


@each_family
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [np.inf] + [1.0] * 199}, "'a'.*infinit"),
        ({"w": -1.0}, "negative"),
        ({"b": np.nan}, "[Nn]o .*rows|[Ee]very row"),
        ({"y": 1.0}, "'y'"),
        ({"a": ["<0.5", *map(str, range(199))]}, "'<0.5'"),
        ({"name": [f"person {number}" for number in range(200)]}, "'name'"),
    ],
    ids=["infinity", "negative weight", "no rows", "constant response", "numeric text", "text id"],
)
def test_unusable_data(family, change, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit("y ~ .", visits(family).assign(**change), family=family, weights="w")


@pytest.mark.parametrize(("family", "value"), [("poisson", -1), ("negative_binomial", 0.5), ("binomial", 2)])
def test_a_response_outside_its_family(family, value):
    data = visits("binomial" if family == "binomial" else "poisson")
    data.loc[3, "y"] = value
    with pytest.raises(sf.InputError, match="'y'"):
        sf.fit(FORMULA, data, family=family)


@each_model
def test_one_predictor_or_none_with_duplicate_row_labels(model):
    data = visits(**model).set_axis([5] * 200)
    assert quiet_fit("y ~ a", data, **model).selected == ["a"]
    empty = quiet_fit("y ~ 1", data, **model)
    assert empty.converged
    assert data["y"].quantile(0.3) < empty.predict(data).mean() < data["y"].quantile(0.7)
    assert empty.diagnostics().index.equals(data.index)


@each_model
def test_more_columns_than_rows(model):
    data = visits(**model)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 210))).add_prefix("z")
    varying = {"varying": ["a", "b", "c"]} if "index" in model else {}
    formula, data = " + ".join([FORMULA, *noise]), data.join(noise)
    fit = quiet_fit(formula, data, **varying, **model)
    assert fit.converged
    assert {"a", "b"} <= set(fit.selected)
    assert len(fit.selected) <= 4
    with pytest.raises(sf.InputError, match="too few"):
        sf.fit(formula, data, penalty=None, **varying, **model)


@each_gaussian_model
def test_a_perfect_fit(model):
    data = visits().assign(y=lambda d: 1 + 2 * d["a"] - d["b"])
    fit = quiet_fit(FORMULA, data, **model)
    assert warned(fit, "scale")
    assert fit.converged
    assert fit.structure == {"Intercept": "constant", "a": "constant", "b": "constant", "c": "zero"}
    assert_allclose(fit.predict(data), data["y"], atol=1e-6)


@each_gaussian_model
@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_a_signal_that_dwarfs_the_noise(model, noise):
    data = visits()
    signal = 2 + 1.5 * data["a"] - data["b"]
    fit = quiet_fit(FORMULA, data.assign(y=signal + noise * (data["y"] - signal)), **model)
    assert fit.converged
    assert_allclose(fit.coef[["a", "b", "c"]], [1.5, -1, 0], atol=0.3 * noise)


@pytest.mark.parametrize("seed", [0, 9, 44])
def test_a_correlated_quantile_fit_is_near_the_data_or_says_that_it_failed(seed):
    # With so few rows the equation can lack a root; the later seeds are such cases.
    data = visits(subjects=3, each=3, seed=seed)
    options = {"subject": "id", "time": "t", "correlation": "unstructured", "penalty": None}
    fit = quiet_fit(FORMULA + " + g", data, loss=sf.Quantile(0.8), **options)
    assert fit.scale < 10 * np.ptp(data["y"])
    assert fit.converged or warned(fit, "did not converge")


@each_gaussian_model
def test_a_response_that_is_mostly_one_value(model):
    data = visits()
    data["y"] = data["y"].where(data.index % 5 < 2, 0.0)
    fit = quiet_fit(FORMULA, data, **model)
    assert warned(fit, "scale") == (model.get("loss") in ("huber", "tukey"))
    assert fit.converged
    assert np.abs(fit.predict(data)).max() < data["y"].max()


@pytest.mark.parametrize("correlation", ["ar1", "toeplitz", "unstructured"])
def test_a_repeated_time_is_named(correlation):
    data = visits()
    data.loc[69, "t"] = 2
    with pytest.raises(sf.InputError, match=r"Duplicate visit.*17.*2"):
        sf.fit(FORMULA, data, subject="id", time="t", correlation=correlation)


@each_family
@pytest.mark.parametrize("correlation", ["exchangeable", "ar1", "toeplitz", "unstructured", "auto"])
def test_subjects_of_one_row_are_independent_rows(family, correlation):
    data = visits(family, subjects=150, each=1)
    fit = quiet_fit(FORMULA, data, family=family, subject="id", time="t", correlation=correlation)
    assert warned(fit, "one row")
    columns = ["estimate", "std_error", "ci_low"]
    assert_allclose(fit.table()[columns], quiet_fit(FORMULA, data, family=family).table()[columns], rtol=1e-5)


@each_family
@pytest.mark.parametrize("correlation", ["exchangeable", "ar1"])
@pytest.mark.parametrize(("subjects", "each"), [(3, 60), (1, 3000)])
def test_very_few_subjects(family, correlation, subjects, each):
    data = visits(family, subjects, each)
    fit = quiet_fit(FORMULA, data, family=family, subject="id", time="t", correlation=correlation)
    assert warned(fit, f"only {subjects} subject")
    assert fit.coef["a"] > 0 > fit.coef["b"]
    assert fit.table()["std_error"].isna().all() == (subjects == 1)


@pytest.mark.parametrize("loss", ["robust", "squared", "huber"])
@pytest.mark.parametrize("correlation", ["exchangeable", "ar1", "toeplitz", "unstructured"])
def test_a_correlation_of_one_is_held_inside_its_range(loss, correlation):
    # Bounded errors keep every row fully trusted, so that the raw estimate is one under each loss.
    data = visits(each=1).assign(y=lambda d: d["a"] - d["b"] + d["u"])
    data = data.loc[data.index.repeat(3)].assign(t=np.tile([0, 1, 2], 50))
    fit = quiet_fit(FORMULA, data, subject="id", time="t", correlation=correlation, loss=loss)
    assert warned(fit, "held inside")
    assert 0.9 < np.min(fit.rho) < 1
    assert fit.selected == ["a", "b"]


@each_family
def test_new_rows_are_matched_by_name(family):
    data = visits(family)
    fit = quiet_fit(FORMULA + " + g", data, family=family, keep="g")
    assert_allclose(fit.predict(data[data.columns[::-1]]), fit.predict(data))
    with pytest.raises(sf.InputError, match="'a'"):
        fit.predict(data.drop(columns="a"))
    with pytest.raises(sf.InputError, match="'unseen'"):
        fit.predict(data.assign(g="unseen"))


@pytest.mark.parametrize("loss", ["robust", "squared", "huber"])
@pytest.mark.parametrize("subject", [None, "id"])
@pytest.mark.parametrize(("family", "complete"), [("binomial", True), ("binomial", False), ("poisson", False)])
def test_separation_names_the_column(loss, subject, family, complete):
    data = visits(family)
    data["marker"] = data["y"] + 0.1 * data["u"] if complete else 1.0 * ((data["y"] == 0) & (data["u"] < 0.5))
    fit = quiet_fit(FORMULA + " + marker", data, family=family, loss=loss, subject=subject, penalty=None)
    assert warned(fit, "separation", "marker")
    assert not fit.converged
    assert np.isnan(fit.table().loc["marker", "std_error"])


def test_separation_by_a_reference_level_says_so():
    rows = pd.DataFrame({"site": np.repeat(list("abcd"), 4), "y": [0, 0, 0, 0, 3, 1, 4, 2, 5, 9, 2, 6, 5, 3, 5, 8]})
    with pytest.warns(sf.FitWarning, match="separation: 'site' .*reference level"):
        sf.fit("y ~ site", rows, family="poisson", penalty=None)


def test_a_median_alone_uses_one_degree_of_freedom():
    assert sf.fit("y ~ 1", pd.DataFrame({"y": np.arange(21.0)}), loss="lad").statistics()["effective_df"] == 1
