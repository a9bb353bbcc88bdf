"""Excel workbooks: choose the sheet, and keep the types that its cells already have."""

from pathlib import Path
from typing import Any

import pandas as pd

from steadyfit.errors import InputError, listing, suggest
from steadyfit.files.cells import convert
from steadyfit.files.header import Row, count_wanted, find_header, match_names, opening_rows
from steadyfit.files.libraries import reading_as
from steadyfit.files.missing import blanks_among_numbers
from steadyfit.files.request import Request, hint

SUFFIXES = (".xlsx", ".xlsm", ".xls")


def read_excel(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("an Excel file", "separator", "encoding")
    with reading_as("Excel"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    sheet = _filled_rows(sheets[_choose_sheet(sheets, request)])
    header = find_header(_opening_rows(sheet), request)
    names = match_names(header.cells, request)
    body = sheet[sheet.index > header.line]
    grid = pd.DataFrame({at: _column(body[at], name, request) for at, name in enumerate(names)})
    return convert(grid, names, request, usual_mark=".")


def _filled_rows(sheet: pd.DataFrame) -> pd.DataFrame:
    """Indexed by the row numbers that Excel shows."""
    numbered = sheet.set_axis(sheet.index + 1)
    return numbered[numbered.map(lambda cell: bool(_as_text(cell).strip())).any(axis=1)]


def _opening_rows(sheet: pd.DataFrame) -> list[Row]:
    rows = sheet.itertuples(name=None)
    return opening_rows(Row(line, [_as_text(cell) for cell in cells]) for line, *cells in rows)


def _choose_sheet(sheets: dict[str, pd.DataFrame], request: Request) -> str:
    names = list(sheets)
    if request.sheet is not None:
        chosen = {
            **{str(number): name for number, name in enumerate(names, 1)},
            **{name: name for name in names},
        }
        if str(request.sheet) not in chosen:
            raise InputError(
                f"There is no sheet {request.sheet!r} (numbers start at 1). {suggest(request.sheet, names)}"
            )
        return chosen[str(request.sheet)]
    matches = {
        name: max(count_wanted(row, request) for row in _opening_rows(sheet))
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    if not matches:
        raise InputError("The file is empty.")
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"The data could be on any of the sheets {listing(best)}. Pass {hint('sheet', best[0])}.")
    return best[0]


def _column(cells: pd.Series, name: str, request: Request) -> pd.Series:
    """Numbers where Excel holds only numbers, and otherwise text to be read like a CSV file's."""
    texts = cells.map(lambda cell: _as_text(cell, request.decimal or ".")).astype(object)
    filled = cells[~texts.isin(blanks_among_numbers(request))]
    if name not in request.text and len(filled) and set(map(type, filled)) <= {int, float}:
        return pd.to_numeric(filled).reindex(cells.index)
    return texts


def _as_text(cell: Any, decimal: str = ".") -> str:
    if pd.isna(cell):
        return ""
    return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
