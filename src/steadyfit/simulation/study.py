"""Fit every penalty and method to the same replicates, and tabulate the results."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from steadyfit.errors import FitWarning, InputError, choose, require_count
from steadyfit.simulation.measures import Outcome, judge, summarize
from steadyfit.simulation.scenarios import PAPER_SCENARIOS, SCENARIOS, Replicate, Scenario
from steadyfit.support.parallel import run_tasks

METHODS: dict[str, dict[str, Any]] = {
    "default": {"loss": "robust"},
    "huber": {"loss": "huber", "leverage": True},
    "classical": {"loss": "squared"},
}
PAPER_PENALTIES = ("lasso", "hard", "scad", "elastic_net", "adaptive_lasso")


def simulate(
    scenarios: str | Sequence[str] = PAPER_SCENARIOS,
    penalties: Any = PAPER_PENALTIES,
    methods: str | Sequence[str] = tuple(METHODS),
    *,
    replicates: int = 200,
    subjects: int = 50,
    visits: int = 4,
    criterion: Any = None,
    solver: Any = None,
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> pd.DataFrame:
    """A Monte Carlo study, with one row for each scenario, penalty and method.

    `scenarios` are keys of `SCENARIOS`, and `penalties` anything that `fit` takes as its penalty.
    The `methods` are "default", "huber" (Fan and Xu's Huber loss with Mallows weights) and
    "classical" (squared loss). `criterion` and `solver`, when given, go to `fit`.

    `model_error` (of the slopes), `correct_zeros`, `wrong_zeros` and `right_model` are means over
    the replicates, each with its Monte Carlo error in a column ending in `_se`. Fits that did not
    converge are in those means, and counted in `not_converged`. Fits that raised an error are not:
    `failed` counts them and `first_error` quotes one.
    """
    require_count("replicates", replicates, 1)
    designs = {name: choose("scenario", name, SCENARIOS) for name in _listed("scenarios", scenarios)}
    losses = {name: choose("method", name, METHODS) for name in _listed("methods", methods)}
    variants = list(product(_listed("penalties", penalties), losses))
    shared = {name: value for name, value in [("criterion", criterion), ("solver", solver)] if value is not None}
    options = [{"penalty": penalty, **losses[method], **shared} for penalty, method in variants]

    run = partial(_run_replicate, options=options, seed=seed, subjects=subjects, visits=visits)
    tasks = list(product(designs.values(), range(replicates)))
    outcomes = run_tasks(run, tasks, n_jobs=n_jobs, progress=progress, label="Simulating")

    rows = []
    for position, name in enumerate(designs):
        by_variant = zip(*outcomes[position * replicates : (position + 1) * replicates], strict=True)
        for (penalty, method), cell in zip(variants, by_variant, strict=True):
            rows.append({"scenario": name, "penalty": str(penalty), "method": method, **summarize(cell)})
    table = pd.DataFrame(rows)
    _report_trouble(table)
    return table


def fit_and_judge(replicate: Replicate, options: Mapping[str, Any]) -> Outcome:
    """The outcome of one fit. One bad replicate must not end a long study, so errors are recorded."""
    from steadyfit.api import fit

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)
            result = fit(replicate.formula, replicate.data, **replicate.arguments, **options, progress=False)
    except (ValueError, ArithmeticError, RuntimeError) as error:
        return Outcome(error=str(error) or type(error).__name__)
    return judge(result.coef[replicate.columns].to_numpy(), replicate, bool(result.converged))


def _run_replicate(
    task: tuple[Scenario, int], options: Sequence[Mapping[str, Any]], seed: int, subjects: int, visits: int
) -> list[Outcome]:
    scenario, number = task
    replicate = scenario.draw(seed, number, subjects=subjects, visits=visits)
    return [fit_and_judge(replicate, variant) for variant in options]


def _listed(option: str, value: Any) -> list[Any]:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise InputError(f"{option} is empty. Name at least one.")
    return values


def _report_trouble(table: pd.DataFrame) -> None:
    total, failed, not_converged = table[["replicates", "failed", "not_converged"]].sum()
    first_error = next(filter(None, table["first_error"]), "")
    if failed == total:
        raise InputError(f"Every fit failed. {first_error}")
    if failed or not_converged:
        message = f"Of {total} fits, {failed} failed and {not_converged} did not converge. {first_error}"
        warnings.warn(message.strip(), FitWarning, stacklevel=3)
