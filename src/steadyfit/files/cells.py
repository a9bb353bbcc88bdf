"""Turn cells into typed columns, letting the clear columns settle the unclear ones."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.column import TextColumn, as_text
from steadyfit.files.dates import Dates
from steadyfit.files.numbers import Numbers
from steadyfit.files.request import Request, hint
from steadyfit.files.totals import refuse_summary_rows
from steadyfit.support.spelling import usual_spelling

# Case matters: "Na" is sodium and "Nan" a name. "None" is absent, as it often means no dose or no treatment.
_AMONG_LABELS = frozenset({"", "NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", "?", "."})
AMONG_NUMBERS = _AMONG_LABELS | {"na", "N.A.", "NAN", "NaT", "null", "Null", "-", "--", "–", "—", ".."}
_TRUTH = {"true": True, "false": False}
_VALUES_GLANCED_AT = 200


def convert(
    by_position: list[Any],
    lines: list[int],
    names: list[str],
    request: Request,
    usual_mark: str | None,
    marks: set[str],
) -> pd.DataFrame:
    """A column is an array of numbers, or a list of text and of stored floats, datetimes and timedeltas.

    `usual_mark` is the decimal mark that this kind of file has unless its values say otherwise,
    and `marks` are those that the arrays were proven to have.
    """
    if not lines:
        raise InputError("There are column names, but no rows of data.")
    columns = _named_columns(by_position, lines, names, request)
    cells = {name: column for name, column in columns.items() if isinstance(column, list)}
    blanks = AMONG_NUMBERS.union(request.na_values or ())
    for name, column in cells.items():
        columns[name] = (
            None if name in request.text else _recognize(name, column, lines, blanks, request.missing_numbers)
        )
    settled = [kind for kind in columns.values() if isinstance(kind, Numbers | Dates) and len(kind.readings) == 1]
    marks = marks.union(*(kind.readings for kind in settled if isinstance(kind, Numbers)))
    orders = {order for kind in settled if isinstance(kind, Dates) for order in kind.readings}
    for name, kind in columns.items():
        try:
            if isinstance(kind, Numbers):
                columns[name] = kind.read(request.decimal, marks, usual_mark)
            elif isinstance(kind, Dates):
                columns[name] = kind.read(request.date_order, orders if len(orders) == 1 else set())
            elif isinstance(kind, TextColumn):
                raise kind.stray(kind.values[0], "durations")
            elif kind is None:
                columns[name] = _labels(name, cells[name], lines, request)
            columns[name] = request.without_missing_codes(columns[name])
        except InputError:
            if request.uses(name):
                raise
            columns[name] = list(map(as_text, cells[name]))
    table = pd.DataFrame(columns)
    refuse_summary_rows(cells, lines, table)
    return table


def _recognize(
    name: str, cells: Sequence[Any], lines: list[int], blanks: frozenset[str], missing_numbers: list[float]
) -> Any:
    """A column's values where nothing is unclear, or else its reader. None stands for labels."""
    cells = (
        ["" if type(cell) is float and cell in missing_numbers else cell for cell in cells]
        if missing_numbers
        else cells
    )
    stored = [kind for kind, _ in Counter(map(type, cells)).most_common() if kind in (float, datetime, timedelta)]
    for kept in [*stored[:1], None]:
        column = TextColumn(name, cells, lines, blanks, kept)
        if not column.values:
            values = column.expand([]) if kept else np.full(len(cells), np.nan)
            is_whole = kept is float and ((values % 1 == 0) & (abs(values) < 2**63)).all()
            return values.astype(np.int64) if is_whole else values
        if kept is timedelta and column.mostly([False] * len(column.values)):
            return column
        if kept is None and all(value.lower() in _TRUTH for value in column.values):
            return column.expand([_TRUTH[value.lower()] for value in column.values])
        if kept is None and not any(map(str.isdecimal, "".join(column.values[:_VALUES_GLANCED_AT]))):
            return None
        if kept in (float, None) and (numbers := Numbers(column)).is_plausible():
            return numbers
        if kept in (datetime, None) and (dates := Dates(column)).is_plausible():
            return dates
    return None


def _labels(name: str, cells: Sequence[Any], lines: list[int], request: Request) -> pd.Series:
    blanks = _AMONG_LABELS if request.na_values is None else frozenset({"", *request.na_values})
    column = TextColumn(name, cells, lines, blanks)
    labels = column.values
    # NA fits in among the codes of regions and countries.
    if (
        request.na_values is None
        and all(re.fullmatch("[A-Z]{2,5}", label) for label in labels)
        and any(len(label) == 2 or label in ("APAC", "EMEA") for label in labels)
        and not {"YES", "NO"}.issuperset(labels)
        and "NA" in (whole := TextColumn(name, cells, lines, frozenset())).values
    ):
        raise whole.error(
            "NA",
            f"which could be a missing value or a code like {labels[0]!r}. Pass {hint('na_values', ['NA'])} "
            f"if it is missing, or {hint('na_values', [''])} to keep it.",
        )
    return column.expand(list(map(usual_spelling, labels)))


def _named_columns(columns: list[Any], lines: list[int], names: list[str], request: Request) -> dict[str, Any]:
    """Leave out empty margins and the row labels of R and pandas, which `y ~ .` would take for predictors."""
    for at, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name or request.only or (at == 0 and len(set(cells)) == len(cells)):
            continue
        for line, text in zip(lines, map(as_text, cells), strict=True):
            if text.strip():
                raise InputError(
                    f"Column {at + 1} has no name, but holds {text!r} on line {line}. "
                    "Name it in the header, or remove it."
                )
    return {name: cells for name, cells in zip(names, columns, strict=True) if name}
