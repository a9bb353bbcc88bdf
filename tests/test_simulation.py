import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest

from steadyfit.errors import FitWarning, InputError
from steadyfit.simulation import SCENARIOS, simulate
from steadyfit.simulation.measures import Outcome, judge, summarize

TRUTH = np.array([3, 1.5, 0, 0, 2, 0, 0, 0])


def errors_of(replicate):
    return replicate.clean["y"] - replicate.clean[replicate.columns] @ replicate.beta


def error_correlation(name):
    replicate = SCENARIOS[name].draw(subjects=20_000)
    errors = replicate.clean.assign(error=errors_of(replicate))
    return errors.pivot(index="subject", columns="time", values="error").cov().to_numpy()


@pytest.mark.parametrize(
    ("name", "rows_in_x", "rows_in_y"),
    [
        ("clean", 0, 0),
        ("contamination1", 1, 0),
        ("contamination2", 1, 1),
        ("contamination3", 3, 3),
        ("y_outliers", 0, 20),
        ("bad_leverage", 20, 0),
        ("y_outliers_20", 0, 40),
        ("bad_leverage_20", 40, 0),
        ("shifted_subjects", 0, 20),
        ("wide", 10, 0),
    ],
)
def test_the_stated_rows_move_by_the_stated_amount(name, rows_in_x, rows_in_y):
    replicate = SCENARIOS[name].draw(seed=3)
    change = (replicate.data - replicate.clean).round(9)
    assert (change[replicate.columns] == 5).all(axis=1).sum() == rows_in_x
    assert (change["y"] == 10).sum() == rows_in_y
    assert replicate.contaminated.sum() == rows_in_x + rows_in_y
    assert np.array_equal(change.any(axis=1), replicate.contaminated)


@pytest.mark.parametrize(
    ("name", "shift"), [("x1_shift", [3, 0, 0, 0, 0, 0, 0, 0]), ("noise_outliers", 5 * (TRUTH == 0))]
)
def test_only_the_stated_columns_move(name, shift):
    replicate = SCENARIOS[name].draw()
    change = (replicate.data - replicate.clean).loc[replicate.contaminated, replicate.columns]
    np.testing.assert_allclose(change, np.tile(shift, (20, 1)))


def test_clusters_and_subjects_move_together():
    cluster = SCENARIOS["tight_cluster"].draw()
    np.testing.assert_allclose(cluster.data.loc[cluster.contaminated, cluster.columns], 3, atol=0.5)
    shifted = SCENARIOS["shifted_subjects"].draw()
    assert shifted.data.loc[shifted.contaminated, "subject"].value_counts().tolist() == [4] * 5


@pytest.mark.parametrize("name", ["clean", "skewed"])
def test_second_moment_is_that_of_the_covariates(name):
    replicate = SCENARIOS[name].draw(subjects=50_000)
    observed = replicate.clean[replicate.columns].cov()
    np.testing.assert_allclose(observed, replicate.second_moment, rtol=0.08, atol=0.03)


def test_errors_have_the_stated_correlation():
    np.testing.assert_allclose(error_correlation("clean")[0], [1, 0.5, 0.5, 0.5], atol=0.04)
    np.testing.assert_allclose(error_correlation("independent")[0], [1, 0, 0, 0], atol=0.04)
    np.testing.assert_allclose(error_correlation("unbalanced_ar1")[0], 0.7 ** np.arange(8), atol=0.05)


def test_t_errors_have_two_degrees_of_freedom():
    errors = errors_of(SCENARIOS["t2"].draw(subjects=20_000))
    assert np.mean(np.abs(errors) > 4.303) == pytest.approx(0.05, abs=0.005)


def test_shapes_and_fit_arguments():
    assert SCENARIOS["wide"].draw().data.filter(like="x").shape == (100, 500)
    assert SCENARIOS["independent"].draw().arguments == {}
    unbalanced = SCENARIOS["unbalanced_ar1"].draw()
    assert unbalanced.arguments == {"subject": "subject", "time": "time", "correlation": "ar1"}
    assert set(unbalanced.data["subject"].value_counts()) == set(range(1, 8))


def test_a_draw_depends_on_its_seed_and_number_alone():
    draw = SCENARIOS["bad_leverage"].draw
    assert draw(1, 2).data.equals(draw(1, 2).data)
    assert not draw(1, 2).data.equals(draw(2, 1).data)
    assert draw(1, 2).clean.equals(SCENARIOS["clean"].draw(1, 2).data)


def test_measures_and_their_monte_carlo_errors():
    replicate = SCENARIOS["clean"].draw()
    wrong = judge(np.array([3, 0, 1, 0, 2, 0, 0, 0.0]), replicate, converged=False)
    assert wrong.measures == (1.5**2 + 1 - 2 * 0.5 * 1.5, 4, 1, 0)
    summary = summarize([wrong, judge(TRUTH, replicate), judge(TRUTH * np.nan, replicate)])
    assert (summary["model_error"], summary["model_error_se"]) == pytest.approx((0.875, 0.875))
    assert (summary["correct_zeros"], summary["wrong_zeros"], summary["right_model"]) == (4.5, 0.5, 0.5)
    assert (summary["replicates"], summary["not_converged"], summary["failed"]) == (3, 1, 1)
    assert np.isnan(summarize([Outcome(error="singular")])["model_error"])


@pytest.fixture
def calls(monkeypatch):
    """Replaces `fit` by one that fails, stalls or succeeds as its penalty says, and lists its options."""
    seen = []

    def fit(formula, data, **options):
        seen.append(options)
        if options["penalty"] == "hard":
            raise np.linalg.LinAlgError("singular")
        slopes = TRUTH.copy()
        slopes[0] = data["x1"].mean()
        coef = pd.Series([7, *slopes], ["Intercept", *formula.removeprefix("y ~ ").split(" + ")])
        return SimpleNamespace(coef=coef, converged=options["penalty"] != "mcp")

    monkeypatch.setitem(sys.modules, "steadyfit.api", SimpleNamespace(fit=fit))
    return seen


def test_each_row_summarizes_its_own_scenario(calls):
    with joblib.parallel_config(backend="threading"):
        table = simulate(["clean", "x1_shift"], "scad", "huber", replicates=3, seed=4, n_jobs=2)
    for row in table.itertuples():
        means = np.array([SCENARIOS[row.scenario].draw(4, number).data["x1"].mean() for number in range(3)])
        assert row.model_error == pytest.approx(np.mean((means - 3) ** 2))
    assert table["scenario"].tolist() == ["clean", "x1_shift"]


def test_options_reach_fit(calls):
    simulate("clean", "lasso", replicates=1, criterion="gcv", solver="mm")
    assert [(call["loss"], call.get("leverage")) for call in calls] == [
        ("robust", None),
        ("huber", True),
        ("squared", None),
    ]
    assert {(call["criterion"], call["solver"], call["subject"]) for call in calls} == {("gcv", "mm", "subject")}


def test_trouble_is_counted_and_announced(calls):
    with pytest.warns(FitWarning, match="Of 6 fits, 2 failed and 2 did not converge. singular"):
        table = simulate("clean", ["scad", "hard", "mcp"], "default", replicates=2)
    assert table[["failed", "not_converged"]].to_numpy().tolist() == [[0, 0], [2, 0], [0, 2]]
    with pytest.raises(InputError, match=r"Every fit failed\. singular"):
        simulate("clean", "hard", replicates=2)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"scenarios": "claen"}, "Did you mean 'clean'"),
        ({"methods": "hubert"}, "Did you mean 'huber'"),
        ({"penalties": []}, "penalties is empty"),
        ({"replicates": 0}, "replicates must be"),
        ({"subjects": 1}, "subjects must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options(option, message):
    with pytest.raises(InputError, match=message):
        simulate(**option)


def test_real_fits_resist_bad_leverage_and_agree_for_any_n_jobs():
    pytest.importorskip("steadyfit.api")
    study = {"scenarios": "bad_leverage", "penalties": "scad", "methods": ["default", "classical"]}
    table = simulate(**study, replicates=4)
    default, classical = table["model_error"]
    assert default < 0.05
    assert classical > 5
    pd.testing.assert_frame_equal(simulate(**study, replicates=4, n_jobs=2), table, check_exact=True)
