"""Each kind of weight under a working covariance, and the choice of structure under dropout."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf
from benchmarks.validation.weights import leaving, survey

CLASSICAL = {"subject": "id", "loss": "squared", "penalty": None}


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    subject, time = np.divmod(np.arange(240), 4)
    x, (level, slope) = rng.normal(size=240), rng.normal(size=(2, 60))[:, subject]
    y = x + level + 0.5 * slope * time + rng.normal(size=240)
    return pd.DataFrame({"id": subject, "t": time, "x": x, "y": y, "n": rng.integers(1, 4, 240)})


@pytest.mark.parametrize("correlation", ["independence", "exchangeable", "auto"])
def test_frequency_weights_equal_repeated_rows(visits, correlation):
    options = {"time": "t", "correlation": correlation, **CLASSICAL}
    counted = sf.fit("y ~ x + t", visits, weights="n", weight_type="frequency", **options)
    repeated = sf.fit("y ~ x + t", visits.loc[visits.index.repeat(visits["n"])].reset_index(), **options)
    assert_allclose(counted.coef, repeated.coef, atol=1e-6)
    assert_allclose(counted.rho, repeated.rho, atol=1e-5)


@pytest.mark.parametrize("correlation", ["ar1", "toeplitz", "unstructured"])
def test_frequency_weights_cannot_repeat_a_visit(visits, correlation):
    with pytest.raises(sf.InputError, match="Frequency weights repeat"):
        sf.fit("y ~ x", visits, weights="n", weight_type="frequency", time="t", correlation=correlation, **CLASSICAL)


@pytest.mark.parametrize("correlation", ["exchangeable", "ar1"])
def test_a_subjects_sampling_weight_counts_as_its_copies(visits, correlation):
    options, visits = {"time": "t", "correlation": correlation, **CLASSICAL}, visits.assign(w=1 + visits["id"] % 2)
    copies = pd.concat([visits, visits.query("w == 2").assign(id=lambda rows: rows["id"] + 100)], ignore_index=True)
    weighted = sf.fit("y ~ x", visits, weights="w", weight_type="sampling", **options)
    assert_allclose(weighted.rho, sf.fit("y ~ x", copies, **options).rho, atol=1e-6)


def test_sampling_weights_that_vary_within_subjects_give_the_weighted_mean():
    data = survey("gaussian", np.random.default_rng(0)).data
    fit = sf.fit("y ~ 1", data, weights="w", correlation="exchangeable", **CLASSICAL)
    assert fit.coef["Intercept"] == pytest.approx(np.average(data["y"], weights=data["w"]))
    assert "sampling weights vary" in fit.description.correlation_text


@pytest.mark.parametrize(("jitter", "structure"), [(0.0, "unstructured"), (0.9, "random_slope")])
def test_auto_stays_right_when_those_who_do_badly_leave(jitter, structure):
    formula, data, options, truth = leaving(jitter, np.random.default_rng(0))
    fit = sf.fit(formula, data, **options, **CLASSICAL)
    assert fit.description.correlation == structure
    assert (fit.table().loc[list(truth), "statistic"].abs() < 3).all()
