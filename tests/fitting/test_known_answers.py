"""Real data whose right answer is known, and contamination that must not move a fit."""

import numpy as np
import pytest
import realdata
from fitting.cases import FORMULA, LAYOUTS, quiet_fit, shared_table, visits
from numpy.testing import assert_allclose

import steadyfit as sf

CARS = "mpg ~ cylinders + displacement + horsepower + weight + acceleration + origin"
PIGS = "Weight ~ Time + Cu + Evit + Start"


@pytest.mark.parametrize("penalty", ["scad", None])
def test_hbk_flags_the_bad_leverage_rows_only(penalty):
    flagged = quiet_fit("Y ~ .", realdata.hbk(), penalty=penalty).diagnostics()["outlier"]
    assert list(np.flatnonzero(flagged)) == list(range(10))


def test_the_giants_do_not_turn_the_slope_of_the_stars():
    stars = realdata.stars_cyg().set_axis(["temperature", "light"], axis=1)
    assert sf.fit("light ~ temperature", stars).coef["temperature"] > 0
    assert sf.fit("light ~ temperature", stars, loss="squared", penalty=None).coef["temperature"] < 0


def test_four_mistyped_cars_barely_move_the_effect_of_weight():
    cars = sf.load_example("auto_mpg")
    spoiled = cars.assign(weight=cars["weight"] * np.where(cars.index % 100 == 10, 10, 1))
    clean, dirty = (quiet_fit(CARS + " + model_year", data).coef["weight"] for data in (cars, spoiled))
    assert clean < 0
    assert dirty == pytest.approx(clean, rel=0.05)


def test_the_screen_holds_displacement_and_weight_constant():
    fit = quiet_fit(CARS, sf.load_example("auto_mpg"), index="model_year", varying=sf.CorrelationScreen(0.8))
    assert fit.description.held_constant == ("displacement", "weight")


def test_lad_scad_and_taylor_halve_the_published_test_error():
    cars = sf.load_example("auto_mpg")
    paper = {"basis": sf.Taylor(2, center=False), "varying": sf.CorrelationScreen(0.8)}
    fit = quiet_fit(CARS, cars[:274], index="model_year", loss="lad", grouped=False, **paper)
    with pytest.warns(sf.FitWarning, match="outside the fitted range"):
        assert fit.evaluate(cars[274:])["mse"] < 52


def test_the_default_predicts_auto_mpg_as_well_as_its_peers():
    cars, errors = sf.load_example("auto_mpg"), []
    for fold in range(5):
        held = cars.index % 5 == fold
        errors += list(cars["mpg"][held] - quiet_fit(CARS, cars[~held], index="model_year").predict(cars[held]))
    assert np.abs(errors).mean() <= 2.27
    assert np.square(errors).mean() <= 10


def test_cd4_has_a_varying_baseline_and_one_constant_effect():
    fit = quiet_fit("CD4 ~ Smoke + age + preCD4", shared_table("macs_cd4.csv"), subject="ID", index="Time")
    assert fit.structure == {"Intercept": "varying", "Smoke": "zero", "age": "zero", "preCD4": "constant"}
    assert fit.table().loc["preCD4", "ci_low"] < 0.37 < fit.table().loc["preCD4", "ci_high"]


def test_placebo_covariates_of_the_subject_stay_out():
    pigs, rng, taken = realdata.dietox(), np.random.default_rng(0), 0
    codes, names = pigs["Pig"].factorize()[0], [f"noise{number}" for number in range(5)]
    for _ in range(20):
        pigs[names] = rng.normal(size=(codes.max() + 1, 5))[codes]
        taken += len(set(quiet_fit(" + ".join([PIGS, *names]), pigs, subject="Pig").selected) & set(names))
    assert taken <= 3


@pytest.mark.parametrize("row", [0, 100, 431, 860])
@pytest.mark.parametrize("slip", [10, 0.1])
def test_a_decimal_slip_is_flagged_and_harmless(row, slip):
    pigs = realdata.dietox()
    clean = quiet_fit(PIGS, pigs, subject="Pig")
    pigs.loc[row, "Weight"] *= slip
    dirty = quiet_fit(PIGS, pigs, subject="Pig")
    assert dirty.diagnostics().loc[row, "outlier"]
    assert dirty.rho == pytest.approx(clean.rho, abs=0.02)
    assert ((dirty.coef - clean.coef).abs() <= clean.table()["std_error"].fillna(0) / 4).all()


@pytest.mark.parametrize("roles", LAYOUTS.values(), ids=LAYOUTS.keys())
@pytest.mark.parametrize("criterion", ["ebic", "cv"])
@pytest.mark.parametrize(("column", "value"), [("y", 1e12), ("a", 1e6), ("c", 1e6)])
def test_one_absurd_value_acts_as_a_missing_row(roles, criterion, column, value):
    data = visits()
    data.loc[7, column] = value
    fit, without = (quiet_fit(FORMULA, rows, criterion=criterion, **roles) for rows in (data, data.drop(7)))
    assert fit.converged
    assert criterion == "cv" or fit.structure == without.structure
    assert_allclose(fit.coef[["a", "b", "c"]], without.coef[["a", "b", "c"]], atol=0.1)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("penalty", ["scad", None])
def test_one_absurd_covariate_among_correlated_labels_or_counts(family, penalty):
    data = visits(family, subjects=100)
    data.loc[7, "a"] = 1e6
    options = {"family": family, "penalty": penalty, "subject": "id"}
    fit, without = (quiet_fit(FORMULA, rows, **options) for rows in (data, data.drop(7)))
    assert fit.converged
    assert_allclose(fit.coef, without.coef, atol=0.1)


@pytest.mark.parametrize("loss", ["huber", "tukey", "lad"])
@pytest.mark.parametrize("criterion", ["ebic", "bic", "aic", "gcv", "cv"])
def test_the_size_of_an_outlier_cannot_steer_a_criterion(loss, criterion):
    data = visits()
    large, absurd = (
        quiet_fit(FORMULA, data.assign(y=data["y"].mask(data.index == 7, value)), loss=loss, criterion=criterion)
        for value in (1e3, 1e12)
    )
    assert absurd.converged
    assert_allclose(absurd.coef, large.coef, atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_bad_leverage_rows_hurt_the_default_far_less_than_the_classical_fit(family):
    truth, errors = np.array([1.5, -1, 0]) * (0.4 if family == "poisson" else 1), {"robust": 0.0, "squared": 0.0}
    for seed in range(8):
        data = visits(family, subjects=100, seed=seed)
        data.loc[::20, "a"] += 8
        for loss in errors:
            errors[loss] += ((quiet_fit(FORMULA, data, family=family, loss=loss).coef[1:] - truth) ** 2).sum()
    assert errors["robust"] < errors["squared"] / 3


def test_clean_rows_are_seldom_flagged():
    assert sf.fit(FORMULA, visits(subjects=500)).diagnostics()["outlier"].mean() < 0.01


def test_a_second_population_is_a_warning():
    data = visits()
    data.loc[::4, "y"] += 30
    with pytest.warns(sf.FitWarning, match="model itself may be wrong"):
        sf.fit(FORMULA, data)
