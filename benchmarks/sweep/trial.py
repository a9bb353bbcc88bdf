"""Run one case. A crash, a stray warning, an inconsistent answer or a false certificate raises."""

import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import steadyfit as sf
from benchmarks.sweep.cases import Case
from benchmarks.sweep.certificates import fit_violation, path_violation
from benchmarks.sweep.expectations import uses_under
from benchmarks.sweep.members import SLOW, Fitted

# The solvers promise 1e-6 in their own standardized units. A fit's may differ from those used here by its weights.
TOLERANCES = {"path": 1.01e-6, "fit": 1e-5}


class Outcome(NamedTuple):
    refusal: str | None = None
    converged: bool = False
    violation: float | None = None  # None if the public results do not determine it.


def run_case(case: Case, slow_members: bool = True) -> Outcome:
    data = case.frame()
    if case.separator:
        _check_round_trip(data, case.separator)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", sf.FitWarning)
        try:
            result = call(case, data)
        except sf.InputError as error:
            return Outcome(refusal=str(error))
        if case.call == "fit":
            with tempfile.TemporaryDirectory() as folder:
                fitted, uses = Fitted(result, data, case.options, Path(folder)), uses_under(case.options)
                wrong = [name for name, use in uses.items() if (slow_members or name not in SLOW) and not use(fitted)]
            assert not wrong, f"Inconsistent members: {wrong}"
    violation = (fit_violation if case.call == "fit" else path_violation)(case, data, result)
    assert violation is None or violation <= TOLERANCES[case.call], f"The certificate is violated by {violation:.3g}"
    return Outcome(None, bool(np.all(result.converged)), violation)


def _check_round_trip(data: pd.DataFrame, separator: str) -> None:
    numbers = data.select_dtypes("number")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        data.to_csv(path, index=False, sep=separator, decimal="," if separator == ";" else ".")
        assert sf.read_table(path)[numbers.columns].equals(numbers), "The file reads back as other numbers"


def call(case: Case, data):
    if case.call == "fit":
        return sf.fit(case.formula, data, progress=False, **case.options)
    arrays = {"groups": np.arange(case.columns) // case.group_size}
    if "sample_weight" in case.options:
        arrays["sample_weight"] = data["w"]
    return sf.path(data[case.names], data["y"], **case.options | arrays)
