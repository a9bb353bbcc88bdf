"""`steadyfit simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli.lists import split_names
from steadyfit.cli.output import emit, emit_json, write_csv
from steadyfit.cli.paths import check_paths
from steadyfit.cli.terminal import quiet_workers

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = (
    "simulate --scenarios clean,y_outliers --penalties scad --replicates 50",
    "simulate --n-jobs -1 --output study.csv",
)


def _names(flag: str, singular: str, description: str) -> Any:
    return typer.Option(flag, singular, metavar="NAMES", help=description)


def run(
    scenarios: Annotated[
        list[str] | None, _names("--scenarios", "--scenario", "See `--list`. By default, Fan and Xu's four.")
    ] = None,
    penalties: Annotated[
        list[str] | None, _names("--penalties", "--penalty", "As for `fit`. By default, Fan and Xu's five.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        _names("--methods", "--method", "`default`, `huber` or `classical`. By default, all."),
    ] = None,
    replicates: Annotated[int, typer.Option(metavar="N", help="Data sets for each scenario.")] = 200,
    subjects: Annotated[int, typer.Option(metavar="N", help="Subjects in each data set.")] = 50,
    visits: Annotated[int, typer.Option(metavar="N", help="Rows for each subject.")] = 4,
    criterion: Annotated[str | None, typer.Option(metavar="NAME", help="As for `fit`.")] = None,
    solver: Annotated[str | None, typer.Option(metavar="NAME", help="As for `fit`.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same table.")] = 0,
    n_jobs: Annotated[int, typer.Option(metavar="N", help="Workers; -1 is every core.")] = 1,
    progress: Annotated[bool | None, typer.Option(help="Show a progress bar. On for a terminal.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write the full table as CSV.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the full table as JSON.")] = False,
    list_scenarios: Annotated[bool, typer.Option("--list", help="Describe the scenarios and stop.")] = False,
) -> None:
    """Compare methods and penalties on simulated data whose truth is known."""
    check_paths({}, {"--output": output})

    from steadyfit.arguments import as_criterion, as_solver
    from steadyfit.cli.compiling import announcing_compilation
    from steadyfit.parts.penalties import as_penalty
    from steadyfit.simulation import SCENARIOS, simulate

    if list_scenarios:
        width = max(map(len, SCENARIOS))
        emit("".join(f"{name:{width}}  {scenario.description}\n" for name, scenario in SCENARIOS.items()))
        return
    lists: dict[str, Any] = {
        "scenarios": split_names(scenarios),
        "penalties": [None if name.lower() == "none" else name for name in split_names(penalties)],
        "methods": split_names(methods),
    }
    # A study records a fit's error and goes on, so a misspelt name would show only at its end.
    for name in filter(None, lists["penalties"]):
        as_penalty(name)
    with announcing_compilation(), quiet_workers(n_jobs):
        table = simulate(
            **{option: names for option, names in lists.items() if names},
            replicates=replicates,
            subjects=subjects,
            visits=visits,
            criterion=None if criterion is None else as_criterion(criterion),
            solver=None if solver is None else as_solver(solver),
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
    if output is not None:
        write_csv(table, output)
    if as_json:
        emit_json({"results": table.to_dict("records")})
    else:
        emit(_as_text(table))


def _as_text(table: "pd.DataFrame") -> str:
    from steadyfit.simulation.measures import MEASURES

    shown = table[["scenario", "penalty", "method"]].copy()
    for name in MEASURES:
        pairs = zip(table[name], table[f"{name}_se"], strict=True)
        shown[name] = [f"{mean:.3f} ({error:.3f})".removesuffix(" (nan)") for mean, error in pairs]
    for name in ("not_converged", "failed"):
        if table[name].any():
            shown[name] = table[name]
    note = f"Means over {table['replicates'].iloc[0]} replicates, with their Monte Carlo errors in brackets."
    return f"{shown.to_string(index=False)}\n\n{note}\n"
