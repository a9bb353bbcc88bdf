"""CSV, TSV and space-separated text: the separator, the header and the rows."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from clevercsv import Sniffer

from steadyfit.errors import InputError
from steadyfit.files.cells import convert
from steadyfit.files.decoding import decode
from steadyfit.files.header import ROWS_SEARCHED, Row, find_header, match_names, opening_rows
from steadyfit.files.request import Request, hint

_SEPARATORS = [",", ";", "\t", "|", " "]
# A file of one column is split at a control character that text does not hold.
_NO_SEPARATOR = "\x1f"
_CHARACTERS_SNIFFED = 20_000


def read_delimited(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("a text file", "sheet")
    lines = decode(path.read_bytes(), request.encoding).split("\n")
    separator = request.separator or _detect_separator(lines)
    rows = _rows(lines, separator)
    opening = opening_rows(rows)
    header = find_header(opening, request)
    for cell in header.cells if separator == "," and not request.separator else ():
        # `weight, kg;height, cm` over decimal commas splits evenly at either mark.
        if other := re.search("[;\t]", cell.strip()):
            raise InputError(
                f"Line {header.line} has {cell!r}, so columns could end at ',' or at {other[0]!r}. "
                f"Pass {hint('separator', other[0])} or {hint('separator', ',')}."
            )
    is_foreign = not all(map(str.isascii, [*header.cells, *request.wanted]))
    advice = " If the names are garbled, pass encoding / --encoding." if is_foreign else ""
    names = match_names(header.cells, request, advice)
    body = [row for row in chain(opening, rows) if row.line > header.line]
    # R's write.table starts each row with its quoted label, for which the header has no cell.
    is_shifted = all(len(row.cells) == len(names) + 1 and lines[row.line - 1][0] == '"' for row in body)
    if is_shifted and lines[header.line - 1][0] == '"' and any(row.cells[-1].strip() for row in body):
        names = ["", *names]
    body = [row if len(row.cells) == len(names) else _fit_to_header(row, names, header.line) for row in body]
    # Programs that separate with commas or spaces write decimal points.
    return convert(body, names, request, "." if separator in ", " + _NO_SEPARATOR else None)


def _detect_separator(lines: list[str]) -> str:
    sample = list(islice(filter(str.strip, lines), 2 * ROWS_SEARCHED))
    if not sample:
        raise InputError("The file is empty.")
    sample = sample[: max(4, _CHARACTERS_SNIFFED // max(map(len, sample)))]
    dialect = Sniffer().sniff("\n".join(sample), delimiters=_SEPARATORS)
    if dialect is None:
        raise InputError(f"It is unclear what separates the columns. Name it, as in {hint('separator', ';')}.")
    return dialect.delimiter or _NO_SEPARATOR


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything, each with the line that it starts on."""
    if separator == " ":
        # R writes a quotation mark inside text as \".
        lines = [line.replace("\t", " ").replace('\\"', '""').strip() for line in lines]
    # Strict, because a quote left open would swallow the rows after it.
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            # In a file of one column, "" is how a missing value differs from an empty line.
            if any(map(str.strip, cells)) or (cells and separator == _NO_SEPARATOR):
                yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The row on line {start} has a quotation mark out of place ({error}). Correct it, or check the "
            "separator (separator / --separator)."
        ) from None


def _fit_to_header(row: Row, names: list[str], header_line: int) -> Row:
    """The row at the header's width. Only separators that trail on either of them may differ."""
    width, found = len(names), len(row.cells)
    if any(names[found:]) or any(map(str.strip, row.cells[width:])):
        raise InputError(
            f"Line {row.line}, which starts with {row.cells[0][:30]!r}, has {found} value(s), but the header "
            f"on line {header_line} has {width}. Correct or remove the line, or name the right separator "
            "with separator / --separator."
        )
    return Row(row.line, (row.cells + [""] * width)[:width])
