import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import steadyfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


@parametrize_with_checks([sf.SteadyRegressor(), sf.SteadyClassifier()])
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(240, 3)), columns=["a", "noise", "horse power"])
    X["site"] = random.choice(["north", "south", "west"], 240)
    X["u"] = np.tile(np.linspace(-1, 1, 6), 40)
    subjects = np.repeat(np.arange(40), 6)
    signal = 2 * X["a"] + 4 * X["u"] * X["horse power"] - 3 * (X["site"] == "west")
    y = signal + 0.3 * random.normal(size=240) + 0.3 * random.normal(size=40)[subjects]
    return X, y.rename("out"), subjects


def test_matches_fit_with_subjects_weights_and_an_index(data):
    X, y, subjects = data
    weights, before = np.linspace(1, 2, len(y)), X.copy()
    options = {"index": "u", "time": "u", "correlation": "ar1", "keep": "noise"}
    model = sf.SteadyRegressor(**options).fit(X, y, groups=subjects, sample_weight=weights)
    table = X.assign(out=y, id=subjects, w=weights)
    direct = sf.fit("out ~ .", table, subject="id", weights="w", **options)
    pd.testing.assert_series_equal(model.result_.coef, direct.coef)
    assert_allclose(model.predict(X), direct.predict(X))
    assert model.intercept_ == direct.coef["Intercept"]
    assert list(model.feature_names_in_) == list(X)
    pd.testing.assert_frame_equal(X, before)


def test_selection_keeps_factors_curves_and_their_index(data):
    X, y, _ = data
    selector = SelectFromModel(sf.SteadyRegressor(index="u"), threshold=1e-12).fit(X, y)
    assert list(selector.get_feature_names_out()) == ["a", "horse power", "site", "u"]
    assert_allclose(selector.estimator_.coef_[[0, 1, 3]], [2, 0, -3], atol=0.3)


@pytest.mark.parametrize("smooth", [True, [0], "a"])
def test_a_bent_effect_with_no_slope_is_fitted_and_counts_as_selected(data, smooth):
    X = data[0][["a", "noise"]]
    truth = 3 * np.cos(X["a"])
    model = sf.SteadyRegressor(smooth=smooth).fit(X, truth + np.random.default_rng(1).normal(0, 0.3, len(X)))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.02
    assert list(model.coef_ != 0) == [True, False]


def test_positions_name_columns_of_arrays_and_frames(data):
    X, y, _ = data
    X = X.drop(columns="site")
    by_name = sf.SteadyRegressor(index="u", varying=["horse power"], keep="noise").fit(X, y)
    for table in (X, X.to_numpy(), pl.from_pandas(X)):
        by_position = sf.SteadyRegressor(index=-1, varying=[2], keep=1).fit(table, y)
        assert_allclose(by_position.coef_, by_name.coef_)
        assert_allclose(by_position.predict(table), by_name.predict(X))


def test_rows_match_by_position_and_names_may_clash(data):
    X, y, subjects = data
    X = X[["a", "noise"]]
    expected = sf.SteadyRegressor().fit(X, y, groups=subjects)
    clashing = X.set_axis(["out", "groups"], axis=1).set_axis(X.index[::-1])
    model = sf.SteadyRegressor().fit(clashing, y, groups=pd.Series(subjects))
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.predict(clashing), clashing @ model.coef_ + model.intercept_)


def test_groups_reach_the_splitter_and_the_fit_through_a_pipeline(data):
    X, y, subjects = data
    with sklearn.config_context(enable_metadata_routing=True):
        model = sf.SteadyRegressor(index=3, correlation="exchangeable").set_fit_request(groups=True)
        grid = {"steadyregressor__loss": ["robust", sf.Huber(2.0)]}
        search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=GroupKFold(2), error_score="raise")
        search.fit(X.drop(columns="site"), y, groups=subjects)
    assert search.best_estimator_[-1].result_.description.n_subjects == 40
    assert search.best_score_ > 0.6


def test_poisson_with_an_offset():
    random = np.random.default_rng(1)
    X = random.normal(size=(400, 3))
    counts = random.poisson(np.exp(1 + 0.5 * X[:, 0] + X[:, 2]))
    model = sf.SteadyRegressor(family="poisson", offset=2).fit(X, counts)
    assert_allclose(model.coef_, [0.5, 0, 1], atol=0.1)
    assert_allclose(model.predict(X), np.exp(X @ model.coef_ + model.intercept_))


def test_classifier_keeps_labels_and_models_the_second_class(data):
    X, y, _ = data
    labels = pd.Series(pd.Categorical(np.where(y > 0, "high", "low"), ["low", "high"]))
    model = sf.SteadyClassifier().fit(X, labels)
    assert list(model.classes_) == ["high", "low"] == list(model.result_.encoding.labels)
    assert model.coef_[0] < 0
    assert_array_equal(model.predict(X) == "low", model.predict_proba(X)[:, 1] > 0.5)


def test_missing_values_are_an_error_unless_dropped(data):
    X, y, _ = data
    gappy = X.assign(a=X["a"].mask(X.index == 5))
    with pytest.raises(sf.InputError, match="'a' is missing"):
        sf.SteadyRegressor().fit(gappy, y)
    with pytest.raises(sf.InputError, match="position 5"):
        sf.SteadyRegressor().fit(X, y).predict(gappy)
    model = sf.SteadyRegressor(missing="drop").fit(gappy, y)
    assert model.result_.n_obs == 239
    assert_array_equal(np.flatnonzero(np.isnan(model.predict(gappy))), [5])


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"index": 9}, {}, "X has 5 columns"),
        ({"index": "sight"}, {}, "Did you mean 'site'"),
        ({"correlation": "ar1", "time": "u"}, {}, "groups="),
        ({"family": "binomial"}, {}, "SteadyClassifier"),
        ({}, {"groups": [1, 2]}, "groups must have one value for each"),
    ],
)
def test_bad_options(data, options, arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.SteadyRegressor(**options).fit(*data[:2], **arguments)


def test_without_scikit_learn_only_the_estimators_fail():
    code = "import sys; sys.modules['sklearn'] = None\n"
    code += "import steadyfit as sf; sf.fit; print('ok'); sf.SteadyRegressor"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "ok\n"
    assert "pip install -U scikit-learn" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_a_classifier_with_a_link_predicts_the_likelier_class(data, link):
    X, y, _ = data
    model = sf.SteadyClassifier(link=link).fit(X, y > 0)
    assert model.result_.description.link == link
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.5)


def test_proportions_take_their_trials_as_precision_weights(data):
    X, y, _ = data
    events, trials = (y / 2 + 3).round().clip(0, 6), 6 + np.arange(len(y)) % 5
    model = sf.SteadyRegressor(family="quasibinomial", weight_type="precision", loss="squared")
    model.fit(X, events / trials, sample_weight=trials)
    direct = sf.fit("k ~ .", X.assign(k=events, n=trials), family="binomial", trials="n", loss="squared")
    assert_allclose(model.predict(X), direct.predict(X))
