"""Varying coefficients: labels, bands and the constancy test.

There are 500 independent rows, an index u that is uniform on (0, 1), and 20 normal covariates with correlation
0.5^|j-k|. The effects are sqrt(2) sin(2 pi u), 3 u^2, 1, -1 and 16 zeros; the errors have unit scale.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import steadyfit as sf
from benchmarks.validation.findings import Finding, Target, mean_of
from benchmarks.validation.trials import Runner, generator
from steadyfit.simulation.contaminations import Contamination, ShiftedCovariates, ShiftedResponses
from steadyfit.simulation.designs import NormalCovariates

N_ROWS = 500
COLUMNS = [f"x{number}" for number in range(1, 21)]
CURVES = {"x1": lambda u: np.sqrt(2) * np.sin(2 * np.pi * u), "x2": lambda u: 3 * u**2}
CONSTANTS = {"x3": 1.0, "x4": -1.0}
STRUCTURE = (
    dict.fromkeys(COLUMNS, "zero")
    | dict.fromkeys(CURVES, "varying")
    | dict.fromkeys(["Intercept", *CONSTANTS], "constant")
)


def fit_varying(seed: int, number: int, df: float | None = None, contamination: Contamination | None = None) -> sf.Fit:
    rng = generator(seed, number)
    x, u = NormalCovariates().draw(rng, N_ROWS, len(COLUMNS)), rng.random(N_ROWS)
    effects = {name: curve(u) for name, curve in CURVES.items()} | CONSTANTS
    y = rng.standard_normal(N_ROWS) if df is None else rng.standard_t(df, N_ROWS)
    y += sum(effect * x[:, COLUMNS.index(name)] for name, effect in effects.items())
    if contamination is not None:
        contamination(rng, x, y, np.arange(N_ROWS))
    return sf.fit("y ~ .", pd.DataFrame(x, columns=COLUMNS).assign(y=y, u=u), index="u")


def clean_trial(seed: int, number: int) -> dict[str, float]:
    fit = fit_varying(seed, number)
    curves, pointwise, simultaneous = fit.curves(), [], []
    for name, function in CURVES.items():
        curve = curves[curves["term"] == name]
        truth = function(curve["index"])
        pointwise.append(truth.between(curve["ci_low"], curve["ci_high"]).mean())
        simultaneous.append(truth.between(curve["band_low"], curve["band_high"]).all())
    rejected = fit.tests()["p_constant"] < 0.05
    return {
        "right": fit.structure == STRUCTURE,
        "pointwise": np.mean(pointwise),
        "simultaneous": np.mean(simultaneous),
        "constant": rejected[list(CONSTANTS)].mean(),
        "zero": rejected[[name for name in COLUMNS if STRUCTURE[name] == "zero"]].mean(),
    }


def spoiled_trial(df: float | None, contamination: Contamination | None, seed: int, number: int) -> dict[str, float]:
    return {"right": fit_varying(seed, number, df, contamination).structure == STRUCTURE}


def check_varying(runner: Runner) -> Iterator[Finding]:
    clean = runner.repeat(clean_trial)
    yield mean_of("Whole structure right, clean", clean["right"], Target(low=0.95))
    for label, df, contamination in [
        ("t(3) errors", 3, None),
        ("10% of y +10", None, ShiftedResponses(0.1)),
        ("10% bad leverage rows", None, ShiftedCovariates(0.1)),
    ]:
        trials = runner.repeat(partial(spoiled_trial, df, contamination))
        yield mean_of(f"Whole structure right, {label}", trials["right"], Target(low=0.9))
    for band in ("pointwise", "simultaneous"):
        yield mean_of(f"Coverage of {band} 95% bands", clean[band], Target(0.92, 0.98))
    for null in ("constant", "zero"):
        yield mean_of(f"5% constancy test rejects a {null} effect", clean[null], Target(0.03, 0.08))
