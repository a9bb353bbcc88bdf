import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf


@pytest.fixture
def fit(table):
    fit = sf.fit("y ~ x * site + z", table, weights="w", weight_type="sampling")
    fit.save("m.json")
    return fit


def test_means_and_effects_are_those_of_the_fit(run, fit):
    found = pd.DataFrame(
        json.loads(run("means", "m.json", "data.csv", "site", "--at", "x=-1,1", "--json").out)["means"]
    )
    expected = fit.means("site", at={"x": [-1, 1]})
    assert list(found["site"]) == list(expected["site"])
    assert_allclose(found[["x", "estimate", "std_error"]], expected[["x", "estimate", "std_error"]], rtol=1e-6)
    flags = ["--levels", "1,001", "--covariance", "sandwich", "--level", "0.9", "--json"]
    found = pd.DataFrame(json.loads(run("effect", "m.json", "data.csv", "site", *flags).out)["effects"])
    pd.testing.assert_frame_equal(found, fit.effect("site", levels=["1", "001"], covariance="sandwich", level=0.9))


def test_the_table_is_printed_and_written(run, fit):
    out = run("effect", "m.json", "data.csv", "x", "--by", "site", "--output", "e.csv").out
    expected = fit.effect("x", by="site")["estimate"]
    assert "Effect of x on y: difference of means" in out and f"{expected[0]:.4g}" in out
    assert_allclose(pd.read_csv("e.csv")["estimate"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["sit"], "Did you mean 'site'"),
        (["site", "--at", "x"], "--at takes a column and its values"),
        (["site", "--at", "x=high"], "takes numbers"),
        (["site", "--measure", "odds_ratio"], "--measure odds_ratio needs a binomial response"),
        (["site", "--output", "data.csv"], "would overwrite"),
    ],
)
def test_bad_questions(run, fit, flags, message):
    assert message in run("effect", "m.json", "data.csv", *flags, status=2).err
