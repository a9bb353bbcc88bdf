"""Repeat a seeded trial, and the measurements that several checks take of a fit."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import steadyfit as sf
from steadyfit.simulation import Replicate
from steadyfit.simulation.measures import model_error
from steadyfit.support.parallel import run_tasks

# A trial takes the seed and the replicate's number, and returns its measurements by name.
Trial = Callable[[int, int], Mapping[str, float]]

# A coverage target is only four points wide, so it needs a smaller Monte Carlo error than the others.
COVERAGE_MULTIPLE = 4


@dataclass
class Runner:
    replicates: int
    seed: int
    n_jobs: int
    failures: list[str] = field(default_factory=list)

    def repeat(self, trial: Trial, count: int | None = None) -> pd.DataFrame:
        """One row for each replicate. One that raises an error has no row, and is added to `failures`."""
        task = partial(_attempt, trial, self.seed)
        results = run_tasks(task, range(count or self.replicates), n_jobs=self.n_jobs, label="Fitting")
        self.failures += [result for result in results if isinstance(result, str)]
        rows = [result for result in results if not isinstance(result, str)]
        if not rows:
            raise RuntimeError(f"Every replicate failed. {self.failures[-1]}")
        return pd.DataFrame(rows)

    def repeat_for_coverage(self, trial: Trial) -> pd.DataFrame:
        return self.repeat(trial, COVERAGE_MULTIPLE * self.replicates)


def _attempt(trial: Trial, seed: int, number: int) -> Mapping[str, float] | str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sf.FitWarning)
            return trial(seed, number)
    except (ValueError, ArithmeticError, RuntimeError) as error:
        return f"Replicate {number}: {error}"


def generator(seed: int, number: int) -> np.random.Generator:
    """A stream apart from the one that `Scenario.draw` uses for the same replicate."""
    return np.random.default_rng([seed, number, 1])


def fit_replicate(replicate: Replicate, **options: Any) -> sf.Fit:
    return sf.fit(replicate.formula, replicate.data, **replicate.arguments | options)


def true_slopes(replicate: Replicate) -> pd.Series:
    """The slopes that are not zero, by column."""
    return pd.Series(replicate.beta, index=replicate.columns)[replicate.beta != 0]


def with_true_columns(replicate: Replicate) -> Replicate:
    return replace(replicate, formula="y ~ " + " + ".join(true_slopes(replicate).index))


def slope_error(fit: sf.Fit, replicate: Replicate) -> float:
    slopes = fit.coef.reindex(replicate.columns, fill_value=0.0).to_numpy()
    return model_error(slopes, replicate.beta, replicate.second_moment)


def share_covered(fit: sf.Fit, truth: pd.Series) -> float:
    """The share of these coefficients inside their 95% intervals. A dropped term counts as not covered."""
    table = fit.table().loc[truth.index]
    return float(truth.between(table["ci_low"], table["ci_high"]).mean())
