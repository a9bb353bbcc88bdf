"""The criterion "auto": strict on sparse truths, shrinking on dense ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

import steadyfit as sf
from steadyfit import api
from steadyfit.select import shrinkage
from steadyfit.select.search import Search
from steadyfit.select.spread import Noise, Spread
from steadyfit.select.working import linearized

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
SPARSE, DENSE = np.r_[1.5, -1, 1, np.zeros(17)], np.r_[0.8, np.full(19, 0.16)]


def table(slopes, family="gaussian", rows=240, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, len(slopes)))
    signal = x @ slopes
    responses = {
        "gaussian": signal + rng.normal(size=rows),
        "binomial": 1.0 * (2.3 * signal > rng.logistic(size=rows)),
        "poisson": rng.poisson(np.exp(0.7 * signal)),
    }
    extra = {"y": responses[family], "id": np.arange(rows) // 4, "u": rng.random(rows)}
    return pd.DataFrame(x).add_prefix("x").assign(**extra), "y ~ " + " + ".join(f"x{j}" for j in range(len(slopes)))


def fitted(data, formula, criterion="auto", **options):
    return sf.fit(formula, data, criterion=criterion, **options)


@pytest.fixture
def estimates(monkeypatch):
    seen, assemble = [], api.assemble
    monkeypatch.setattr(
        api, "assemble", lambda prepared, result, data: seen.append(result) or assemble(prepared, result, data)
    )
    return seen


MODELS = [
    {},
    {"subject": "id"},
    {"index": "u", "varying": ["x0", "x1"]},
    {"loss": "squared"},
    {"loss": "huber", "subject": "id"},
    {"loss": "tukey"},
    {"loss": "lad"},
    {"family": "binomial"},
    {"family": "binomial", "subject": "id"},
    {"family": "poisson"},
    {"family": "poisson", "loss": "huber"},
]


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_sparse_truth_gets_the_strict_fit(options):
    data = table(SPARSE, options.get("family", "gaussian"), rows=600)
    assert_allclose(fitted(*data, **options).coef, fitted(*data, "ebic", **options).coef)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_dense_truth_is_kept_and_estimated_better(options, estimates):
    family = options.get("family", "gaussian")
    data, truth = table(DENSE, family), DENSE * {"gaussian": 1, "binomial": 2.3, "poisson": 0.7}[family]
    auto, strict = fitted(*data, **options), fitted(*data, "ebic", **options)
    errors = [((fit.coef[[f"x{j}" for j in range(20)]] - truth) ** 2).sum() for fit in (auto, strict)]
    assert errors[0] < errors[1]
    assert auto.converged and estimates[0].shrunk and not estimates[0].refitted
    assert "shrunk" in estimates[0].selection_note and "shrunk" not in estimates[1].selection_note


def test_the_shrunken_fit_solves_its_elastic_net(monkeypatch):
    learned, path = [], shrinkage._shrinkage
    monkeypatch.setattr(shrinkage, "_shrinkage", lambda *parts: learned.append(path(*parts)) or learned[-1])
    data, formula = table(np.r_[DENSE, np.zeros(20)])
    fit, x = fitted(data, formula, loss="squared"), data.filter(like="x").to_numpy()
    units = x.std(axis=0) * learned[-1].column_scale[1:]
    sizes = fit.coef.to_numpy()[1:] * units / fit.scale
    pulls = (data["y"].to_numpy() - fit.predict(data)) @ x / units / fit.scale / len(x)
    kept = sizes != 0
    assert 0 < kept.sum() < 40
    assert_allclose(pulls[kept], fit.lam * np.sign(sizes[kept]) + 0.5 * sizes[kept], atol=2e-6)
    assert np.abs(pulls[~kept]).max() <= fit.lam + 2e-6


@pytest.mark.parametrize("shape", [(40, 6), (15, 30)])
def test_the_spread_is_the_normal_models(shape):
    rng = np.random.default_rng(1)
    x = rng.normal(size=shape)
    y = x @ rng.normal(size=shape[1]) + rng.normal(size=shape[0])
    spread = Spread(x, y, Noise(1e12, 1.0, 1.0))
    densities = [
        stats.multivariate_normal(cov=np.eye(len(y)) + ratio * x @ x.T).logpdf(y)
        for ratio in np.r_[0, np.geomspace(0.1, 10, 60)]
    ]
    assert spread.evidence == pytest.approx(2 * (max(densities) - densities[0]), rel=2e-3)
    means = Ridge(1 / spread.ratio, fit_intercept=False).fit(x, y).coef_
    variances = np.linalg.inv(x.T @ x + np.eye(shape[1]) / spread.ratio).diagonal()
    assert_allclose(spread.second_moments(), (means**2 + variances) / spread.ratio)


def test_more_columns_than_rows():
    slopes = np.r_[2, 2, 2, np.zeros(297)]
    assert fitted(*table(slopes, rows=100)).selected == ["x0", "x1", "x2"]
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(400, 3))
    data = pd.DataFrame(hidden @ rng.normal(size=(3, 300)) + 3 * rng.normal(size=(400, 300))).add_prefix("x")
    data["y"] = hidden.sum(axis=1) + 0.5 * rng.normal(size=400)
    errors = [(fitted(data[:100], "y ~ .", rule).predict(data[100:]) - data.y[100:]).var() for rule in ("auto", "ebic")]
    assert errors[0] < 0.7 * errors[1]


def test_a_chosen_lasso_stays_a_lasso():
    data = table(DENSE)
    auto = fitted(*data, penalty="lasso", loss="squared")
    assert_allclose(auto.coef, fitted(*data, "aic", penalty="lasso", loss="squared").coef)
    assert auto.lam < fitted(*data, "ebic", penalty="lasso", loss="squared").lam


@pytest.mark.parametrize("seed", range(4))
def test_an_omitted_effect_does_not_pass_for_overdispersion(seed):
    data, formula = table(np.r_[2.5, 1.5, -1, np.zeros(27)] / 0.7, "poisson", rows=200, seed=seed)
    assert {"x0", "x1", "x2"} <= set(fitted(data, formula, "ebic", family="poisson", loss="squared").selected)


def test_a_confident_miss_keeps_its_score_and_a_bounded_residual(estimates):
    data, formula = table(np.r_[3, np.full(19, 0.3)], "binomial", rows=300)
    data.loc[0, ["x0", "y"]] = 60, 0
    fitted(data, formula, family="binomial", loss="squared")
    search = Search(estimates[0].pilot)
    theta = np.zeros(21)
    theta[1] = 8 * search.column_scale[1]
    working = linearized(search.problem, theta)
    residual = working.equation.y - working.matrix @ theta
    score = search.problem.equation.at(search.problem.matrix @ theta).score
    assert np.abs(residual).max() <= 10 + 1e-9
    assert_allclose(residual @ working.matrix, score @ search.problem.matrix)
