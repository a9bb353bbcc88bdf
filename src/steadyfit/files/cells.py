"""Turn cells into typed columns, letting the clear columns settle the unclear ones."""

import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.casting import cast_numbers
from steadyfit.files.column import TextColumn, as_text
from steadyfit.files.dates import Dates
from steadyfit.files.numbers import Numbers
from steadyfit.files.request import Request, hint
from steadyfit.files.totals import refuse_summary_rows
from steadyfit.support.arrays import Ints
from steadyfit.support.spelling import usual_spelling

# Case matters: "Na" is sodium and "Nan" a name. "None" is absent, as it often means no dose or no treatment.
_AMONG_LABELS = frozenset({"", "NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", "?", "."})
_AMONG_NUMBERS = _AMONG_LABELS | {"na", "N.A.", "NAN", "NaT", "null", "Null", "-", "--", "–", "—", ".."}
_TRUTH = {"true": True, "false": False}
_VALUES_GLANCED_AT = 200


def convert(
    by_position: list[Any], lines: Ints, names: list[str], request: Request, usual_mark: str | None
) -> pd.DataFrame:
    """A column is Arrow's text, or a list of text and of stored floats, datetimes and timedeltas.

    `usual_mark` is the decimal mark that this kind of file has unless its values say otherwise.
    """
    if not len(lines):
        raise InputError("There are column names, but no rows of data.")
    cells = _named_columns(by_position, lines, names, request)
    blanks = _AMONG_NUMBERS.union(request.na_values or ())
    columns = {name: _recognize(name, column, lines, blanks, request) for name, column in cells.items()}
    numbers = {name: kind for name, kind in columns.items() if isinstance(kind, Numbers)}
    # Where every column fits the expected mark, none need be searched for evidence.
    if (mark := request.decimal or usual_mark) and all(mark in kind.cast for kind in numbers.values()):
        columns |= {name: kind.cast[mark] for name, kind in numbers.items()}
    settled = [kind for kind in columns.values() if isinstance(kind, Numbers | Dates) and len(kind.readings) == 1]
    marks = {mark for kind in settled if isinstance(kind, Numbers) for mark in kind.readings}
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
            columns[name] = _texts(cells[name])
    table = pd.DataFrame(columns)
    refuse_summary_rows(table, lines)
    return table


def _recognize(name: str, cells: Any, lines: Ints, blanks: frozenset[str], request: Request) -> Any:
    """A column's values where nothing is unclear, or else its reader. None stands for labels."""
    if name in request.text:
        return None
    stored = []
    if isinstance(cells, list):
        cells = ["" if type(cell) is float and cell in request.missing_numbers else cell for cell in cells]
        stored = [kind for kind, _ in Counter(map(type, cells)).most_common() if kind in (float, datetime, timedelta)]
    for kept in [*stored[:1], None]:
        column = TextColumn(name, cells, lines, blanks, kept)
        if kept is None and (cast := cast_numbers(column, has_codes=bool(request.na_values))):
            values, mark = cast
            return Numbers(column, {mark: values}) if mark else values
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
        if kept in (float, None) and (numbers := Numbers(column, {})).is_plausible():
            return numbers
        if kept in (datetime, None) and (dates := Dates(column)).is_plausible():
            return dates
    return None


def _labels(name: str, cells: Any, lines: Ints, request: Request) -> pd.Series:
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


def _texts(cells: Any) -> list[str]:
    return list(map(as_text, cells)) if isinstance(cells, list) else cells.to_numpy().tolist()


def _named_columns(columns: list[Any], lines: Ints, names: list[str], request: Request) -> dict[str, Any]:
    """Leave out empty margins and the row labels of R and pandas, which `y ~ .` would take for predictors."""
    for at, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name or request.only or (at == 0 and len(set(_texts(cells))) == len(cells)):
            continue
        for line, text in zip(lines, _texts(cells), strict=True):
            if text.strip():
                raise InputError(
                    f"Column {at + 1} has no name, but holds {text!r} on line {line}. "
                    "Name it in the header, or remove it."
                )
    return {name: cells for name, cells in zip(names, columns, strict=True) if name}
