"""Cells of a workbook keep their types; formulas, merged cells and hidden sheets."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest

import steadyfit as sf


@pytest.fixture
def book():
    return openpyxl.Workbook()


@pytest.fixture
def save(book, tmp_path):
    """Put cells in column B, which is called x, and save. `edit` replaces bytes in the file's XML."""

    def save_cells(cells, edit=()):
        book.active["A1"], book.active["B1"] = "y", "x"
        for line, cell in enumerate(cells, 2):
            book.active.cell(line, 1, line % 2)
            book.active.cell(line, 2, cell)
        book.save(tmp_path / "plain.xlsx")
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as edited:
            for name in plain.namelist():
                content = plain.read(name).replace(b"<v></v>", b"<v/>").replace(b" />", b"/>")
                for old, new in edit:
                    content = content.replace(old, new)
                edited.writestr(name, content)
        return tmp_path / "a.xlsx"

    return save_cells


def values_of(table):
    return [None if pd.isna(value) else value for value in table["x"]]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([1.125, 2.375, "3,5"], {}, [1.125, 2.375, 3.5]),
        ([1.125, "2.375", "NA"], {"decimal": ","}, [1.125, 2375, None]),
        ([1e-7, "2,5", "3,5", -99], {"na_values": ["-99"]}, [1e-7, 2.5, 3.5, None]),
        ([12, "007", 13], {}, ["12", "007", "13"]),
        ([1, "low", "high"], {}, ["1", "low", "high"]),
        ([1, 1.5], {"text": ["x"]}, ["1", "1.5"]),
        ([True, False, None], {}, [True, False, None]),
        ([date(2023, 2, 1), "25/03/2023"], {}, [datetime(2023, 2, 1), datetime(2023, 3, 25)]),
        ([date(2023, 2, 1), -9, -9], {"na_values": ["-9"]}, [datetime(2023, 2, 1), None, None]),
        ([timedelta(hours=49), time(1, 30), "NA"], {}, [timedelta(hours=49), timedelta(minutes=90), None]),
    ],
)
def test_stored_values_keep_their_type(save, cells, options, expected):
    assert values_of(sf.read_table(save(cells), **options)) == expected


def test_clock_times_do_not_wrap(book, save):
    days = [0.5, 1, 1.5, 70.25]
    for line in range(2, 6):
        book.active.cell(line, 2).number_format = "h:mm"
    assert values_of(sf.read_table(save(days))) == [timedelta(count) for count in days]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0.1, 0.2, "30%"], "'30%' on line 4.*one unit"),
        ([1.5, 2.5, date(2023, 5, 3)], "on line 4, among numbers"),
        ([date(2023, 5, 3), date(2023, 5, 4), 45000], "'45000' on line 4, among dates"),
        ([time(1), time(2), "long"], "'long' on line 4, among durations"),
        ([1.5, 2.5, "2,500"], "--decimal"),
    ],
)
def test_cells_that_do_not_fit_their_column(save, cells, message):
    with pytest.raises(sf.InputError, match=message):
        sf.read_table(save(cells))


@pytest.mark.parametrize("placeholder", [b"<v/>", b"", b"<v>0</v>"])
def test_a_formula_without_a_result_is_refused_where_it_is_used(save, placeholder):
    path = save([1, "=B2*2"], edit=[(b"<v/>", placeholder)])
    with pytest.raises(sf.InputError, match="Cell B3 holds a formula"):
        sf.read_table(path)
    assert list(sf.read_table(path, columns=["y"], only=True)["y"]) == [0, 1]


@pytest.mark.parametrize(
    ("result", "expected"), [((b"<v/>", b"<v>0</v>"), 0), ((b'<c r="B3">', b'<c r="B3" t="str">'), None)]
)
def test_a_computed_formula_may_give_zero_or_nothing(book, save, result, expected):
    book.calculation.fullCalcOnLoad = False
    assert values_of(sf.read_table(save([1, "=B2-1"], edit=[result]))) == [1, expected]


def test_merged_cells_fill_down_but_not_across(book, save):
    save(["a", None, None, "b", None, None])
    book.active.merge_cells("B2:B4")
    book.active.merge_cells("B5:B6")
    assert values_of(sf.read_table(save([]))) == ["a", "a", "a", "b", "b", None]
    book.active.merge_cells("A7:B7")
    with pytest.raises(sf.InputError, match=r"Line 7 .* merged across"):
        sf.read_table(save([]))


def test_a_hidden_sheet_is_read_only_by_name(book, save):
    old = book.create_sheet("old")
    old.append(["x", "z"])
    old.append([9, 9])
    old.sheet_state = "hidden"
    path = save([1])
    assert values_of(sf.read_table(path, columns=["x"])) == [1]
    assert values_of(sf.read_table(path, sheet="old")) == [9]
    with pytest.raises(sf.InputError, match="no column 'z'"):
        sf.read_table(path, columns=["x", "z"])
