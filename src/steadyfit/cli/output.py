"""Results, on standard output or in a file."""

import io
import json
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadyfit.cli.terminal import PIPE_CLOSED

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def emit(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, and would report the same error there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(PIPE_CLOSED)


def emit_json(content: Any) -> None:
    _emit_utf8(json.dumps(_as_json(content), indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(table: "pd.DataFrame", file: Path | None) -> None:
    """To `file`, or without one to standard output."""
    safe = table.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    text = safe.to_csv(index=False, lineterminator="\n")
    if file is None:
        _emit_utf8(text)
    else:
        from steadyfit.support.writing import write_atomically

        write_atomically(file, text)


def _emit_utf8(text: str) -> None:
    """Programs read this, so it does not depend on the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    emit(text)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _as_json(value: Any) -> Any:
    """Plain values, with null for NaN and infinity, which JSON does not have."""
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
