"""Lower terms, confounders of kept terms, and what must not change a model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadyfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
MODELS = [
    {"criterion": "auto"},
    {"criterion": "ebic"},
    {"criterion": "auto", "subject": "id"},
    {"criterion": "ebic", "loss": "squared"},
    {"criterion": "auto", "loss": "squared", "penalty": "lasso"},
    {"criterion": "auto", "loss": "squared", "family": "binomial"},
]
each_model = pytest.mark.parametrize("options", MODELS, ids=str)


def table(options, seed=0, rows=300):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)), columns=list("abcdef"))
    data["g"], data["id"] = rng.choice(list("pqrs"), rows, p=[0.5, 0.3, 0.1, 0.1]), np.arange(rows) // 3
    y = 0.5 * data.a * data.b + 0.4 * data.c**2 + 0.3 * data.d * (data.g == "q") + 0.1 * (data.e + data.f)
    y += rng.normal(size=rows)
    return data.assign(y=1.0 * (y > 1) if options.get("family") else y)


@each_model
def test_interactions_and_powers_bring_their_lower_terms(options):
    fit = sf.fit("y ~ a * b + c + I(c**2) + e", table(options), **options)
    assert {"a", "b", "a:b", "c", "I(c ** 2)"} <= {name.replace("c**2", "c ** 2") for name in fit.selected}


def test_a_refit_is_least_squares_on_the_raw_products():
    data = table({})
    fit = sf.fit("y ~ a * b", data, loss="squared", refit=True)
    x = np.column_stack([np.ones(len(data)), data.a, data.b, data.a * data.b])
    assert_allclose(fit.coef, np.linalg.lstsq(x, data.y)[0], atol=1e-8)


@each_model
@pytest.mark.parametrize("seed", range(2))
def test_order_origin_reference_and_rounding_leave_predictions_alone(options, seed):
    data, formula = table(options, seed), "y ~ a * b + c + I(c**2) + d * g + e + f"
    expected = sf.fit(formula, data, **options).predict(data)
    jitter = 1e-9 * np.random.default_rng(0).normal(size=(len(data), 6))
    variants = [
        ("y ~ f + e + g * d + I(c**2) + c + b * a", data),
        (formula, data.assign(a=data.a + 100, c=data.c - 30, d=data.d + 2000)),
        (formula, data.assign(g=data.g.replace("p", "z"))),
        (formula, data.assign(**(data[list("abcdef")] + jitter))),
    ]
    for written, changed in variants:
        assert_allclose(sf.fit(written, changed, **options).predict(changed), expected, atol=1e-3)


@pytest.mark.parametrize("columns", [20, 400])
def test_keep_brings_confounders(columns):
    estimates = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, columns))
        treated = 0.5 * x[:, :4].sum(axis=1) + rng.normal(size=300)
        data = pd.DataFrame(x).add_prefix("x").assign(t=treated, y=0.15 * x[:, :4].sum(axis=1) + rng.normal(size=300))
        estimates.append(sf.fit("y ~ .", data, keep="t", criterion="auto").coef["t"])
    # Without the confounders the mean is 0.15. Its standard error is 0.017.
    assert abs(np.mean(estimates)) < 0.05


@pytest.mark.parametrize("penalty", ["scad", "lasso", "adaptive_lasso"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_separated_level_needs_evidence(family, penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = 1.0 * (1.5 * x > rng.logistic(size=300)) if family == "binomial" else rng.poisson(np.exp(0.6 * x))
    rare = np.isin(np.arange(300), np.flatnonzero((y == 0) & (x < 0))[:2])
    data = {"y": y, "x": x, "g": np.where(rare, "rare", rng.choice(["p", "q"], 300)), "z": rng.normal(size=300)}
    assert sf.fit("y ~ x + g + z", data, family=family, penalty=penalty, criterion="auto").selected == ["x"]


@pytest.mark.parametrize("criterion", ["auto", "ebic"])
def test_rounding_noise_in_dummies_changes_nothing(criterion):
    data = table({}).pipe(lambda rows: rows.join(pd.get_dummies(rows.g, dtype=float)))
    data["q"], data["y"] = 1 - data.q, data.y + data.r
    noisy = data.assign(**(data[list("qrs")] + 1e-9 * np.random.default_rng(1).normal(size=(len(data), 3))))
    plain, rounded = (sf.fit("y ~ a * b + d + q + r + s", rows, criterion=criterion) for rows in (data, noisy))
    assert_allclose(rounded.coef, plain.coef, atol=1e-2)
