"""Text to cells, by pandas' compiled reader."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.header import Row

# A file of one column is split at a control character that text does not hold.
NO_SEPARATOR = "\x1f"
# One more cell after each row shows where it ended, since pandas pads short rows without a word.
# Decoded text has no such character, and `strip` removes it.
END = "\r"
# Before 3.1, pandas' default can be wrong in the last digit. Since then, the option is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def row_texts(text: str, separator: str) -> dict[int, str]:
    """The rows that hold anything, by the line that each starts on."""
    if separator == " ":
        # R writes a quotation mark inside text as \".
        text = text.replace("\t", " ").replace('\\"', '""')
    mark = re.escape(separator)
    # In a file of one column, "" is how a missing value differs from an empty line.
    blank = re.compile(" *" if separator == NO_SEPARATOR else rf'(?:[\s{mark}]|"\s*")*+')
    # Quotes around whole cells within a line, which are the usual ones, leave every line a row.
    is_simple = '"' not in text or re.fullmatch(rf'(?:[^"]*+(?<![^{mark}\n])"[^"\n]*+"(?![^{mark}\n]))*+[^"]*+', text)
    rows = enumerate(text.split("\n"), 1) if is_simple else _well_quoted_rows(text, mark)
    return {
        line: row.strip() if separator == " " else row.rstrip(" ") for line, row in rows if not blank.fullmatch(row)
    }


def _well_quoted_rows(text: str, mark: str) -> Iterator[tuple[int, str]]:
    """pandas counts no lines, and lets a quote left open swallow the rows after it."""
    cells = rf'(?:[^"\n]*{mark})?+ *+(?:"[^"]*+(?:""[^"]*+)*+"|(?!")[^{mark}\n]*+)'
    line = 1
    for row, malformed in re.findall(rf"({cells}(?:{mark}{cells})*+) *(?:\n|\Z)|((?s:.+))", text):
        if malformed:
            raise InputError(
                f"The row on line {line} has a quotation mark out of place. Correct it, or check the "
                "separator (separator / --separator)."
            )
        yield line, row
        line += row.count("\n") + 1


def split_rows(texts: dict[int, str], separator: str) -> list[Row]:
    """Rows of any width, as text. pandas reads them as one long column, since each column has a fixed cost."""
    content = f'{separator}"{END}"{separator}'.join([f'"{END}"', *texts.values(), ""]).encode()
    options = {"lineterminator": separator, "skip_blank_lines": separator == " ", "dtype": object, "na_filter": False}
    cells = _parse(content, sep="\0", **options)[0].to_numpy()
    ends = (cells == END).nonzero()[0][1:]
    return [Row(line, list(cells[start + 1 : end])) for line, start, end in zip(texts, ends, ends[1:], strict=False)]


def join_cells(cells: list[str], separator: str) -> str:
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def table_bytes(texts: dict[int, str], separator: str, width: int) -> bytes:
    """The rows as the next two functions read them. pandas takes the width from the first, so that is one of zeros."""
    return f'{separator}"{END}"\n'.join([separator.join("0" * width), *texts.values(), ""]).encode()


def typed_columns(
    content: bytes, separator: str, width: int, as_text: set[int], blanks: frozenset[str], mark: str
) -> list[Any]:
    """Arrays of the type that pandas sees in each column. One more holds `END` in the rows of the right width."""
    # Options for each column take long in a wide file, so they are given only where columns differ.
    missing = dict.fromkeys(set(range(width)) - as_text, blanks) if as_text else blanks
    types = dict.fromkeys(as_text, object) or None
    table = _parse(content, sep=separator, usecols=range(width + 1), dtype=types, na_values=missing, decimal=mark)
    return [column.to_numpy()[1:] for _, column in table.items()]


def text_columns(content: bytes, separator: str, wanted: set[int]) -> dict[int, Any]:
    table = _parse(content, sep=separator, usecols=list(wanted), dtype=object, na_filter=False)
    return dict(zip(sorted(wanted), table.to_numpy()[1:].T, strict=True))


def _parse(content: bytes, **options: Any) -> pd.DataFrame:
    options |= _EXACT_FLOATS
    # A column that turns to text far down comes back mixed, with a warning. The caller reads it again as text.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(io.BytesIO(content), header=None, keep_default_na=False, skipinitialspace=True, **options)
