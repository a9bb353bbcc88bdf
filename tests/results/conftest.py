import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import steadyfit as sf

AWKWARD = "<b>$a_1$ & [x](y)|50%"


def make_table():
    generator, n = np.random.default_rng(3), 240
    table = pd.DataFrame(generator.normal(size=(n, 3)), columns=["x", "z", "noise"])
    table["u"] = generator.uniform(0, 1, n)
    table["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta((700 * table["u"]).round(), unit="D")
    table["zoned"] = table["day"].dt.tz_localize("Asia/Shanghai")
    table["elapsed"] = table["day"] - pd.Timestamp("2021-01-01")
    table["site"] = pd.cut(table["u"], 3, labels=["北京", "$b$", "_c"])
    table["group"] = generator.choice(["a", "b", "c"], n)
    table["id"], table["visit"] = [f"s{row // 4}" for row in range(n)], np.arange(n) % 4
    table["y"] = 1 + 4 * table["u"] * table["x"] + 2 * table["z"] + generator.normal(0, 0.4, n)
    table["sick"] = np.where(2 * table["z"] + generator.logistic(size=n) > 0, "yes", "no")
    table["count"] = generator.poisson(np.exp(1 + 0.5 * table["z"]))
    table.loc[[5, 50, 100], "y"] += [25, -30, 40]
    table.loc[7, "noise"] = np.nan
    table[["体重", "年龄", AWKWARD, "_red\x1b[31m"]] = table[["y", "x", "z", "noise"]]
    table.index = [f"row{row}" for row in range(n)]
    return table


MODELS = {
    "plain": ("y ~ x + z + noise + group", {}),
    "spline": ("y ~ x + z + noise", {"index": "u"}),
    "taylor": ("y ~ x + z", {"index": "u", "basis": "taylor"}),
    "dates": ("y ~ x + z", {"index": "day"}),
    "zoned": ("y ~ x + z", {"index": "zoned"}),
    "elapsed": ("y ~ x + z", {"index": "elapsed"}),
    "levels": ("y ~ x + z", {"index": "site"}),
    "subjects": ("y ~ x + z", {"subject": "id", "time": "visit", "correlation": "unstructured"}),
    "binomial": ("sick ~ x + z", {"family": "binomial"}),
    "poisson": ("count ~ x + z", {"family": "poisson", "lam": 0.05}),
    "classical": ("y ~ x + z + group", {"loss": "squared", "penalty": None}),
    "empty": ("y ~ group", {}),
    "awkward": (f"体重 ~ 年龄 + `{AWKWARD}` + `_red\x1b[31m`", {"index": "site", "subject": "id"}),
}


@pytest.fixture(scope="session")
def table():
    return make_table()


@pytest.fixture(scope="session")
def awkward_name():
    return AWKWARD


@pytest.fixture(scope="session")
def fitted(table):
    """The model of that name, fitted once."""

    @cache
    def fit(name):
        formula, options = MODELS[name]
        with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
            return sf.fit(formula, table, **options)

    return fit


@pytest.fixture(params=MODELS)
def any_fit(request, fitted):
    return fitted(request.param)
