"""True and false, float32, Arrow dictionaries and times with rounding error."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from steadyfit.data import Encoding, Roles, prepare
from steadyfit.data.restoration import upgrade_format_1
from steadyfit.errors import InputError

STORED = Path(__file__).parent / "stored"
FROM_R = json.loads((STORED / "flag_matrices.json").read_text())
FORMAT_1 = json.loads((STORED / "format_1.json").read_text())
DOSES = pd.DataFrame({"y": np.arange(20.0), "dose": np.tile(np.arange(1, 11) / 10, 2)})
SINGLE = DOSES.astype({"dose": "float32"})


def reloaded(encoding):
    return Encoding.from_dict(json.loads(json.dumps(encoding.to_dict())))


@pytest.mark.parametrize("terms", FROM_R["matrices"])
def test_flags_and_sum_coding_give_the_matrix_of_r(terms):
    rows = pd.DataFrame(FROM_R["rows"]).assign(y=np.arange(12.0))
    prepared = prepare(f"y ~ {terms}", rows, Roles())
    assert_array_equal(prepared.sample.x, FROM_R["matrices"][terms])
    assert_array_equal(reloaded(prepared.encoding).encode(rows).x, FROM_R["matrices"][terms])


def test_a_flag_keeps_its_name_where_it_is_one_column(frame):
    frame["t"] = frame["z"] > 0
    assert prepare("y ~ t * x", frame, Roles()).sample.column_names == ("t", "x", "t:x")
    assert prepare("y ~ t / x", frame, Roles()).sample.column_names == ("t", "t[False]:x", "t[True]:x")


@pytest.mark.parametrize("case", FORMAT_1["cases"], ids=lambda case: case["saved"]["formula"])
def test_a_format_1_encoding_gives_the_columns_that_it_gave(case):
    rows = pd.DataFrame(FORMAT_1["rows"]).astype({"dose": "float32"})
    encoding = Encoding.from_dict(case["saved"])
    assert encoding.to_dict() == upgrade_format_1(case["saved"])
    assert_array_equal(reloaded(encoding).encode(rows).x, case["x"])


@pytest.mark.parametrize("entry", [{"flags": ["x"]}, {"codes": {"a": {"p": "1"}}}, {"stored_precision": 1}])
def test_damaged_entries_are_refused(frame, entry):
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_dict(prepare("y ~ x + a", frame, Roles()).encoding.to_dict() | entry)


@pytest.mark.parametrize("test", ["dose > 0.2", "dose == 0.3", "dose * 10 >= 7", "-dose < -0.1", "dose <= 3 / 10"])
@pytest.mark.parametrize(
    "data",
    [SINGLE, SINGLE.astype({"dose": "Float32"}), SINGLE.astype({"dose": "float[pyarrow]"}), pl.from_pandas(SINGLE)],
    ids=["numpy", "nullable", "arrow", "polars"],
)
def test_float32_compares_as_in_pandas(data, test):
    expected = SINGLE.eval(test.replace("3 / 10", "0.3"), engine="python")
    assert_array_equal(prepare(f"y ~ I({test})", data, Roles()).sample.x[:, 0], expected)


def test_float32_arithmetic_keeps_double_precision():
    x = prepare("y ~ log(dose)", SINGLE, Roles()).sample.x[:, 0]
    assert_array_equal(x, np.log(SINGLE["dose"].astype(float)))


@pytest.mark.parametrize("data", [SINGLE, SINGLE.astype({"dose": "category"}), DOSES.astype({"dose": "float16"})])
def test_narrow_floats_name_their_levels_as_printed(data):
    prepared = prepare("y ~ C(dose)", data, Roles())
    assert prepared.sample.column_names == tuple(f"C(dose)[T.{tenths / 10}]" for tenths in range(2, 11))
    for rows in (DOSES, SINGLE, SINGLE.astype(float)):
        assert_array_equal(prepared.encoding.encode(rows).x, prepared.sample.x)


def test_long_decimal_ids_stay_apart():
    data = {"y": [1.0, 2, 4], "g": [Decimal(10**17 + last) for last in range(3)]}
    assert_array_equal(prepare("y ~ C(g)", data, Roles()).sample.x, [[0, 0], [1, 0], [0, 1]])


@pytest.mark.parametrize("convert", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)])
def test_an_ordered_arrow_dictionary_keeps_its_order(convert):
    dose = pa.DictionaryArray.from_arrays([2, 0, 1, None], ["low", "mid", "high"], ordered=True)
    sample = prepare("y ~ dose", convert(pa.table({"y": [1.0, 2, 4, 8], "dose": dose})), Roles(time="dose")).sample
    assert sample.column_names == ("dose[T.mid]", "dose[T.high]")
    assert_array_equal(sample.time[np.argsort(sample.rows)], [2, 0, 1])


def visits(times):
    return pd.DataFrame({"y": np.arange(times.size), "id": np.arange(times.size) // times.shape[1], "t": times.ravel()})


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_times_that_differ_by_rounding_error_are_one_visit(precision):
    entry = np.random.default_rng(0).uniform(20, 70, (50, 1)).astype(precision)
    planned = np.arange(6, dtype=precision) / 10
    data = visits((entry + planned) - entry)
    assert data["t"].nunique() > 6
    time = prepare("y ~ 1", data, Roles(subject="id", time="t")).sample.time
    assert len(np.unique(time)) == 6
    assert abs(time - data["t"]).max() < 1e-5


def test_levels_that_differ_by_rounding_error_are_one_level():
    data = {"y": [1.0, 2, 4, 8, 9], "t": [0.1 + 0.2, 0.3, 1e-14, 1e-13, 0.1 + 0.2]}
    sample = prepare("y ~ C(t)", data, Roles()).sample
    assert sample.column_names == ("C(t)[T.1e-13]", "C(t)[T.0.3]")
    assert_array_equal(sample.x[:, 1], [1, 1, 0, 0, 1])


def test_densely_spread_times_stay_as_they_are():
    times = np.arange(3) + np.arange(2000)[:, None] * 1e-7
    assert_array_equal(prepare("y ~ 1", visits(times), Roles(subject="id", time="t")).sample.time, times.ravel())


def test_numbers_of_the_fit_may_come_as_categories(frame):
    prepared = prepare("y ~ origin", frame, Roles())
    assert_array_equal(prepared.encoding.encode(frame.astype({"origin": "category"})).x, prepared.sample.x)
