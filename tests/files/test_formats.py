"""Excel, Parquet and the statistics packages' files."""

import sys
from datetime import date
from decimal import Decimal

import openpyxl
import pandas as pd
import pyreadstat
import pytest

import steadyfit as sf


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_excel_with_a_title_and_notes(tmp_path):
    rows = [
        ["Trial 7"],
        [],
        ["ID", "Day", "Y", "dose"],
        ["001", date(2023, 2, 1), 2.125, 1.125],
        [],
        ["002", date(2023, 2, 2), "NA", "3.5"],
    ]
    path = save_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    expected = {
        "ID": ["001", "002"],
        "Day": [pd.Timestamp("2023-02-01"), pd.Timestamp("2023-02-02")],
        "y": [2.125, 0],
        "dose": [1.125, 3.5],
    }
    assert sf.read_table(path, columns=["y"]).fillna({"y": 0}).to_dict("list") == expected


def test_excel_sheets_that_both_fit_need_the_option(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", spring=[["y"], [1]], autumn=[["y"], [2], [3], [], ["lost"]])
    with pytest.raises(sf.InputError, match='sheet="spring" / --sheet'):
        sf.read_table(path, columns=["y"])
    assert list(sf.read_table(path, sheet="spring")["y"]) == list(sf.read_table(path, sheet=2)["y"]) == [1]
    with pytest.raises(sf.InputError, match="'lost' on line 5"):
        sf.read_table(path, sheet="autumn")


def test_parquet(tmp_path):
    frame = pd.DataFrame({"id": [7], "Y": [Decimal("1.5")], "day": [date(2023, 2, 1)]})
    frame.set_index("id").to_parquet(tmp_path / "a.parquet")
    table = sf.read_table(tmp_path / "a.parquet", columns=["y"], text=["id"])
    assert table.to_dict("list") == {"id": ["7"], "y": [1.5], "day": [pd.Timestamp("2023-02-01")]}
    assert table["y"].dtype == float


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_make_a_factor_only_when_they_cover_every_value(tmp_path, suffix):
    frame = pd.DataFrame({"arm": [2, 1], "pain": [1, 3], "site": ["a", ""]})
    labels = {"arm": {1: "placebo", 2: "drug"}, "pain": {1: "none"}}
    path = tmp_path / f"a.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    table = sf.read_table(path)
    assert list(table["arm"]) == ["drug", "placebo"]
    assert list(table["arm"].cat.categories) == ["placebo", "drug"]
    assert list(table["pain"]) == [1, 3]
    assert list(table["site"].isna()) == [False, True]


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"Y": [1.5, 2.0]}), str(tmp_path / "a.xpt"))
    assert sf.read_table(tmp_path / "a.xpt", columns=["y"]).to_dict("list") == {"y": [1.5, 2.0]}


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "parquet", "dta", "sav", "sas7bdat"])
def test_a_damaged_file(read, suffix):
    with pytest.raises(sf.InputError, match="not a readable"):
        read("x,y\n1,2\n", name=f"a.{suffix}")


def test_a_missing_library_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(sf.InputError, match="`files` extra"):
        read("", name="a.sav")
