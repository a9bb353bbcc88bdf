"""CSV, TSV and space-separated text: the separator, the header and the rows."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from clevercsv import Sniffer

from steadyfit.errors import InputError
from steadyfit.files import parsing
from steadyfit.files.cells import AMONG_NUMBERS, convert
from steadyfit.files.decoding import decode
from steadyfit.files.header import ROWS_SEARCHED, Row, find_header, match_names, rows_searched
from steadyfit.files.numbers import LARGEST_EXACT_WHOLE, OTHER_MARK, is_number, marks_fitting
from steadyfit.files.request import Request, hint

_SEPARATORS = [",", ";", "\t", "|", " "]
_CHARACTERS_SNIFFED = 20_000
_BYTES_IN_CACHE = 2**18
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


def read_delimited(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options("a text file", "sheet")
    text = decode(path.read_bytes(), request.encoding)
    separator = request.separator or _detect_separator(text)
    texts = parsing.row_texts(text, separator)
    width = max((row.count(separator) + 1 for row in islice(texts.values(), ROWS_SEARCHED)), default=1)
    opening = parsing.split_rows(dict(islice(texts.items(), rows_searched(width))), separator)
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
    is_header_quoted = texts[header.line][0] == '"'
    texts = {line: row for line, row in texts.items() if line > header.line}
    opening = [row for row in opening if row.line > header.line]
    # R's write.table starts each row with its quoted label, for which the header has no cell.
    if (
        is_header_quoted
        and {len(row.cells) for row in opening} == {len(names) + 1}
        and all(row[0] == '"' for row in texts.values())
        and not all(row.rstrip(' "').endswith(separator) for row in texts.values())
    ):
        names = ["", *names]
    return _read_body(texts, separator, opening, names, header.line, request)


def _detect_separator(text: str) -> str:
    sample = [line[0] for line in islice(re.finditer(r"(?m)^.*\S.*", text), 2 * ROWS_SEARCHED)]
    if not sample:
        raise InputError("The file is empty.")
    sample = sample[: max(4, _CHARACTERS_SNIFFED // max(map(len, sample)))]
    dialect = Sniffer().sniff("\n".join(sample), delimiters=_SEPARATORS)
    if dialect is None:
        raise InputError(f"It is unclear what separates the columns. Name it, as in {hint('separator', ';')}.")
    return dialect.delimiter or parsing.NO_SEPARATOR


def _read_body(
    texts: dict[int, str], separator: str, opening: list[Row], names: list[str], header_line: int, request: Request
) -> pd.DataFrame:
    """pandas converts the columns that open with plain numbers. Where it may have misread one, the text is used."""
    width, lines = len(names), list(texts)
    blanks = AMONG_NUMBERS.union(request.na_values or ())
    samples = {}
    for at, name in enumerate(names):
        sample = {row.cells[at].strip() for row in opening if at < len(row.cells)} - blanks
        if name and name not in request.text and all(map(_PLAIN_NUMBER.fullmatch, sample)):
            samples[at] = sample
    has_commas = separator != "," and any("," in cell for sample in samples.values() for cell in sample)
    mark = request.decimal or ("," if has_commas else ".")
    content = parsing.table_bytes(texts, separator, width)
    as_text = set(range(width)) - samples.keys()
    try:
        *typed, ends = parsing.typed_columns(content, separator, width, as_text, blanks, mark)
    except pd.errors.ParserError:
        # pandas 2 fails where it has many cells to pad.
        rows = parsing.split_rows(texts, separator)
        even = {row.line: parsing.join_cells(_fit_to_header(row, names, header_line), separator) for row in rows}
        if even == texts:
            raise
        return _read_body(even, separator, opening, names, header_line, request)
    columns = dict(enumerate(typed))
    uneven = {lines[row]: texts[lines[row]] for row in np.flatnonzero(ends != parsing.END)}
    for row in parsing.split_rows(uneven, separator):
        _fit_to_header(row, names, header_line)

    numbers = {at: columns[at] for at in samples if columns[at].dtype.kind in "iuf"}
    proven = {at for at in numbers if any(marks_fitting(cell) == {mark} for cell in samples[at])}
    # Programs that separate with commas or spaces write decimal points.
    usual_mark = "." if separator in ", " + parsing.NO_SEPARATOR else None
    unmarked = {at: column for at, column in numbers.items() if mark not in "".join(samples[at])}
    doubtful = (samples.keys() - numbers.keys()) | _possible_ids(unmarked, content, separator)
    if unproven := {at for at in numbers.keys() - proven if numbers[at].dtype.kind == "f" and not request.decimal}:
        others = {cell for at in columns.keys() - numbers.keys() for cell in pd.unique(columns[at])}
        is_contested = any(OTHER_MARK[mark] in cell and is_number(cell.strip()) for cell in map(str, others))
        if mark.encode() in content and (is_contested or not (proven or mark == usual_mark)):
            doubtful |= unproven
    if doubtful:
        columns |= parsing.text_columns(content, separator, doubtful)
    cells = [column.tolist() if column.dtype == object else column for column in columns.values()]
    return convert(cells, lines, names, request, usual_mark, {mark} if proven else set())


def _possible_ids(unmarked: dict[int, Any], content: bytes, separator: str) -> set[int]:
    """Of the columns that open without a decimal mark, those that may have lost leading zeros or last digits."""
    characters = np.frombuffer(content, np.uint8)
    for start in range(0, len(content) if unmarked else 0, _BYTES_IN_CACHE):
        block = characters[start : start + _BYTES_IN_CACHE + 2]
        before, zero, after = block[:-2], block[1:-1], block[2:]
        # Newlines, tabs, spaces and the quotation mark all sort at or below it.
        starts_cell = (before <= ord('"')) | (before == ord(separator))
        if (starts_cell & (zero == ord("0")) & (after >= ord("0")) & (after <= ord("9"))).any():
            return set(unmarked)
    return {at for at, column in unmarked.items() if (abs(column) >= LARGEST_EXACT_WHOLE).any()}


def _fit_to_header(row: Row, names: list[str], header_line: int) -> list[str]:
    """The cells at the header's width. Only separators that trail on either may differ."""
    width, found = len(names), len(row.cells)
    if any(names[found:]) or any(map(str.strip, row.cells[width:])):
        raise InputError(
            f"Line {row.line}, which starts with {row.cells[0][:30]!r}, has {found} value(s), but the header "
            f"on line {header_line} has {width}. Correct or remove the line, or name the right separator "
            "with separator / --separator."
        )
    return (row.cells + [""] * width)[:width]
