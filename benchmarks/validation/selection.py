"""Intervals after selection: whether every term's covers, and what that costs in width.

The covariates are normal with correlation 0.5^|j-k|, and a binary treatment `t` without effect depends on the first
four. Those four have weak effects, and the others' are strong, weak or zero. Subjects have four visits. With an
index, the effect of x6 varies with it, and the other terms are judged by their average effect. With outliers, 5% of
the responses are grossly wrong.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import steadyfit as sf
from benchmarks.validation.findings import Finding, Target, mean_of, ratio_of
from benchmarks.validation.trials import Runner, generator
from steadyfit.simulation.designs import NormalCovariates

EFFECTS = np.array([0.13, 0.13, 0.13, 0.13, 0.0, 1.0, 0.0, 0.25, 0.0, 0.0, 0.5, 0.0])
VISITS = 4
# Effects on the link's scale that are as hard to detect as the Gaussian ones.
UNITS = {"gaussian": 1.0, "binomial": 1.0, "poisson": 0.4}


class Setting(NamedTuple):
    family: str = "gaussian"
    subjects: bool = False
    outliers: bool = False
    index: bool = False
    wide: bool = False  # Twice as many columns as rows.

    def __str__(self) -> str:
        return ", ".join([self.family, *(name for name in self._fields[1:] if getattr(self, name))])

    @property
    def n_rows(self) -> int:
        return 300 if self.wide else 800 if self.index or self.family == "binomial" else 300


VARIANTS = [{}, {"subjects": True, "outliers": True}, {"index": True}, {"wide": True}]
SETTINGS = [
    *(Setting(family, **variant) for variant in VARIANTS for family in UNITS),
    Setting(outliers=True),
    Setting(subjects=True),
    Setting(subjects=True, outliers=True, index=True),
    Setting(subjects=True, outliers=True, wide=True),
]


def draw(setting: Setting, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series, dict[str, Any]]:
    """The data, the true effects of the first columns and of the treatment, and the options of the fit."""
    n, beta = setting.n_rows, EFFECTS * UNITS[setting.family]
    x, u = NormalCovariates().draw(rng, n, 2 * n if setting.wide else len(beta)), rng.random(n)
    data = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])])
    truth = pd.Series([*beta, 0.0], index=[*data.columns[: len(beta)], "t"])
    data["t"] = 1.0 * (0.7 * x[:, :4].sum(axis=1) + rng.normal(size=n) > 0)
    eta, noise, options = x[:, : len(beta)] @ beta, rng.normal(size=n), dict[str, Any](family=setting.family)
    if setting.index:
        wave = np.sin(2 * np.pi * u)
        eta += beta[5] * (wave - wave.mean()) * x[:, 5]
        data["u"], options["index"] = u, "u"
    if setting.subjects:
        data["id"], options["subject"] = np.arange(n) // VISITS, "id"
        noise = (noise + np.repeat(rng.normal(size=n // VISITS), VISITS)) / np.sqrt(2)
    y = _response(setting.family, eta, noise)
    if setting.outliers:
        y = _spoiled(setting.family, y, eta, rng.random(n) < 0.05)
    return data.assign(y=y), truth, options


def _response(family: str, eta: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The noise sets each response's quantile, so that correlation leaves the marginal model exact."""
    from scipy import stats

    if family == "binomial":
        return 1.0 * (special.ndtr(noise) < special.expit(eta))
    return eta + noise if family == "gaussian" else stats.poisson.ppf(special.ndtr(noise), np.exp(1 + eta))


def _spoiled(family: str, y: np.ndarray, eta: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A wrong label is a gross error only where the right one is nearly sure, so only those are spoiled."""
    if family == "binomial":
        return np.where(rows & (np.abs(eta) > 3), 1.0 * (eta < 0), y)
    return y + rows * (10.0 if family == "gaussian" else 60.0)


def _width(table: pd.DataFrame) -> pd.Series:
    return table["ci_high"] - table["ci_low"]


def trial(setting: Setting, seed: int, number: int) -> dict[str, float]:
    data, truth, options = draw(setting, generator(seed, number))
    table = sf.fit("y ~ .", data, **options).table(terms=truth.index).loc[truth.index]
    # The oracle knows the terms that matter, and is compared on those and on the treatment.
    known = truth.index[(truth != 0) | (truth.index == "t")] if setting.wide else truth.index
    rival = sf.fit("y ~ " + " + ".join(known), data, penalty=None, **options).table().loc[known]
    covered = truth.between(table["ci_low"], table["ci_high"]).astype(float)
    return covered.to_dict() | {
        "width": float((_width(table)[known] / _width(rival)).mean()),
        "treatment_width": _width(table)["t"],
        "rival_width": _width(rival)["t"],
    }


def check_setting(runner: Runner, setting: Setting) -> Iterator[Finding]:
    results = runner.repeat(partial(trial, setting))
    covered = results.loc[:, :"t"]
    target = Target(0.9) if setting.wide else Target(0.92, 0.98)
    rates = covered.mean()
    yield mean_of(f"{setting}: coverage of all terms", covered.mean(axis=1), target)
    yield mean_of(f"{setting}: lowest coverage, {rates.idxmin()}", covered[rates.idxmin()], target)
    yield mean_of(f"{setting}: highest coverage, {rates.idxmax()}", covered[rates.idxmax()], target)
    rival, limit = ("oracle", Target(high=1.3)) if setting.wide else ("full model", Target(high=1.05))
    yield mean_of(f"{setting}: width over the {rival}'s", results["width"], limit, "")
    if setting.wide:
        yield ratio_of(f"{setting}: the treatment's", results["treatment_width"], results["rival_width"], limit, "")


def check_selection(runner: Runner) -> Iterator[Finding]:
    for setting in SETTINGS:
        yield from check_setting(runner, setting)
