"""Parquet, Stata, SPSS and SAS files, whose columns come with their types."""

from pathlib import Path
from typing import Any

import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.header import match_names
from steadyfit.files.libraries import reading_as
from steadyfit.files.request import Request

_PYREADSTAT_FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
SUFFIXES = (".parquet", ".pq", *_PYREADSTAT_FORMATS)


def read_typed(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options(f"a {path.suffix} file", "separator", "decimal", "date_order", "sheet", "na_values")
    if path.suffix.lower() in _PYREADSTAT_FORMATS:
        table = _read_statistics_file(path, request.encoding)
    else:
        request.refuse_options("a Parquet file", "encoding")
        table = _read_parquet(path)
    if table.empty:
        raise InputError("There are no rows of data.")
    table.columns = match_names([str(name) for name in table.columns], request)
    for name in table.columns[table.dtypes.map(pd.api.types.is_object_dtype)]:
        table[name] = _with_native_type(table[name])
    for name in request.text:
        table[name] = table[name].astype(object).map(_as_label, na_action="ignore")
    return table


def _read_parquet(path: Path) -> pd.DataFrame:
    with reading_as("Parquet"):
        table = pd.read_parquet(path)
    # pandas stores a named index, often the subject id, apart from the columns.
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    return (table.reset_index(named) if named else table).reset_index(drop=True)


def _read_statistics_file(path: Path, encoding: str | None) -> pd.DataFrame:
    kind, reader = _PYREADSTAT_FORMATS[path.suffix.lower()]
    with reading_as(kind):
        import pyreadstat

        table, metadata = getattr(pyreadstat, reader)(str(path), **({"encoding": encoding} if encoding else {}))
    for name, labels in metadata.variable_value_labels.items():
        codes = sorted(table[name].dropna().unique())
        # Labels on only some values, such as the two ends of a scale, leave the column a number.
        if codes and all(code in labels for code in codes):
            levels = list(dict.fromkeys(labels[code] for code in codes))
            table[name] = pd.Categorical(table[name].map(labels), levels)
    # These formats write missing text as an empty string.
    return table.replace("", None)


def _with_native_type(column: pd.Series) -> pd.Series:
    """Dates, decimals and whole numbers with gaps arrive as Python objects."""
    held = pd.api.types.infer_dtype(column)
    if held in ("date", "datetime"):
        return pd.to_datetime(column)
    return column.astype(float) if held in ("decimal", "integer", "floating", "mixed-integer-float") else column


def _as_label(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
