import datetime as dt
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from steadyfit.data import Roles, prepare
from steadyfit.errors import InputError
from steadyfit.support import memory

Y = [1.0, 4.0, 2.0, 8.0]
DAYS = [dt.date(1970, 1, 2), None, dt.date(1970, 1, 4), dt.date(1969, 12, 31)]
MOMENTS = [day and dt.datetime(day.year, day.month, day.day) for day in DAYS]
SPANS = [dt.timedelta(1), None, dt.timedelta(3), dt.timedelta(-1)]
NUMBERS = [1, None, 3, -1]


def with_column(values):
    library = pl if isinstance(values, pl.Series) else pd
    return library.DataFrame({"y": Y, "v": values})


@pytest.mark.parametrize(
    "values",
    [
        *(pd.Series(NUMBERS, dtype=t) for t in ["float32", "Int8", "Float64", "object", "int64[pyarrow]"]),
        pd.Series([Decimal(1), Decimal("NaN"), 3.0, -1]),
        pd.Series([1, pd.NA, 3, -1]),
        pd.Series(pd.arrays.SparseArray([1, np.nan, 3, -1])),
        pd.Series(DAYS),
        pd.Series(DAYS, dtype="date32[pyarrow]"),
        pd.Series(MOMENTS, dtype="datetime64[ns]"),
        pd.Series(MOMENTS).dt.to_period("D"),
        pd.Series(MOMENTS).dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai"),
        pd.Series(SPANS),
        pd.Series(SPANS, dtype=object),
        *(pl.Series(NUMBERS).cast(t) for t in [pl.Int16, pl.Int128, pl.Float32, pl.Decimal(5, 2)]),
        pl.Series([1, np.nan, 3, -1], dtype=pl.Float64),
        pl.Series(DAYS),
        pl.Series(MOMENTS),
        pl.Series(MOMENTS).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Shanghai"),
        pl.Series(SPANS),
    ],
    ids=lambda values: str(values.dtype),
)
def test_every_numeric_type_with_its_missing_value(values):
    prepared = prepare("y ~ v", with_column(values), Roles())
    assert prepared.n_missing == 1
    assert_array_equal(prepared.sample.rows, [0, 2, 3])
    assert_array_equal(prepared.sample.x[:, 0], [1, 3, -1])


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        *(
            (pd.Series(["b", None, "a", "b"], dtype=dtype), "v[T.b]", [1, 0, 1])
            for dtype in ["object", "string", "category", "large_string[pyarrow]"]
        ),
        (pl.Series(["b", None, "a", "b"]), "v[T.b]", [1, 0, 1]),
        (pl.Series(["b", None, "a", "b"], dtype=pl.Categorical), "v[T.b]", [1, 0, 1]),
        (pl.Series(["b", None, "a", "b"], dtype=pl.Enum(["z", "b", "a"])), "v[T.a]", [0, 1, 0]),
        (pd.Categorical(["b", None, "a", "b"], categories=["z", "b", "a"]), "v[T.a]", [0, 1, 0]),
        (pd.cut([5, np.nan, 1, 5], [0, 2, 9]), "v[T.(2, 9]]", [1, 0, 1]),
        (pd.Series([True, None, False, True]), "v", [1, 0, 1]),
        (pd.Series([True, None, False, True], dtype="boolean"), "v", [1, 0, 1]),
        (pl.Series([True, None, False, True]), "v", [1, 0, 1]),
        (pd.Series(["a", None, "a", "a"]), "v", [0, 0, 0]),
    ],
)
def test_levels_and_flags(values, name, expected):
    sample = prepare("y ~ v", with_column(values), Roles()).sample
    assert sample.column_names == (name,)
    assert_array_equal(sample.x[:, 0], expected)
    assert not sample.measured.any()


def test_dropped_rows_shape_nothing_that_is_learned(frame):
    frame["w"] = 1.0
    frame.loc[0, ["a", "x", "y"]] = ["only here", 1e6, np.nan]
    frame.loc[1, ["a", "x", "w"]] = ["weightless", -1.0, 0.0]
    formula, roles = "y ~ a + scale(x) + log(x) + bs(x, df=4)", Roles(weights="w")
    prepared, clean = prepare(formula, frame, roles), prepare(formula, frame[2:], roles)
    assert (prepared.n_missing, prepared.n_zero_weight, prepared.notes) == (1, 1, ())
    assert prepared.encoding == clean.encoding
    assert_array_equal(prepared.sample.x, clean.sample.x)


def test_the_dot_leaves_out_every_role_but_time(frame):
    roles = Roles(index="z", subject=("pig", "a"), time="week", weights="x", offset="origin")
    assert [term.name for term in prepare("y ~ .", frame, roles).sample.terms] == ["b", "c", "week"]


def test_a_subtracted_column_drops_no_rows(frame):
    assert prepare("y ~ . - remark", frame.assign(remark=None), Roles()).n_missing == 0


@pytest.mark.parametrize("column", ["y", "x", "z", "pig", "week", "w", "o"])
def test_missing_and_infinite_values_in_each_role(column, frame):
    roles = Roles(index="z", subject=("pig",), time="week", weights="w", offset="o")
    frame = frame.assign(w=1.0, o=0.5).astype({column: float})
    frame.loc[4:7, column] = np.nan
    prepared = prepare("y ~ x", frame, roles)
    assert (prepared.n_missing, len(prepared.subject_labels), prepared.sample.subject.max()) == (4, 14, 13)
    with pytest.raises(InputError, match=f"'{column}' is missing in row 4"):
        prepare("y ~ x", frame, roles, missing="raise")
    frame.loc[9, column] = -np.inf
    with pytest.raises(InputError, match=f"'{column}' is infinite in row 9"):
        prepare("y ~ x", frame, roles)


@pytest.mark.parametrize(
    ("formula", "values", "roles", "message"),
    [
        ("y ~ 1", [1, 1, -2, 1], Roles(weights="v"), "'v' is -2 in row 2"),
        ("y ~ 1", [0, 0, 0, 0], Roles(weights="v"), "No rows are left"),
        ("y ~ 1", list("abab"), Roles(weights="v"), "weights must be numbers"),
        ("y ~ 1", MOMENTS, Roles(offset="v"), "offset must be numbers"),
        ("y ~ 1", list("abab"), Roles(time="v"), "ordered categorical"),
        ("y ~ 1", [3, 3, 3, 3], Roles(index="v"), "single value"),
        ("y ~ 1", ["1", "2", "3", "?"], Roles(index="v"), "mostly numbers"),
        ("y ~ 1", Y, Roles(subject=("V",)), "Did you mean 'v'"),
        ("y ~ 1", Y, Roles(index="y"), "cannot also be"),
        ("y ~ v", [None] * 4, Roles(), "'v' is missing in 4 of 4"),
        ("v ~ y", [3, 3, 3, 3], Roles(), "constant"),
        ("v ~ y", list("abab"), Roles(), "binomial"),
        ("v ~ y", MOMENTS, Roles(), "dates"),
        ("y ~ v", ["1.5", "?", "2,5", "3"], Roles(), r"mostly numbers.*'\?'.*C\(v\)"),
        ("y ~ v", [1.5, "?", 2.5, 3], Roles(), "mostly numbers"),
        ("y ~ v", ["1", "2", "1", "2"], Roles(), "numbers as text"),
        ("y ~ v", ["2020-01-01", "2020-01-02"] * 2, Roles(), "dates as text"),
        ("y ~ .", list("abcd"), Roles(), r"looks like an id.*\. - v"),
        ("y ~ v", [1j, 2, 3, 4], Roles(), "complex"),
        ("y ~ v", [[1], [2], [3], [4]], Roles(), "cannot be read"),
    ],
)
def test_unusable_columns(formula, values, roles, message):
    with pytest.raises(InputError, match=message):
        prepare(formula, with_column(values), roles)


def test_doubtful_text_is_used_when_asked_for(frame):
    assert prepare("y ~ C(v)", with_column(["1", "2", "1", "?"]), Roles()).sample.x.shape == (4, 2)
    named = prepare("y ~ . + v", with_column(list("abcd")), Roles())
    assert named.sample.x.shape == (4, 3)
    assert "4 different values" in named.notes[0]
    assert "Blank text" in prepare("y ~ v", with_column(["", "a", "a", ""]), Roles()).notes[0]


def test_numbers_among_many_marks_for_missing_are_not_levels():
    data = {"y": np.arange(40.0), "price": ["?"] * 30 + [f"${number}.50" for number in range(10)]}
    with pytest.raises(InputError, match=r"text because of '\?'"):
        prepare("y ~ price", data, Roles())


def test_a_repeated_text_id_is_not_swept_in():
    data = {"y": np.arange(600.0), "id": [f"P{number // 10}" for number in range(600)]}
    with pytest.raises(InputError, match="60 different values"):
        prepare("y ~ .", data, Roles())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pl.LazyFrame({"y": Y}), "collect"),
        (np.ones((4, 2)), "not a ndarray"),
        ({"y": Y, "v": [1]}, "one length"),
        (pd.DataFrame({"y": [], "v": []}), "no rows"),
        (pd.DataFrame({"y": Y, "v": Y}).set_index("y"), "reset_index"),
        (pd.DataFrame(np.eye(3), columns=["y", "v", "v"]), "more than one column called 'v'"),
        (pd.DataFrame({"y": Y, "Intercept": 1}), "'Intercept'"),
    ],
)
def test_unusable_tables(data, message):
    with pytest.raises(InputError, match=message):
        prepare("y ~ .", data, Roles())


def test_unused_columns_may_hold_anything():
    data = pd.DataFrame({"y": Y, "v": Y[::-1], "a": [[]] * 4, "b": np.inf}).rename(columns={"b": "a"})
    assert_array_equal(prepare("y ~ v", data, Roles()).sample.x[:, 0], Y[::-1])


def test_duplicate_row_labels(frame):
    frame.index = ["same"] * len(frame)
    prepared = prepare("y ~ x + a", frame, Roles(subject=("pig",)))
    assert prepared.row_labels.equals(frame.index)
    assert_array_equal(prepared.sample.y, frame.y)
    with pytest.raises(InputError, match=r"row same \(position 3\)"):
        prepare("y ~ log(5 - week)", frame, Roles())


def test_the_frame_is_untouched_and_shares_no_memory(frame):
    before = frame.copy(deep=True)
    sample = prepare("y ~ x", frame, Roles(index="z", time="z", weights="x", offset="z")).sample
    pd.testing.assert_frame_equal(frame, before)
    for array in (sample.y, sample.x, sample.index, sample.time, sample.weights, sample.offset):
        assert array.flags.writeable
        assert not any(np.shares_memory(array, frame[name].to_numpy()) for name in "xyz")


def test_polars_gives_what_pandas_gives(frame):
    frame = frame.assign(**{f"k{number}": frame.week * number for number in range(20)})
    frame.loc[3, "x"] = None
    frame["k3"] = frame.k3.astype("Int64").mask(frame.index == 8)
    frame = frame.sample(frac=1, random_state=0)
    roles = Roles(index="c", subject=("pig", "b"), time="week")
    ours, theirs = (prepare("y ~ . + a:z", data, roles) for data in (frame, pl.from_pandas(frame)))
    assert ours.encoding == theirs.encoding
    assert ours.n_missing == theirs.n_missing == 2
    assert theirs.row_labels.equals(pd.RangeIndex(60))
    for name in ("y", "x", "rows", "index", "subject", "time"):
        assert_array_equal(getattr(ours.sample, name), getattr(theirs.sample, name))


def test_polars_needs_no_pyarrow():
    script = """
import datetime, sys
sys.modules["pyarrow"] = None
import polars as pl
from steadyfit.data import Roles, prepare
data = pl.DataFrame({"y": [1, 2, 4], "g": ["a", "b", "a"], "id": [1, 2, None], "t": [0, 864 * 10**8, 0]})
data = data.with_columns(pl.col("g").cast(pl.Categorical), pl.col("t").cast(pl.Datetime("us", "UTC")))
print(prepare("y ~ g + t", data, Roles(subject=("id",))).sample.x.tolist())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[[0.0, 0.0], [1.0, 1.0]]", result.stderr


def test_a_large_table_is_not_copied_twice():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(0, 999, (70_000, 62), dtype=np.int16)).add_prefix("v")
    tracemalloc.start()
    x = prepare("v0 ~ .", data, Roles(subject=("v1",))).sample.x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.flags.f_contiguous
    assert peak < 1.3 * x.nbytes


def test_a_matrix_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1e9)
    ids = np.arange(2000)
    with pytest.raises(InputError, match="2,000 rows and 3,999,999 columns"):
        prepare("y ~ C(a) * C(b)", {"y": ids, "a": ids, "b": ids}, Roles())
