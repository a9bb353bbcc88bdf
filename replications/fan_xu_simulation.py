"""Fan and Xu's simulation table, with the library's default beside it."""

from typing import Any

import pandas as pd
from manual_page import Page

import steadyfit as sf

PAPER_METHODS = {"huber": "Robust", "classical": "Non-robust"}
PAPER_CRITERION = "paper_gcv"


def cell(result: Any) -> str:
    error = f"{result.model_error:.3f} ± {result.model_error_se:.3f}"
    return f"{error}; {result.correct_zeros:.2f}, {result.wrong_zeros:.2f}; {result.right_model:.0%}"


def side_by_side(results: pd.DataFrame) -> list[dict[str, object]]:
    """One row for each scenario and penalty, and one column for each value of `heading`."""
    return [
        {"Scenario": scenario, "Penalty": penalty} | {result.heading: cell(result) for result in group.itertuples()}
        for (scenario, penalty), group in results.groupby(["scenario", "penalty"], sort=False)
    ]


def trouble(results: pd.DataFrame) -> str:
    total, failed, not_converged = results[["replicates", "failed", "not_converged"]].sum()
    return f"Of {total:,} fits, {failed} failed and {not_converged} did not converge."


def report_simulation(page: Page, replicates: int, solver: str, n_jobs: int) -> None:
    size = {"replicates": replicates, "n_jobs": n_jobs}
    paper = sf.simulate(methods=list(PAPER_METHODS), criterion=PAPER_CRITERION, solver=solver, **size)
    default = sf.simulate(penalties="scad", methods="default", **size)
    results = pd.concat([paper, default], ignore_index=True)
    results["heading"] = results["method"].map(PAPER_METHODS | {"default": "steadyfit's default"})
    note = f'{replicates} replicates; the paper\'s methods use `solver="{solver}"`. {trouble(results)}'
    page.table("simulation", side_by_side(results), note)


def report_mm(page: Page, replicates: int, n_jobs: int) -> None:
    study = {"methods": "huber", "criterion": PAPER_CRITERION, "replicates": replicates, "n_jobs": n_jobs}
    results = pd.concat(
        sf.simulate("contamination3", solver=solver, **study).assign(heading=f'Robust, `solver="{solver}"`')
        for solver in ("mm", "auto")
    )
    page.table("mm", side_by_side(results), f"The same {replicates} replicates for both. {trouble(results)}")
