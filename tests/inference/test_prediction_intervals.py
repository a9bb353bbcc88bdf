"""Prediction intervals against new rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitting.cases import quiet_fit
from numpy.testing import assert_allclose

import steadyfit as sf

ERRORS = {
    "skewed": lambda rng, rows: rng.exponential(size=len(rows)),
    "fanning": lambda rng, rows: rng.normal(size=len(rows)) * (0.2 + rows["x"]),
    "noisy at both ends": lambda rng, rows: rng.normal(size=len(rows)) * (0.3 + abs(rows["x"] - 1.5)),
    "a noisy group without effect": lambda rng, rows: rng.normal(size=len(rows)) * (1 + 3 * rows["g"]),
    "skewed and fanning": lambda rng, rows: (rng.gamma(2, size=len(rows)) - 2) * (0.2 + rows["x"]),
}


def draw(seed, count, errors):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.uniform(0, 3, count), "g": 1.0 * (rng.random(count) < 0.3)})
    return rows.assign(y=2 * rows["x"] + errors(rng, rows))


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("loss", ["squared", "robust", "lad"])
def test_each_tail_is_missed_as_stated_in_every_part_of_the_data(kind, loss):
    fit, new = quiet_fit("y ~ x + g", draw(0, 3000, ERRORS[kind]), loss=loss), draw(1, 30_000, ERRORS[kind])
    limits = fit.predict(new, interval="prediction", level=0.9)
    misses = pd.DataFrame({"low": new["y"] < limits["ci_low"], "high": new["y"] > limits["ci_high"]})
    assert_allclose(misses.mean(), 0.05, atol=0.015)
    for parts in (new["g"], new["x"] // 1):
        assert_allclose(misses.any(axis=1).groupby(parts).mean(), 0.1, atol=0.035)


def test_gaussian_errors_of_one_size_get_the_textbook_interval():
    gaps = []
    for seed in range(20):
        data = draw(seed, 100, lambda rng, rows: rng.normal(size=len(rows)))
        ours = sf.fit("y ~ x + g", data, loss="squared", penalty=None).predict(data, interval="prediction")
        textbook = smf.ols("y ~ x + g", data).fit().get_prediction().conf_int(obs=True)
        gaps.append(np.abs(ours[["ci_low", "ci_high"]] - textbook).max(axis=None))
    # One Gaussian sample in twenty looks otherwise by chance.
    assert np.quantile(gaps, 0.8) < 0.04


def test_gross_errors_do_not_widen_it_and_saving_keeps_it(tmp_path):
    data = draw(0, 1000, ERRORS["fanning"])
    fit = quiet_fit("y ~ x + g", data.assign(y=data["y"] + 100 * (data.index < 50)))
    limits = fit.predict(data, interval="prediction")
    assert data["y"].between(limits["ci_low"], limits["ci_high"]).mean() == pytest.approx(0.95, abs=0.02)
    fit.save(tmp_path / "model.json")
    assert sf.load(tmp_path / "model.json").predict(data, interval="prediction").equals(limits)
