"""A quick slice of `python -m benchmarks.sweep`."""

import pytest

from benchmarks.sweep.cases import Case, random_case
from benchmarks.sweep.certificates import fit_violation, path_violation
from benchmarks.sweep.members import USES, public_members
from benchmarks.sweep.thresholds import INDEX, SMALL, SUBJECTS
from benchmarks.sweep.trial import TOLERANCES, call, run_case


def test_every_public_member_of_a_fit_is_used():
    assert public_members() == USES.keys()


@pytest.mark.parametrize("threshold", SMALL)
def test_both_sides_of_a_threshold(threshold):
    for case in SMALL[threshold]:
        assert run_case(case, slow_members=False).converged, case


@pytest.mark.parametrize("seed", range(40))
def test_a_random_case(seed):
    case = random_case(seed, most_rows=300, most_columns=30)
    refusal = run_case(case, slow_members=False).refusal
    assert refusal is None or "rows are too few" in refusal, case


def test_plots_report_and_bootstrap():
    assert run_case(Case("fit", 120, 3, 2, INDEX | SUBJECTS, group_size=3)).converged


@pytest.mark.parametrize(
    "case",
    [
        Case("path", 80, 6, options={"n_lambdas": 3}, group_size=2),
        Case("fit", 80, 6),
        Case("fit", 80, 6, options={"loss": "huber", "penalty": "lasso"}),
        Case("fit", 80, 6, options={"loss": "squared", "penalty": None, **SUBJECTS}),
    ],
)
def test_the_certificate_rejects_the_solution_of_other_data(case):
    recompute = path_violation if case.call == "path" else fit_violation
    data = case.frame()
    result = call(case, data)
    assert recompute(case, data, result) <= TOLERANCES[case.call]
    assert recompute(case, data.assign(y=data["y"] + 0.001), result) > TOLERANCES[case.call]
