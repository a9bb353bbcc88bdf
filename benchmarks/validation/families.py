"""Binary and count outcomes: bias, coverage and resistance to bad leverage rows.

There are 600 rows, which are independent or 150 subjects' four visits. The standard design's normal errors become
the outcome through its quantile function, so visits are correlated and the marginal slopes are exactly the true ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special, stats

from benchmarks.validation.default import DEPENDENCE
from benchmarks.validation.findings import NOMINAL_COVERAGE, Finding, Target, mean_of, ratio_of
from benchmarks.validation.trials import Runner, fit_replicate, share_covered, slope_error, true_slopes
from steadyfit.simulation import Replicate
from steadyfit.simulation.contaminations import ShiftedCovariates
from steadyfit.simulation.scenarios import Scenario
from steadyfit.support.arrays import Floats

SUBJECTS = 150
COUNT_INTERCEPT = 1.0
NEGATIVE_BINOMIAL_SIZE = 2  # The variance is mu + mu^2 / 2.


def binary(probability: Floats, eta: Floats) -> Floats:
    return (probability > special.expit(-eta)).astype(float)


def poisson(probability: Floats, eta: Floats) -> Floats:
    return stats.poisson.ppf(probability, np.exp(COUNT_INTERCEPT + eta))


def negative_binomial(probability: Floats, eta: Floats) -> Floats:
    size = NEGATIVE_BINOMIAL_SIZE
    return stats.nbinom.ppf(probability, size, size / (size + np.exp(COUNT_INTERCEPT + eta)))


@dataclass(frozen=True)
class Outcome:
    family: str
    beta: tuple[float, ...]
    quantile: Callable[[Floats, Floats], Floats]

    def draw(self, scenario: Scenario, seed: int, number: int) -> Replicate:
        replicate = replace(scenario, beta=self.beta).draw(seed, number, subjects=SUBJECTS)
        eta = replicate.clean[replicate.columns].to_numpy() @ replicate.beta
        y = self.quantile(special.ndtr(replicate.clean["y"].to_numpy() - eta), eta)
        arguments = replicate.arguments | {"family": self.family}
        return replace(replicate, data=replicate.data.assign(y=y), arguments=arguments)


COUNT_SLOPES = (0.45, 0.225, 0, 0, 0.3, 0, 0, 0)
OUTCOMES = {
    "Binary": Outcome("binomial", (1.2, 0.6, 0, 0, 0.8, 0, 0, 0), binary),
    "Poisson": Outcome("poisson", COUNT_SLOPES, poisson),
    "Negative binomial": Outcome("poisson", COUNT_SLOPES, negative_binomial),
}


def clean_trial(outcome: Outcome, scenario: Scenario, seed: int, number: int) -> dict[str, float]:
    replicate = outcome.draw(scenario, seed, number)
    fit, truth = fit_replicate(replicate), true_slopes(replicate)
    return {"covered": share_covered(fit, truth), **(fit.coef[truth.index] / truth - 1)}


def leverage_trial(outcome: Outcome, scenario: Scenario, seed: int, number: int) -> dict[str, float]:
    replicate = outcome.draw(replace(scenario, contamination=ShiftedCovariates(0.05)), seed, number)
    return {loss: slope_error(fit_replicate(replicate, loss=loss), replicate) for loss in ("robust", "squared")}


def check_families(runner: Runner) -> Iterator[Finding]:
    for name, outcome in OUTCOMES.items():
        for dependence, errors in DEPENDENCE.items():
            label, scenario = f"{name}, {dependence}", Scenario("Clean", errors=errors)
            clean = runner.repeat_for_coverage(partial(clean_trial, outcome, scenario))
            worst = clean.drop(columns="covered").mean().abs().idxmax()
            yield mean_of(f"{label}: bias of the worst slope", clean[worst], Target(-0.03, 0.03))
            yield mean_of(f"{label}: coverage", clean["covered"], NOMINAL_COVERAGE)
            spoiled = runner.repeat(partial(leverage_trial, outcome, scenario))
            comparison = f"{label}: model error over the classical fit's, 5% bad leverage rows"
            yield ratio_of(comparison, spoiled["robust"], spoiled["squared"], Target(high=0.333), "")
