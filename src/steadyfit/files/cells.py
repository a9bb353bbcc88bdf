"""Turn a grid of cells into typed columns, letting the clear columns settle the unclear ones."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.column import TextColumn
from steadyfit.files.dates import Dates
from steadyfit.files.header import Row
from steadyfit.files.missing import blanks_among_numbers, read_labels
from steadyfit.files.numbers import Numbers
from steadyfit.files.request import Request
from steadyfit.files.totals import refuse_summary_rows

_TRUTH = {"true": True, "false": False}
_VALUES_GLANCED_AT = 200


def grid_of(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame([row.cells for row in rows], index=[row.line for row in rows], dtype=object)


def convert(grid: pd.DataFrame, names: list[str], request: Request, usual_mark: str | None) -> pd.DataFrame:
    """`grid` is indexed by line, and its object columns hold text that is still to be read.

    `usual_mark` is the decimal mark that this kind of file has unless its values say otherwise.
    """
    if not len(grid):
        raise InputError("There are column names, but no rows of data.")
    cells = _without_unnamed(grid, names, request)
    texts = {name: cells[name] for name in cells.columns[cells.dtypes.map(pd.api.types.is_object_dtype)]}
    kinds = {name: _recognize(name, text, request) for name, text in texts.items()}
    marks, orders = (_proven_readings(kinds.values(), kind) for kind in (Numbers, Dates))

    def read(name: str) -> pd.Series:
        kind = kinds[name]
        if isinstance(kind, Numbers):
            return kind.read(request.decimal, marks, usual_mark)
        if isinstance(kind, Dates):
            return kind.read(request.date_order, orders if len(orders) == 1 else set())
        return read_labels(name, texts[name], request) if kind is None else kind

    converted = {}
    for name, text in texts.items():
        try:
            converted[name] = read(name)
        except InputError:
            if request.uses(name):
                raise
            converted[name] = text
    table = cells
    if converted:
        table = pd.concat([cells.drop(columns=list(texts)), pd.DataFrame(converted)], axis=1)[cells.columns]
    refuse_summary_rows(cells, table)
    return table.reset_index(drop=True)


def _recognize(name: str, cells: pd.Series, request: Request) -> Numbers | Dates | pd.Series | None:
    """A column's kind, or its values where nothing can be unclear. None stands for labels."""
    if name in request.text:
        return None
    column = TextColumn(name, cells, blanks_among_numbers(request))
    if not column.values:
        return pd.Series(np.nan, cells.index)
    if all(value.lower() in _TRUTH for value in column.values):
        return column.expand([_TRUTH[value.lower()] for value in column.values])
    if not any(map(str.isdecimal, "".join(column.values[:_VALUES_GLANCED_AT]))):
        return None
    if (numbers := Numbers(column)).is_plausible():
        return numbers
    return dates if (dates := Dates(column)).is_plausible() else None


def _proven_readings(columns: Iterable[object], kind: type[Numbers] | type[Dates]) -> set[str]:
    return {min(one.readings) for one in columns if isinstance(one, kind) and len(one.readings) == 1}


def _without_unnamed(grid: pd.DataFrame, names: list[str], request: Request) -> pd.DataFrame:
    """Leave out empty margins and the row labels of R and pandas, which `y ~ .` would take for predictors."""
    unnamed = [at for at, name in enumerate(names) if not name]
    for at in unnamed:
        cells = grid.iloc[:, at].dropna()
        if request.only or (at == 0 and cells.is_unique):
            continue
        if len(filled := cells[cells.astype(str).str.strip() != ""]):
            raise InputError(
                f"Column {at + 1} has no name, but holds {str(filled.iloc[0])!r} on line {filled.index[0]}. "
                "Name it in the header, or remove it."
            )
    named = grid.set_axis(names, axis=1)
    return named.drop(columns="") if unnamed else named
