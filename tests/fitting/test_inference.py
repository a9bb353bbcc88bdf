"""Estimates, errors and influence against dense algebra and statsmodels."""

import numpy as np
import pytest
import realdata
import statsmodels.formula.api as smf
from fitting.cases import FORMULA, each_family, quiet_fit, visits
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm, toeplitz
from statsmodels.api import families

import steadyfit as sf
from steadyfit.methods.covariance import error_widening

CLASSICAL = {"loss": "squared", "penalty": None}


def unbalanced():
    return visits(subjects=30, each=5).sample(frac=0.8, random_state=0)


def dense_parts(data, fit, correlation, weighted):
    """The design and the working covariance of all rows."""
    time, rho = data["t"].to_numpy(), fit.rho
    lag = np.abs(time[:, None] - time)
    within = {
        "exchangeable": lambda: np.where(lag, rho, 1.0),
        "ar1": lambda: rho**lag,
        "toeplitz": lambda: toeplitz(np.r_[1, rho])[0][lag],
        "unstructured": lambda: rho[np.ix_(time, time)],
    }[correlation]()
    if correlation == "unstructured":
        spreads = np.sqrt(fit._estimate.pilot.correlation.variances[time])
        within = within * np.outer(spreads, spreads)
    roots = np.sqrt(data["w"].to_numpy()) if weighted else np.ones(len(data))
    same = data["id"].to_numpy()[:, None] == data["id"].to_numpy()
    return np.column_stack((np.ones(len(data)), data[list("abc")])), within * same / np.outer(roots, roots)


@pytest.mark.parametrize("correlation", ["exchangeable", "ar1", "toeplitz", "unstructured"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_classical_fit_is_dense_gls_with_cr0_and_cr2_errors(correlation, weights):
    data = unbalanced()
    options = {"weights": weights, "weight_type": weights and "precision", **CLASSICAL}
    fit = quiet_fit(FORMULA, data, subject="id", time="t", correlation=correlation, **options)
    X, covariance = dense_parts(data, fit, correlation, weights)
    root = sqrtm(np.linalg.inv(covariance)).real
    X, y = root @ X, root @ data["y"].to_numpy()
    projector = np.linalg.pinv(X)
    assert_allclose(fit.coef, projector @ y, atol=1e-8)

    residual, plain, corrected = y - X @ projector @ y, [], []
    for rows in data.groupby("id").indices.values():
        room = np.eye(len(rows)) - X[rows] @ projector[:, rows]
        plain.append(projector[:, rows] @ residual[rows])
        corrected.append(projector[:, rows] @ np.linalg.solve(sqrtm(room).real, residual[rows]))
    assert_allclose(fit.table("sandwich")["std_error"], np.linalg.norm(plain, axis=0), rtol=1e-8)
    if correlation in ("toeplitz", "unstructured"):
        pilot, least = fit._estimate.with_matrix().pilot, np.linalg.norm(corrected, axis=0)
        widening = error_widening(pilot, pilot.state, np.column_stack((np.ones(len(X)), pilot.model.sample.x)))
        corrected = corrected @ widening.T
        assert (np.linalg.norm(corrected, axis=0) > least).all()
    # The correction is a power series, cut where its terms fall below a thousandth of the first.
    assert_allclose(fit.table()["std_error"], np.linalg.norm(corrected, axis=0), rtol=1e-3)


def test_huber_with_mallows_weights_solves_its_correlated_equation():
    data = unbalanced()
    fit = sf.fit(FORMULA, data, subject="id", loss="huber", leverage=True, penalty=None)
    X, covariance = dense_parts(data, fit, "exchangeable", False)
    weights = fit.diagnostics()["leverage_weight"].to_numpy()
    psi = ((data["y"].to_numpy() - X @ fit.coef.to_numpy()) / fit.scale).clip(-1.345, 1.345)
    assert weights.min() < 1
    assert_allclose(X.T @ np.linalg.solve(covariance, weights * psi) / len(X), 0, atol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_independent_rows_get_hc0_and_hc2(weights):
    data = visits(subjects=10)
    fit = sf.fit(FORMULA, data, weights=weights, **CLASSICAL)
    peer = smf.wls(FORMULA, data, weights=data["w"] if weights else 1.0).fit()
    assert_allclose(fit.table("sandwich")["std_error"], peer.HC0_se, rtol=1e-8)
    assert_allclose(fit.table()["std_error"], peer.HC2_se, rtol=1e-8)


def test_cooks_distance_matches_statsmodels():
    data = visits(subjects=10)
    ours = sf.fit(FORMULA, data, **CLASSICAL).influence()["cooks_distance"]
    assert ours.is_monotonic_decreasing
    assert_allclose(ours.sort_index(), smf.ols(FORMULA, data).fit().get_influence().cooks_distance[0], rtol=1e-8)


@each_family
def test_weights_and_offsets_match_statsmodels(family):
    data = visits(family)
    fit = sf.fit(FORMULA, data, family=family, weights="w", offset="o", **CLASSICAL)
    peer = smf.glm(FORMULA, data, family=getattr(families, family.title())(), var_weights=data["w"], offset=data["o"])
    peer = peer.fit(tol=1e-12)
    assert_allclose(fit.coef, peer.params, atol=1e-7)
    assert_allclose(fit.predict(data), peer.fittedvalues, rtol=1e-6)


def test_given_the_selection_dropped_columns_have_no_statistics():
    table = sf.fit(FORMULA, visits()).table(selection="given")
    assert table.loc["c", "estimate"] == 0
    assert table.loc["c"].drop("estimate").isna().all()
    assert table.drop("c").notna().all(axis=None)


@pytest.mark.parametrize("loss", ["robust", "squared"])
def test_intervals_cover_under_a_wrong_working_correlation(loss):
    covered = []
    for seed in range(120):
        options = {"subject": "id", "time": "t", "correlation": "ar1", "loss": loss, "penalty": None}
        table = quiet_fit(FORMULA, visits(subjects=30, seed=seed), **options).table()
        covered.append((table["ci_low"] < [2, 1.5, -1, 0]) & (table["ci_high"] > [2, 1.5, -1, 0]))
    # Three standard errors of 480 intervals.
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_epil_patient_49_is_among_the_most_influential():
    fit = sf.fit("y ~ lbase + trt + lage + V4", realdata.epil(), subject="subject", family="poisson", **CLASSICAL)
    assert 49 in fit.influence().index[:3]


@pytest.mark.parametrize("truth", ["exchangeable", "ar1", "independence"])
def test_auto_finds_the_correlation(truth):
    data, lag = visits(subjects=200, each=5), toeplitz(np.arange(5))
    matrix = {"exchangeable": np.where(lag, 0.6, 1), "ar1": 0.6**lag, "independence": np.eye(5)}[truth]
    data["y"] = data["a"] + np.random.default_rng(1).multivariate_normal(np.zeros(5), matrix, 200).ravel()
    assert sf.fit(FORMULA, data, subject="id", time="t", correlation="auto").description.correlation == truth
