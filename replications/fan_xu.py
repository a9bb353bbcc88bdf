"""Fan and Xu's (2013) simulation and, given its data, their progesterone analysis."""

import warnings

from fan_xu_progesterone import report_progesterone
from fan_xu_simulation import report_mm, report_simulation
from manual_page import Page, existing_file, new_parser

import steadyfit as sf


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--progesterone", type=existing_file, help="CSV with id, day, age, bmi, log_progesterone")
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--mm-replicates", type=int, default=10, help="for the comparison of the two solvers")
    parser.add_argument("--solver", choices=["auto", "mm"], default="auto", help="for the main simulation table")
    parser.add_argument("--n-jobs", type=int, default=1)
    options = parser.parse_args()
    if min(options.replicates, options.mm_replicates) < 2:
        parser.error("a simulation needs at least 2 replicates")
    # The tables count the fits that do not converge.
    warnings.simplefilter("ignore", sf.FitWarning)

    page = Page("fan-xu", options.write)
    if options.progesterone is not None:
        report_progesterone(page, options.progesterone, options.n_jobs)
    report_simulation(page, options.replicates, options.solver, options.n_jobs)
    report_mm(page, options.mm_replicates, options.n_jobs)


if __name__ == "__main__":
    main()
