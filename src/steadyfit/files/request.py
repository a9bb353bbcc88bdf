"""What the caller asked of a file, and how messages spell the options."""

import json
from dataclasses import dataclass
from functools import cached_property

from steadyfit.errors import InputError, choose
from steadyfit.support.spelling import usual_spelling

DATE_ORDERS = ("dmy", "mdy", "ymd")


def name_key(name: str) -> str:
    """What two spellings of one column name share."""
    return "".join(usual_spelling(name).split()).casefold()


def hint(option: str, value: str | list[str]) -> str:
    """An option as Python and the command line spell it."""
    return f"{option}={json.dumps(value, ensure_ascii=False)} / --{option.replace('_', '-')}"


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
