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

import numba
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the threads are limited.
from threadpoolctl import threadpool_limits

from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.peers.r_bridge import add_rscript_option
from benchmarks.speed.contest import Row, Setup
from benchmarks.speed.covariances import random_slope, unstructured
from benchmarks.speed.fits import classical_gee, default_fit, tuned_gee, varying_fit
from benchmarks.speed.paths import column_path, group_path
from benchmarks.speed.scale import million_rows
from benchmarks.speed.start import command_line

Job = Callable[[Setup], list[Row]]


def path_job(loss: str, penalty: str, n: int, p: int, peer: str, target: float) -> Job:
    return partial(column_path, loss=loss, penalty=penalty, n=n, p=p, peer=peer, target=target)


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
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--threads", type=int, default=numba.get_num_threads(), help="default: every core")
    add_rscript_option(parser)
    parser.add_argument(
        "--rscript-grpreg",
        default=os.environ.get("RSCRIPT_GRPREG"),
        help="an R that has grpreg; default: $RSCRIPT_GRPREG, or the same as --rscript",
    )
    options = parser.parse_args()
    if not 1 <= options.threads <= numba.get_num_threads():
        parser.error(f"--threads must be from 1 to {numba.get_num_threads()}")
    setup = Setup(options.rscript, options.rscript_grpreg or options.rscript, options.threads)
    numba.set_num_threads(setup.threads)

    print(f"Threads: {setup.threads}.\n")
    print(markdown_header(["Job", "steadyfit", "Against", "Ratio", "Target", "Accuracy", "Verdict"]))
    status = 0
    with threadpool_limits(setup.threads):
        for name in options.jobs:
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
