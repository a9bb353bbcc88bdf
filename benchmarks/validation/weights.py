"""The coverage of intervals under sampling weights, dropout, clusters, serial correlation and few subjects."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import steadyfit as sf
from benchmarks.validation.findings import Finding, Target, mean_of
from benchmarks.validation.trials import Runner, generator, share_covered

CLEAN, SPOILED = Target(0.92, 0.98), Target(low=0.9)


class Study(NamedTuple):
    formula: str
    data: pd.DataFrame
    options: dict[str, Any]
    truth: dict[str, float]


def _long(responses: np.ndarray) -> pd.DataFrame:
    subject, time = np.divmod(np.arange(responses.size), responses.shape[1])
    return pd.DataFrame({"id": subject, "t": time, "y": responses.ravel()})


def _those_who_stay(rng: np.random.Generator, responses: np.ndarray, chances: np.ndarray) -> pd.DataFrame:
    """`chances` are those of coming back after each visit but the last. `w` is the inverse chance of being there."""
    chances = np.column_stack((np.ones(len(chances)), chances))
    seen = np.cumprod(rng.random(chances.shape) < chances, axis=1).ravel() == 1
    return _long(responses).assign(w=1 / np.cumprod(chances, axis=1).ravel())[seen]


def _responses(rng: np.random.Generator, family: str, shape: tuple[int, int]) -> tuple[np.ndarray, float]:
    """With a lasting level for each subject and no trend, and the intercept of their mean."""
    if family == "binomial":
        return 1.0 * (rng.random(shape) < rng.beta(2, 6, (shape[0], 1))), np.log(1 / 3)
    if family == "poisson":
        return 1.0 * rng.poisson(rng.gamma(4, 0.5, (shape[0], 1)), shape), np.log(2)
    return rng.normal(size=(shape[0], 1)) + rng.normal(size=shape), 0.0


def survey(family: str, rng: np.random.Generator) -> Study:
    responses, intercept = _responses(rng, family, (80, 60))
    data = _long(responses)
    chance = np.where(data["y"] > {"poisson": 2}.get(family, 0), 0.5, 0.15)
    data = data.assign(w=1 / chance)[rng.random(len(data)) < chance]
    return Study("y ~ 1", data, {"family": family, "weights": "w"}, {"Intercept": intercept})


def known_chances(family: str, rng: np.random.Generator) -> Study:
    responses, _ = _responses(rng, family, (500, 4))
    last = (responses[:, :-1] - responses.mean()) / responses.std()
    data = _those_who_stay(rng, responses, 0.5 + 0.5 * expit(0.7 - 1.5 * last))
    return Study("y ~ t", data, {"family": family, "weights": "w"}, {"t": 0.0})


def estimated_chances(family: str, rng: np.random.Generator) -> Study:
    responses, _ = _responses(rng, family, (500, 4))
    last = (responses[:, :-1] - responses.mean()) / responses.std()
    data = _those_who_stay(rng, responses, expit(1.8 - 0.6 * last))
    return Study("y ~ t", data, {"family": family, "time": "t", "dropout": "ipw"}, {"t": 0.0})


def _from_normal(family: str, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Responses that depend on one another as these standard normal values do, and the intercept of their mean."""
    if family == "binomial":
        return 1.0 * (values > stats.norm.isf(0.4)), np.log(2 / 3)
    if family == "poisson":
        return stats.poisson.ppf(stats.norm.cdf(values), 3), np.log(3)
    return values, 0.0


def centres(family: str, rng: np.random.Generator) -> Study:
    """Whole centres are treated, and each numbers its own patients from zero."""
    centre, patient, _ = np.indices((30, 8, 3)).reshape(3, -1)
    normal = 0.4 * rng.normal(size=30)[centre] + 0.6 * rng.normal(size=(30, 8))[centre, patient]
    y, _ = _from_normal(family, normal + np.sqrt(0.48) * rng.normal(size=len(centre)))
    data = pd.DataFrame({"centre": centre, "id": patient, "arm": centre % 2, "y": y})
    return Study("y ~ arm", data, {"family": family, "cluster": "centre"}, {"arm": 0.0})


def _ar1(rng: np.random.Generator, alpha: float, count: int) -> np.ndarray:
    return lfilter([np.sqrt(1 - alpha**2)], [1, -alpha], rng.normal(size=count + 100))[100:]


def series(family: str, alpha: float, share: float, rng: np.random.Generator) -> Study:
    """`share` of the errors' variance is AR(1), and the rest is independent."""
    y, intercept = _from_normal(
        family, np.sqrt(share) * _ar1(rng, alpha, 400) + np.sqrt(1 - share) * rng.normal(size=400)
    )
    data = pd.DataFrame({"t": np.arange(400), "x": _ar1(rng, 0.8, 400), "y": y})
    return Study("y ~ x", data, {"family": family, "subject": None, "time": "t"}, {"Intercept": intercept, "x": 0.0})


def leaving(jitter: float, rng: np.random.Generator) -> Study:
    time = np.arange(5) + rng.uniform(0, jitter, (250, 5))
    responses = rng.normal(0, 3, (250, 1)) + rng.normal(0, 1.5, (250, 1)) * time + rng.normal(0, 2, time.shape)
    data = _those_who_stay(rng, responses, expit(2 - 0.35 * responses[:, :-1]))
    formula, term = ("y ~ t", "t") if jitter else ("y ~ C(t)", "C(t)[T.4]")
    data = data.assign(t=time.ravel()[data.index]) if jitter else data
    return Study(formula, data, {"time": "t", "correlation": "auto"}, {term: 0.0})


def few_subjects(rng: np.random.Generator) -> Study:
    data = _long(_responses(rng, "gaussian", (30, 12))[0]).assign(x=rng.normal(size=360), z=rng.normal(size=360))
    return Study("y ~ x + z", data, {"time": "t", "correlation": "unstructured"}, {"x": 0.0, "z": 0.0})


Design = Callable[[np.random.Generator], Study]
FAMILIES = ("gaussian", "binomial", "poisson")
DESIGNS: dict[str, Design] = {
    **{f"Oversampled cases, {family}": partial(survey, family) for family in FAMILIES},
    **{f"Inverse chances of staying, {family}": partial(known_chances, family) for family in FAMILIES},
    **{f"Estimated chances of staying, {family}": partial(estimated_chances, family) for family in FAMILIES},
    **{f"Patients within 30 centres, {family}": partial(centres, family) for family in FAMILIES},
    **{f"One series, {family}": partial(series, family, 0.7, 1.0) for family in FAMILIES},
    "One series with a long memory behind noise": partial(series, "gaussian", 0.9, 0.4),
    "Those who do badly leave, scheduled visits": partial(leaving, 0.0),
    "Those who do badly leave, irregular visits": partial(leaving, 0.9),
    "Unstructured, 30 subjects x 12 visits": few_subjects,
}


def coverage_trial(design: Design, loss: str, spoiled: float, seed: int, number: int) -> dict[str, float]:
    rng = generator(seed, number)
    formula, data, options, truth = design(rng)
    data = data.assign(y=data["y"] + (rng.random(len(data)) < spoiled) * np.round(15 * data["y"].std()))
    fit = sf.fit(formula, data, loss=loss, penalty=None, **{"subject": "id"} | options)
    return {"covered": share_covered(fit, pd.Series(truth))}


def check_weights(runner: Runner) -> Iterator[Finding]:
    for label, design in DESIGNS.items():
        settings = [("classical", "squared", 0.0), ("default", "robust", 0.0), ("default, 5% outliers", "robust", 0.05)]
        # A binary response has no value that could be a gross error.
        for name, loss, spoiled in settings[: 2 if "binomial" in label else 3]:
            trials = runner.repeat_for_coverage(partial(coverage_trial, design, loss, spoiled))
            yield mean_of(f"{label}: {name}", trials["covered"], SPOILED if spoiled else CLEAN)
