"""What the robust default costs on clean data, and what it withstands.

Simulated data follow the standard design: 200 rows, which are independent or 50 subjects' four visits.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import steadyfit as sf
from benchmarks.validation.findings import NOMINAL_COVERAGE, Finding, Target, mean_of, ratio_of, worst_of
from benchmarks.validation.trials import (
    Runner,
    fit_replicate,
    generator,
    share_covered,
    slope_error,
    true_slopes,
    with_true_columns,
)
from steadyfit.simulation import SCENARIOS, Replicate
from steadyfit.simulation.designs import Errors
from steadyfit.simulation.scenarios import Scenario
from steadyfit.support.arrays import Flags

DEPENDENCE = {"independent rows": Errors("independence"), "subjects": Errors()}
INDEPENDENT = Scenario("Clean, independent rows", errors=Errors("independence"))
CAR_FORMULA = "mpg ~ cylinders + displacement + horsepower + weight + acceleration + origin"
CAR_CHOICES = 20
FEW_FLAGGED = Target(high=0.01)


def clean_trial(scenario: Scenario, seed: int, number: int) -> dict[str, float]:
    replicate = scenario.draw(seed, number)
    fit, known = fit_replicate(replicate), with_true_columns(replicate)
    return {
        "default": slope_error(fit_replicate(known), replicate),
        "classical": slope_error(fit_replicate(known, loss="squared", penalty=None), replicate),
        "flagged": fit.diagnostics()["outlier"].mean(),
        "covered": share_covered(fit, true_slopes(replicate)),
    }


def check_clean(runner: Runner) -> Iterator[Finding]:
    for label, errors in DEPENDENCE.items():
        trials = runner.repeat_for_coverage(partial(clean_trial, Scenario("Clean", errors=errors)))
        efficiency = f"Efficiency against least squares on the true columns, {label}"
        yield ratio_of(efficiency, trials["classical"], trials["default"], Target(low=0.95))
        yield mean_of(f"Rows flagged, {label}", trials["flagged"], FEW_FLAGGED)
        yield mean_of(f"Coverage, {label}", trials["covered"], NOMINAL_COVERAGE)


def contaminated_trial(scenario: Scenario, seed: int, number: int) -> dict[str, float]:
    replicate = scenario.draw(seed, number)
    return {"covered": share_covered(fit_replicate(replicate), true_slopes(replicate))}


def check_contaminated(runner: Runner) -> Iterator[Finding]:
    for label, errors in DEPENDENCE.items():
        for name in ("y_outliers", "bad_leverage"):
            scenario = replace(SCENARIOS[name], errors=errors)
            trials = runner.repeat_for_coverage(partial(contaminated_trial, scenario))
            yield mean_of(f"Coverage, {label}, {scenario.description}", trials["covered"], Target(low=0.92))


def car_trial(cars: pd.DataFrame, index: str | None, before: float, seed: int, number: int) -> dict[str, float]:
    data = cars.copy()
    data.loc[generator(seed, number).choice(len(cars), 4, replace=False), "weight"] *= 10
    return {"move": abs(sf.fit(CAR_FORMULA, data, index=index).coef["weight"] / before - 1)}


def check_cars(runner: Runner) -> Iterator[Finding]:
    cars = sf.load_example("auto_mpg")
    for label, index in [("no index", None), ("model year as index", "model_year")]:
        before = sf.fit(CAR_FORMULA, cars, index=index).coef["weight"]
        trials = runner.repeat(partial(car_trial, cars, index, before), CAR_CHOICES)
        yield worst_of(f"Auto MPG, four weights × 10: largest move of the effect, {label}", trials["move"], 0.05)


def _top_tenth(values: pd.Series) -> Flags:
    return (values > values.quantile(0.9)).to_numpy()


def heteroscedastic(seed: int, number: int) -> tuple[Replicate, Flags]:
    """The error's standard deviation is exp(x1 / 2)."""
    replicate = INDEPENDENT.draw(seed, number)
    data = replicate.data
    mean = data[replicate.columns] @ replicate.beta
    y = mean + (data["y"] - mean) * np.exp(data["x1"] / 2)
    return replace(replicate, data=data.assign(y=y)), _top_tenth(data["x1"])


def skewed(seed: int, number: int) -> tuple[Replicate, Flags]:
    """x1, the strongest covariate, is log-normal."""
    replicate = SCENARIOS["skewed"].draw(seed, number)
    return replicate, _top_tenth(replicate.data["x1"])


def rare_level(seed: int, number: int) -> tuple[Replicate, Flags]:
    """Five rows share a factor level that adds five standard deviations to y."""
    replicate = INDEPENDENT.draw(seed, number)
    rows = np.arange(len(replicate.data))
    rare = rows < 5
    data = replicate.data.assign(level=np.where(rare, "c", np.where(rows % 2, "a", "b")))
    data["y"] += 5 * rare
    return replace(replicate, data=data, formula=f"{replicate.formula} + level"), rare


def honest_trial(draw: Callable[[int, int], tuple[Replicate, Flags]], seed: int, number: int) -> dict[str, float]:
    replicate, unusual = draw(seed, number)
    flagged = fit_replicate(replicate).diagnostics()["outlier"]
    return {"all": flagged.mean(), "unusual": flagged[unusual].mean()}


def check_honest_rows(runner: Runner) -> Iterator[Finding]:
    for label, unusual, draw in [
        ("Error SD exp(x1 / 2)", "the noisiest tenth", heteroscedastic),
        ("Log-normal covariate", "its top tenth", skewed),
        ("A level of five rows, 5 SD away", "that level", rare_level),
    ]:
        trials = runner.repeat(partial(honest_trial, draw))
        yield mean_of(f"{label}: rows flagged", trials["all"], FEW_FLAGGED)
        yield mean_of(f"{label}: rows flagged in {unusual}", trials["unusual"], Target(high=0.05))
