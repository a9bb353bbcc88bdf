"""With many rows, folds are sums of one pass over them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import steadyfit as sf
from steadyfit.tune import holdout

COLUMNS = [f"x{j}" for j in range(12)]
FORMULA = f"y ~ {' + '.join(COLUMNS)}"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame(rng.normal(size=(n, 12)) * rng.uniform(0.5, 3, 12), columns=COLUMNS)
    frame["id"], frame["w"], frame["count"] = np.arange(n) // 3, rng.uniform(0.5, 2, n), rng.integers(1, 4, n)
    frame["shift"], frame["g"] = rng.normal(size=n), rng.choice(list("abc"), n)
    signal = 5 + frame.x0 - 0.3 * frame.x1 + 0.05 * frame.x2
    return frame.assign(y=signal + 0.5 * rng.normal(size=n)[frame.id] + rng.normal(size=n))


def fit_and_steps(monkeypatch, *arguments, **options):
    seen, original = [], holdout.held_out_steps
    monkeypatch.setattr("steadyfit.tune.estimate.held_out_steps", lambda *own: seen.append(own) or original(*own))
    fit = sf.fit(*arguments, criterion="cv", **options)
    return fit, seen[0]


def test_scores_are_those_of_lassos_on_the_other_rows(monkeypatch, data):
    fit, (pilot, steps, criterion) = fit_and_steps(monkeypatch, FORMULA, data, loss="squared", penalty="lasso")
    folds, scores = holdout._folds(pilot.model, criterion), holdout.held_out_steps(pilot, steps, criterion)[0]
    assert holdout._from_sums(pilot, None, folds)
    X, y = (data[COLUMNS] / data[COLUMNS].std(ddof=0)).to_numpy(), data.y.to_numpy() / fit.scale
    for step in scores[::8]:
        misses = []
        for rows, _ in folds:
            lasso = Lasso(step.lam, tol=1e-12).fit(np.delete(X, rows, axis=0), np.delete(y, rows))
            misses.append(y[rows] - lasso.predict(X[rows]))
        assert step.score == pytest.approx(0.5 * np.mean(np.concatenate(misses) ** 2), rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"offset": "shift"},
        {"weights": "w"},
        {"weights": "count", "weight_type": "frequency"},
        {"subject": "id"},
        {"penalty": "adaptive_lasso"},
        {"penalty": "scad", "keep": "x5"},
    ],
)
def test_sharing_hardly_changes_the_scores(monkeypatch, data, options):
    spoiled = data.assign(y=data.y + 40 * (np.arange(len(data)) % 50 == 7) + ("offset" in options) * data["shift"])
    _, (pilot, steps, criterion) = fit_and_steps(
        monkeypatch, FORMULA + " + g", spoiled, **{"penalty": "lasso"} | options
    )
    assert holdout._from_sums(pilot, None, holdout._folds(pilot.model, criterion))
    shared = [step.score for step in holdout.held_out_steps(pilot, steps, criterion)[0]]
    monkeypatch.setattr(holdout, "_UNITS_TO_SHARE", np.inf)
    apart = [step.score for step in holdout.held_out_steps(pilot, steps, criterion)[0]]
    assert_allclose(shared[-15:], apart[-15:], rtol=1e-3)


def test_a_level_that_a_training_set_lacks_is_not_guessed(monkeypatch, data):
    rare = data.assign(g=data.g.mask(data.index == 0, "rare"))
    _, (pilot, steps, criterion) = fit_and_steps(monkeypatch, FORMULA + " + g", rare, keep="g")
    assert holdout._from_sums(pilot, None, holdout._folds(pilot.model, criterion)) is None
    assert holdout.held_out_steps(pilot, steps, criterion)[0][-1].score < 0.505


def test_each_fold_learns_its_own_chances_of_staying(monkeypatch, data):
    visits = data.assign(visit=data.groupby("id").cumcount())
    visits = visits[(visits.visit < 2) | (visits.id % 4 > 0)]
    options = {"subject": "id", "time": "visit", "dropout": "ipw", "loss": "squared", "penalty": "lasso"}
    _, (pilot, _, criterion) = fit_and_steps(monkeypatch, FORMULA, visits, **options)
    assert holdout._from_sums(pilot, None, holdout._folds(pilot.model, criterion)) is None
