"""Fan and Xu's progesterone analysis. The data may not be redistributed, so nothing here shows a row's values."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fan_xu_simulation import PAPER_CRITERION, PAPER_METHODS
from manual_page import Page, read_columns

import steadyfit as sf
from steadyfit.simulation import METHODS
from steadyfit.simulation.study import PAPER_PENALTIES
from steadyfit.support.parallel import run_tasks
from steadyfit.support.plotting import BLUE, GREY, VERMILION, finish, panels

FORMULA = "y ~ A + B + T + AB + AT + BT + T2"
# The paper's outliers. It numbers rows and subjects from 1.
NAMED_SUBJECT, NAMED_ROWS = 18, [244, 263]


def read_progesterone(path: Path) -> pd.DataFrame:
    """Products of standardized covariates, since raw ones are almost collinear with their factors."""
    raw = read_columns(path, ["id", "day", "age", "bmi", "log_progesterone"])
    age, bmi, day = ((raw[name] - raw[name].mean()) / raw[name].std() for name in ("age", "bmi", "day"))
    terms = {"A": age, "B": bmi, "T": day, "AB": age * bmi, "AT": age * day, "BT": bmi * day, "T2": day**2}
    data = pd.DataFrame({"id": pd.factorize(raw["id"])[0] + 1, "y": raw["log_progesterone"], **terms})
    return data.set_axis(np.arange(1, len(data) + 1))


def fit_women(data: pd.DataFrame, options: dict[str, Any]) -> sf.Fit:
    return sf.fit(FORMULA, data, subject="id", **options)


def paper_options(method: str, penalty: str) -> dict[str, Any]:
    return METHODS[method] | {"penalty": penalty, "solver": "mm", "criterion": PAPER_CRITERION}


def report_weights(page: Page, data: pd.DataFrame) -> None:
    verdicts = fit_women(data, METHODS["huber"] | {"penalty": None}).diagnostics()
    residual, leverage = verdicts["weight"], verdicts["leverage_weight"]
    kinds = {"Residual weight": residual, "Leverage weight": leverage, "Their product": residual * leverage}
    named = data["id"] == NAMED_SUBJECT
    rows: list[dict[str, object]] = []
    all_axes = panels(len(kinds), size=(3.6, 3.0))
    for axes, (kind, weights) in zip(all_axes, kinds.items(), strict=True):
        by_subject = weights.groupby(data["id"]).mean()
        rows.append(
            {
                "": kind,
                f"Subject {NAMED_SUBJECT}": f"{weights[named].min():.2f} to {weights[named].max():.2f}",
                **{f"Row {row}": f"{weights[row]:.2f}" for row in NAMED_ROWS},
                "Lowest rows": ", ".join(map(str, weights.nsmallest(3).index)),
                "Lowest subjects, by mean": ", ".join(map(str, by_subject.nsmallest(3).index)),
            }
        )
        axes.axhline(0.4, color=GREY, linewidth=1, linestyle=":")
        axes.plot(weights[~named], ".", color=BLUE, markersize=3, label="Others")
        axes.plot(weights[named], "x", color=VERMILION, markersize=4, label=f"Subject {NAMED_SUBJECT}")
        axes.set(title=kind, xlabel="Row", ylim=(0, 1.05))
    all_axes[0].legend(frameon=False, loc="lower left")
    page.table("weights", rows)
    page.picture("weights", finish(all_axes))


def report_estimates(page: Page, data: pd.DataFrame) -> None:
    variants = {penalty: paper_options("huber", penalty) for penalty in PAPER_PENALTIES}
    variants |= {
        "SCAD tuned by EBIC": METHODS["huber"] | {"solver": "mm", "criterion": "ebic"},
        "steadyfit's default": {},
    }
    rows = [
        {"Fit": name, **fit_women(data, options).coef.map(lambda value: f"{value:.3f}" if value else "0")}
        for name, options in variants.items()
    ]
    page.table("estimates", rows)


def left_out(data: pd.DataFrame, options: dict[str, Any], subject: int) -> tuple[float, bool]:
    """One subject's sum of squared errors under the fit to the others, and whether that fit converged."""
    held = data["id"] == subject
    fit = fit_women(data[~held], options)
    return float(((data.loc[held, "y"] - fit.predict(data[held])) ** 2).sum()), fit.converged


def report_left_out(page: Page, data: pd.DataFrame, n_jobs: int) -> None:
    subjects = list(data["id"].unique())
    converged: list[bool] = []

    def errors_of(options: dict[str, Any]) -> pd.Series:
        results = run_tasks(partial(left_out, data, options), subjects, n_jobs=n_jobs, label="Leaving out")
        converged.extend(flag for _, flag in results)
        # Scaled so that the mean over subjects is the MSE over rows.
        return pd.Series([total for total, _ in results]) * len(subjects) / len(data)

    rows: list[dict[str, object]] = []
    for penalty in PAPER_PENALTIES:
        errors = {label: errors_of(paper_options(method, penalty)) for method, label in PAPER_METHODS.items()}
        gap = errors["Robust"] - errors["Non-robust"]
        cells = {label: f"{values.mean():.4f}" for label, values in errors.items()}
        rows.append({"Penalty": penalty, **cells, "Difference": f"{gap.mean():+.4f} ± {gap.sem():.4f}"})
    rows.append({"Penalty": "steadyfit's default", "Robust": f"{errors_of({}).mean():.4f}"})
    note = (
        f"± is the standard error over subjects. Of {len(converged)} fits, {converged.count(False)} did not converge."
    )
    page.table("left-out", rows, note)


def report_progesterone(page: Page, path: Path, n_jobs: int) -> None:
    data = read_progesterone(path)
    report_weights(page, data)
    report_estimates(page, data)
    report_left_out(page, data, n_jobs)
