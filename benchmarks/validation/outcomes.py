"""Trials, proportions, amounts, the negative binomial and other links: bias, coverage and resistance to gross errors.

There are 600 independent rows with eight covariates, of which three matter. A gross error is a wrong response in 5% of
the rows: an amount or a count about 20 times too large, or all events where few were expected.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import steadyfit as sf
from benchmarks.validation.findings import NOMINAL_COVERAGE, Finding, Target, mean_of, ratio_of
from benchmarks.validation.trials import Runner, generator, share_covered
from steadyfit.support.arrays import Floats

N_ROWS = 600
N_WRONG = 30
TRIALS = 12
SLOPES = pd.Series([0.45, 0.3, 0, 0, -0.4, 0, 0, 0], index=[f"x{number}" for number in range(8)])
FORMULA = "y ~ " + " + ".join(SLOPES.index)


@dataclass(frozen=True)
class Outcome:
    options: dict[str, Any]
    sample: Callable[[np.random.Generator, Floats], Floats]  # From the covariates' part of the predictor.
    ceiling: float | None = None  # The largest possible response.

    def draw(self, seed: int, number: int, spoiled: bool) -> pd.DataFrame:
        rng = generator(seed, number)
        data = pd.DataFrame(rng.normal(size=(N_ROWS, len(SLOPES))), columns=SLOPES.index)
        eta = data.to_numpy() @ SLOPES.to_numpy()
        y = self.sample(rng, eta).astype(float)
        if spoiled and self.ceiling is None:
            y[:N_WRONG] = 20 * (np.abs(y[:N_WRONG]) + 1)
        elif spoiled:
            y[np.argsort(eta)[: 4 * N_WRONG : 4]] = self.ceiling
        return data.assign(y=y, n=TRIALS)


def _proportions(rng: np.random.Generator, eta: Floats) -> Floats:
    return rng.beta(15 * special.expit(eta - 0.5), 15 * special.expit(0.5 - eta))


EVENTS = {"family": "binomial", "trials": "n"}
OUTCOMES = {
    "Trials": Outcome(EVENTS, lambda rng, eta: rng.binomial(TRIALS, special.expit(eta - 0.5)), TRIALS),
    "Trials, probit": Outcome(
        EVENTS | {"link": "probit"}, lambda rng, eta: rng.binomial(TRIALS, special.ndtr(eta - 0.5)), TRIALS
    ),
    "Proportions": Outcome({"family": "binomial"}, _proportions, 1.0),
    "Gamma": Outcome({"family": "gamma"}, lambda rng, eta: rng.gamma(2, np.exp(1 + eta) / 2)),
    "Negative binomial": Outcome(
        {"family": "negative_binomial"}, lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta)))
    ),
    # A Poisson number of exponential claims, so that some amounts are zero.
    "Poisson amounts": Outcome({"family": "poisson"}, lambda rng, eta: rng.gamma(rng.poisson(np.exp(1 + eta)))),
    "Gaussian, log": Outcome({"link": "log"}, lambda rng, eta: rng.normal(np.exp(1 + eta))),
}


def clean_trial(name: str, seed: int, number: int) -> dict[str, float]:
    outcome, truth = OUTCOMES[name], SLOPES[SLOPES != 0]
    fit = sf.fit(FORMULA, outcome.draw(seed, number, spoiled=False), **outcome.options)
    return {"covered": share_covered(fit, truth), **(fit.coef[truth.index] / truth - 1)}


def spoiled_trial(name: str, seed: int, number: int) -> dict[str, float]:
    """The covariates are independent with variance one, so the model error is the slopes' squared error."""
    outcome = OUTCOMES[name]
    data = outcome.draw(seed, number, spoiled=True)
    fits = {loss: sf.fit(FORMULA, data, loss=loss, **outcome.options) for loss in ("robust", "squared")}
    return {loss: float(((fit.coef[SLOPES.index] - SLOPES) ** 2).sum()) for loss, fit in fits.items()}


def check_outcomes(runner: Runner) -> Iterator[Finding]:
    for name in OUTCOMES:
        clean = runner.repeat_for_coverage(partial(clean_trial, name))
        worst = clean.drop(columns="covered").mean().abs().idxmax()
        yield mean_of(f"{name}: bias of the worst slope", clean[worst], Target(-0.03, 0.03))
        yield mean_of(f"{name}: coverage", clean["covered"], NOMINAL_COVERAGE)
        spoiled = runner.repeat(partial(spoiled_trial, name))
        comparison = f"{name}: model error over the classical fit's, 5% gross errors"
        yield ratio_of(comparison, spoiled["robust"], spoiled["squared"], Target(high=0.333), "")
