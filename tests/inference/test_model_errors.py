"""Errors from the model's own variances, under each kind of weight, and in small tables of counts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fitting.cases import FORMULA, each_family, quiet_fit, visits
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.api import families

import steadyfit as sf

CLASSICAL = {"loss": "squared", "penalty": None}
# Doll and Hill's British doctors, as in Breslow and Day (1987): coronary deaths by age and smoking.
DOCTORS = pd.DataFrame(
    {
        "age": [40, 50, 60, 70, 80] * 2,
        "smoke": [0] * 5 + [1] * 5,
        "y": [2, 12, 28, 28, 31, 32, 104, 206, 186, 102],
        "o": np.log([18790, 10673, 5710, 2585, 1462, 52407, 43248, 28612, 12663, 5317]),
    }
)


@each_family
@pytest.mark.parametrize("weights", [None, "w"])
def test_model_errors_are_those_of_lm_and_glm(family, weights):
    data = visits(family, subjects=15)
    given = {"weights": "w", "weight_type": "precision"} if weights else {}
    table = sf.fit(FORMULA, data, family=family, **given, **CLASSICAL).table("model")
    peer = smf.glm(
        FORMULA, data, family=getattr(families, family.title())(), var_weights=data["w"] if weights else None
    )
    peer = peer.fit(tol=1e-12, use_t=family == "gaussian")
    assert_allclose(table["std_error"], peer.bse, rtol=1e-5)
    assert_allclose(table[["ci_low", "ci_high"]], peer.conf_int(), rtol=1e-5)


def test_sampling_weights_have_no_model_errors():
    with pytest.raises(sf.InputError, match="sampling weights"):
        sf.fit(FORMULA, visits(), weights="w").table("model")


@each_family
@pytest.mark.parametrize("options", [{}, {"subject": "id", "correlation": "independence"}], ids=["rows", "subjects"])
@pytest.mark.parametrize("subjects", [5, 20])
def test_frequencies_are_repeated_rows(family, options, subjects):
    data = visits(family, subjects=subjects, seed=1).assign(n=lambda rows: np.ceil(rows["w"] ** 2))
    options = options | CLASSICAL | {"family": family}
    counted = quiet_fit("y ~ c + g", data, weights="n", weight_type="frequency", **options)
    repeated = quiet_fit("y ~ c + g", data.loc[data.index.repeat(data["n"])], **options)
    for covariance in ("corrected", "sandwich", "model"):
        assert_frame_equal(counted.table(covariance), repeated.table(covariance), rtol=1e-5)
    assert_frame_equal(counted.tests(), repeated.tests(), rtol=1e-5)


@pytest.mark.parametrize("loss", ["robust", "squared"])
def test_ten_rows_of_counts_show_that_smoking_harms(loss):
    fit = quiet_fit("y ~ C(age) + smoke", DOCTORS, family="poisson", offset="o", loss=loss)
    limits = ["estimate", "ci_low", "ci_high"]
    assert_allclose(fit.table("model", exponentiate=True).loc["smoke", limits], [1.4255, 1.155, 1.759], atol=0.03)
    _, low, high = fit.table(exponentiate=True).loc["smoke", limits]
    assert 1 < low < 1.16
    assert 1.76 < high < 2.1
    assert fit.tests().loc["smoke", "p_zero"] == pytest.approx(fit.table().loc["smoke", "p_value"])


@pytest.mark.parametrize("dispersion", [1, 8])
def test_a_small_table_covers_with_and_without_overdispersion(dispersion):
    rng, covered = np.random.default_rng(0), []
    options = {"family": "poisson", "offset": "o", **CLASSICAL}
    for _ in range(100):
        mean = np.exp(DOCTORS["o"] - 5)
        data = DOCTORS.assign(y=dispersion * rng.poisson(mean / dispersion))
        covered.append(quiet_fit("y ~ age + smoke", data, **options).table()["p_value"][1:] > 0.05)
    # Three standard errors of 200 intervals.
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("options", [{"penalty": None}, {"keep": "arm"}, {}])
def test_equal_arms_have_an_estimate_of_zero_with_its_error(options):
    data = {"arm": np.repeat([0, 1], 100), "y": np.tile([1, 0, 0, 0], 50)}
    fit = sf.fit("y ~ arm", data, family="binomial", **options)
    row = fit.table(covariance="model").loc["arm"]
    assert_allclose([row.estimate, row.std_error], [0, np.sqrt(2 / 25 + 2 / 75)], atol=1e-8)
    assert fit.structure["arm"] == ("constant" if options else "zero")
