"""Run the cases around every size threshold, then random ones. Print each that fails, is refused or does not converge.

To repeat one, pass the printed case to `benchmarks.sweep.trial.run_case`.
"""

import argparse
import sys
import traceback
from collections import Counter

from benchmarks.markdown_table import markdown_header, markdown_row
from benchmarks.sweep.cases import Case, random_case
from benchmarks.sweep.thresholds import LARGE, SMALL
from benchmarks.sweep.trial import run_case

COUNTS = ["Cases", "Failed", "Refused", "Not converged", "Certificate recomputed"]


def judge(case: Case, slow_members: bool) -> list[str]:
    try:
        outcome = run_case(case, slow_members)
    except Exception:
        print(f"Failed: {case}\n{traceback.format_exc(-3)}", flush=True)
        return ["Failed"]
    if outcome.refusal:
        print(f"Refused: {case}\n  {outcome.refusal}", flush=True)
        return ["Refused"]
    if not outcome.converged:
        print(f"Not converged: {case}", flush=True)
    return ["Not converged"] * (not outcome.converged) + ["Certificate recomputed"] * (outcome.violation is not None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=2000, help="the number of random cases")
    parser.add_argument("--seed", type=int, default=0, help="the first random case")
    parser.add_argument("--no-thresholds", action="store_true", help="only the random cases")
    parser.add_argument("--slow-every", type=int, default=1, help="plot, report and bootstrap one case in so many")
    arguments = parser.parse_args()
    cases = [] if arguments.no_thresholds else [case for sides in (SMALL | LARGE).values() for case in sides]
    cases += [random_case(arguments.seed + number) for number in range(arguments.fits)]
    counts = Counter(Cases=len(cases))
    for number, case in enumerate(cases):
        counts.update(judge(case, number % arguments.slow_every == 0))
        if (number + 1) % 100 == 0:
            print(f"{number + 1} of {len(cases)} cases are done.", file=sys.stderr, flush=True)
    print(markdown_header(COUNTS))
    print(markdown_row(str(counts[name]) for name in COUNTS))
    return int(counts["Failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
