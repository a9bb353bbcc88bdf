"""Numbers, dates, labels and missing values."""

import numpy as np
import pandas as pd
import pytest

import steadyfit as sf


def file_with(cells, separator=";", beside="1"):
    return f"x{separator}other\n" + "".join(f"{cell}{separator}{beside}\n" for cell in cells)


def values_of(table):
    return [None if pd.isna(value) else value for value in table["x"]]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (file_with(["2.500", "1.250"], ","), {}, [2.5, 1.25]),
        (file_with(["2.500", "1.25"]), {}, [2.5, 1.25]),
        (file_with(["2.500", "1,25"]), {}, [2500, 1.25]),
        (file_with(["2.500", "980"], beside="0,5"), {}, [2500, 980]),
        (file_with(["2.500", "980"], ",", beside='"0,5"'), {"decimal": ","}, [2500, 980]),
        (file_with(["2.500", "980"], beside="0.5"), {}, [2.5, 980]),
        (file_with(["2.500", "980"]), {"decimal": "."}, [2.5, 980]),
        (file_with(['"2,500"', "980"], ",", beside="0.5"), {}, [2500, 980]),
        (file_with(["1 234,5", "1’000"]), {}, [1234.5, 1000]),
        (file_with(["12,34,567.5", "1"]), {}, [1234567.5, 1]),
        (file_with(["$1,200.50", "($3)", "-$4"]), {}, [1200.5, -3, -4]),
        (file_with(["12,5 %", "3%"]), {}, [12.5, 3]),
        (file_with(["−1.5", "2.5-", "３．５"]), {}, [-1.5, -2.5, 3.5]),
        (file_with(["1", "NA", "?", ".", "n/a", ""]), {}, [1, None, None, None, None, None]),
        (file_with(["1", "-999"]), {"na_values": ["-999"]}, [1, None]),
        (file_with(["1.5", "-999.0"]), {"na_values": ["-999"]}, [1.5, None]),
        (file_with(["-9007199254740993", ""]), {}, ["-9007199254740993", None]),
        (file_with(["None", "Low", "NA", "Na"]), {}, ["None", "Low", None, "Na"]),
        (file_with(["EU", "NA"]), {"na_values": [""]}, ["EU", "NA"]),
        (file_with(["EU", "NA"]), {"na_values": ["NA"]}, ["EU", None]),
        (file_with(["TRUE", "false"]), {}, [True, False]),
        (file_with(["1.10", "1.1", "NA"]), {"text": ["x"]}, ["1.10", "1.1", None]),
        (file_with([".", "001", "1"]), {}, [None, "001", "1"]),
        (file_with(["001", "1"]), {}, ["001", "1"]),
        (file_with(["1"] * 99 + ["001"]), {}, ["1"] * 99 + ["001"]),
        (file_with(["9007199254740993", ""]), {}, ["9007199254740993", None]),
        (file_with(["1.2.10", "1.3.11"]), {}, ["1.2.10", "1.3.11"]),
    ],
)
def test_values(read, content, options, expected):
    assert values_of(read(content, **options)) == expected


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_floats_round_trip_exactly(read, separator, decimal):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 2)) * 10.0 ** random.integers(-99, 99, (300, 2)), columns=["x", "y"])
    assert read(frame.to_csv(index=False, sep=separator, decimal=decimal)).equals(frame)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2023-02-01"], {}, "2023-02-01"),
        (["2023/2/1"], {}, "2023-02-01"),
        (["2023年2月1日"], {}, "2023-02-01"),
        (["01.02.2023", "25.02.2023"], {}, "2023-02-01"),
        (["2/1/23", "2/25/23"], {}, "2023-02-01"),
        (["01/02/2023"], {"date_order": "mdy"}, "2023-01-02"),
        (["1-Feb-23"], {}, "2023-02-01"),
        (["01feb2023"], {}, "2023-02-01"),
        (["February 1st, 2023"], {}, "2023-02-01"),
        (["2/25/2023 12:30 AM"], {}, "2023-02-25 00:30"),
        (["2023-02-01T10:00:00+02:00", "2023-02-01T10:00:00Z"], {}, "2023-02-01 08:00Z"),
    ],
)
def test_dates(read, cells, options, expected):
    values = values_of(read(file_with([*cells, "NA"]), **options))
    assert (values[0], values[-1]) == (pd.Timestamp(expected), None)


def test_one_date_column_settles_another(read):
    assert values_of(read(file_with(["01/02/2023"], beside="25/02/2023"))) == [pd.Timestamp("2023-02-01")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (file_with(["980", "2.500"]), """'x' has '2.500' on line 3.*decimal="," / --decimal"""),
        (file_with(['"2,500"', "980"], ","), "--decimal"),
        (file_with(["2.500", "980"], ",", beside='"0,5"'), "--decimal"),
        (file_with(["1.5", "2,5"]), "one decimal mark"),
        (file_with(["$1", "€2"]), "one unit"),
        (file_with(["12%", "0.5"]), "one unit"),
        (file_with(["1", "2", "<5"]), "'<5' on line 4, among numbers"),
        (file_with(["1", "2", "None"]), "--na-values"),
        (file_with(["EU", "NA"]), "'NA' on line 3.*--na-values"),
        (file_with(["01/02/2023"]), 'on line 2.*date_order="dmy" / --date-order'),
        (file_with(["2023-02-01", "2023-02-30"]), "'2023-02-30' on line 3"),
        (file_with(["25/02/2023", "26/02/2023", "02/27/2023"]), "'02/27/2023' on line 4"),
        (file_with(["2023-02-01 10:00Z", "2023-02-01 10:00"]), "time zone"),
    ],
)
def test_unclear_values_are_refused(read, content, message):
    with pytest.raises(sf.InputError, match=message):
        read(content)


def test_labels_and_names_that_look_alike_are_alike(read):
    table = read("x,cafe\u0301\n1,Köln Ost\n2,Ko\u0308ln Ost\n3,Köln\u00a0Ost\n", columns=["café"])
    assert list(table["café"]) == ["Köln Ost"] * 3
