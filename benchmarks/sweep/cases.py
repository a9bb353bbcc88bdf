"""A case is a shape of data and the options of one call. Its repr is enough to repeat it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

PENALTIES = ["scad", "lasso", "elastic_net", "adaptive_lasso", "mcp", "hard"]
FIXED_LOSSES = ["squared", "huber", "tukey", "lad", "quantile:0.8"]


@dataclass(frozen=True)
class Case:
    call: str  # "fit" or "path".
    rows: int
    columns: int
    active: int = 3
    options: dict[str, Any] = field(default_factory=dict)
    group_size: int = 1  # For `path`, the columns in a group. For `fit`, the levels of a factor, if above one.
    correlation: float = 0.3  # Between neighbouring columns.
    visits: int = 4
    outliers: float = 0.0
    seed: int = 0

    def frame(self) -> pd.DataFrame:
        """The covariates x0, x1, ..., the response y, and the columns that options may name."""
        rng, n = np.random.default_rng(self.seed), self.rows
        x = lfilter([np.sqrt(1 - self.correlation**2)], [1, -self.correlation], rng.normal(size=(n, self.columns)))
        slopes = np.zeros(self.columns)
        active = rng.permutation(self.columns)[: self.active]
        slopes[active] = rng.choice([-1, 1], len(active)) * rng.uniform(0.7, 2, len(active))
        subject, visit = np.divmod(np.arange(n), self.visits)
        u, level, offset = rng.uniform(size=n), rng.permutation(n) % self.group_size, rng.uniform(0, 0.5, n)
        signal = x @ slopes + 0.5 * (level % 2)
        if "index" in self.options:
            signal += 2 * np.sin(2 * np.pi * u) * x[:, 0]
        shared = 0.7 * rng.normal(size=n)[subject] * ("subject" in self.options)
        family = self.options.get("family", "gaussian")
        if family == "gaussian":
            y = signal + shared + rng.normal(size=n) + 15 * (rng.uniform(size=n) < self.outliers)
        else:
            eta = (signal + shared) / max(signal.std(), 1)
            y = rng.binomial(1, expit(1.5 * eta)) if family == "binomial" else rng.poisson(np.exp(0.5 + 0.7 * eta))
        # Unequal units and origins, so that a slip in standardizing shows.
        x = x * rng.uniform(0.5, 3, self.columns) + rng.normal(size=self.columns)
        others = {"y": y, "u": u, "id": subject, "visit": visit, "w": rng.uniform(0.5, 2, n), "offset": offset}
        others |= {"g": pd.Categorical(level), "stage": pd.Categorical((3 * u).astype(int))}
        return pd.concat([pd.DataFrame(x, columns=self.names), pd.DataFrame(others)], axis=1)

    @property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.columns)]

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(self.names + ["g"] * (self.group_size > 1))


def random_case(seed: int, most_rows: int = 3000, most_columns: int = 300) -> Case:
    rng = np.random.default_rng([seed, 1])

    def one_of(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def size(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    call, rows, columns = one_of("fit", "fit", "path"), size(20, most_rows), size(1, most_columns)
    family = one_of("gaussian", "gaussian", "gaussian", "binomial", "poisson")
    losses = FIXED_LOSSES if family == "gaussian" else FIXED_LOSSES[:2]
    options = {"family": family, "loss": one_of(*losses), "penalty": one_of(*PENALTIES)}
    if rows > 10 * columns and rng.uniform() < 0.25:
        options["penalty"] = None
    if call == "path":
        options |= {"standardize": one_of(True, False), "n_lambdas": one_of(3, 10, 30)}
        options |= one_of({}, {}, {"sample_weight": "w"})
        options |= one_of({}, {"scale": 1.0})
    else:
        options |= one_of({}, {"loss": "robust"})
        options |= one_of({}, {}, {}, {"weights": "w"}, {"offset": "offset"})
        options |= one_of({}, {}, {}, {}, {"leverage": options["loss"] != "robust"})
        if rng.uniform() < 0.35:
            options |= {"index": "u"} | one_of({}, {}, {"basis": "taylor"}, {"index": "stage"}, {"varying": ["x0"]})
        if rng.uniform() < 0.35:
            structure = one_of("exchangeable", "independence", "ar1", "toeplitz", "unstructured", "auto")
            options |= {"subject": "id", "time": "visit", "correlation": structure}
        if options["penalty"] is not None:
            options |= one_of({}, {}, {}, {"keep": ["x0"]}, {"grouped": False}, {"refit": one_of(True, False)})
            options |= one_of({}, {}, {"lam": 0.1}, {"criterion": one_of("bic", "aic", "gcv", "cv")})
    shape = {"group_size": one_of(1, 1, 1, 2, 3, 7), "correlation": one_of(0.0, 0.5, 0.9), "visits": one_of(2, 4, 7)}
    return Case(call, rows, columns, size(1, columns + 1) - 1, options, **shape, outliers=one_of(0.0, 0.1), seed=seed)
