"""Parquet, Stata, SPSS and SAS values keep their types, and their levels their order."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import steadyfit as sf
from steadyfit.data import Encoding, Roles, prepare

VISITS = {0: "baseline", 1: "month 1", 6: "month 6", 99: "unknown"}


@pytest.fixture
def stored(tmp_path):
    """Write columns in a statistics package's format and read them back."""

    def write_and_read(suffix, columns, written, **options):
        path = tmp_path / f"a.{suffix}"
        write = pyreadstat.write_xport if suffix == "xpt" else getattr(pyreadstat, f"write_{suffix}")
        write(pd.DataFrame(columns), str(path), **written)
        return sf.read_table(path, **options)

    return write_and_read


@pytest.fixture(params=["dta", "sav"])
def labelled(request, stored):
    def with_codes(codes, labels=VISITS, **options):
        columns = {"y": np.arange(len(codes)) ** 2.0, "v": codes}
        return stored(request.param, columns, {"variable_value_labels": {"v": labels}}, **options)

    return with_codes


@pytest.mark.parametrize(
    ("suffix", "display", "number", "expected"),
    [
        ("sav", "TIME8", 49 * 3600, pd.Timedelta(hours=49)),
        ("sav", "DTIME11", -90, pd.Timedelta(seconds=-90)),
        ("sav", "MOYR8", 141_428 * 86_400, pd.Timestamp("1970-01-01")),
        ("sav", "DATETIME20", 141_428 * 86_400 + 61, pd.Timestamp("1970-01-01 00:01:01")),
        ("xpt", "TIME8.", 49 * 3600, pd.Timedelta(hours=49)),
        ("xpt", "MONYY7.", 366, pd.Timestamp("1961-01-01")),
        ("xpt", "DATETIME20.", 86_401, pd.Timestamp("1960-01-02 00:00:01")),
        ("xpt", "TIMEPT.", 3, 3),
        ("dta", "%tdnn/dd/CCYY", 366, pd.Timestamp("1961-01-01")),
        ("dta", "%-td", -1, pd.Timestamp("1959-12-31")),
        ("dta", "%tcDDmonCCYY_HH:MM", 60_000, pd.Timestamp("1960-01-01 00:01")),
        ("dta", "%tcHH:MM:SS", 25 * 3_600_000, pd.Timedelta(hours=25)),
        ("dta", "%tm", 720, 720),
    ],
)
def test_dates_and_durations(stored, suffix, display, number, expected):
    column = stored(suffix, {"x": [number, np.nan], "y": [1.0, 2]}, {"variable_format": {"x": display}})["x"]
    assert column[0] == expected
    assert pd.isna(column[1])


def test_a_stata_float_stays_single(tmp_path):
    pd.DataFrame({"x": np.array([0.1, 0.2], "float32")}).to_stata(tmp_path / "a.dta", write_index=False)
    assert list(sf.read_table(tmp_path / "a.dta")["x"] > 0.1) == [False, True]


def test_codes_are_the_numbers_of_a_labelled_variable(labelled):
    table = labelled([6, 0, 1, 6]).rename(columns={"v": "visit"}).iloc[:3]
    sample = prepare("y ~ visit + I(visit * 2)", table, Roles(time="visit", offset="visit")).sample
    assert sample.column_names[:2] == ("visit[T.month 1]", "visit[T.month 6]")
    for numbers in (sample.time, sample.offset, sample.x[:, 2] / 2):
        assert_array_equal(numbers, [0, 1, 6])  # A series is sorted by time.
    assert_array_equal(prepare("visit ~ y", table, Roles()).sample.y, [6, 0, 1])


def test_codes_that_share_a_label_are_no_numbers(labelled):
    with pytest.raises(sf.InputError, match="must be numbers"):
        prepare("v ~ y", labelled([1, 2, 3], {1: "low", 2: "low", 3: "high"}), Roles())


@pytest.mark.parametrize("code", ["99", "99.0", "unknown"])
def test_na_values_name_a_code_or_a_label(labelled, code):
    table = labelled([6, 99, 0, 1], na_values=[code])
    assert list(table["v"].cat.categories) == ["baseline", "month 1", "month 6"]
    assert_array_equal(prepare("v ~ y", table, Roles()).sample.y, [6, 0, 1])


@pytest.mark.parametrize("text", [[], ["v"]])
@pytest.mark.parametrize("terms", ["v", "C(v)", "I(v > 0)"])
@pytest.mark.parametrize("fitted", [[0, 1, 6], [0, 1, 6, 3]])
def test_new_rows_are_read_as_in_the_fit_whichever_values_they_hold(labelled, fitted, terms, text):
    prepared = prepare(f"y ~ {terms}", labelled(fitted, text=text), Roles())
    encoding = Encoding.from_dict(json.loads(json.dumps(prepared.encoding.to_dict())))
    for rows in (labelled([6, 1], text=text), labelled([6, 1, 3], text=text).iloc[:2], {"v": [6, 1]}):
        assert_array_equal(encoding.encode(rows).x, prepared.sample.x[[2, 1]])


def test_a_label_that_looks_like_another_code(labelled):
    children = {1: "0", 2: "1", 3: "2+"}
    prepared = prepare("y ~ I(v == '1')", labelled([1, 2, 3], children), Roles())
    assert_array_equal(prepared.sample.x[:, 0], [0, 1, 0])
    with pytest.raises(sf.InputError, match="not one of the model's levels"):
        prepare("y ~ v", labelled([2, 3], children), Roles()).encoding.encode(labelled([1], children))


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"g": pl.Series(["c", "a", "b"], dtype=pl.Categorical)}),
        pl.DataFrame({"g": pl.Series(["c", "a", "b"], dtype=pl.Enum(["b", "d", "c", "a"]))}),
        pd.DataFrame({"g": pd.Categorical(["c", "a", "b"], ["b", "d", "c", "a"])}),
        pd.DataFrame({"g": pd.Categorical([3, 1, 2])}),
    ],
)
@pytest.mark.parametrize("options", [{}, {"na_values": ["d"]}])
def test_a_frame_and_its_parquet_file_have_the_same_levels(tmp_path, frame, options):
    path = tmp_path / "a.parquet"
    if isinstance(frame, pl.DataFrame):
        (frame := frame.with_columns(y=pl.Series([1.0, 2, 4]))).write_parquet(path)
    else:
        (frame := frame.assign(y=[1.0, 2, 4])).to_parquet(path)
    direct, read = (prepare("y ~ g", data, Roles()).sample for data in (frame, sf.read_table(path, **options)))
    assert read.column_names == direct.column_names
    assert_array_equal(read.x, direct.x)


@pytest.mark.parametrize("last", [None, 99])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.Decimal(20, 0)])
def test_long_ids_with_a_gap(tmp_path, dtype, last):
    ids = [10**17 + 1, 10**17 + 2]
    pl.DataFrame({"id": [*ids, last]}).cast(dtype).write_parquet(tmp_path / "a.parquet")
    for text, convert in (([], Decimal), (["id"], str)):
        column = sf.read_table(tmp_path / "a.parquet", na_values=["99"], text=text)["id"]
        assert column.dropna().tolist() == list(map(convert, ids))
