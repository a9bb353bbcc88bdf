"""Selection options do what they say, and those that do not apply are refused."""

import numpy as np
import pytest
from fitting.cases import FORMULA, each_family, each_gaussian_model, quiet_fit, visits
from numpy.testing import assert_allclose

import steadyfit as sf


@each_family
@pytest.mark.parametrize("criterion", ["ebic", "bic", "aic", "gcv", "cv", sf.CV(3), sf.GCV(decorrelate=False)], ids=str)
def test_every_criterion_keeps_the_signal_at_its_lowest_score(family, criterion):
    fit = quiet_fit(FORMULA, visits(family), family=family, subject="id", criterion=criterion)
    assert {"a", "b"} <= set(fit.selected)
    assert fit.converged
    assert fit.path.criterion[fit.path.chosen] == pytest.approx(fit.path.criterion.min())
    assert fit.lam == fit.path.lambdas[fit.path.chosen]


def test_holdout_aic_charges_two_for_a_coefficient_in_the_responses_units():
    data = visits()
    small, large = (quiet_fit(FORMULA, data.assign(y=data["y"] * k), criterion=sf.HoldoutAIC()) for k in (0.1, 10))
    assert small.selected == []
    assert {"a", "b"} <= set(large.selected)
    assert np.ptp(np.diff(large.path.lambdas)) < 1e-12


@pytest.mark.parametrize("penalty", ["scad", "lasso", "elastic_net", "adaptive_lasso", "mcp", "hard"])
@pytest.mark.parametrize("loss", ["robust", "squared", "huber", "lad"])
def test_fixing_the_chosen_lambda_gives_the_tuned_fit(penalty, loss):
    common = {"penalty": penalty, "loss": loss, "subject": "id"}
    tuned = quiet_fit(FORMULA + " + g", visits(), **common)
    assert_allclose(quiet_fit(FORMULA + " + g", visits(), lam=tuned.lam, **common).coef, tuned.coef, atol=1e-4)


@pytest.mark.parametrize(("grid", "end"), [([50, 100], "largest"), ([0.5, 0.8], "smallest")])
def test_a_best_lambda_at_the_grids_end_is_a_warning(grid, end):
    with pytest.warns(sf.FitWarning, match=f"is the {end} on the grid"):
        sf.fit(FORMULA, visits(), penalty="lasso", loss="squared", lam=grid)


@pytest.mark.parametrize("loss", ["squared", "huber", "quantile:0.8"])
def test_the_elastic_nets_grid_reaches_a_signal_far_above_the_noise(loss):
    data = visits().assign(y=lambda d: d["a"] + 1e-3 * d["u"])
    assert quiet_fit(FORMULA, data, loss=loss, penalty="elastic_net").coef["a"] == pytest.approx(1, abs=1e-3)


@each_family
def test_an_ordinary_fit_has_no_warnings(family):
    assert sf.fit(FORMULA, visits(family), family=family, subject="id").warnings == ()


@each_family
def test_a_kept_term_survives_any_lambda(family):
    data, common = visits(family), {"family": family, "loss": "squared"}
    fit = sf.fit(FORMULA, data, keep="c", lam=1e3, **common)
    assert fit.selected == ["c"]
    assert_allclose(fit.coef[["Intercept", "c"]], sf.fit("y ~ c", data, penalty=None, **common).coef, atol=1e-6)


def test_a_factor_enters_whole_unless_ungrouped():
    data = visits()
    data["y"] += 3 * (data["g"] == "q")
    assert np.count_nonzero(sf.fit("y ~ a + b + g", data).coef[-2:]) == 2
    assert np.count_nonzero(sf.fit("y ~ a + b + g", data, grouped=False).coef[-2:]) == 1


@each_gaussian_model
def test_an_offset_is_taken_off_the_response(model):
    data = visits().assign(o=lambda frame: 100 * frame["o"])
    fit = quiet_fit(FORMULA, data.assign(y=data["y"] + data["o"]), offset="o", **model)
    assert_allclose(fit.coef, quiet_fit(FORMULA, data, **model).coef, atol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("loss", ["robust", "squared", "huber"])
def test_a_shifted_offset_moves_the_intercept_alone(family, loss):
    data = visits(family)
    plain, shifted = (
        quiet_fit(FORMULA, data.assign(o=data["o"] + shift), offset="o", family=family, loss=loss) for shift in (0, 20)
    )
    assert_allclose(shifted.coef - plain.coef, [-20, 0, 0, 0], atol=1e-4)


@each_family
def test_only_ratios_of_weights_matter_and_zero_drops_a_row(family):
    data = visits(family)
    scaled = data.assign(w=1e6 * data["w"] * (data.index >= 10))
    first, second = (quiet_fit(FORMULA, rows, weights="w", family=family) for rows in (data[10:], scaled))
    assert_allclose(first.table(), second.table(), rtol=1e-5)


@pytest.mark.parametrize("tau", [0.1, 0.9])
@pytest.mark.parametrize("subject", [None, "id"])
def test_a_quantile_fit_leaves_its_share_below(tau, subject):
    fit = sf.fit(FORMULA, visits(subjects=200), loss=sf.Quantile(tau), subject=subject)
    assert (fit.diagnostics()["residual"] < 0).mean() == pytest.approx(tau, abs=0.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"varying": ["a"]}, "varying does not apply without index"),
        ({"basis": "taylor"}, "basis does not apply without index"),
        ({"index": "g", "basis": "taylor"}, "basis does not apply with the categorical index"),
        ({"time": "t"}, "distinct times are too few"),
        ({"correlation": "ar1"}, "correlation does not apply without subject"),
        ({"subject": "id", "correlation": "ar1"}, "needs time"),
        ({"penalty": None, "lam": 0.1}, "lam does not apply"),
        ({"penalty": None, "keep": "a"}, "keep does not apply"),
        ({"penalty": None, "grouped": False}, "grouped does not apply"),
        ({"penalty": None, "criterion": "cv"}, "criterion does not apply"),
        ({"penalty": None, "solver": "mm"}, "solver does not apply"),
        ({"lam": 0.1, "criterion": "bic"}, "criterion does not apply"),
        ({"family": "poisson", "loss": "lad"}, "does not apply to the poisson family"),
        ({"family": "binomial", "loss": "tukey"}, "does not apply to the binomial family"),
        ({"loss": "lad", "solver": "mm"}, "differentiable"),
        ({"subject": "id", "loss": "huber", "solver": "anneal"}, "independent Gaussian rows"),
        ({"lam": -1}, "at least 0"),
        ({"subject": "id", "criterion": sf.CV(51)}, "50 subjects are too few"),
        ({"penalti": "lasso"}, "'penalty'"),
        ({"loss": "hubber"}, "'huber'"),
        ({"subject": "idd"}, "'id'"),
        ({"keep": "aa"}, "'a'"),
    ],
    ids=str,
)
def test_options_that_are_misspelt_or_do_not_apply(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit(FORMULA, visits(), **options)
