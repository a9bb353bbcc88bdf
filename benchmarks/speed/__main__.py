"""Time steadyfit beside its peers, and print a Markdown table.

Everyone gets the same column-major data, lambdas and threads. Times are warm medians. A ratio is shown
only if steadyfit's answer is at least as accurate as the peer's. Run it on an idle machine.
"""

import argparse
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

import numba
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the threads are limited.
from threadpoolctl import threadpool_limits

from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.peers.r_bridge import add_rscript_option
from benchmarks.peers.timing import CPU_TIME
from benchmarks.speed import default_fits, default_paths
from benchmarks.speed.contest import Row, Setup
from benchmarks.speed.covariances import random_slope, unstructured
from benchmarks.speed.fits import classical_gee, default_fit, tuned_gee, varying_fit
from benchmarks.speed.paths import column_path, group_path
from benchmarks.speed.scale import million_rows
from benchmarks.speed.start import command_line

Job = Callable[[Setup], list[Row]]


def path_job(loss: str, penalty: str, n: int, p: int, peer: str, target: float) -> Job:
    return partial(column_path, loss=loss, penalty=penalty, n=n, p=p, peer=peer, target=target)


def adelie_job(n: int, p: int, target: float, **options: Any) -> Job:
    return partial(default_paths.against_adelie, n=n, p=p, target=target, **options)


def folds_job(n: int, p: int, loss: str, family: str, target: float) -> Job:
    return partial(default_fits.cross_validated, n=n, p=p, loss=loss, family=family, target=target)


# The public calls with their defaults, each against the fastest peer at its own defaults.
EVERYDAY: dict[str, Job] = {
    "default_huber": default_paths.default_huber,
    "group_lasso": adelie_job(500, 10_000, 1, group_size=5),
    "deep_lasso": adelie_job(500, 5_000, 1, depth=0.02),
    "correlated_lasso": adelie_job(500, 5_000, 1, depth=0.02, correlation=0.95),
    "logistic_tall": adelie_job(20_000, 200, 2, family="binomial"),
    "poisson_tall": adelie_job(20_000, 200, 2, family="poisson"),
    "logistic_wide": adelie_job(500, 5_000, 1.5, family="binomial"),
    "poisson_wide": adelie_job(500, 5_000, 1.5, family="poisson"),
    "sparse_lasso": default_paths.sparse_lasso,
    "quantile_groups": default_paths.quantile_groups,
    "squared_folds": folds_job(5_000, 100, "squared", "gaussian", 3),
    "robust_folds": folds_job(5_000, 100, "robust", "gaussian", 1),
    "logistic_folds": folds_job(300, 3_000, "squared", "binomial", 2),
    "quantile_with_index": default_fits.quantile_with_index,
    "long_with_index": default_fits.long_with_index,
    "many_levels": default_fits.many_levels,
    "median_regression": default_fits.median_regression,
    "least_squares": default_fits.least_squares,
    "binary_ar1": default_fits.binary_ar1,
    "bootstrap": default_fits.bootstrap,
}
JOBS: dict[str, Job] = {
    "huber_lasso_tall": path_job("huber", "lasso", 10_000, 200, "skglm", 20),
    "huber_lasso_wide": path_job("huber", "lasso", 500, 5_000, "skglm", 10),
    "huber_mcp_tall": path_job("huber", "mcp", 10_000, 200, "skglm", 15),
    "huber_mcp_wide": path_job("huber", "mcp", 500, 5_000, "skglm", 15),
    "lasso_tall": path_job("squared", "lasso", 10_000, 200, "glmnet", 2.5),
    "lasso_wide": path_job("squared", "lasso", 1_000, 10_000, "glmnet", 2.5),
    "scad_wide": path_job("squared", "scad", 1_000, 10_000, "skglm", 10),
    "lad_lasso": path_job("lad", "lasso", 5_000, 100, "quantreg", 110),
    "group_scad": group_path,
    "varying_fit": varying_fit,
    "tuned_gee": tuned_gee,
    "classical_gee": classical_gee,
    "unstructured": unstructured,
    "random_slope": random_slope,
    "default_fit": default_fit,
    "million_rows": million_rows,
    "command_line": command_line,
    **EVERYDAY,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "everyday"], default=list(JOBS))
    parser.add_argument("--size", type=float, default=1.0, help="scales the everyday jobs' shapes: try 0.75 and 1.25")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--threads", type=int, default=numba.get_num_threads(), help="default: every core")
    add_rscript_option(parser)
    parser.add_argument(
        "--rscript-grpreg",
        default=os.environ.get("RSCRIPT_GRPREG"),
        help="an R that has grpreg; default: $RSCRIPT_GRPREG, or the same as --rscript",
    )
    parser.add_argument(
        "--adelie-python",
        default=os.environ.get("ADELIE_PYTHON", sys.executable),
        help="a Python that has adelie, which needs NumPy 1; default: $ADELIE_PYTHON, or this one",
    )
    parser.add_argument(
        "--release",
        default=os.environ.get("STEADYFIT_RELEASE"),
        help="a checkout of version 0.1.0, for the bootstrap; default: $STEADYFIT_RELEASE",
    )
    options = parser.parse_args()
    if not 0.25 <= options.size <= 4:
        parser.error("--size must be from 0.25 to 4")
    if options.cpu_time:
        os.environ[CPU_TIME] = "1"
    if not 1 <= options.threads <= numba.get_num_threads():
        parser.error(f"--threads must be from 1 to {numba.get_num_threads()}")
    grpreg = options.rscript_grpreg or options.rscript
    setup = Setup(options.rscript, grpreg, options.threads, options.adelie_python, options.release, options.size)
    numba.set_num_threads(setup.threads)

    print(f"Threads: {setup.threads}.{' Processor time.' * options.cpu_time}\n")
    print(markdown_header(["Job", "steadyfit", "Against", "Ratio", "Target", "Accuracy", "Verdict"]))
    status = 0
    with threadpool_limits(setup.threads):
        for name in (name for job in options.jobs for name in (EVERYDAY if job == "everyday" else [job])):
            try:
                rows = JOBS[name](setup)
            except Exception as error:  # One broken job should not cost the others' results.
                traceback.print_exc()
                rows, status = [Row(name, verdict=f"**failed**: {type(error).__name__}")], 1
            for row in rows:
                print(markdown_row(astuple(row)), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
