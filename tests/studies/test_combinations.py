"""The covariances by likelihood with an index, many columns, precision weights and many subjects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf

VISITS = {"subject": "id", "time": "t"}
each_covariance = pytest.mark.parametrize("correlation", ["unstructured", "random_slope", "auto"])


def growth(subjects, columns=3):
    """Each subject has a level and a slope of variances 1 and 0.25, and the noise has variance 1."""
    rng = np.random.default_rng(0)
    ids, t = np.indices((subjects, 5)).reshape(2, -1)
    data = pd.DataFrame(rng.normal(size=(len(t), columns))).add_prefix("x").assign(id=ids, t=t)
    error = rng.normal(size=subjects)[ids] + 0.5 * rng.normal(size=subjects)[ids] * t + rng.normal(size=len(t))
    return data.assign(y=2 * data.x0 + error)


def assert_covers(fit, term, truth, widest):
    row = fit.table(terms=[term]).loc[term]
    assert fit.converged and abs(row.estimate - truth) < 3 * row.std_error < 3 * widest


@each_covariance
def test_with_an_index(correlation):
    data = growth(150).assign(y=lambda rows: rows.y + rows.x1 * (rows.t - 2))
    fit = sf.fit("y ~ x0 + x1 + x2", data, index="t", correlation=correlation, **VISITS)
    assert [fit.structure[name] for name in ("x0", "x1", "x2")] == ["constant", "varying", "zero"]
    assert_covers(fit, "x0", 2, 0.06)


@each_covariance
def test_with_more_columns_than_rows(correlation):
    fit = sf.fit("y ~ .", growth(40, 250), correlation=correlation, **VISITS)
    assert "x0" in fit.selected and len(fit.selected) <= 3
    assert_covers(fit, "x0", 2, 0.15)


@each_covariance
def test_precision_weights_equal_rescaled_rows(correlation):
    # A root of 1 or 2 times the columns 1 and root spans those same columns, so the two are one model.
    data = growth(80).assign(root=np.random.default_rng(1).choice([1.0, 2.0], 400))
    weighted = data.assign(y=data.y / data.root, x0=data.x0 / data.root, w=data.root**2)
    options = {"correlation": correlation, "loss": "squared", "penalty": None, **VISITS}
    one = sf.fit("y ~ x0 + root", weighted, weights="w", weight_type="precision", **options)
    other = sf.fit("y ~ x0 + root", data, **options)
    assert_allclose(one.table().loc["x0"], other.table().loc["x0"], rtol=1e-3, atol=1e-12)


def test_auto_on_large_data_estimates_its_choice_from_every_subject():
    data = growth(6000)
    chosen, told = (sf.fit("y ~ x0", data, correlation=name, penalty=None, **VISITS) for name in (None, "random_slope"))
    assert chosen.description.correlation == "random_slope"
    assert_allclose(chosen.table(), told.table(), rtol=1e-4, atol=1e-12)


def test_unsettled_row_weights_are_not_blamed_on_the_correlation(monkeypatch):
    monkeypatch.setattr("steadyfit.methods.robust.weights.Weigher._iterate", lambda _, trust, guard: (trust, False))
    x, error = np.random.default_rng(0).normal(size=(2, 50))
    with pytest.warns(sf.FitWarning, match="row weights did not converge"):
        fit = sf.fit("y ~ x", {"x": x, "y": x + error})
    assert not fit.converged and not any("correlation" in warning for warning in fit.warnings)
