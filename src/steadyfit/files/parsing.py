"""Text to a table of cells, by Arrow's reader."""

import re
from collections import defaultdict
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from steadyfit.errors import InputError
from steadyfit.support.arrays import Ints

# A file of one column is split at a control character that text does not hold.
NO_SEPARATOR = "\x1f"


def parse(text: str, separator: str, opening: list[str]) -> tuple[pa.Table, Ints]:
    """The rows that hold anything, as text that is null beyond a row's end, and the line that each starts on."""
    text = _without_padding(text if text.endswith("\n") else text + "\n", separator)
    _require_closed_quotes(text, separator)
    unquoted = re.sub('"[^"]*"', "q", _without_padding("\n".join(opening), separator))
    usual_width = mode(line.count(separator) + 1 for line in unquoted.split("\n"))
    blocks = sorted(_blocks(text, separator, usual_width), key=lambda block: block[1][:1].tolist())
    table = pa.concat_tables([cells for cells, _ in blocks], promote_options="default")
    table = _rows_at(table, np.argsort(np.concatenate([rows for _, rows in blocks]), kind="stable"))
    spans = np.ones(len(table), int)
    if '"' in text and text.count("\n") > len(table):
        spans += sum(np.array(pc.count_substring(column, "\n").fill_null(0)) for column in table.itercolumns())
    blank = np.arange(len(table))
    for column in table.itercolumns():
        cells = column.take(blank) if len(blank) < len(table) else column
        # In a file of one column, "" is how a missing value differs from an empty line.
        blank = blank[
            np.array(pc.utf8_is_space(cells).fill_null(True)) if separator == NO_SEPARATOR else ~is_filled(cells)
        ]
        if not len(blank):
            break
    kept = np.delete(np.arange(len(table)), blank)
    return _rows_at(table, kept), (np.cumsum(spans) - spans + 1)[kept]


def _rows_at(table: pa.Table, rows: Ints) -> pa.Table:
    """Without a copy where they are consecutive."""
    return table.slice(rows[0], len(rows)) if len(rows) and (np.diff(rows) == 1).all() else table.take(rows)


def is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    return np.array(pc.and_not(pc.not_equal(cells, ""), pc.utf8_is_space(cells)).fill_null(False))


def _without_padding(text: str, separator: str) -> str:
    """Arrow ends a cell at every separating space, and takes a quotation mark after a space for text."""
    mark = re.escape(separator)
    padding = rf' (?<![^{mark}\n] ) *(?=")'
    if separator == " ":
        # R writes a quotation mark inside text as \".
        text, padding = text.replace("\t", " ").replace('\\"', '""'), r" (?:(?<![^\n] ) *| *(?![^ \n]))"
    if '"' not in text:
        while separator == " " and "  " in text:  # Several times faster than the expression.
            text = text.replace("  ", " ")
        return text.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ") if separator == " " else text
    quoted = rf'"(?<![^{mark}\n ]")[^"]*+(?:""[^"]*+)*+"'
    return re.sub(f"({quoted})|{padding}", r"\1", text) if re.search(padding, text) else text


def _blocks(text: str, separator: str, width: int) -> list[tuple[pa.Table, Ints]]:
    """A table for each width of row, since Arrow reads one width at a time, and the positions of its rows."""
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    def read(rows: str, width: int) -> pa.Table:
        content, types = rows.encode(), dict.fromkeys(map(str, range(width)), pa.string())
        # Only a single thread knows the number of a row.
        reading = csv.ReadOptions(use_threads=False, column_names=list(types), block_size=min(len(content) + 1, 2**30))
        converting = csv.ConvertOptions(column_types=types, null_values=[""], quoted_strings_can_be_null=False)
        converting.strings_can_be_null, converting.check_utf8 = separator == NO_SEPARATOR, False
        return csv.read_csv(pa.py_buffer(content), reading, parsing, converting)

    parsing = csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False)
    parsing.invalid_row_handler = set_aside
    usual = read(text, width)
    aside = [position for rows in others.values() for position in rows]
    blocks = [(read("\n".join([*rows.values(), ""]), size), np.array(list(rows))) for size, rows in others.items()]
    return [*blocks, (usual, np.delete(np.arange(len(usual) + len(aside)), aside))]


def _require_closed_quotes(text: str, separator: str) -> None:
    """Arrow lets a quotation mark left open swallow the rows after it."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:"[^"]*(?:""[^"]*)*" *|[^"{mark}\n][^{mark}\n]*|)'
    # Arrow's expressions take linear time, and Python's can say where they stopped.
    if (
        '"' in text
        and not pc.match_substring_regex(pa.scalar(text, pa.large_string()), rf"\A(?:{cell}[{mark}\n])*\z").as_py()
    ):
        sound = re.match(rf"(?:(?:{cell}{mark})*+{cell}\n)*+", text)
        line = text.count("\n", 0, sound.end() if sound else 0) + 1
        raise InputError(
            f"The row on line {line} has a quotation mark out of place. Correct it, or check the "
            "separator (separator / --separator)."
        )
