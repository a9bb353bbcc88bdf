"""Weights for dropout, against statsmodels and the stacked estimating equations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import steadyfit as sf
from steadyfit.methods import dropout
from steadyfit.parts.correlations import staying

IPW = {"subject": "id", "time": "t", "dropout": "ipw"}
CLASSICAL = {"loss": "squared", "penalty": None}


def trial(subjects=400, slope=-0.7, by_arm=0.0):
    """No trend and no effect. Those with high responses leave."""
    rng, arm = np.random.default_rng(0), np.arange(subjects)[:, None] % 2
    responses = rng.normal(size=(subjects, 1)) + rng.normal(size=(subjects, 4))
    chances = np.c_[np.ones(subjects), expit(1.5 + (slope + by_arm * arm) * responses[:, :-1])]
    ids, t = np.indices(responses.shape).reshape(2, -1)
    data = pd.DataFrame({"id": ids, "t": t, "arm": ids % 2, "y": responses.ravel()})
    return data[np.cumprod(rng.random(chances.shape) < chances, axis=1).ravel() == 1].reset_index(drop=True)


@pytest.mark.filterwarnings("ignore:One row has")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_estimates_and_errors_solve_the_stacked_equations(family, monkeypatch):
    monkeypatch.setattr(staying, "_RIDGE", 1e-9)
    monkeypatch.setattr(staying, "_LEAVERS_FOR_EACH_SLOPE", np.inf)
    data = trial()
    if family == "poisson":
        data["y"] = np.round(np.exp(data.y / 2))
    fit = sf.fit("y ~ t", data, family=family, **IPW, **CLASSICAL)

    stays, at_risk = data.duplicated("id", keep="last").to_numpy(), (data.t < 3).to_numpy()
    Z, X = np.c_[np.eye(4)[data.t, :3], data.y], np.c_[np.ones(len(data)), data.t]
    peer_family = getattr(sm.families, family.title())()

    def weights(gamma):
        return 1 / pd.Series(expit(Z @ gamma)).groupby(data.id).shift(fill_value=1.0).groupby(data.id).cumprod()

    def scores(point):
        main = X * (weights(point[2:]) * (data.y - peer_family.link.inverse(X @ point[:2]))).to_numpy()[:, None]
        return pd.DataFrame(np.c_[main, Z * (at_risk * (stays - expit(Z @ point[2:])))[:, None]]).groupby(data.id).sum()

    gamma = sm.Logit(stays[at_risk], Z[at_risk]).fit(disp=0).params
    point = np.r_[sm.GLM(data.y, X, peer_family, var_weights=weights(gamma)).fit().params, gamma]
    bread = np.array([(scores(point + step) - scores(point - step)).sum() / 2e-6 for step in 1e-6 * np.eye(6)]).T
    assert_allclose(fit.coef, point[:2], atol=1e-6)
    errors = np.linalg.norm(np.linalg.solve(bread, scores(point).T), axis=1)
    assert_allclose(fit.table("sandwich").std_error, errors[:2], rtol=1e-5)


def test_leaving_that_differs_by_arm_is_modelled_despite_gross_errors():
    data = trial(6000, -0.6, 1.2)
    data.loc[::41, "y"] += 40
    plain = sf.fit("y ~ t * arm", data, subject="id", correlation="independence", penalty=None)
    assert plain.table().statistic["t:arm"] > 10
    assert abs(sf.fit("y ~ t * arm", data, penalty=None, **IPW).table().statistic["t:arm"]) < 3


def test_folds_and_draws_learn_their_own_weights(monkeypatch):
    data, sizes = trial(), []
    monkeypatch.setattr(dropout, "fit_staying", lambda *args: sizes.append(len(args[1])) or staying.fit_staying(*args))
    fit = sf.fit("y ~ t + arm", data, loss="squared", criterion="cv:3", **IPW)
    assert sizes[0] == len(data) and sum(sizes[1:]) == 2 * len(data)
    fit.bootstrap(2)
    assert len(sizes) == 6
    assert fit._estimate.model.sample.take(np.arange(8)).weights is None


def test_the_summary_counts_those_who_left():
    data = trial()
    left = f"{400 - (data.t == 3).sum()} of 400 subjects left early"
    assert f"{left}; leaving follows their earlier responses; rows weighted" in sf.fit("y ~ t", data, **IPW).summary()
    assert "can bias this fit" in sf.fit("I(y > 0) ~ t", data, subject="id", time="t", family="binomial").summary()
    assert "no sign that leaving follows" in sf.fit("y ~ t", trial(slope=0), subject="id", time="t").summary()


def test_complete_data_need_no_weights():
    data = trial().groupby("id").filter(lambda rows: len(rows) == 4)
    fit = sf.fit("y ~ t", data, **IPW, **CLASSICAL)
    assert "no subject left early" in fit.summary()
    assert_allclose(fit.coef, np.polyfit(data.t, data.y, 1)[::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "without subject= and time="),
        ({"dropout": "locf"}, "ipw"),
        ({"correlation": "ar1"}, "correlation does not apply"),
        ({"time": "exact"}, "needs planned visits"),
        ({"time": "arm"}, "Duplicate visit"),
    ],
)
def test_what_cannot_be_weighted_is_refused(options, message):
    data = trial(60)
    with pytest.raises(sf.InputError, match=message):
        sf.fit("y ~ t", data.assign(exact=data.t + np.linspace(0, 0.5, len(data))), **IPW | options)
