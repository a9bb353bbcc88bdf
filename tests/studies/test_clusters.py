"""Subjects within clusters, against statsmodels and dense algebra."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import steadyfit as sf
from steadyfit.inference.resampling import drawn_sample
from steadyfit.tune.holdout import _folds

CLASSICAL = {"loss": "squared", "penalty": None}
NESTED = {"subject": "id", "cluster": "school"}


@pytest.fixture
def pupils():
    rng = np.random.default_rng(0)
    school, pupil, t = np.indices((15, 5, 3)).reshape(3, -1)
    data = pd.DataFrame({"school": school, "pupil": pupil, "t": t, "x": rng.normal(size=225)})
    data["id"], data["arm"] = rng.permutation(75)[school * 5 + pupil], school % 2
    data["y"] = data.x + rng.normal(size=15)[school] + rng.normal(size=75)[data.id] + rng.normal(size=225)
    return data.sample(frac=0.9, random_state=0)


def test_a_cluster_alone_gives_least_squares_with_clustered_errors(pupils):
    fit = sf.fit("y ~ x + arm", pupils, cluster="school", **CLASSICAL)
    options = {"groups": pupils.school, "use_correction": False}
    peer = smf.ols("y ~ x + arm", pupils).fit(cov_type="cluster", cov_kwds=options)
    assert_allclose(fit.coef, peer.params)
    assert_allclose(fit.table("sandwich").std_error, peer.bse)


def test_the_covariance_goes_by_subject_and_the_errors_by_cluster(pupils):
    fit = sf.fit("y ~ x + arm", pupils, **NESTED, **CLASSICAL)
    assert_allclose(fit.coef, sf.fit("y ~ x + arm", pupils, subject="id", **CLASSICAL).coef)
    covariance = fit.rho * np.equal.outer(*[pupils.id.to_numpy()] * 2) + (1 - fit.rho) * np.eye(len(pupils))
    X = np.column_stack((np.ones(len(pupils)), pupils.x, pupils.arm))
    left = np.linalg.solve(covariance, X)
    scores = pd.DataFrame(left * (pupils.y - X @ fit.coef).to_numpy()[:, None]).groupby(pupils.school.values).sum()
    assert_allclose(fit.table("sandwich").std_error, np.linalg.norm(np.linalg.solve(left.T @ X, scores.T), axis=1))


@pytest.mark.parametrize("time", [None, "t"])
def test_ids_that_restart_in_each_cluster_are_nested(pupils, time):
    one, other = (sf.fit("y ~ x + arm", pupils, subject=name, time=time, cluster="school") for name in ("id", "pupil"))
    assert other.description.n_subjects == pupils.id.nunique()
    assert_allclose(one.table(), other.table(), rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("time", [None, "t"])
def test_a_subject_who_moves_is_refused(pupils, time):
    mover = pupils.groupby("id").size().idxmax()
    pupils.loc[(pupils.id == mover) & (pupils.t == 2), "school"] = 99
    with pytest.raises(sf.InputError, match=f"Subject {mover} is in more than one cluster"):
        sf.fit("y ~ x", pupils, time=time, **NESTED)


def test_folds_and_draws_keep_clusters_whole(pupils):
    model = sf.fit("y ~ x + arm", pupils, criterion="cv:5", **NESTED)._estimate.with_matrix().model
    sample = model.sample
    held = [set(sample.cluster[rows]) for rows, _ in _folds(model, model.options.criterion)]
    assert sorted(school for fold in held for school in fold) == list(range(15))
    drawn = drawn_sample(sample, np.arange(15), np.random.default_rng(0))
    rows = pupils.iloc[drawn.rows].assign(copy=drawn.cluster, subject=drawn.subject)
    assert (rows.groupby("copy").school.transform("size") == rows.school.map(pupils.school.value_counts())).all()
    assert rows.subject.nunique() == len(rows[["copy", "id"]].drop_duplicates())


def test_the_cluster_is_no_covariate_and_is_saved(pupils, tmp_path):
    fit = sf.fit("y ~ .", pupils[["y", "x", "school"]], cluster="school")
    fit.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    assert list(loaded.coef.index) == ["Intercept", "x"]
    assert loaded.encoding.roles.cluster == "school" and "15, by school" in loaded.summary()
    assert_allclose(loaded.predict(pupils[["x"]]), fit.predict(pupils))


def test_too_few_clusters_are_named(pupils):
    with pytest.warns(sf.FitWarning, match="only 4 clusters"):
        sf.fit("y ~ x", pupils[pupils.school < 4], **NESTED)
    with pytest.raises(sf.InputError, match="one cluster"):
        sf.fit("y ~ x", pupils[pupils.school < 1], **NESTED)
    with pytest.raises(sf.InputError, match="time does not apply with cluster"):
        sf.fit("y ~ x", pupils, cluster="school", time="t")


def test_the_estimator_takes_a_column_of_clusters(pupils):
    from steadyfit.estimators import SteadyRegressor

    estimator = SteadyRegressor(cluster="school").fit(pupils[["x", "school"]], pupils.y, groups=pupils.id)
    assert_allclose(estimator.coef_, [sf.fit("y ~ x", pupils, **NESTED).coef["x"], 0])
