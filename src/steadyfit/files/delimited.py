"""CSV, TSV and space-separated text: the separator, the header and the rows."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from clevercsv import Sniffer

from steadyfit.errors import InputError
from steadyfit.files.cells import convert
from steadyfit.files.decoding import decode
from steadyfit.files.header import ROWS_SEARCHED, Row, find_header, match_names, rows_searched
from steadyfit.files.parsing import NO_SEPARATOR, is_filled, parse
from steadyfit.files.request import Request, hint
from steadyfit.support.arrays import Ints

_SEPARATORS = [",", ";", "\t", "|", " "]
_CHARACTERS_SNIFFED = 20_000


def read_delimited(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("a text file", "sheet")
    text = decode(path.read_bytes(), request.encoding)
    sample = [line[0] for line in islice(re.finditer(r"(?m)^.*\S.*", text), 2 * ROWS_SEARCHED)]
    if not sample:
        raise InputError("The file is empty.")
    sample = sample[: max(4, _CHARACTERS_SNIFFED // max(map(len, sample)))]
    separator = request.separator or _sniff(sample)
    table, lines = parse(text, separator, sample)
    opening = _rows(table[: rows_searched(table.num_columns)], lines)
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
    start = opening.index(header) + 1
    table, lines = table[start:], lines[start:]
    if _has_row_labels(table, text, [header.line, *lines[:ROWS_SEARCHED]], len(names)):
        names = ["", *names]
    _require_even_rows(table, lines, names, header.line)
    columns = [column.fill_null("") if column.null_count else column for column in table.columns[: len(names)]]
    # Programs that separate with commas or spaces write decimal points.
    return convert(columns, lines, names, request, usual_mark="." if separator in ", " + NO_SEPARATOR else None)


def _sniff(sample: list[str]) -> str:
    # The space in `"a", "b"` would pass for the separator.
    dialect = Sniffer().sniff(re.sub('(?<=[,;|]) +"', '"', "\n".join(sample)), delimiters=_SEPARATORS)
    if dialect is None:
        raise InputError(f"It is unclear what separates the columns. Name it, as in {hint('separator', ';')}.")
    return dialect.delimiter or NO_SEPARATOR


def _rows(table: pa.Table, lines: Ints) -> list[Row]:
    rows = zip(lines.tolist(), *table.to_pydict().values(), strict=False)
    return [Row(line, [cell for cell in cells if cell is not None]) for line, *cells in rows]


def _has_row_labels(body: pa.Table, text: str, opening_lines: list[int], width: int) -> bool:
    """R's write.table quotes the header, and starts each row with a quoted label for which it has no cell."""
    if body.num_columns <= width or body[width].null_count or not is_filled(body[width]).any():
        return False
    source = text.split("\n", opening_lines[-1])
    return all(source[line - 1].lstrip().startswith('"') for line in opening_lines)


def _require_even_rows(body: pa.Table, lines: Ints, names: list[str], header_line: int) -> None:
    """Only separators that trail on a row or on the header may differ."""
    uneven = np.array(body[max((at for at, name in enumerate(names) if name), default=0)].is_null())
    for column in body.columns[len(names) :]:
        uneven |= is_filled(column)
    if uneven.any():
        at = int(uneven.argmax())
        (row,) = _rows(body[at : at + 1], lines[at:])
        raise InputError(
            f"Line {row.line}, which starts with {row.cells[0][:30]!r}, has {len(row.cells)} value(s), but the header "
            f"on line {header_line} has {len(names)}. Correct or remove the line, or name the right separator "
            "with separator / --separator."
        )
