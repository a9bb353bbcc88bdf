"""Fits against the answers of geepack, glmnet and robustbase that references/make_references.R stored."""

import json
from pathlib import Path

import pytest
import realdata
from numpy.testing import assert_allclose

import steadyfit as sf


def each_case_of(package):
    stored = Path(__file__).parent / "references" / f"{package}.json"
    cases = json.loads(stored.read_text(encoding="utf-8"))["cases"]
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def data_of(case):
    return getattr(realdata, case["data"])()


@each_case_of("geepack")
def test_classical_fit_matches_geepack(case):
    roles = {role: case[role] for role in ("subject", "correlation", "weights", "offset") if role in case}
    fit = sf.fit(case["formula"], data_of(case), loss="squared", penalty=None, family=case["family"], **roles)

    # Programs differ in the degrees of freedom of their correlation estimate.
    tolerance = {"abs": 1e-6} if case["correlation"] == "independence" else {"rel": 1e-3}
    assert fit.coef.to_dict() == pytest.approx(case["coef"], **tolerance)
    std_errors = fit.table(covariance="sandwich")["std_error"]
    assert std_errors.to_dict() == pytest.approx(case["std_error"], **tolerance)
    if case["correlation"] == "exchangeable":
        assert fit.rho == pytest.approx(case["alpha"], **tolerance)


@each_case_of("glmnet")
def test_classical_lasso_path_matches_glmnet(case):
    data = data_of(case)
    path = sf.path(
        data[case["columns"]].to_numpy(float),
        data[case["response"]].to_numpy(float),
        loss="squared",
        family=case["family"],
        lambdas=case["lambdas"],
        standardize=case["standardize"],
        tol=1e-9,
    )
    assert_allclose(path.coef, case["coef"], rtol=0, atol=1e-5)
    assert_allclose(path.intercept, case["intercept"], rtol=0, atol=1e-5)


@each_case_of("robustbase")
def test_huber_fit_matches_glmrob(case):
    fit = sf.fit(case["formula"], data_of(case), loss="huber", penalty=None, family=case["family"])
    assert fit.coef.to_dict() == pytest.approx(case["coef"], abs=1e-4)
