"""Everyday calls of `sf.fit`, each beside the tool that a user would otherwise pick."""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import steadyfit as sf
from benchmarks.peers import released_bootstrap
from benchmarks.peers.python_bridge import timed_in_python
from benchmarks.peers.r_bridge import MissingPeer
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Answer, Check, Peer, Row, Setup, Timed, contest, no_worse, timed_in_r, verdict
from benchmarks.speed.data import BASIS_SIZE, binary_visits, everyday_rows, few_varying_slopes

# The two sides draw their own folds, and so choose somewhat different lambdas.
FOLD_LUCK = 0.25


def cross_validated(setup: Setup, n: int, p: int, loss: str, family: str, target: float) -> list[Row]:
    n, p = setup.scaled(n, p)
    data, fresh = everyday_rows(n, p, family), everyday_rows(2_000, p, family, seed=1)
    options = {"loss": loss, "family": family, "penalty": "lasso", "criterion": "cv"}

    def ours() -> Timed:
        seconds, fit = timed(partial(sf.fit, "y ~ .", data.frame(), progress=False, **options))
        return seconds, {"estimate": fit.coef.to_numpy()}

    def model_error(answer: Answer) -> float:
        mean = special.expit if family == "binomial" else np.asarray
        return np.mean(
            (mean(answer["estimate"][0] + fresh.x @ answer["estimate"][1:]) - mean(fresh.x @ data.beta)) ** 2
        )

    glmnet = partial(timed_in_r, setup, "cv_glmnet", x=data.x, y=data.y, binary=family == "binomial")
    job = f"Five-fold {'logistic' if family == 'binomial' else loss} lasso, {n:,} x {p:,}"
    check = no_worse("model error", model_error, slack=FOLD_LUCK, digits=2)
    return contest(job, ours, [Peer("cv.glmnet", glmnet, target)], [check])


def quantile_with_index(setup: Setup) -> list[Row]:
    n, p = setup.scaled(3_000, 10)
    fit = partial(sf.fit, "y ~ .", few_varying_slopes(n, p).frame(), index="u", progress=False)
    seconds, default = timed(partial(fit, loss="quantile:0.75"))[0], timed(fit)[0]
    row = Row(
        job=f"Tuned quantile fit with an index, {n:,} x {p}",
        ours=f"{seconds:.3g} s",
        against=f"the default fit {default:.3g} s",
        ratio=f"{seconds / default:.1f}x",
        target="at most 3x",
        verdict=verdict(seconds <= 3 * default),
    )
    return [row]


def long_with_index(setup: Setup) -> list[Row]:
    n, p = setup.scaled(300_000, 8)
    data, fresh = few_varying_slopes(n, p), few_varying_slopes(5_000, p, seed=1, noise=0)

    def ours() -> Timed:
        seconds, fit = timed(partial(sf.fit, "y ~ .", data.frame(), index="u", progress=False))
        return seconds, {"predicted": np.asarray(fit.predict(fresh.frame()))}

    inputs = {"x": data.x, "y": data.y, "u": data.index, "new_x": fresh.x, "new_u": fresh.index}
    bam = partial(timed_in_r, setup, "bam", **inputs, k=BASIS_SIZE, threads=setup.threads)
    check = no_worse("model error", lambda answer: np.mean((answer["predicted"] - fresh.y) ** 2))
    return contest(f"Default fit with an index, {n:,} x {p}", ours, [Peer("bam", bam, 3)], [check])


def many_levels(setup: Setup) -> list[Row]:
    n, levels = setup.scaled(20_000, 500)
    data, rng = everyday_rows(n, 3), np.random.default_rng(1)
    codes = rng.permutation(n) % levels
    y = data.y + rng.normal(size=levels)[codes]
    ours = partial(_least_squares_table, data.frame().assign(y=y, site=pd.Categorical(codes)), "y ~ . + site")
    lm = partial(timed_in_r, setup, "lm", x=data.x, y=y, codes=codes)
    job = f"Least squares with a {levels}-level factor and `table()`, {n:,} rows"
    return contest(job, partial(timed, ours), [Peer("lm", lm, 10)], [_agree(1e-8)])


def least_squares(setup: Setup) -> list[Row]:
    n, p = setup.scaled(100_000, 20)
    data = everyday_rows(n, p)
    ours, lm = partial(_least_squares_table, data.frame()), partial(timed_in_r, setup, "lm", x=data.x, y=data.y)
    job = f"Least squares with `table()`, {n:,} x {p}"
    return contest(job, partial(timed, ours), [Peer("lm", lm, 2)], [_agree(1e-8)])


def median_regression(setup: Setup) -> list[Row]:
    n, p = setup.scaled(100_000, 20)
    data = everyday_rows(n, p)
    frame = data.frame()

    def ours() -> Answer:
        return {"estimate": sf.fit("y ~ .", frame, loss="lad", penalty=None, progress=False).coef.to_numpy()}

    def objective(answer: Answer) -> float:
        return np.abs(data.y - answer["estimate"][0] - data.x @ answer["estimate"][1:]).mean()

    peer = Peer("quantreg's pfn", partial(timed_in_r, setup, "pfn", x=data.x, y=data.y), 2)
    check = no_worse("objective", objective, slack=1e-9)
    return contest(f"Median regression, {n:,} x {p}", partial(timed, ours), [peer], [check])


def binary_ar1(setup: Setup) -> list[Row]:
    subjects, p = setup.scaled(10_000, 8)
    data, visits = binary_visits(subjects, 5, p), np.tile(np.arange(5), subjects)
    frame, formula = data.frame().assign(visit=visits), f"y ~ {' + '.join(data.columns)}"
    options = {"family": "binomial", "subject": "subject", "time": "visit", "correlation": "ar1", "progress": False}

    def ours() -> Answer:
        return {"estimate": sf.fit(formula, frame, **options).coef.to_numpy()}

    geepack = partial(timed_in_r, setup, "binary_geepack", x=data.x, y=data.y, subject=data.subject)
    job = f"Default binary AR(1) fit, {subjects:,} subjects x 5, p = {p}"
    return contest(job, partial(timed, ours), [Peer("geepack (classical)", geepack, 2)], [_agree(0.05)])


def bootstrap(setup: Setup) -> list[Row]:
    n, p = setup.scaled(200, 8)
    data = everyday_rows(n, p)
    inputs = {"x": data.x, "y": data.y, "draws": 200}

    def ours() -> Timed:
        work, answer = released_bootstrap.prepare(**inputs)
        seconds, result = timed(work)
        return seconds, answer(result)

    def release() -> Timed:
        if setup.release is None:
            raise MissingPeer("no --release was given")
        source = Path(setup.release, "src")
        return timed_in_python(sys.executable, "released_bootstrap", inputs, setup.threads, source)

    job = f"`bootstrap(200)` of a {n} x {p} fit"
    return contest(job, ours, [Peer("release 0.1.0", release, 3)], [_agree(0.05, "std_error")])


def _least_squares_table(frame: Any, formula: str = "y ~ .") -> Answer:
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):  # That so many levels look like an id.
        table = sf.fit(formula, frame, loss="squared", penalty=None, progress=False).table()
    return {"estimate": table["estimate"].to_numpy()}


def _agree(within: float, name: str = "estimate") -> Check:
    def check(ours: Answer, theirs: Answer) -> tuple[bool, str]:
        gap = np.abs(ours[name] - theirs[name]).max()
        return bool(gap <= within), f"{name.replace('std_', '')}s within {gap:.1g}"

    return check
