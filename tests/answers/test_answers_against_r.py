"""Means, effects, contrasts and QIC against the answers that references/make.R stored."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import realdata
from numpy.testing import assert_allclose

import steadyfit as sf

CASES = json.loads((Path(__file__).parent / "references/answers.json").read_text())["cases"]
CLASSICAL = {"loss": "squared", "penalty": None}
INDEPENDENT = {"correlation": "independence"}


def claims():
    data = realdata._load("MASS", "Insurance")
    ordered = {name: data[name].factorize()[0] + 1 for name in ("Group", "Age")}
    return data.assign(**ordered, log_holders=np.log(data["Holders"]))


# The formula, the data, the options and the covariance.
ANALYSES = {
    "chicks": ("weight ~ C(Diet) * Time", realdata.chick_weight, {"subject": "Chick", **INDEPENDENT}, "sandwich"),
    "lungs": (
        "outcome ~ treat * C(visit) + baseline + sex + age",
        realdata.respiratory,
        {"family": "binomial", "subject": ["center", "id"], **INDEPENDENT},
        "sandwich",
    ),
    "claims": (
        "Claims ~ C(District) + C(Group) + C(Age)",
        claims,
        {"family": "poisson", "offset": "log_holders"},
        "model",
    ),
    "herds": (
        "cbind(incidence, size - incidence) ~ C(period) + size",
        lambda: realdata._load("lme4", "cbpp"),
        {"family": "binomial"},
        "sandwich",
    ),
    "births": (
        "bwt ~ bs(age, df=4) + log(lwt) * smoke + C(race)",
        lambda: realdata._load("MASS", "birthwt").assign(w=lambda data: 1 + data["ftv"]),
        {"family": "gamma", "weights": "w", "weight_type": "sampling"},
        "sandwich",
    ),
    "looms": ("breaks ~ wool * tension", lambda: realdata._load("datasets", "warpbreaks"), {}, "model"),
}
QUESTIONS = {
    "chicks means": ("means", "Diet", {"at": {"Time": [10, 21]}}),
    "chicks effects": ("effect", "Diet", {"at": {"Time": [10, 21]}}),
    "chicks overall": ("effect", "C(Diet)", {}),
    "chicks slopes": ("effect", "Time", {"by": "Diet"}),
    "lungs means": ("means", "treat", {}),
    "lungs difference": ("effect", "treat", {}),
    "lungs by_visit": ("effect", "treat", {"by": "visit"}),
    "lungs ratio": ("effect", "treat", {"measure": "ratio"}),
    "lungs odds_ratio": ("effect", "treat", {"measure": "odds_ratio"}),
    "lungs baseline": ("effect", "baseline", {}),
    "lungs age": ("effect", "age", {}),
    "claims means": ("means", "Age", {}),
    "claims ratio": ("effect", "Age", {"measure": "ratio"}),
    "claims rates": ("means", "Age", {"at": {"District": 1, "Group": 2, "log_holders": 0}}),
    "herds means": ("means", "period", {}),
    "herds effects": ("effect", "period", {}),
    "births smoke": ("effect", "smoke", {}),
    "births weight": ("effect", "lwt", {}),
    "births age": ("effect", "age", {}),
    "births ages": ("effect", "age", {"levels": [20, 30]}),
    "births race": ("means", "race", {}),
    "looms means": ("means", "tension", {}),
    "looms effects": ("effect", "wool", {"by": "tension"}),
}


@cache
def fitted(name):
    formula, data, options, _ = ANALYSES[name]
    return sf.fit(formula, data(), **options, **CLASSICAL)


def assert_matches(table, expected):
    for column, values in expected.items():
        assert_allclose(table[column], values, rtol=1e-4, err_msg=column)


@pytest.mark.parametrize("case", QUESTIONS)
def test_means_and_effects_match_emmeans_and_marginaleffects(case, tmp_path):
    (name, question), (member, variable, options) = case.split(), QUESTIONS[case]
    _, data, _, covariance = ANALYSES[name]
    fitted(name).save(tmp_path / "model.json")
    for fit, rows in ((fitted(name), None), (sf.load(tmp_path / "model.json"), data())):
        assert_matches(
            getattr(fit, member)(variable, covariance=covariance, data=rows, **options), CASES[name][question]
        )


def test_contrasts_and_their_joint_tests():
    chicks, slopes = fitted("chicks"), [f"C(Diet)[T.{diet}]:Time" for diet in (2, 3, 4)]
    pairs = [{"C(Diet)[T.3]": 1, "C(Diet)[T.2]": -1}, {slopes[1]: 1, slopes[0]: -1}]
    assert_matches(chicks.contrast(pairs, "sandwich").drop("joint"), CASES["chicks"]["contrasts"])
    # The last contrast follows from the others, so it adds nothing to the test.
    joint = chicks.contrast([*({name: 1} for name in slopes), pairs[1]], "sandwich").loc["joint"]
    assert_matches(joint, CASES["chicks"]["joint"])
    joint = fitted("looms").contrast([{name: 1} for name in fitted("looms").coef.index[-2:]], "model").loc["joint"]
    assert_matches(joint, CASES["looms"]["joint"])


def test_r_squared_is_that_of_least_squares():
    assert fitted("looms").statistics()["r_squared"] == pytest.approx(CASES["looms"]["r_squared"], rel=1e-8)


@pytest.mark.parametrize("correlation", ["independence", "exchangeable"])
@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("dietox", "Weight ~ Time + Cu", {"subject": "Pig"}),
        ("ohio", "resp ~ age + smoke", {"subject": "id", "family": "binomial"}),
        ("epil", "y ~ trt + period", {"subject": "subject", "family": "poisson", "offset": "log_base"}),
    ],
)
def test_qic_matches_geepack(name, formula, options, correlation):
    fit = sf.fit(formula, getattr(realdata, name)(), correlation=correlation, **options, **CLASSICAL)
    assert_matches(fit.statistics(), CASES["qic"][correlation][name])
