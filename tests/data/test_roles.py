import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from steadyfit.data import Encoding, Roles, prepare
from steadyfit.errors import InputError
from steadyfit.parts.families import as_family


def test_rows_are_sorted_stably_by_subject_then_time(frame):
    shuffled = frame.assign(week=frame.week // 2).sample(frac=1, random_state=1)
    prepared = prepare("y ~ x", shuffled, Roles(subject=("b", "pig"), time="week"))
    expected = shuffled.sort_values(["b", "pig", "week"], kind="stable")
    assert_array_equal(prepared.row_labels[prepared.sample.rows], expected.index)
    assert_array_equal(prepared.sample.x[:, 0], expected.x)
    assert_array_equal(prepared.sample.time, expected.week)
    assert_array_equal(prepared.sample.subject, expected.groupby(["b", "pig"]).ngroup())
    assert prepared.subject_labels[prepared.sample.subject].equals(pd.MultiIndex.from_frame(expected[["b", "pig"]]))


def test_without_a_subject_only_a_time_changes_the_order(frame):
    assert_array_equal(prepare("y ~ x", frame, Roles()).sample.rows, np.arange(60))
    prepared = prepare("y ~ x", frame, Roles(time="week"))
    assert_array_equal(prepared.sample.rows, np.argsort(frame["week"].to_numpy(), kind="stable"))
    assert prepared.subject_labels is None


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"y": [1, 2, 3], "id": pd.array([2**60 + 1, None, 2**60], dtype="Int64")}),
        pd.DataFrame({"y": [1, 2, 3], "id": pd.Series([2**60 + 1, None, 2**60], dtype=object)}),
        pl.DataFrame({"y": [1, 2, 3], "id": [2**60 + 1, None, 2**60]}),
    ],
)
def test_ids_too_long_for_floats_stay_apart(data):
    assert list(prepare("y ~ 1", data, Roles(subject=("id",))).subject_labels) == [2**60, 2**60 + 1]


@pytest.mark.parametrize(
    ("time", "numbers", "shown"),
    [
        ([3.0, 1.5], [1.5, 3], "3"),
        (pd.to_datetime(["1970-01-04", "1970-01-02"]), [1, 3], "1970-01-04"),
        (pd.to_timedelta(["36h", "12h"]), [0.5, 1.5], "1 days 12:00:00"),
        (pd.Categorical(["end", "start"], ["start", "middle", "end"], ordered=True), [0, 2], "end"),
    ],
)
def test_visits_are_described_in_the_users_values(time, numbers, shown):
    prepared = prepare("y ~ 1", {"y": [1, 2], "id": [4601.0] * 2, "t": time}, Roles(subject=("id",), time="t"))
    assert_array_equal(prepared.sample.time, numbers)
    assert prepared.describe_visit(1) == f"subject 4601 at time {shown}"


@pytest.mark.parametrize(
    ("values", "kind", "numbers", "typed"),
    [
        ([70.0, 82.0], "number", [70, 82], 70),
        (pd.to_datetime(["1970-01-02 06:00", "1971-01-01 00:00"]), "date", [1.25, 365], "1970-01-02 06:00"),
        (
            pd.to_datetime(["1970-01-02 08:00", "1970-01-03 20:00"]).tz_localize("Asia/Shanghai"),
            "date",
            [1, 2.5],
            "1970-01-02 08:00",
        ),
        (pd.to_timedelta(["12h", "3D"]), "date", [0.5, 3], "12h"),
        (["west", "east"], "level", [1, 0], "west"),
        ([True, False], "level", [1, 0], True),
        (pd.Categorical([9, 4], categories=[9, 7, 4]), "level", [0, 1], 9),
    ],
)
def test_index_converts_both_ways(values, kind, numbers, typed):
    data = pd.DataFrame({"y": [1, 2], "u": values})
    prepared = prepare("y ~ 1", data, Roles(index="u"))
    encoding = Encoding.from_dict(prepared.encoding.to_dict())
    assert encoding.index_kind == kind
    assert (prepared.sample.index_levels is not None) == (kind == "level")
    for found in (prepared.sample.index, encoding.encode(data).index, encoding.index_to_numbers(values)):
        assert_array_equal(found, numbers)
    assert list(map(str, pd.Series(encoding.index_from_numbers(np.array(numbers))))) == list(map(str, values))
    assert_array_equal(encoding.index_to_numbers(typed), numbers[:1])
    for bad in (["nonsense"], [None], [np.inf]):
        with pytest.raises(InputError, match="'u'"):
            encoding.index_to_numbers(bad)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 0, 1], (0, 1)),
        ([2.0, 1.0, 2.0], (1.0, 2.0)),
        ([True, False, True], (False, True)),
        (["yes", "no", "yes"], ("no", "yes")),
        (pd.Categorical(["ill", "well", "ill"], ["well", "unsure", "ill"]), ("well", "ill")),
        (pd.Categorical([1, 0, 1], [1, 0]), (0, 1)),
    ],
)
def test_binary_responses(values, labels):
    prepared = prepare("y ~ 1", {"y": values}, Roles(), family=as_family("binomial"))
    assert repr(prepared.encoding.labels) == repr(labels)
    assert_array_equal(prepared.sample.y, [1, 0, 1])
    assert_array_equal(prepared.encoding.encode_response({"y": [labels[1], None, labels[0]]}), [1, np.nan, 0])


@pytest.mark.parametrize("response", ["I(y == 'ill')", "C(y, Treatment('well'))"])
def test_the_event_can_be_chosen(response):
    sample = prepare(f"{response} ~ 1", {"y": ["ill", "well", "ill"]}, Roles(), family=as_family("binomial")).sample
    assert_array_equal(sample.y, [1, 0, 1])


@pytest.mark.parametrize(
    ("family", "values", "message"),
    [
        ("binomial", ["no", "yes", "no", "Yes", "yes"], "rarest, 'Yes', is in row 3"),
        ("binomial", ["no", "no"], "constant"),
        ("poisson", [1, -1, 3], "-1 in row 1"),
        ("negative_binomial", [1, 2, 2.5], "2.5 in row 2"),
        ("poisson", [0, 0], "constant"),
        ("gamma", [1, 0, 2], "above 0, but 'y' is 0 in row 1"),
        ("binomial", [0.5, 0.2, 1.5], "between 0 and 1, but 'y' is 1.5 in row 2"),
    ],
)
def test_responses_outside_their_family(family, values, message):
    with pytest.raises(InputError, match=message):
        prepare("y ~ 1", {"y": values}, Roles(), family=as_family(family))


def test_a_role_takes_a_name_and_not_the_values(frame):
    with pytest.raises(InputError, match="weights must be the name of a column"):
        Roles(weights=frame.x)
