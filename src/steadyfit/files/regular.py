"""The fast path: pandas parses a file with one full row on each line, and its plain numbers."""

import io
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.files.header import Row
from steadyfit.files.missing import blanks_among_numbers
from steadyfit.files.numbers import LARGEST_EXACT_WHOLE, marks_fitting
from steadyfit.files.request import Request

# Before 3.1, pandas' default parser can be wrong in the last digit. Since then, the option is deprecated.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")
_COMMA_IN_NUMBER = re.compile(r"\d,\d")
_BYTES_IN_CACHE = 2**18


def read_regular(
    text: str,
    separator: str,
    first_rows: list[Row],
    names: list[str],
    request: Request,
    usual_mark: str | None,
) -> pd.DataFrame | None:
    """The rows by line, with text wherever a number needs a closer look. None if they are irregular."""
    if not first_rows or any(len(row.cells) != len(names) for row in first_rows):
        return None
    first_line = first_rows[0].line
    body = text.split("\n", first_line - 1)[-1].rstrip("\n").encode()
    blanks = blanks_among_numbers(request)
    opening = [
        {cell.strip() for cell in column} - blanks for column in zip(*(row.cells for row in first_rows), strict=True)
    ]
    as_text = {
        at
        for at, values in enumerate(opening)
        if names[at] in request.text or not all(map(_PLAIN_NUMBER.fullmatch, values))
    }

    def parse(text_columns: Collection[int], **options: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            decimal=request.decimal or ".",
            dtype=dict.fromkeys(text_columns, object) or None,
            na_values={at: blanks for at in range(len(names)) if at not in text_columns} if text_columns else blanks,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **_EXACT_FLOATS,
            **options,
        )

    try:
        grid = parse(as_text)
    except (pd.errors.ParserError, OverflowError):
        return None
    if not _is_regular(grid, body, separator, len(names)):
        return None
    points_are_decimal = usual_mark == "." or any(
        marks_fitting(value) == {"."} for at, values in enumerate(opening) if at not in as_text for value in values
    )
    if doubtful := _doubtful_columns(grid, body, separator, as_text, request.decimal is not None, points_are_decimal):
        grid[doubtful] = parse(set(doubtful), usecols=doubtful)
    return grid.set_axis(pd.RangeIndex(first_line, first_line + len(grid)))


def _is_regular(grid: pd.DataFrame, body: bytes, separator: str, width: int) -> bool:
    """pandas pads short and empty rows without a word, so look for its padding."""
    if grid.shape != (body.count(b"\n") + 1, width):
        return False
    last = grid.iloc[:, -1]
    ends_blank = grid[last.isna() | (last == "")]
    if ends_blank.empty:
        return True
    has_empty_row = (ends_blank.isna() | (ends_blank == "")).all(axis=1).any()
    if has_empty_row or separator == " ":
        return False
    quoted_columns = _non_numeric(grid) if b'"' in body else []
    n_quoted = sum("".join(map(str, grid[at].to_numpy())).count(separator) for at in quoted_columns)
    return body.count(separator.encode()) - n_quoted == len(grid) * (width - 1)


def _non_numeric(grid: pd.DataFrame) -> list[int]:
    return [at for at, dtype in enumerate(grid.dtypes) if dtype.kind not in "iuf"]


def _doubtful_columns(
    grid: pd.DataFrame,
    body: bytes,
    separator: str,
    as_text: set[int],
    mark_is_given: bool,
    points_are_decimal: bool,
) -> list[int]:
    """The columns where pandas' reading may differ from what the text means."""
    non_numeric = _non_numeric(grid)
    doubtful = set(non_numeric) - as_text
    points_are_doubtful = not mark_is_given and (
        not points_are_decimal
        or any(_COMMA_IN_NUMBER.search(" ".join(map(str, grid[at].unique()))) for at in non_numeric)
    )
    whole = []
    for at, dtype in enumerate(grid.dtypes):
        if dtype.kind not in "iuf":
            continue
        values = grid[at].to_numpy()
        if dtype.kind == "f" and points_are_doubtful:
            doubtful.add(at)
        elif dtype.kind != "f" or not (values > np.floor(values)).any():
            whole.append(at)
            if (values >= LARGEST_EXACT_WHOLE).any():
                doubtful.add(at)
    if whole and _has_zero_padding(body, separator):
        doubtful.update(whole)
    return sorted(doubtful)


def _has_zero_padding(body: bytes, separator: str) -> bool:
    """Whether any cell may start with a zero and another digit."""
    if re.match(rb"0\d", body):
        return True
    characters = np.frombuffer(body, np.uint8)
    for start in range(0, len(body), _BYTES_IN_CACHE):
        block = characters[start : start + _BYTES_IN_CACHE + 2]
        before, zero, after = block[:-2], block[1:-1], block[2:]
        # Newlines, tabs, spaces and the quotation mark all sort at or below it.
        starts_cell = (before <= ord('"')) | (before == ord(separator))
        if (starts_cell & (zero == ord("0")) & (after >= ord("0")) & (after <= ord("9"))).any():
            return True
    return False
