"""One long series, against a dense restricted likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, signal, special

import steadyfit as sf
from steadyfit.methods.drift import account_for

CLASSICAL = {"loss": "squared", "penalty": None}


def daily(count=200, alpha=0.7, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x, error = signal.lfilter([1], [1, -alpha], rng.normal(size=(2, count)))
    days = pd.date_range("2020-01-01", periods=count)
    return pd.DataFrame({"day": days, "t": np.arange(count), "x": x, "y": x + error + noise * rng.normal(size=count)})


@pytest.mark.parametrize("correlation", ["ar1", "ar1_noise"])
def test_the_classical_fit_is_gls_by_restricted_likelihood(correlation):
    data = daily(120, 0.85, 1.0).sample(frac=0.8, random_state=0)
    X, y, lags = np.column_stack((np.ones(96), data.x)), data.y, np.abs(np.subtract.outer(*[data.t.to_numpy()] * 2))

    def solved(point):
        alpha, share = special.expit(point[0]), special.expit(point[1]) if correlation == "ar1_noise" else 1.0
        inverse = np.linalg.inv(share * alpha**lags + (1 - share) * np.eye(96))
        coef = np.linalg.solve(gram := X.T @ inverse @ X, X.T @ inverse @ y)
        misfit = (y - X @ coef) @ inverse @ (y - X @ coef)
        return 94 * np.log(misfit) - np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(gram)[1], coef, alpha * share

    _, coef, rho = solved(optimize.minimize(lambda point: solved(point)[0], [1.0, 1.0]).x)
    fit = sf.fit("y ~ x", data, time="day", correlation=correlation, **CLASSICAL)
    assert_allclose([*fit.coef, fit._estimate.pilot.correlation.rho], [*coef, rho], rtol=1e-3)


def test_errors_approach_the_closed_form():
    # Whitening leaves x and the error with unit variance, and the intercept's column at 1 - alpha.
    fit = sf.fit("y ~ x", daily(20_000), time="t", correlation="ar1", **CLASSICAL)
    assert_allclose(fit.table().std_error * np.sqrt(20_000), [1 / 0.3, 1], rtol=0.15)


def test_the_bootstrap_sees_the_correlation():
    draws = sf.fit("y ~ x", daily(1500), time="t", correlation="ar1", **CLASSICAL).bootstrap(60)
    assert_allclose(draws.coef.std_error * np.sqrt(1500), [1 / 0.3, 1], rtol=0.35)


@pytest.mark.parametrize("index", ["day", "t"])
def test_an_index_that_orders_correlated_rows_is_their_time(index):
    data = daily().sample(frac=1, random_state=0)
    found, told = (sf.fit("y ~ x", data, index=index, time=time) for time in (None, index))
    assert "one series: ar1" in found.summary()
    assert_allclose(found.table(), told.table())
    assert_allclose(found.diagnostics().fitted, found.predict(data))
    assert "Series" not in sf.fit("y ~ x", data, index=index, correlation="independence").description.study


def test_independent_rows_keep_their_fit_under_a_wiggly_baseline():
    changed = 0
    for seed in range(10):
        data = daily(300, 0.0, seed=seed).assign(y=lambda rows: rows.y + 2 * np.sin(rows.t / 12))
        default, plain = (sf.fit("y ~ x", data, index="day", correlation=name) for name in (None, "independence"))
        changed += bool(default.description.study)
        if not default.description.study:
            assert_array_equal(default.coef, plain.coef)
    assert changed <= 1


def test_an_account_of_a_drift_has_the_dense_likelihoods():
    rows = daily(50)
    X, y, lags = np.vander(rows.t / 50, 3), rows.y - rows.x, np.abs(np.subtract.outer(*[np.arange(50)] * 2))

    def deviances(alpha):
        inverse = np.linalg.inv(alpha**lags / (1 - alpha**2))
        residuals = y - X @ np.linalg.solve(gram := X.T @ inverse @ X, X.T @ inverse @ y)
        misfit, volume = np.log(residuals @ inverse @ residuals), -np.linalg.slogdet(inverse)[1]
        return 50 * misfit + volume, 47 * misfit + volume + np.linalg.slogdet(gram)[1]

    full, restricted = np.array([deviances(alpha) for alpha in np.arange(20) / 20]).T
    account = account_for(y.to_numpy(), X)
    assert account.deviance == pytest.approx(full.min() + 2)
    assert account.evidence == pytest.approx(restricted[0] - restricted.min())


def test_a_short_series_seldom_gets_curves_for_its_drift():
    fits = [sf.fit("y ~ x", daily(60, seed=seed), index="day") for seed in range(20)]
    # Taken as independent, most of these have a curve.
    assert sum("varying" in fit.structure.values() for fit in fits) <= 5


def test_a_measured_index_is_no_time():
    data = daily().assign(t=np.sort(np.random.default_rng(0).random(200)))
    assert not sf.fit("y ~ x", data, index="t").description.study


def test_frequencies_equal_repeated_rows():
    data = daily(80).assign(n=np.random.default_rng(1).integers(1, 4, 80))
    counted = sf.fit("y ~ x", data, time="t", weights="n", weight_type="frequency", **CLASSICAL)
    repeated = sf.fit("y ~ x", data.loc[data.index.repeat(data.n)], time="t", **CLASSICAL)
    assert_allclose(counted.table(), repeated.table(), rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("options", [{"criterion": "cv"}, {"loss": "huber"}, {"loss": "lad"}])
def test_other_criteria_and_losses_find_the_effect(options):
    fit = sf.fit("y ~ x", daily(), time="day", **options)
    row = fit.table().loc["x"]
    assert fit.selected == ["x"] and abs(row.estimate - 1) < 3 * row.std_error < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "week"}, "name their column in subject"),
        ({"time": "t", "correlation": "exchangeable"}, "needs subject="),
        ({"time": "pair", "correlation": "ar1"}, "Duplicate visit: time 0"),
        ({"correlation": "ar1"}, "without subject= or time="),
    ],
)
def test_what_is_no_series_is_refused(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit("y ~ x", daily().assign(week=np.arange(200) % 7, pair=np.arange(200) // 2), **options)


def test_a_step_is_judged_by_all_of_the_series():
    rows = daily(100, alpha=0.5).assign(after=lambda rows: 1.0 * (rows["t"] >= 47))
    fit = sf.fit("y ~ x + after", rows.assign(y=rows["y"] + 2 * rows["after"]), time="t", **CLASSICAL)
    lags = np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    x = np.column_stack([np.ones(100), rows["x"], rows["after"]])
    exact = np.sqrt(np.linalg.inv(x.T @ np.linalg.solve(0.5**lags / 0.75, x))[2, 2])
    for table in (fit.table(), fit.table("model")):
        assert table.loc["after", "ci_high"] - table.loc["after", "ci_low"] < 1.5 * 2 * 1.96 * exact
    assert_allclose(fit.tests().loc["after", "p_zero"], fit.table().loc["after", "p_value"], rtol=1e-6)
