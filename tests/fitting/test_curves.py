"""Curves with a roughness penalty: s(), smooth=, periodic bases, and what the results make of them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import signal, special
from scipy.interpolate import BSpline

import steadyfit as sf
from steadyfit.parts.bases import Spline

GRID = np.linspace(0.03, 0.97, 48)


def wave(u):
    return np.sin(2 * np.pi * u)


def bump(u, height=2.0, width=0.06):
    return height * np.exp(-0.5 * ((u - 0.4) / width) ** 2)


def rows(n=500, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "w", "e"])
    return data.assign(u=rng.random(n), v=rng.random(n), g=rng.choice(list("abc"), n), id=np.arange(n) // 5)


def curve(fit, term, at=GRID, column="estimate", **options):
    table = fit.curves(at=at, **options)
    return table.loc[table["term"] == term, column].to_numpy()


def error(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


@pytest.fixture(scope="module")
def data():
    data = rows()
    return data.assign(y=wave(data.u) + 2 * data.v * data.x + data.z + 0.5 * data.e)


@pytest.fixture(scope="module")
def fit(data):
    return sf.fit("y ~ s(u) + s(v, by=x) + s(z) + s(w) + g", data)


def test_the_splines_are_scipys_and_their_functions_are_ordered_by_roughness():
    index = np.random.default_rng(0).lognormal(size=400)
    basis = Spline().learn(index, None)
    knots = np.r_[[basis.low] * 4, basis.knots, [basis.high] * 4]
    functions = basis(index)
    assert_allclose(functions, BSpline(knots, basis.combinations, 3)(index), atol=1e-9)
    assert_allclose(functions.mean(axis=0), 0, atol=1e-12)
    assert abs(np.corrcoef(functions[:, 0], index)[0, 1]) > 1 - 1e-12
    crossings = (np.diff(np.sign(basis(np.sort(index))), axis=0) != 0).sum(axis=0)
    assert list(crossings[:6]) == [1, 2, 3, 4, 5, 6]


def test_each_kind_of_term_gets_its_label_and_its_curve(fit, data):
    labels = {"s(u)": "nonlinear", "s(v, by=x)": "varying", "s(z)": "linear", "s(w)": "zero", "g": "zero"}
    assert fit.structure == {"Intercept": "constant"} | labels
    assert error(curve(fit, "s(u)"), wave(GRID) - wave(data.u).mean()) < 0.08
    assert error(curve(fit, "s(v, by=x)"), 2 * GRID) < 0.08
    assert_allclose(curve(fit, "s(z)"), fit.table().loc["s(z)", "estimate"] * (GRID - data.z.mean()))
    assert fit.converged and fit.kkt < 1e-6
    tests = fit.tests()["p_constant"]
    assert tests[["s(u)", "s(v, by=x)"]].max() < 1e-6 < 0.01 < tests[["s(z)", "s(w)"]].min()
    assert list(fit.curves(at={"v": [0.5]})["variable"]) == ["v"]


def test_the_fit_is_the_ridge_regression_that_its_penalty_defines(data):
    fit = sf.fit("y ~ s(u) + s(v, by=x) + z", data, loss="squared", penalty=None)
    design = fit._estimate.with_matrix().model.design
    matrix, penalty = design.matrix, np.diag(np.sqrt(len(data) * design.roughness.ridge))
    both = np.vstack((matrix, penalty))
    theta = np.linalg.lstsq(both, np.r_[data.y, np.zeros(len(penalty))])[0]
    assert_allclose(fit.predict(data), matrix @ theta, atol=1e-7)
    trace = np.trace(matrix @ np.linalg.pinv(both)[:, : len(data)])
    assert fit.statistics()["effective_df"] == pytest.approx(trace, rel=0.03)


def test_each_curve_has_its_own_smoothness():
    data = rows(2000)
    data["y"] = 2 * data.u * data.x + np.sin(8 * np.pi * data.u) * data.z + data.e
    fit = sf.fit("y ~ x + z + w", data, index="u")
    assert 2 * fit.description.curve_df["x"] < fit.description.curve_df["z"]
    assert error(curve(fit, "x"), 2 * GRID) < 0.05 and error(curve(fit, "z"), np.sin(8 * np.pi * GRID)) < 0.1
    assert fit.structure == {"Intercept": "constant", "x": "varying", "z": "varying", "w": "zero"}


def test_bands_cover_a_bump():
    covered = []
    for seed in range(12):
        data = rows(seed=seed)
        fit = sf.fit("y ~ s(u, by=x)", data.assign(y=bump(data.u) * data.x + data.e))
        table = fit.curves(at=GRID)
        covered.append(np.mean((table["ci_low"] <= bump(GRID)) & (bump(GRID) <= table["ci_high"])))
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("fault", ["response", "leverage", "block"])
def test_outliers_do_not_steer_a_curve(fault):
    data = rows()
    data["y"] = wave(data.u) * data.x + data.e
    bad = (data.u - 0.5).abs() < 0.04 if fault == "block" else data.index < 50
    spoiled = data.copy()
    spoiled.loc[bad, "x" if fault == "leverage" else "y"] += 10
    found, clean = (sf.fit("y ~ x + z", own, index="u") for own in (spoiled, data[~bad]))
    assert found.structure == clean.structure
    assert error(curve(found, "x"), curve(clean, "x")) < 0.05


@pytest.mark.parametrize("shape", [lambda u: bump(u, 15, 0.03), lambda u: 200 * np.maximum(u - 0.88, 0)])
def test_a_sharp_bend_is_not_taken_for_outliers(shape):
    data = rows()
    fit = sf.fit("y ~ s(u) + x", data.assign(y=shape(data.u) + data.x + data.e))
    assert fit.description.n_rejected <= 1
    assert error(fit.predict(pd.DataFrame({"u": GRID, "x": 0.0})), shape(GRID)) < 0.5


def test_subjects_own_slopes_do_not_make_an_effect_vary():
    varying = 0
    for seed in range(12):
        data, rng = rows(seed=seed), np.random.default_rng([seed, 1])
        level, slope, data["x"], data["z"] = rng.normal(size=(4, 100))[:, data.id]
        data["y"] = data.x + level + 4 * (data.u - 0.5) * slope + 0.5 * data.e
        labels = sf.fit("y ~ x + z", data, index="u", subject="id").structure
        varying += [labels["x"], labels["z"]].count("varying")
    assert varying <= 2


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "poisson"},
        {"family": "gamma"},
        {"family": "negative_binomial", "subject": "id"},
        {"loss": "huber"},
        {"loss": "tukey"},
        {"loss": "lad"},
        {"loss": "squared", "penalty": "lasso", "criterion": "bic"},
        {"criterion": "cv"},
        {"subject": "id", "time": "visit"},
        {"index": "g"},
    ],
    ids=str,
)
def test_a_bend_is_found_under_every_kind_of_model(options):
    data, rng = rows(1000), np.random.default_rng(1)
    eta, family = wave(data.u) + 0.5 * data.x, options.get("family")
    draws = {
        None: lambda: eta + data.e,
        "binomial": lambda: rng.binomial(1, special.expit(eta)),
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
    }
    data = data.assign(y=draws.get(family, lambda: rng.poisson(np.exp(eta)))(), visit=data.index % 5)
    fit = sf.fit("y ~ u + x", data, smooth=["u"], **options)
    assert fit.converged and fit.structure["u"] == "nonlinear"
    found = curve(fit, "u", {"u": GRID})
    assert error(found, wave(GRID) - wave(data.u).mean()) < (0.25 if family == "binomial" else 0.15)


@pytest.mark.parametrize("formula", ["y ~ g + s(u, by=g)", "y ~ s(u, by=g)"])
def test_a_factor_in_by_has_a_curve_for_every_level(formula):
    data = rows(900)
    truths = {"a": wave, "b": lambda u: 1 + 0 * u, "c": lambda u: 3 * u}
    data["y"] = sum((data.g == level) * shape(data.u) for level, shape in truths.items()) + 0.3 * data.e
    fit = sf.fit(formula, data)
    assert fit.structure["s(u, by=g)"] == "varying" and not fit.warnings
    for level, shape in truths.items():
        predicted = fit.predict(pd.DataFrame({"u": GRID, "g": level}))
        assert error(predicted, shape(GRID)) < 0.07
        constants = fit.coef["Intercept"] + fit.coef.get(f"g[T.{level}]", 0.0)
        assert_allclose(constants + curve(fit, f"s(u, by=g)[{level}]", selection="given"), predicted)


def test_levels_that_share_a_curve_leave_it_to_the_common_term():
    data = rows(900)
    data["y"] = wave(data.u) + data.e
    alone, beside = (sf.fit(formula, data) for formula in ("y ~ s(u)", "y ~ s(u) + s(u, by=g)"))
    assert beside.structure["s(u, by=g)"] == "zero"
    assert error(curve(beside, "s(u)"), curve(alone, "s(u)")) < 0.02
    assert_allclose(*(curve(own, "s(u)", column="std_error") for own in (alone, beside)), rtol=0.2)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ s(hour, period=24) + s(hour, by=x, period=24)", {}),
        ("y ~ x", {"index": "hour", "basis": sf.Spline(period=24)}),
        ("y ~ x", {"index": "hour", "basis": sf.Spline(df=6, period=24)}),
    ],
)
def test_a_periodic_curve_wraps_round(formula, options):
    data = rows()
    data = data.assign(hour=72 * data.u, y=wave(3 * data.u) * (1 + data.x) + 0.3 * data.e)
    fit = sf.fit(formula, data, **options)
    hours = pd.DataFrame({"hour": 24 * GRID, "x": 1.0})
    assert error(fit.predict(hours), 2 * wave(GRID)) < 0.1
    assert_allclose(fit.predict(hours.assign(hour=hours.hour - 240)), fit.predict(hours), atol=1e-9)


@pytest.mark.parametrize(("shape", "slope"), [(lambda u: 1 - np.exp(-8 * u), 0.0), (lambda u: u**2, 1.0)])
def test_beyond_the_data_a_bend_goes_on_with_its_gentler_slope(shape, slope):
    data = rows()
    fit, new = sf.fit("y ~ s(u)", data.assign(y=shape(data.u) + 0.01 * data.e)), pd.DataFrame({"u": [0.99, 2.0, 3.0]})
    with pytest.warns(sf.FitWarning, match="2 value.s. of 'u' are outside"):
        found = fit.predict(new, interval="confidence")
        assert_allclose(np.diff(curve(fit, "s(u)", new.u)), np.diff(found["estimate"]), atol=1e-3)
    assert np.diff(found["estimate"])[1] == pytest.approx(slope, abs=0.07)
    assert found["ci_low"][1] < shape(2.0) + 0.3 and shape(2.0) - 0.3 < found["ci_high"][1]


@pytest.mark.parametrize("formula", ["y ~ s(far)", "y ~ bs(far, df=5)"])
def test_the_summarys_intercept_and_curve_add_up_to_the_prediction(data, formula):
    data = data.assign(far=100 + data.u)
    fit = sf.fit(formula, data, penalty=None)
    printed = float(str(fit.summary()).split("\nIntercept")[1].split()[1])
    assert_allclose(
        printed + fit.curves(at=[100.3])["estimate"], fit.predict(pd.DataFrame({"far": [100.3]})), atol=1e-3
    )


def test_a_curve_in_a_date_allows_for_serial_correlation():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    fit = sf.fit("y ~ s(day)", days.assign(y=signal.lfilter([1], [1, -0.8], rows(400).e)))
    assert fit.structure["s(day)"] == "zero" and fit.rho == pytest.approx(0.8, abs=0.1)


def test_smooth_true_is_s_on_every_number_with_enough_values(data):
    data = data.assign(score=(3 * data.v).round())
    short, long = sf.fit("y ~ u + z + score + g", data, smooth=True), sf.fit("y ~ s(u) + s(z) + score + g", data)
    assert list(short.structure.values()) == list(long.structure.values())
    assert_allclose(short.predict(data), long.predict(data))


def test_units_origins_signs_and_row_order_change_nothing(fit, data):
    other = data.assign(u=1e4 - 50 * data.u, v=data.v / 1e3, x=-7 * data.x, y=100 * data.y)[::-1]
    assert_allclose(sf.fit(fit.encoding.formula, other).predict(other)[::-1] / 100, fit.predict(data), atol=1e-5)


def test_an_average_slope_sees_through_a_curve(fit, data):
    assert fit.effect("x")["estimate"].item() == pytest.approx(curve(fit, "s(v, by=x)", {"v": data.v}).mean())
    means = fit.means("u", at={"u": [0.25, 0.75]})["estimate"]
    assert means[0] - means[1] == pytest.approx(-np.diff(curve(fit, "s(u)", [0.25, 0.75])).item())


def test_a_saved_model_keeps_its_curves(fit, data, tmp_path):
    fit.save(file := tmp_path / "model.json")
    loaded = sf.load(file)
    assert loaded.structure == fit.structure and str(loaded.summary()) == str(fit.summary())
    assert_frame_equal(loaded.curves(), fit.curves())
    assert_frame_equal(loaded.predict(data, interval="prediction"), fit.predict(data, interval="prediction"))
    document = json.loads(file.read_text())
    document["curves"][0]["basis"]["mixing"].pop()
    file.write_text(json.dumps(document))
    with pytest.raises(sf.InputError, match=r"curves\.basis"):
        sf.load(file)


def test_the_plot_and_the_bootstrap_show_each_curve(fit):
    assert [axes.get_xlabel() for axes in fit.plot().axes] == ["u", "v"]
    draws = fit.bootstrap(4)
    assert draws.structure.loc["s(u)", "nonlinear"] == 1
    assert_allclose(draws.curves["estimate"], fit.curves(selection="given")["estimate"], atol=1e-12)


def test_poly_is_drawn_as_the_curve_of_least_squares(data):
    fit = sf.fit("y ~ poly(u, 3)", data, loss="squared", penalty=None)
    assert_allclose(curve(fit, "poly(u, 3)"), np.polyval(np.polyfit(data.u, data.y, 3), GRID) - data.y.mean())
    assert "Curves at values of u" in fit.summary() and "poly(u, 3)[1]" not in fit.summary()


def test_the_summary_names_a_straight_term_that_bends(data):
    assert "'u' clearly bends" in sf.fit("y ~ u + x + z", data).summary()
    assert "clearly bend" not in sf.fit("y ~ s(u) + x + z", data).summary()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(g)", {}, "holds categories"),
        ("y ~ s(u):x", {}, "write s.u, by=x."),
        ("y ~ s(u, k=20)", {}, "by and period"),
        ("y ~ s(u, v)", {}, "one variable"),
        ("y ~ log(s(u))", {}, "whole term"),
        ("y ~ s(u, period=0)", {}, "above 0"),
        ("s(y) ~ u", {}, "one column"),
        ("y ~ g", {"smooth": ["g"]}, "cannot bend"),
        ("y ~ x", {"smooth": ["x"], "index": "u", "varying": ["x"]}, "not both"),
        ("y ~ s(u)", {"grouped": False}, "grouped does not apply"),
    ],
)
def test_what_cannot_be_a_curve_is_refused(data, formula, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit(formula, data, **options)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_curve_stays_tame_between_clumps_under_a_wrong_correlation(seed):
    rng, n = np.random.default_rng(seed), 140
    data = pd.DataFrame({"id": np.arange(n) // 7, "dose": np.tile([0.25, 0.5, 1, 1.5, 2, 2.5, 3], 20)})
    data = data.assign(dose=data.dose + rng.normal(0, 0.015, n), g=np.where(data.id < 10, "a", "b"))
    level = 45 + 15 * (data.g == "b") + rng.normal(0, 5, 20)[data.id]
    data["y"] = level * (1 - np.exp(-2 * (data.dose - 0.22))) + rng.normal(0, 1.5, n)
    new = pd.DataFrame({"g": "a", "dose": np.linspace(0.3, 2.9, 60)})
    found = sf.fit("y ~ g + s(dose, by=g)", data, subject="id").predict(new)
    assert np.abs(found - level[data.g == "a"].mean() * (1 - np.exp(-2 * (new.dose - 0.22)))).max() < 3


def test_rows_that_share_an_hour_are_not_rejected_for_a_stiff_curve():
    rng = np.random.default_rng(0)
    means = np.array([2, 30, 24, 31, 15, 12, 10, 19, 20, 14, 22, 26, 27, 22, 20, 18, 8, 6, 2])
    data = pd.DataFrame({"hour": np.tile(np.arange(5, 24), 50)})
    data["n"] = np.round(np.tile(means, 50) * rng.normal(1, 0.07, len(data)))
    wrong = rng.random(len(data)) < 0.05
    data.loc[wrong, "n"] *= 20
    fit = sf.fit("n ~ s(hour, period=24)", data, family="poisson")
    flagged = fit.diagnostics()["outlier"]
    assert flagged[wrong].all() and flagged[~wrong].mean() < 0.01


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_slipped_values_of_a_rounded_covariate_do_not_shape_its_curve():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(45, 95, 300).astype(float)})
    data["y"] = np.tanh((data.x - 68) / 6) + rng.normal(0, 0.3, 300)
    fit = sf.fit("y ~ s(x)", data.assign(x=data.x * np.where(data.index < 15, 10, 1)))
    at = np.linspace(48, 92, 20)
    assert fit.description.n_rejected == 15
    assert error(curve(fit, "s(x)", at), curve(sf.fit("y ~ s(x)", data[15:]), "s(x)", at)) < 0.08
    assert fit.curves()["index"].max() < 100


def test_a_clump_at_the_end_of_a_curve_keeps_its_weight():
    rng = np.random.default_rng(0)
    x = np.r_[rng.lognormal(-0.5, 0.45, 6000).clip(max=1.8), rng.normal(2.05, 0.04, 150)]
    data = pd.DataFrame({"x": x, "y": rng.gamma(20, np.exp(2 * np.log(x) - 0.2 * x) / 20)})
    assert sf.fit("y ~ s(x)", data, family="gamma").description.n_rejected == 0


def test_the_dispersion_of_events_out_of_trials_is_that_of_one_trial():
    data = rows(2000).assign(trials=lambda own: 5 + (200 * own.v).astype(int))
    data["k"] = np.random.default_rng(1).binomial(data.trials, special.expit(wave(data.u)))
    fit = sf.fit("k ~ s(u)", data, family="quasibinomial", trials="trials")
    assert fit.dispersion == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_a_bend_ends_with_the_rows_that_are_kept():
    data = rows().assign(y=lambda own: wave(own.u) + 0.1 * own.e)
    data.loc[0, ["u", "y"]] = 1.9, 500.0
    fit = sf.fit("y ~ s(u)", data)
    assert fit.description.n_rejected == 1
    assert fit.curves()["index"].max() == pytest.approx(data.u[1:].max())


def test_a_faint_trend_does_not_shift_the_average_effect_where_early_visits_weigh_most():
    rng, subjects, visits = np.random.default_rng(0), 300, 6
    ids, t = np.repeat(np.arange(subjects), visits), np.tile(np.linspace(0, 1, visits), subjects)
    x, walks = rng.normal(size=subjects)[ids], 0.5 * rng.normal(size=(subjects, visits)).cumsum(axis=1).ravel()
    data = pd.DataFrame({"id": ids, "t": t, "x": x, "y": x + walks + 0.2 * rng.normal(size=len(t))})
    options = {"index": "t", "time": "t", "subject": "id", "correlation": "unstructured"}
    flat, rising, falling = (
        sf.fit("y ~ x", data.assign(y=data.y + trend * (t - 0.5) * x), **options).table().loc["x"]
        for trend in (0, 0.1, -0.1)
    )
    # The trend averages to zero. A fit that leaves it out moves by over one standard error.
    assert abs(rising.estimate - falling.estimate) < 0.1 * flat.std_error
