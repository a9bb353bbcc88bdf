"""What the caller asked of a file, and how messages spell the options."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from steadyfit.errors import InputError, choose
from steadyfit.support.spelling import usual_spelling

DATE_ORDERS = ("dmy", "mdy", "ymd")


def name_key(name: str) -> str:
    """What two spellings of one column name share."""
    return "".join(usual_spelling(name).split()).casefold()


def hint(option: str, value: str | list[str]) -> str:
    """An option as Python and the command line spell it."""
    return f"{option}={json.dumps(value, ensure_ascii=False)} / --{option.replace('_', '-')}"


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """Word the failures of the optional file libraries alike."""
    try:
        yield
    except ImportError as error:
        raise InputError(f"Reading {kind} files needs the `files` extra of steadyfit: {error}") from error
    except (InputError, MemoryError):
        raise
    # Each library has its own errors for a damaged file, with no common base.
    except Exception as error:
        raise InputError(f"This is not a readable {kind} file ({error}). Check its extension.") from error


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    only: bool
    text: tuple[str, ...]
    separator: str | None
    decimal: str | None
    encoding: str | None
    date_order: str | None
    sheet: str | int | None
    na_values: tuple[str, ...] | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.date_order is not None:
            choose("date_order", self.date_order, dict.fromkeys(DATE_ORDERS))
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f'separator must be one character such as ";", or "tab" or "space", not {mark!r}.')

    @cached_property
    def wanted(self) -> dict[str, None]:
        """Every name that the file must have, as an ordered set."""
        return dict.fromkeys(self.columns + self.text)

    def uses(self, name: str) -> bool:
        return not self.only or name in self.wanted

    def refuse_options(self, kind_of_file: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"The option {option} does not apply to {kind_of_file}. Leave it out.")

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [float(cell) for cell in self.na_values or () if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", cell)]

    def without_missing_codes(self, column: Any) -> Any:
        """A typed column without `na_values`, where "-99" also means the number -99.0."""
        if not self.na_values:
            return column
        import pandas as pd

        column, codes = pd.Series(column), [*self.na_values, *self.missing_numbers]
        if column.dtype == "category":
            return column.cat.set_categories(column.cat.categories[~column.cat.categories.isin(codes)])
        if column.dtype.kind == "f":
            return column.mask(column.isin(pd.array(self.missing_numbers, column.dtype)))
        if column.dtype.kind in "iu" and (missing := column.isin(self.missing_numbers)).any():
            return column.convert_dtypes().mask(missing)  # As floats, long ids would merge.
        return column.mask(column.isin(codes)) if column.dtype.kind == "O" else column

    def finish_stored(self, name: str, column: Any) -> Any:
        """A column that came with its type, with `na_values` and `text` applied. Categories stay categories."""
        column = self.without_missing_codes(column)
        if name not in self.text or column.dtype == "category":
            return column
        text = column.astype(str).str.removesuffix(".0") if column.dtype.kind == "f" else column.astype(object).map(str)
        return text.mask(column.isna())
