"""The one entry point: pick the reader that a file's extension calls for."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from steadyfit.errors import InputError
from steadyfit.files.request import Request

if TYPE_CHECKING:
    import pandas as pd

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def read_table(
    path: str | PathLike[str],
    *,
    columns: Iterable[str] = (),
    only: bool = False,
    text: Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    sheet: str | int | None = None,
    na_values: Iterable[str] | None = None,
) -> "pd.DataFrame":
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file.

    `columns` must be in the file. They locate the header under a title, and a header that differs only in
    spaces or letter case takes their spelling. With `only`, the caller uses no other column, so one that is
    unclear stays text and does not stop the read. Columns in `text` never become numbers or dates.

    The other options settle what a file leaves open. Where one is needed, the InputError names it.
    """
    request = Request(
        columns=_as_strings(columns),
        only=only,
        text=_as_strings(text),
        separator=separator and _SEPARATOR_NAMES.get(separator, separator),
        decimal=decimal,
        encoding=encoding,
        date_order=date_order,
        sheet=sheet,
        na_values=None if na_values is None else _as_strings(na_values),
    )
    try:
        return _read(Path(path).expanduser(), request)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def _as_strings(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(map(str, values))


def _read(path: Path, request: Request) -> "pd.DataFrame":
    # Imported here, so that naming read_table does not load pandas.
    from steadyfit.files import delimited, excel, parquet, statistical

    if path.is_dir():
        raise InputError("This is a folder, not a data file.")
    if not path.exists():
        raise InputError("There is no such file.")
    readers = dict.fromkeys(excel.SUFFIXES, excel.read_excel) | dict.fromkeys(parquet.SUFFIXES, parquet.read_parquet)
    readers |= dict.fromkeys(statistical.SUFFIXES, statistical.read_statistical)
    table = readers.get(path.suffix.lower(), delimited.read_delimited)(path, request)
    if table.empty:
        raise InputError("There are no rows of data.")
    return table
