"""Model error and selection of steadyfit, its peers and an oracle on the same replicates.

The peers' answers are kept under build/accuracy, so a second run fits only steadyfit.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.accuracy.peers import PEER_SETTINGS, applies, peer_slopes
from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.peers.r_bridge import MissingPeer, add_rscript_option
from steadyfit.simulation import METHODS, SCENARIOS, Replicate
from steadyfit.simulation.designs import Errors
from steadyfit.simulation.measures import Outcome, judge, summarize
from steadyfit.simulation.study import fit_and_judge
from steadyfit.support.arrays import Floats
from steadyfit.support.parallel import run_tasks

SETTINGS = {
    "oracle": "GLS at the true correlation, on the true columns of the data before contamination",
    "default": "steadyfit's default",
    "huber": "steadyfit with Huber loss and Mallows weights",
    **PEER_SETTINGS,
}
BATCH = 100  # Replicates for each start of R.

Summary = Mapping[str, Any]


def oracle_slopes(replicate: Replicate, errors: Errors) -> Floats:
    active = replicate.beta != 0
    clean = replicate.clean
    subject, time = clean["subject"].to_numpy(), clean["time"].to_numpy()
    correlation = errors.correlation_at(np.arange(time.max() + 1))[np.ix_(time, time)]
    x = np.column_stack([np.ones(len(clean)), clean[replicate.columns].to_numpy()[:, active]])
    weighted = np.linalg.solve(correlation * (subject[:, None] == subject), x)
    slopes = np.zeros(len(active))
    slopes[active] = np.linalg.solve(weighted.T @ x, weighted.T @ clean["y"].to_numpy())[1:]
    return slopes


def run_batch(
    task: tuple[str, range], methods: Sequence[str], seed: int, rscript: str
) -> dict[str, list[Outcome] | str]:
    name, numbers = task
    replicates = [SCENARIOS[name].draw(seed, number) for number in numbers]
    return {method: run_method(method, name, replicates, rscript) for method in methods}


def run_method(method: str, name: str, replicates: Sequence[Replicate], rscript: str) -> list[Outcome] | str:
    """The outcomes of one method on some replicates of a scenario, or why there are none."""
    if method in METHODS:
        return [fit_and_judge(replicate, METHODS[method]) for replicate in replicates]
    if method == "oracle":
        estimates = [oracle_slopes(replicate, SCENARIOS[name].errors) for replicate in replicates]
    elif not applies(method, replicates[0]):
        return "n/a"
    else:
        try:
            estimates = peer_slopes(method, name, replicates, rscript)
        except MissingPeer as reason:
            return f"missing: {reason}"
    return [judge(slopes, replicate) for slopes, replicate in zip(estimates, replicates, strict=True)]


def describe(summary: Summary | str) -> str:
    if isinstance(summary, str):
        return summary
    text = f"{summary['model_error']:#.3g} ± {summary['model_error_se']:.1g}, {summary['right_model']:.1%}"
    trouble = [f"{summary[key]} {key.replace('_', ' ')}" for key in ("failed", "not_converged") if summary[key]]
    return f"{text} ({', '.join(trouble)})" if trouble else text


def ratios(row: Mapping[str, Summary | str]) -> list[str]:
    """The default's model error over the oracle's, and over the best peer's."""
    errors = {method: cell["model_error"] for method, cell in row.items() if not isinstance(cell, str)}
    errors = {method: error for method, error in errors.items() if not math.isnan(error)}
    best_peer = min((peer for peer in PEER_SETTINGS if peer in errors), key=errors.__getitem__, default="")
    return [
        f"{errors['default'] / errors[rival]:.2f}{label}" if {"default", rival} <= errors.keys() else ""
        for rival, label in [("oracle", ""), (best_peer, f" ({best_peer})")]
    ]


def print_report(cells: Mapping[str, Mapping[str, Summary | str]], options: argparse.Namespace) -> None:
    print(f"{options.replicates} replicates, seed {options.seed}. ", end="")
    print("Mean model error ± its Monte Carlo error, and the share of exactly right models.\n")
    print(markdown_header(["Scenario", *options.methods, "default / oracle", "default / best peer"]))
    for name, row in cells.items():
        print(markdown_row([name, *map(describe, row.values()), *ratios(row)]))
    print("", *(f"- {method}: {SETTINGS[method]}." for method in options.methods), sep="\n")
    print("", *(f"- {name}: {SCENARIOS[name].description}." for name in cells), sep="\n")
    for name, row in cells.items():
        for method, cell in row.items():
            if not isinstance(cell, str) and cell["failed"]:
                print(f"\nFirst failure of {method} in {name}: {cell['first_error']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--methods", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-jobs", type=int, default=1)
    add_rscript_option(parser)
    options = parser.parse_args()
    if options.replicates < 1:
        parser.error("--replicates must be at least 1")
    options.methods = list(dict.fromkeys(options.methods))

    tasks = [
        (name, range(start, min(start + BATCH, options.replicates)))
        for name in dict.fromkeys(options.scenarios)
        for start in range(0, options.replicates, BATCH)
    ]
    run = partial(run_batch, methods=options.methods, seed=options.seed, rscript=options.rscript)
    results = run_tasks(run, tasks, n_jobs=options.n_jobs, label="Fitting")

    outcomes: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
    excuses = {}
    for (name, _), batch in zip(tasks, results, strict=True):
        for method, result in batch.items():
            if isinstance(result, str):
                excuses[name, method] = result
            else:
                outcomes[name, method] += result
    cells = {
        name: {method: excuses.get((name, method)) or summarize(outcomes[name, method]) for method in options.methods}
        for name in options.scenarios
    }
    print_report(cells, options)


if __name__ == "__main__":
    main()
