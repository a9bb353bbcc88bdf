"""A case is a shape of data and the options of one call. Its repr is enough to repeat it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

PENALTIES = ["scad", "lasso", "elastic_net", "adaptive_lasso", "mcp", "hard"]
FIXED_LOSSES = ["squared", "huber", "tukey", "lad", "quantile:0.8"]
STRUCTURES = ["exchangeable", "independence", "ar1", "ar1_noise", "random_slope", "toeplitz", "unstructured", "auto"]
LINKS = {"binomial": ["probit", "cloglog", "log"], "poisson": ["identity"], "gamma": ["identity"], "gaussian": ["log"]}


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
    terms: str = ""  # More terms for the formula. They may name the two-level factors f0 to f8.
    separator: str | None = None  # If given, the data go through a text file.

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
        shared = 0.7 * rng.normal(size=n)[subject] * bool(self.options.keys() & {"subject", "cluster", "time"})
        family = self.options.get("family", "gaussian")
        trials = 1 + np.arange(n) % 9
        if family == "gaussian":
            y = signal + shared + rng.normal(size=n) + 15 * (rng.uniform(size=n) < self.outliers)
            y = np.exp(y / y.std() / 3) if self.options.get("link") == "log" else y
        else:
            eta = (signal + shared) / max(signal.std(), 1)
            y = _draw(family, eta, trials if "trials" in self.options else 1, rng)
        # Unequal units and origins, so that a slip in standardizing shows.
        x = x * rng.uniform(0.5, 3, self.columns) + rng.normal(size=self.columns)
        others = {"y": y, "u": u, "id": subject, "visit": visit, "w": rng.uniform(0.5, 2, n), "offset": offset}
        others |= {"g": pd.Categorical(level), "stage": pd.Categorical((3 * u).astype(int))}
        others |= {"trials": trials, "count": rng.integers(1, 4, n), "school": subject // 2, "day": np.arange(n)}
        others |= {f"f{j}": rng.choice(["a", "b"], n) for j in range(9) if f"f{j}" in self.terms}
        frame = pd.concat([pd.DataFrame(x, columns=self.names), pd.DataFrame(others)], axis=1)
        if "dropout" in self.options:
            # Subjects with a high response are the likelier to miss all later visits.
            leaves = pd.Series(rng.uniform(size=n) < np.where(y > np.median(y), 0.25, 0.1))
            frame = frame[leaves.groupby(subject).cumsum() == leaves].reset_index(drop=True)
        return frame

    @property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.columns)]

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(self.names + ["g"] * (self.group_size > 1) + [self.terms] * bool(self.terms))


def _draw(family: str, eta: np.ndarray, trials: Any, rng: np.random.Generator) -> np.ndarray:
    mean = np.exp(0.5 + 0.7 * eta)
    if family == "binomial":
        return rng.binomial(trials, expit(1.5 * eta))
    if family == "poisson":
        return rng.poisson(mean)
    spread = rng.gamma(3, mean / 3)
    return spread if family == "gamma" else rng.poisson(spread)


def random_case(seed: int, most_rows: int = 3000, most_columns: int = 300) -> Case:
    rng = np.random.default_rng([seed, 1])

    def one_of(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def size(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    call, rows, columns = one_of("fit", "fit", "path"), size(20, most_rows), size(1, most_columns)
    family = one_of("gaussian", "gaussian", "gaussian", "binomial", "poisson")
    family = one_of(family, family, family, one_of("gamma", "negative_binomial")) if call == "fit" else family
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
        counted, precise = (
            {"weights": "count", "weight_type": "frequency"},
            {"weights": "w", "weight_type": "precision"},
        )
        options |= one_of({}, {}, {}, {}, {"weights": "w"}, {"offset": "offset"}, counted, precise)
        if family in LINKS and options["loss"] in ("robust", "squared"):
            options |= one_of({}, {}, {"link": one_of(*LINKS[family])})
        if family == "binomial":
            options |= one_of({}, {"trials": "trials"})
        if options["loss"] == "huber":
            options.pop("trials", None)  # Huber's loss refuses them.
        if family != "gaussian" and options.get("link") in ("identity", "log") and rows < 10 * columns:
            del options["link"]  # Wide fits at the edge of a link's range take minutes each.
        options |= one_of({}, {}, {}, {}, {"leverage": options["loss"] != "robust"})
        if rng.uniform() < 0.35:
            options |= {"index": "u"} | one_of({}, {}, {"basis": "taylor"}, {"index": "stage"}, {"varying": ["x0"]})
        study = one_of("rows", "rows", "rows", "subjects", "subjects", "dropout", "series")
        if study == "subjects":
            structure = one_of(*STRUCTURES)
            options |= {"subject": "id", "time": "visit", "correlation": structure}
        elif study == "dropout":
            options |= {"subject": "id", "time": "visit", "dropout": "ipw"}
        elif study == "series":
            options |= {"time": "day", "correlation": one_of("auto", "ar1", "ar1_noise")}
        if study != "series":
            options |= one_of({}, {}, {}, {"cluster": "school"})
        if "time" in options and options.get("weight_type") == "frequency":
            options["weight_type"] = "sampling"  # Frequencies would repeat a visit.
        if options["penalty"] is not None:
            options |= one_of({}, {}, {}, {"keep": ["x0"]}, {"grouped": False}, {"refit": one_of(True, False)})
            options |= one_of({}, {}, {"lam": 0.1}, {"criterion": one_of("bic", "aic", "gcv", "cv")})
        if options.get("grouped", True) and rng.uniform() < 0.15:
            options["smooth"] = one_of(True, True, ["x0"]) if "varying" not in options else True
    shape = {"group_size": one_of(1, 1, 1, 2, 3, 7), "correlation": one_of(0.0, 0.5, 0.9), "visits": one_of(2, 4, 7)}
    return Case(call, rows, columns, size(1, columns + 1) - 1, options, **shape, outliers=one_of(0.0, 0.1), seed=seed)
