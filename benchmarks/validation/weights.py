"""The coverage of intervals under sampling weights, dropout, clusters, serial correlation and few subjects."""

from collections.abc import Callable, Collection, Iterator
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
    if family == "negative_binomial":
        return 1.0 * rng.poisson(rng.gamma(4, 0.5, (shape[0], 1)) * rng.gamma(3, 1 / 3, shape)), np.log(2)
    if family == "gamma":
        return rng.gamma(4, 0.5, (shape[0], 1)) * rng.gamma(4, 0.25, shape), np.log(2)
    return rng.normal(size=(shape[0], 1)) + rng.normal(size=shape), 0.0


def survey(family: str, rng: np.random.Generator) -> Study:
    responses, intercept = _responses(rng, family, (80, 60))
    data = _long(responses)
    chance = np.where(data["y"] > (0 if family in ("gaussian", "binomial") else 2), 0.5, 0.15)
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
    if family == "negative_binomial":
        return stats.nbinom.ppf(stats.norm.cdf(values), 2, 0.4), np.log(3)
    if family == "gamma":
        return stats.gamma.ppf(stats.norm.cdf(values), 3), np.log(3)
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


def series(alpha: float, share: float, family: str, rng: np.random.Generator) -> Study:
    """`share` of the errors' variance is AR(1), and the rest is independent."""
    y, intercept = _from_normal(
        family, np.sqrt(share) * _ar1(rng, alpha, 400) + np.sqrt(1 - share) * rng.normal(size=400)
    )
    data = pd.DataFrame({"t": np.arange(400), "x": _ar1(rng, 0.8, 400), "y": y})
    return Study("y ~ x", data, {"family": family, "subject": None, "time": "t"}, {"Intercept": intercept, "x": 0.0})


def step(rng: np.random.Generator) -> Study:
    """Few blocks of time lie on either side of the step. The intercept is the level before it."""
    time = np.arange(100)
    data = pd.DataFrame({"t": time, "after": 1.0 * (time >= rng.integers(20, 81)), "y": _ar1(rng, 0.6, 100)})
    return Study("y ~ after", data, {"subject": None, "time": "t"}, {"Intercept": 0.0, "after": 0.0})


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


Draw = Callable[[np.random.Generator], Study]
FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial", "gamma")


class Design(NamedTuple):
    label: str
    draws: dict[str, Draw]  # By family.


def _for_every_family(label: str, draw: Callable[..., Study]) -> Design:
    return Design(label, {family: partial(draw, family) for family in FAMILIES})


DESIGNS = {
    "survey": _for_every_family("Oversampled cases", survey),
    "known_chances": _for_every_family("Inverse chances of staying", known_chances),
    "estimated_chances": _for_every_family("Estimated chances of staying", estimated_chances),
    "centres": _for_every_family("Patients within 30 centres", centres),
    "series": _for_every_family("One series", partial(series, 0.7, 1.0)),
    "long_memory": Design(
        "One series with a long memory behind noise", {"gaussian": partial(series, 0.9, 0.4, "gaussian")}
    ),
    "step": Design("One series of 100 with a step", {"gaussian": step}),
    # These rest on the restricted likelihood, which is for Gaussian responses.
    "scheduled": Design("Those who do badly leave, scheduled visits", {"gaussian": partial(leaving, 0.0)}),
    "irregular": Design("Those who do badly leave, irregular visits", {"gaussian": partial(leaving, 0.9)}),
    "few_subjects": Design("Unstructured, 30 subjects x 12 visits", {"gaussian": few_subjects}),
}


def coverage_trial(draw: Draw, loss: str, spoiled: float, seed: int, number: int) -> dict[str, float]:
    rng = generator(seed, number)
    formula, data, options, truth = draw(rng)
    data = data.assign(y=data["y"] + (rng.random(len(data)) < spoiled) * np.round(15 * data["y"].std()))
    fit = sf.fit(formula, data, loss=loss, penalty=None, **{"subject": "id"} | options)
    return {"covered": share_covered(fit, pd.Series(truth))}


def check_weights(
    runner: Runner, designs: Collection[str] = tuple(DESIGNS), families: Collection[str] = FAMILIES
) -> Iterator[Finding]:
    settings = [("classical", "squared", 0.0), ("default", "robust", 0.0), ("default, 5% outliers", "robust", 0.05)]
    for label, draws in (design for name, design in DESIGNS.items() if name in designs):
        for family in (family for family in draws if family in families):
            # A binary response has no value that could be a gross error.
            for name, loss, spoiled in settings[: 2 if family == "binomial" else 3]:
                trials = runner.repeat_for_coverage(partial(coverage_trial, draws[family], loss, spoiled))
                yield mean_of(f"{label}, {family}: {name}", trials["covered"], SPOILED if spoiled else CLEAN)
