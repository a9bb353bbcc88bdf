"""Answers against closed forms, and against what the other members say."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import steadyfit as sf

CLASSICAL = {"loss": "squared", "penalty": None}
NUMBERS = ["estimate", "std_error", "ci_low", "ci_high"]


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(1), 240
    data = pd.DataFrame({"x": random.normal(5, 1, n), "z": random.normal(size=n), "u": random.uniform(size=n)})
    data["arm"], data["site"] = random.choice(["b", "a", "c"], n), random.choice(["n", "s"], n)
    data["flag"], data["w"] = random.random(n) < 0.4, random.integers(1, 4, n)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((500 * data.u).round(), "D")
    data["y"] = 3 * data.u * data.x + data.z + (data.arm == "b") + random.normal(size=n)
    data["sick"] = 1 * (data.z + (data.arm == "b") + random.logistic(size=n) > 0)
    return data


def assert_same(found, expected, rtol=1e-6):
    assert_allclose(found[NUMBERS].to_numpy(float), expected[NUMBERS].to_numpy(float), rtol=rtol)


@pytest.mark.parametrize("options", [{}, CLASSICAL, {"loss": "quantile:0.8"}, {"index": "u"}, {"penalty": "lasso"}])
def test_a_contrast_of_one_row_is_that_row(data, options):
    fit = sf.fit("y ~ x + z + arm + flag", data, **options)
    table = fit.table()
    unused = table.index[table["std_error"].isna()]
    table = table.drop(unused)
    found = fit.contrast([{name: 1} for name in table.index])
    assert_frame_equal(found.drop("joint"), table, rtol=1e-6)
    assert all(":u[" in name for name in unused)
    if len(unused):  # The functions that a smooth curve does without.
        with pytest.warns(sf.FitWarning, match="no estimate"):
            assert fit.contrast([{name: 1} for name in unused])["estimate"].isna().all()


def test_an_effect_holds_whatever_was_selected(data):
    fit = sf.fit("y ~ x + z + u + flag", data)
    assert "flag" not in fit.selected
    assert_same(pd.concat([fit.effect("flag"), fit.effect("z")]), fit.table().loc[["flag", "z"]])


def test_a_joint_test_is_that_of_the_term(data):
    fit = sf.fit("y ~ x + z + arm", data)
    found = fit.contrast([{"arm[T.b]": 1}, {"arm[T.c]": 1, "arm[T.b]": -1}])
    assert list(found.index) == ["arm[T.b]", "arm[T.c] - arm[T.b]", "joint"]
    assert_allclose(found.loc["joint", ["statistic", "p_value"]], fit.tests().loc["arm", ["f_zero", "p_zero"]])


def test_a_group_mean_has_the_group_own_error_and_about_its_degrees_of_freedom():
    sizes, random = [60, 8, 60], np.random.default_rng(0)
    data = pd.DataFrame({"group": np.repeat(["a", "b", "c"], sizes), "y": random.normal(size=128)})
    means = sf.fit("y ~ group", data, **CLASSICAL).means("group")
    assert_allclose(means[["estimate", "std_error"]], data.groupby("group").y.agg(["mean", "sem"]))
    assert_allclose((means.ci_high - means.estimate) / means.std_error, stats.t.ppf(0.975, [59, 7, 59]), rtol=0.01)


@pytest.mark.parametrize("index", ["u", "day", "site"])
def test_effects_along_the_index_are_the_curves(data, index, tmp_path):
    fit = sf.fit("y ~ x + z", data, index=index)
    at = ["n", "s"] if index == "site" else sorted(data[index].iloc[:3])
    fit.save(tmp_path / "model.json")
    curves = fit.curves(at=at, averaged=False)
    for name in ("x", "z"):
        for own in (fit, sf.load(tmp_path / "model.json")):
            found = own.effect(name, at={index: at}, data=data)
            assert_allclose(found[NUMBERS[:2]], curves[curves.term == name][NUMBERS[:2]], rtol=1e-5)
    assert fit.structure["z"] == "constant"
    assert_same(fit.effect("z"), fit.table().loc[["z"]], 1e-5)


@pytest.mark.parametrize("as_objects", [False, True])
def test_the_slope_of_a_date_is_by_day(data, as_objects):
    dates = data.assign(day=data.day.dt.date) if as_objects else data
    days = data.assign(day=(data.day - data.day.min()).dt.days)
    by_date, by_number = (sf.fit("y ~ x", own, index="day", **CLASSICAL) for own in (dates, days))
    assert_same(by_date.effect("day"), by_number.effect("day"), 1e-5)
    later = data.day.min() + pd.Timedelta(days=100)
    assert_same(by_date.means("day", at={"day": f"{later:%Y-%m-%d}"}), by_number.means("day", at={"day": 100}))


def test_a_ratio_per_unit_under_a_log_link_is_the_coefficient(data):
    fit = sf.fit("w ~ x + z", data, family="poisson", **CLASSICAL)
    assert_same(fit.effect("x", measure="ratio"), fit.table(exponentiate=True).loc[["x"]])
    assert_same(fit.contrast({"x": 1}, exponentiate=True), fit.table(exponentiate=True).loc[["x"]])
    fit = sf.fit("sick ~ z", data, family="binomial", **CLASSICAL)
    assert_same(fit.effect("z", at={"z": 1}, measure="odds_ratio"), fit.table(exponentiate=True).loc[["z"]], 1e-5)


def test_frequencies_are_repeated_rows_and_precisions_are_not(data):
    formula, options = "sick ~ arm * z + x", {"family": "binomial", **CLASSICAL}
    counted = sf.fit(formula, data, weights="w", weight_type="frequency", **options)
    repeated = sf.fit(formula, data.loc[data.index.repeat(data.w)], **options)
    for variable in ("arm", "x"):
        assert_same(counted.means(variable), repeated.means(variable))
        assert_same(counted.effect(variable), repeated.effect(variable), 1e-5)
    assert_allclose(counted.statistics(), repeated.statistics(), rtol=1e-6)
    precise = sf.fit("y ~ arm + x", data, weights="w", weight_type="precision", **CLASSICAL)
    for rows in (None, data.drop(columns="w")):
        assert precise.means("arm", data=rows).estimate[0] == pytest.approx(
            precise.predict(data.assign(arm="a")).mean()
        )


def test_a_gross_error_in_a_covariate_does_not_move_the_means(data):
    spoiled = data.assign(z=data.z.where(data.index != 3, 9999))
    assert_same(
        sf.fit("y ~ x + z + arm", spoiled).means("arm"), sf.fit("y ~ x + z + arm", data.drop(3)).means("arm"), 0.01
    )


def test_double_selection(tmp_path):
    random = np.random.default_rng(2)
    wide = pd.DataFrame(random.normal(3, 1, size=(80, 120))).add_prefix("x")
    wide["treated"] = wide.x0 + random.normal(size=80) > 3
    wide["y"] = wide.treated + 2 * wide.x1 + 0.3 * wide.x0 + random.normal(size=80)
    fit = sf.fit("y ~ .", wide)
    effect, means = fit.effect("treated"), fit.means("treated").estimate
    assert_same(effect, fit.table().loc[["treated"]])
    assert np.average(means, weights=np.bincount(wide.treated)) == pytest.approx(wide.y.mean())
    weights = pd.Series({"x1": 1.0, "x2": -1.0})
    expected = weights @ fit.vcov().loc[weights.index, weights.index] @ weights
    assert fit.contrast(weights.to_dict()).std_error.item() ** 2 == pytest.approx(expected)
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert_same(loaded.effect("treated", data=wide), effect)
    with pytest.raises(sf.InputError, match="no covariances between terms"):
        loaded.means("treated", data=wide)


def test_an_empty_cell_has_no_mean(data):
    rows = data[(data.arm != "a") | (data.site != "s")]
    with pytest.warns(sf.FitWarning, match="collinear"):
        fit = sf.fit("y ~ arm * site", rows, **CLASSICAL)
    with pytest.warns(sf.FitWarning, match="1 of 6 answers have no estimate"):
        found = fit.means("arm", by="site")
    assert_allclose(found.estimate, rows.groupby(["site", "arm"]).y.mean().unstack().to_numpy().ravel())


def test_separation_blanks_only_the_answers_that_rest_on_it(data):
    rows = data.assign(sick=data.sick * (data.arm != "c"))
    with pytest.warns(sf.FitWarning, match="separation"):
        fit = sf.fit("sick ~ arm + z", rows, family="binomial", **CLASSICAL)
    with pytest.warns(sf.FitWarning, match="1 of 2 answers have no interval"):
        assert list(fit.effect("arm", measure="ratio").ci_low.isna()) == [False, True]
    assert fit.effect("z").ci_low.item() > 0
    # As the reference, the separated level makes every other coefficient infinite, but not their differences.
    with pytest.warns(sf.FitWarning, match="separation"):
        other = sf.fit("sick ~ C(arm, Treatment('c')) + z", rows, family="binomial", **CLASSICAL)
    assert_same(other.effect("arm", levels=["a", "b"]), fit.effect("arm", levels=["a", "b"]), 1e-4)


def test_answers_survive_changes_to_the_data_and_pickling(data):
    rows = data.copy()
    fit = sf.fit("y ~ log(x) + z + arm", rows)
    expected = sf.fit("y ~ log(x) + z + arm", pl.DataFrame(data[["y", "x", "z", "arm"]].to_dict("list"))).means("arm")
    rows.loc[:, ["x", "z"]] = 1.0
    assert_frame_equal(fit.means("arm"), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).means("arm"), expected)


def test_a_loaded_model_keeps_its_statistics_and_needs_rows(data, tmp_path):
    fit = sf.fit("y ~ x + arm", data)
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert loaded.statistics().equals(fit.statistics())
    with pytest.raises(sf.InputError, match="no training rows"):
        loaded.means("arm")
    with pytest.warns(sf.FitWarning, match="Left out 1 of 240"):
        loaded.means("arm", data=data.assign(x=data.x.where(data.index != 0)))


def test_a_loaded_model_counts_the_subjects_behind_a_mean(tmp_path):
    subject, random = np.repeat(np.arange(16), 4), np.random.default_rng(0)
    rows = pd.DataFrame({"id": subject, "treated": subject < 5, "y": random.normal(size=64)})
    sf.fit("y ~ treated", rows, subject="id", **CLASSICAL).save(tmp_path / "model.json")
    found = sf.load(tmp_path / "model.json").means("treated", data=rows).iloc[1]
    assert (found.ci_high - found.estimate) / found.std_error == pytest.approx(stats.t.ppf(0.975, 4))


@pytest.mark.parametrize("study", ["clusters", "series", "dropout"])
def test_answers_and_influence_go_by_the_independent_units(data, study, tmp_path):
    rows = data.assign(id=data.index // 4, school=data.index // 12, visit=data.index % 4, moment=data.index)
    options = {
        "clusters": {"subject": "id", "cluster": "school"},
        "series": {"time": "moment", "correlation": "ar1"},
        "dropout": {"subject": "id", "time": "visit", "dropout": "ipw"},
    }[study]
    if study == "dropout":
        rows = rows[rows.visit <= np.repeat(np.random.default_rng(0).integers(1, 6, 60), 4)]
    fit = sf.fit("y ~ x + z", rows, **options)
    assert_same(fit.effect("z"), fit.table().loc[["z"]])
    assert fit.statistics().notna().all() and fit.influence().notna().all(axis=None)
    assert study != "clusters" or sorted(fit.influence().index) == list(range(20))
    assert study != "series" or abs(fit.rho) < 1


def test_the_reference_is_the_formula_own(data):
    fit = sf.fit("y ~ C(arm, Treatment('b')) + x", data, **CLASSICAL)
    assert fit.effect("arm")[["arm", "reference"]].to_numpy().tolist() == [["a", "b"], ["c", "b"]]
    assert fit.effect("arm", levels=["c", "a"]).estimate.item() == pytest.approx(fit.coef.iloc[1] - fit.coef.iloc[2])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.means("arn"), "Did you mean 'arm'"),
        (lambda fit: fit.means("arm", by="arm"), "other variables"),
        (lambda fit: fit.means("arm", at=[1]), "at is a dict"),
        (lambda fit: fit.means("arm", at={"x": []}), "empty"),
        (lambda fit: fit.means("arm", at={"x": np.nan}), "not missing"),
        (lambda fit: fit.means("arm", at={"x": "high"}), "numbers"),
        (lambda fit: fit.means("x", at={"arm": "d"}), "not one of the model's levels"),
        (lambda fit: fit.means("arm", level=95), "level"),
        (lambda fit: fit.effect("arm", measure="odds_ratio"), "binomial"),
        (lambda fit: fit.effect("arm", at={"x": -100}, measure="ratio"), "does not exist"),
        (lambda fit: fit.effect("arm", levels=["a"]), "two or more"),
        (lambda fit: fit.effect("z"), "no slope"),
        (lambda fit: fit.contrast({"arm": 1}), "no row 'arm'"),
        (lambda fit: fit.contrast({"x": 0}), "not zero"),
        (lambda fit: fit.contrast({"x": "1"}), "must be a number"),
        (lambda fit: fit.contrast([]), "dict of weights"),
        (lambda fit: fit.contrast({"x": 1}, exponentiate=True), "identity link"),
        (lambda fit: fit.plot("means"), "variable="),
    ],
)
def test_bad_questions(data, ask, message):
    with pytest.raises(sf.InputError, match=message):
        ask(sf.fit("y ~ x + arm + I(z > 0)", data, **CLASSICAL))
