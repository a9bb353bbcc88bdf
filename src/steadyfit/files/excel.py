"""Excel workbooks: choose the sheet, and keep the types that its cells already have."""

from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError, listing, suggest
from steadyfit.files.cells import convert
from steadyfit.files.column import as_text
from steadyfit.files.header import Row, count_wanted, find_header, match_names, rows_searched
from steadyfit.files.request import Request, hint, reading_as
from steadyfit.files.uncomputed import uncomputed_formulas

SUFFIXES = (".xlsx", ".xlsm", ".xls")


def read_excel(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("an Excel file", "separator", "encoding")
    with reading_as("Excel"):
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        sheets = {tab.name: book.get_sheet_by_name(tab.name, load_merged_cells=True) for tab in tabs}
        title = _choose_sheet(sheets, [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible], request)
        rows, merged = _filled_rows(sheets[title]), sheets[title].merged_cell_ranges
        uncomputed = uncomputed_formulas(path, title)
    header = find_header(_opening_text(rows), request)
    names = match_names(header.cells, request)
    used = {at for at, name in enumerate(names) if request.uses(name)}
    for address, line, at in uncomputed:
        if line >= header.line and (at in used or not request.only):
            raise InputError(
                f"Cell {address} holds a formula that was never computed. "
                "Open the workbook in a spreadsheet program, recalculate it and save it."
            )
    body = {row.line: row.cells for row in rows if row.line > header.line}
    for (top, left), (bottom, right) in merged:
        if top + 1 not in body or left >= len(names) or (value := body[top + 1][left]) == "":
            continue
        if right > left and used.intersection(range(left, right + 1)):
            raise InputError(f"Line {top + 1} has {as_text(value)!r} in a cell merged across columns. Unmerge it.")
        for line in body.keys() & range(top + 1, bottom + 2):
            body[line][left] = value
    columns = list(map(_with_plain_types, zip(*body.values(), strict=True)))
    return convert(columns, np.array(list(body)), names, request, usual_mark=".")


def _filled_rows(sheet: Any) -> list[Row]:
    rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
    return [Row(line, cells) for line, cells in rows if any(str(cell).strip() for cell in cells)]


def _opening_text(rows: list[Row]) -> list[Row]:
    return [Row(row.line, list(map(as_text, row.cells))) for row in rows and rows[: rows_searched(len(rows[0].cells))]]


def _choose_sheet(sheets: dict[str, Any], visible: list[str], request: Request) -> str:
    if request.sheet is not None:
        chosen = {str(number): name for number, name in enumerate(sheets, 1)} | {name: name for name in sheets}
        if (asked := str(request.sheet)) not in chosen:
            raise InputError(f"There is no sheet {request.sheet!r} (numbers start at 1). {suggest(asked, sheets)}")
        return chosen[asked]
    openings = {name: _opening_text(_filled_rows(sheets[name])) for name in visible}
    matches = {name: max(count_wanted(row, request) for row in rows) for name, rows in openings.items() if rows}
    if not matches:
        raise InputError(f"Every visible sheet is empty. To read a hidden one, pass {hint('sheet', 'its name')}.")
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"The data could be on any of the sheets {listing(best)}. Pass {hint('sheet', best[0])}.")
    return best[0]


def _with_plain_types(cells: tuple[Any, ...]) -> list[Any]:
    """Numbers as floats, days as datetimes, and clock times as the durations that Excel stores."""
    has_clock_times = time in set(map(type, cells))

    def plain(cell: Any) -> Any:
        if isinstance(cell, time):
            return datetime.combine(date.min, cell) - datetime.min
        if isinstance(cell, date):
            moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time.min)
            # From 24 hours on, a clock time arrives as a day of 1900, a year in which Excel counts a 29 February.
            if has_clock_times and moment.year == 1900:
                return moment - datetime(1899, 12, 31 if moment.month < 3 else 30)
            return moment
        return float(cell) if type(cell) is int else cell

    return list(map(plain, cells))
