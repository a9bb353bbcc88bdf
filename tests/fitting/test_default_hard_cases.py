"""Honest data that a robust fit is tempted to reject, and dirty data that hides well."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from fitting.cases import quiet_fit

import steadyfit as sf
from steadyfit.simulation import SCENARIOS

pytestmark = pytest.mark.filterwarnings("error::steadyfit.FitWarning")


def panel(rng, sizes):
    subject = np.repeat(np.arange(len(sizes)), sizes)
    frame = pd.DataFrame(rng.standard_normal((len(subject), 3)), columns=["a", "b", "c"])
    return frame.assign(id=subject, t=frame.groupby(subject).cumcount(), z=rng.standard_normal(len(sizes))[subject])


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_rare_events_are_not_outliers(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((40_000, 2)), columns=["a", "b"])
    rate = np.exp(-5.5 + 0.7 * data["a"])
    data["y"] = rng.poisson(rate) if family == "poisson" else rng.binomial(1, rate / (1 + rate))
    fit, classical = (sf.fit("y ~ a + b", data, family=family, loss=loss) for loss in ("robust", "squared"))
    assert fit.selected == ["a"]
    assert fit.diagnostics()["outlier"].sum() <= 0.02 * data["y"].sum()
    assert np.abs(fit.coef - classical.coef).max() < 0.05


@pytest.mark.parametrize("seed", range(10))
def test_counts_with_large_subject_effects_keep_their_slope(seed):
    rng = np.random.default_rng(seed)
    data = panel(rng, [6] * 100)
    data["y"] = rng.poisson(np.exp(1 + 0.3 * data["a"] + 0.8 * data["z"] + rng.standard_normal(100)[data["id"]]))
    fit = sf.fit("y ~ a + b + z", data, subject="id", family="poisson")
    assert fit.coef["a"] == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("seed", range(10))
def test_a_few_large_subjects_do_not_decide_the_correlation(seed):
    rng = np.random.default_rng(seed)
    data = panel(rng, [100, 80, 60] + [2] * 60)
    data["y"] = data["a"] + 2 * data["z"] + 2 * rng.standard_normal(63)[data["id"]] + rng.standard_normal(len(data))
    fit = sf.fit("y ~ a + b + z", data, subject="id")
    assert fit.rho == pytest.approx(0.8, abs=0.2)
    assert "z" in fit.selected


def test_errors_allow_for_subject_weights_under_random_slopes():
    estimates, errors = [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        data = panel(rng, [8] * 50)
        slopes, levels = rng.standard_normal((2, 50))[:, data["id"]]
        data["y"] = (1 + slopes) * data["t"] + levels + 0.3 * rng.standard_normal(400)
        # Fifty slopes can be skewed by chance, and the fit then says so.
        row = quiet_fit("y ~ t", data, subject="id", penalty=None).table().loc["t"]
        estimates.append(row["estimate"])
        errors.append(row["std_error"])
    assert np.mean(errors) / np.std(estimates) == pytest.approx(1, abs=0.15)


def test_a_row_far_from_its_own_subject_is_flagged():
    rng = np.random.default_rng(0)
    data = panel(rng, [6] * 60)
    data["y"] = data["a"] + 10 * rng.standard_normal(60)[data["id"]] + 0.5 * rng.standard_normal(360)
    spoiled = np.arange(0, 360, 25)
    data.loc[spoiled, "y"] += 10
    assert sf.fit("y ~ a + b", data, subject="id").diagnostics()["outlier"][spoiled].all()


def test_a_bounded_loss_warns_that_it_misses_the_mean_of_skewed_errors():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.standard_normal(2000)})
    with pytest.warns(sf.FitWarning, match="strongly skewed"):
        sf.fit("y ~ a", data.assign(y=data["a"] + rng.lognormal(size=2000)), loss="huber")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["one column shifted", "tight clump"])
def test_a_fifth_of_masked_leverage_rows(kind, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((200, 8))
    y = x[:, :3] @ [3, 1.5, 2] + rng.standard_normal(200)
    if kind == "tight clump":
        x[:40], y[:40] = 2 + 0.1 * x[:40], 0.1 * y[:40]
    else:
        x[:40, 0] += 3
    fit = quiet_fit("y ~ .", pd.DataFrame(x, columns=list("abcdefgh")).assign(y=y))
    assert any("model itself may be wrong" in warning for warning in fit.warnings)
    assert np.abs(fit.coef[["a", "b", "c"]] - [3, 1.5, 2]).max() < 0.35


def test_a_spline_with_a_knot_for_every_value_stays_between_them():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"u": np.tile(np.arange(30.0), 20)})
    data["y"] = rng.uniform(-1, 1, 30)[data["u"].astype(int)] + 0.1 * rng.standard_normal(600)
    fit = sf.fit("y ~ 1", data, index="u", basis=sf.Spline(df=30))
    assert fit.curves(at=np.linspace(0, 29, 500))["estimate"].abs().max() < 2.5


def test_the_baseline_can_be_wigglier_than_the_effects():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"u": rng.random(1500), "a": 3 + rng.standard_normal(1500)})
    data["y"] = 2 * np.sin(10 * np.pi * data["u"]) + 2 * data["u"] * data["a"] + 0.5 * rng.standard_normal(1500)
    fit = sf.fit("y ~ a", data, index="u")
    curves = fit.curves(at=np.linspace(0.05, 0.95, 50)).set_index(["term", "index"])["estimate"]
    assert fit.description.curve_df["Intercept"] > 2 * fit.description.curve_df["a"]
    assert np.abs(curves["a"] - 2 * curves["a"].index).max() < 0.15
    assert np.abs(curves["Intercept"] - 2 * np.sin(10 * np.pi * curves["a"].index)).max() < 0.6


@pytest.mark.parametrize("seed", range(12))
def test_a_rare_exposure_keeps_its_cases(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": 1 * (rng.random(3000) < 0.03), "z": rng.lognormal(0, 1.2, 3000)})
    data["y"] = rng.poisson(np.exp(-3.5 + 1.5 * data["x"]))
    fit, classical = (sf.fit("y ~ x + z", data, family="poisson", penalty=None, loss=s) for s in ("robust", "squared"))
    assert fit.coef["x"] == pytest.approx(classical.coef["x"], abs=classical.table()["std_error"]["x"])


def test_a_two_valued_response_gets_its_risk_difference():
    data = pd.DataFrame({"x": np.repeat([0, 1], 400), "y": np.r_[np.arange(400) < 40, np.arange(400) < 100] * 1.0})
    with pytest.warns(sf.FitWarning) as caught:
        fit = sf.fit("y ~ x", data)
    assert fit.coef["x"] == pytest.approx(0.15)
    assert 'family="binomial"' in str(caught[0].message)


def test_look_alike_levels_and_an_index_among_the_terms_are_reported():
    cars = sf.load_example("auto_mpg")
    with pytest.warns(sf.FitWarning, match="both 'a' and 'a '"):
        sf.fit("mpg ~ g", cars.assign(g=np.resize(["a", "a ", "b"], len(cars))), loss="squared")
    with pytest.warns(sf.FitWarning) as caught:
        sf.fit("mpg ~ weight + model_year", cars, index="model_year")
    assert "both the index and a term" in str(caught[0].message)


def test_the_report_claims_no_change_that_was_only_allowed(tmp_path):
    sf.fit("mpg ~ weight", sf.load_example("auto_mpg"), index="model_year", penalty=None).report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Allowed to change with model_year" in page
    assert "Effects that change" not in page


def test_shifted_rows_do_not_pass_for_a_noisy_end():
    # In this draw, chance makes the clean errors look larger where x1 is large.
    replicate = SCENARIOS["x1_shift"].draw(11, 25)
    fit = quiet_fit(replicate.formula, replicate.data, **replicate.arguments)
    assert fit.diagnostics()["outlier"][replicate.contaminated].all()


@pytest.mark.parametrize("wrong", [True, False])
def test_records_far_out_in_every_column_are_rejected_only_if_they_miss_the_others_fit(wrong):
    rng, slopes = np.random.default_rng(0), np.r_[2, -2, 1.5, -1.5, 0.7, np.zeros(25)]
    x = rng.normal(size=(3000, 30))
    shifted = x + 5 * (np.arange(3000) < 300)[:, None]
    y = (x if wrong else shifted) @ slopes + rng.normal(size=3000)
    with pytest.warns(sf.FitWarning, match="depends on") if wrong else nullcontext():
        fit = sf.fit("y ~ .", pd.DataFrame(shifted).add_prefix("x").assign(y=y))
    rows = fit.diagnostics()
    rejected = rows["weight"] * rows["leverage_weight"] < 0.5
    assert rejected[:300].mean() == pytest.approx(float(wrong), abs=0.01) and rejected[300:].mean() < 0.01
    assert fit.selected == ["x0", "x1", "x2", "x3", "x4"]


@pytest.mark.parametrize(("keeps_response", "least", "most"), [(True, 17, 20), (False, 0, 2)])
def test_rows_shifted_in_every_covariate_are_judged_by_their_responses(keeps_response, least, most):
    rng, slopes, rejected = np.random.default_rng(0), np.r_[2.0, -1.5, np.zeros(28)], 0
    for _ in range(20):
        x = rng.standard_normal((3000, 30))
        shifted = x + 5.0 * (np.arange(3000) < 300)[:, None]
        y = (x if keeps_response else shifted) @ slopes + rng.standard_t(3, 3000)
        fit = quiet_fit("y ~ .", pd.DataFrame(shifted).add_prefix("x").assign(y=y))
        rejected += fit.description.n_rejected > 250
    assert least <= rejected <= most


def test_a_correlation_does_not_drive_the_means_off_the_counts():
    rng = np.random.default_rng(0)
    data = panel(rng, [100] * 60).assign(ill=lambda rows: rng.poisson(0.6, len(rows)))
    # The effect levels off, which a log-linear term cannot follow.
    data["y"] = rng.poisson((0.02 + np.minimum(data["ill"], 1)) * np.exp(0.4 * data["z"]))
    with pytest.warns(sf.FitWarning, match="Independence was used"):
        fit = sf.fit("y ~ ill", data, subject="id", family="poisson")
    assert np.mean(fit.predict(data)) == pytest.approx(data["y"].mean(), rel=0.05)
    with pytest.warns(sf.FitWarning, match="driven the fitted means away"):
        sf.fit("y ~ ill", data, subject="id", family="poisson", loss="squared", penalty=None)


def test_two_far_rows_that_change_the_answer_are_named():
    rng = np.random.default_rng(0)
    x = np.r_[rng.standard_normal(200), 60, 70]
    data = pd.DataFrame({"x": x, "y": np.r_[1, 3][1 * (x > 50)] * x + rng.uniform(-1, 1, 202)})
    with pytest.warns(sf.FitWarning, match="depends on the 2 rejected rows"):
        sf.fit("y ~ x", data)
