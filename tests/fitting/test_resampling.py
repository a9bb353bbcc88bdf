"""The bootstrap and cross-validation: right, honest about failures, and the same wherever they run."""

import os

import joblib
import numpy as np
import pytest
from fitting.cases import FORMULA, quiet_fit, visits
from numpy.testing import assert_allclose, assert_array_equal

import steadyfit as sf
from steadyfit.solve import newton


def resampled(**workers):
    fit = quiet_fit(FORMULA, visits(wave=1.5), index="u", subject="id", criterion="cv", **workers)
    return np.r_[fit.path.criterion, fit.bootstrap(4, at=[0.3, 0.6]).curves["ci_high"]]


def test_any_n_jobs_gives_the_same_bits():
    assert_array_equal(resampled(n_jobs=2), resampled())


def test_a_dask_cluster_gives_the_same_bits(dask_client):
    with joblib.parallel_config(backend="dask"):
        remote = resampled()
        assert os.getpid() not in dask_client.run(os.getpid).values()
        assert sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
    assert_array_equal(remote, resampled())


def test_the_bootstrap_draws_whole_subjects():
    # Ten copies of each row add nothing, which a bootstrap of rows would miss by a factor of three.
    data = visits(subjects=60, each=1)
    options = {"subject": "id", "correlation": "independence", "loss": "squared", "penalty": None}
    fit = sf.fit(FORMULA, data.loc[data.index.repeat(10)], **options)
    assert_allclose(fit.bootstrap(200).coef["std_error"], fit.table()["std_error"], rtol=0.25)


def test_the_bootstrap_counts_labels_and_follows_its_seed():
    fit = sf.fit(FORMULA, visits(subjects=100, wave=1.5), index="u")
    first, other = fit.bootstrap(10), fit.bootstrap(10, seed=1)
    assert first.structure.idxmax(axis=1)[["a", "b", "c"]].tolist() == ["varying", "constant", "zero"]
    assert_allclose(first.structure.sum(axis=1), 1)
    assert not first.curves.equals(other.curves)


def test_no_convergence_is_reported_in_the_fit_its_folds_and_its_draws(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 0)
    fit = quiet_fit(FORMULA, visits(), loss="huber", penalty="lasso", criterion="cv", lam=[0.3, 0.01])
    assert not fit.converged
    assert any("The fit did not converge" in warning for warning in fit.warnings)
    assert any("inside the validation folds" in warning for warning in fit.warnings)
    with pytest.raises(sf.InputError, match="draws did not converge"):
        fit.bootstrap(3)


def test_separated_draws_are_counted():
    data = visits("binomial", subjects=15)
    data["rare"] = data.index.isin(data.groupby("y").head(2).index)
    fit = sf.fit("y ~ rare", data, family="binomial", loss="squared", penalty=None)
    with pytest.warns(sf.FitWarning, match="draws did not converge and are left out"):
        assert 0 < fit.bootstrap(30).n_failed < 30
