"""The robust answer beside the classical one."""

import numpy as np
import pandas as pd
import pytest
from fitting.cases import FORMULA, each_family, quiet_fit, visits
from numpy.testing import assert_allclose

import steadyfit as sf


def responders(only_dosed, noise_columns=1):
    rng, dosed = np.random.default_rng(0), np.arange(600) % 2
    shifted = (rng.random(600) < 0.15) * (dosed if only_dosed else rng.integers(0, 2, 600))
    data = pd.DataFrame(rng.normal(size=(600, noise_columns))).add_prefix("x")
    return data.assign(dosed=dosed, y=rng.normal(size=600) + 12 * shifted)


@pytest.mark.parametrize("noise_columns", [1, 80])
def test_responders_in_one_arm_are_named_and_both_answers_shown(noise_columns, tmp_path):
    data = responders(True, noise_columns)
    with pytest.warns(sf.FitWarning, match="above the fit; dosed is 1 in (9.|100)% of them"):
        fit = sf.fit("y ~ .", data)
    row = fit.sensitivity().loc["dosed"]
    assert abs(row["robust"]) < 0.3
    assert row["classical"] == pytest.approx(data.groupby("dosed")["y"].mean().diff()[1], abs=0.15)
    assert row["p_value"] < 1e-6
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert loaded.sensitivity().equals(fit.sensitivity())
    assert "Estimates that depend on the rejected rows" in loaded.summary()


def test_errors_that_strike_at_random_are_no_finding():
    fit = sf.fit("y ~ .", responders(False))
    assert fit.description.n_rejected > 30
    assert not fit.warnings
    assert fit.sensitivity()["p_value"][1:].min() > 0.01


@each_family
@pytest.mark.parametrize("subject", [None, "id"])
def test_the_columns_are_the_two_unpenalized_fits(family, subject):
    data = visits(family)
    data.loc[:2, "y"] += 40 * (family != "binomial")
    robust, classical = (
        quiet_fit(FORMULA, data, family=family, subject=subject, penalty=None, loss=loss)
        for loss in ("robust", "squared")
    )
    table = robust.sensitivity()
    assert_allclose(table["robust"], robust.coef, atol=1e-4)
    assert_allclose(table["classical"], classical.coef, atol=1e-4)
    assert (classical.sensitivity()["p_value"] == 1).all()


def test_a_quantile_has_no_classical_counterpart():
    with pytest.raises(sf.InputError, match="quantile"):
        sf.fit(FORMULA, visits(), loss="quantile:0.9").sensitivity()
