"""Simulated tables, and the models that awkward data are tried on."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steadyfit as sf

FORMULA = "y ~ a + b + c"
LAYOUTS = {"rows": {}, "index": {"index": "u"}, "subject": {"subject": "id"}, "both": {"index": "u", "subject": "id"}}
MODELS = {
    **{f"default-{name}": roles for name, roles in LAYOUTS.items()},
    **{
        f"{loss}-{name}": {"loss": loss} | LAYOUTS[name]
        for loss in ("squared", "huber", "tukey", "lad")
        for name in ("rows", "both")
    },
    **{
        f"{family}-{loss}-{name}": {"family": family, "loss": loss} | LAYOUTS[name]
        for family in ("binomial", "poisson")
        for loss, name in [("robust", "rows"), ("robust", "both"), ("squared", "subject"), ("huber", "index")]
    },
}
GAUSSIAN_MODELS = {name: model for name, model in MODELS.items() if "family" not in model}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS.keys())
each_gaussian_model = pytest.mark.parametrize("model", GAUSSIAN_MODELS.values(), ids=GAUSSIAN_MODELS.keys())
each_family = pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])


def visits(family="gaussian", subjects=50, each=4, seed=0, wave=0.0, **_):
    """`a` and `b` matter and `c` does not. With a `wave`, the effect of `a` varies with `u`."""
    rng, n = np.random.default_rng(seed), subjects * each
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    data["id"], data["t"] = np.divmod(np.arange(n), each)
    data["u"], data["w"], data["o"] = rng.random(n), rng.uniform(0.5, 2, n), rng.normal(0, 0.3, n)
    data["g"] = rng.choice(list("pqr"), n)
    signal = (1.5 + wave * np.sin(2 * np.pi * data["u"])) * data["a"] - data["b"]
    shared = np.repeat(rng.normal(size=subjects), each)
    if family == "binomial":
        return data.assign(y=1.0 * (signal + 0.5 * shared > rng.logistic(size=n)))
    if family == "poisson":
        return data.assign(y=1.0 * rng.poisson(np.exp(1 + 0.4 * signal + 0.2 * shared)))
    return data.assign(y=2 + signal + 0.7 * (shared + rng.normal(size=n)))


def quiet_fit(*arguments, **options):
    """A fit whose warnings are read from `Fit.warnings`, or are beside the point."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        return sf.fit(*arguments, **options)


def shared_table(name):
    file = Path(__file__).parents[3] / "shared" / "data" / name
    if not file.exists():
        pytest.skip(f"{name} is not distributed with the package; it is read from ../shared/data")
    return pd.read_csv(file)
