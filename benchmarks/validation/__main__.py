"""Measure the default fit against its statistical targets, and print one Markdown table."""

import argparse
from functools import partial

from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.validation.default import check_cars, check_clean, check_contaminated, check_honest_rows
from benchmarks.validation.families import check_families
from benchmarks.validation.honest import check_public, check_shapes
from benchmarks.validation.outcomes import check_outcomes
from benchmarks.validation.selection import check_selection
from benchmarks.validation.subjects import check_coverage, check_placebo, check_slip
from benchmarks.validation.trials import COVERAGE_MULTIPLE, Runner
from benchmarks.validation.varying import check_varying
from benchmarks.validation.weights import DESIGNS, FAMILIES, check_weights

CHECKS = {
    "varying": check_varying,
    "placebo": check_placebo,
    "slip": check_slip,
    "coverage": check_coverage,
    "clean": check_clean,
    "contaminated": check_contaminated,
    "cars": check_cars,
    "honest_rows": check_honest_rows,
    "families": check_families,
    "public": check_public,
    "shapes": check_shapes,
    "outcomes": check_outcomes,
    "selection": check_selection,
    "weights": check_weights,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument(
        "--replicates", type=int, default=200, help=f"intervals' coverage gets {COVERAGE_MULTIPLE} times as many"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-jobs", type=int, default=1)
    weights = parser.add_argument_group("parts of the weights check")
    weights.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    weights.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    options = parser.parse_args()
    if options.replicates < 2 or options.seed < 0 or options.n_jobs == 0:
        parser.error("--replicates must be at least 2, --seed at least 0, and --n-jobs not 0")
    if not any(family in DESIGNS[name].draws for name in options.designs for family in options.families):
        parser.error("none of these --designs applies to any of these --families")

    checks = CHECKS | {"weights": partial(check_weights, designs=options.designs, families=options.families)}
    runner = Runner(options.replicates, options.seed, options.n_jobs)
    print(f"Seed {options.seed}. Means come with ± their Monte Carlo error. Coverage is of 95% intervals.\n")
    print(markdown_header(["Check", "Measure", "Replicates", "Measured", "Target", "Verdict"]))
    for name in dict.fromkeys(options.checks):
        for finding in checks[name](runner):
            print(markdown_row([name, *finding.cells()]), flush=True)
    if runner.failures:
        print(f"\n{len(runner.failures)} replicates raised an error and are left out. {runner.failures[0]}")


if __name__ == "__main__":
    main()
