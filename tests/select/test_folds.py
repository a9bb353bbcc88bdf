"""Fold errors, the one-standard-error rule, and frequency weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf
from steadyfit import api

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
LASSO = {"loss": "squared", "penalty": "lasso"}


def table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 8))
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, :5] @ [1, 0.5, 0.2, 0.1, 0.1] + rng.normal(size=rows))


@pytest.fixture
def steps_of(monkeypatch):
    seen, assemble = [], api.assemble
    monkeypatch.setattr(
        api, "assemble", lambda prepared, result, data: seen.append(result) or assemble(prepared, result, data)
    )
    return lambda *arguments, **options: (sf.fit(*arguments, **options), seen[-1].steps)


def test_leave_one_out_errors_of_the_mean_have_a_closed_form(steps_of):
    data = table(30)
    fit, steps = steps_of("y ~ .", data, criterion=sf.CV(30), lam=[100, 0.1], **LASSO)
    losses = 0.5 * ((data.y - data.y.mean()) * 30 / 29 / fit.scale) ** 2
    assert_allclose([steps[0].score, steps[0].error], [losses.mean(), losses.sem()])


def test_the_one_standard_error_rule(steps_of):
    best, steps = steps_of("y ~ .", table(), criterion=sf.CV(), **LASSO)
    lowest = steps[best.path.chosen]
    expected = max(step.lam for step in steps if step.score <= lowest.score + lowest.error)
    for criterion in (sf.CV(rule="1se"), "cv_1se"):
        assert sf.fit("y ~ .", table(), criterion=criterion, **LASSO).lam == expected > best.lam
    with pytest.raises(sf.InputError, match="rule"):
        sf.CV(rule="2se")


@pytest.mark.parametrize("criterion", ["auto", "ebic", "bic", "gcv", "cv", sf.CV(rule="1se")], ids=str)
@pytest.mark.parametrize(
    "options", [{"refit": True}, {"penalty": "lasso"}, {"family": "binomial"}, {"loss": "robust"}], ids=str
)
def test_frequencies_are_repeated_rows(criterion, options):
    data = table(60).assign(n=np.random.default_rng(1).integers(1, 7, 60))
    data["y"] = 1.0 * (data.y + 2 * np.sin(np.arange(60)) > 0) if "family" in options else data.y
    common = {"criterion": criterion, "loss": "squared"} | options
    counted = sf.fit("y ~ .", data, weights="n", weight_type="frequency", **common)
    repeated = sf.fit("y ~ .", data.loc[data.index.repeat(data.n)].drop(columns="n"), **common)
    assert_allclose(counted.coef, repeated.coef, atol=1e-4)
