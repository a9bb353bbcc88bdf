"""Changes of presentation leave a fit alone."""

import numpy as np
import optimality
import pandas as pd
import polars as pl
import pytest
from fitting.cases import FORMULA, MODELS, quiet_fit, visits
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadyfit as sf

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
seeds, models = st.integers(0, 10_000), st.sampled_from(list(MODELS.values()))
units = st.floats(-8, 8).map(lambda power: 10**power)


def assert_same(first, second):
    assert first.structure == second.structure
    columns = ["estimate", "std_error"]
    assert_allclose(first.table()[columns], second.table()[columns], rtol=1e-4, atol=1e-5)


@quick
@given(seeds, models, st.sampled_from(["ebic", "cv"]))
def test_row_order_and_id_labels(seed, model, criterion):
    data = visits(seed=seed, **model)
    other = data.sample(frac=1, random_state=seed).assign(id=lambda d: "no. " + (d["id"] * 37 % 101).astype(str))
    first, second = (quiet_fit(FORMULA, rows, criterion=criterion, **model) for rows in (data, other))
    assert_same(first, second)
    assert_allclose(first.diagnostics()["weight"][other.index], second.diagnostics()["weight"], atol=1e-4)


@quick
@given(seeds, models, units, units)
def test_units(seed, model, x_unit, y_unit):
    data, y_unit = visits(seed=seed, **model), 1.0 if "family" in model else y_unit
    other = data.assign(a=-x_unit * data["a"], y=y_unit * data["y"])
    first, second = quiet_fit(FORMULA, data, **model), quiet_fit(FORMULA, other, **model)
    assert first.structure == second.structure
    assert_allclose(second.predict(other) / y_unit, first.predict(data), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("correlation", ["ar1", "toeplitz", "unstructured", "auto"])
@pytest.mark.parametrize("loss", ["robust", "squared", "huber"])
def test_the_unit_of_time_and_ids_in_two_columns(correlation, loss):
    data, common = visits(each=5).sample(frac=0.8, random_state=0), {"correlation": correlation, "loss": loss}
    plain = quiet_fit(FORMULA, data, subject="id", time="t", **common)
    data = data.assign(site=data["id"] % 7, number=data["id"] // 7)
    for time in [
        data["t"] / 365.25,
        1e9 + 86_400 * data["t"],
        pd.Timestamp("2020-01-01") + data["t"] * pd.Timedelta("7D"),
    ]:
        assert_same(plain, quiet_fit(FORMULA, data.assign(t=time), subject=["site", "number"], time="t", **common))


@quick
@given(seeds, models)
def test_pandas_against_polars(seed, model):
    data = visits(seed=seed, **model)
    first, second = (quiet_fit(FORMULA + " + g", rows, **model) for rows in (data, pl.from_pandas(data)))
    assert_array_equal(first.table(), second.table())


@quick
@given(
    seeds,
    st.sampled_from(["gaussian", "binomial", "poisson"]),
    st.sampled_from([{"penalty": None}, {"penalty": "lasso", "lam": 0.05}]),
)
def test_integer_weights_are_repeated_rows_in_the_classical_fit(seed, family, penalty):
    data = visits(family, seed=seed).assign(w=np.random.default_rng(seed).integers(0, 4, 200))
    common = {"family": family, "loss": "squared"} | penalty
    weighted = quiet_fit(FORMULA + " + g", data, weights="w", **common)
    repeated = quiet_fit(FORMULA + " + g", data.loc[data.index.repeat(data["w"])], **common)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-5)


@quick
@given(seed=seeds, model=models)
def test_save_and_load(tmp_path_factory, seed, model):
    data, file = visits(seed=seed, wave=1, **model), tmp_path_factory.mktemp("saved") / "model.json"
    fit = quiet_fit(FORMULA + " + g", data, **model)
    fit.save(file)
    assert_array_equal(sf.load(file).predict(data, interval=True), fit.predict(data, interval=True))


@settings(quick, max_examples=60)
@given(
    seeds,
    st.integers(8, 50),
    st.integers(1, 30),
    st.sampled_from([*optimality.SCORES, *optimality.CORNERS]),
    st.sampled_from(["lasso", "elastic_net", "scad", "mcp", "hard"]),
    st.floats(0.02, 1),
)
def test_the_certificate_is_true(seed, n, p, loss, penalty, lam):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = 2 * X[:, 0] + rng.standard_t(2, n)
    path = sf.path(X, y, loss=loss, penalty=penalty, lambdas=lam, scale=1.0, standardize=False)
    assert path.converged.all()
    assert optimality.violation(X, y, path.intercept[0], path.coef[0], lam, loss, penalty) < 1e-6
