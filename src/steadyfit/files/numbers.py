"""Numbers as people write them: either decimal mark, grouped digits, a currency or percent sign."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from steadyfit.errors import InputError
from steadyfit.files.column import TextColumn
from steadyfit.files.request import hint

_SPACERS = " '’\u00a0\u2009\u202f"
OTHER_MARK = {".": ",", ",": "."}
_UNIT = re.compile(r"\s*((?:US|R|A|C|HK)?\$|[%％€£¥￥₹₩元])\s*")
_NEGATIVE = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")
_NARROW = str.maketrans("．，－＋０１２３４５６７８９", ".,-+0123456789")
_NOT_PLAIN = re.compile(r"[^-+.,0-9\n]|-$", re.MULTILINE)
_ZERO_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"[-+−]?\d+")
LARGEST_EXACT_WHOLE = 2**53


def _grammar(mark: str) -> re.Pattern[str]:
    spacer = f"[{OTHER_MARK[mark]}{_SPACERS}]"
    # Pairs of digits are the Indian grouping, 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{spacer}\d{{3}})+|[1-9]\d?(?:{spacer}\d\d)+{spacer}\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)


_GRAMMARS = {mark: _grammar(mark) for mark in OTHER_MARK}


def marks_fitting(value: str) -> set[str]:
    """The decimal marks under which `value` is a number."""
    return {mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(value)}


def _undecorated(value: str) -> str:
    """Without its unit, in narrow characters, and with an accountant's (1.5) or 1.5- as -1.5."""
    return _NEGATIVE.sub(r"-\1\2", _UNIT.sub("", value, count=1).translate(_NARROW))


def is_number(value: str) -> bool:
    return bool(marks_fitting(_undecorated(value)))


class Numbers:
    """A column that is mostly numbers. `readings` are the decimal marks that fit all of it."""

    def __init__(self, column: TextColumn, cast: dict[str, np.ndarray]) -> None:
        """`cast` holds the column's values under a mark that is known to fit."""
        self.column, self.cast = column, cast

    @cached_property
    def readings(self) -> set[str]:
        return {mark for mark in OTHER_MARK if mark in self.cast or self._fits(mark)}

    @cached_property
    def _bare(self) -> list[str]:
        is_decorated = _NOT_PLAIN.search("\n".join(self.column.values))
        return list(map(_undecorated, self.column.values)) if is_decorated else self.column.values

    def _fits(self, mark: str) -> bool:
        fits = _GRAMMARS[mark].fullmatch
        # A few cells rule out most marks, which saves finding the distinct values.
        return all(map(fits, map(_undecorated, self.column.opening))) and all(map(fits, self._bare))

    def is_plausible(self) -> bool:
        fits = self.readings or self.column.mostly(list(map(is_number, self.column.values)))
        return bool(fits) and not self._are_ids()

    def _are_ids(self) -> bool:
        """Whether reading these as numbers would lose leading zeros or last digits."""
        if any("." in value or "," in value for value in self._bare) or any(n % 1 for n in self.column.stored.values()):
            return False
        return any(
            _ZERO_PADDED.fullmatch(value)
            or (len(value) > 15 and value.lstrip("-+").isdecimal() and abs(float(value)) >= LARGEST_EXACT_WHOLE)
            for value in self._bare
        )

    def read(self, decimal: str | None, marks_elsewhere: set[str], usual_mark: str | None) -> Any:
        if not self.cast and self._bare is not self.column.values:
            self._require_one_unit()
        mark = self._choose_mark(decimal, marks_elsewhere, usual_mark)
        if mark in self.cast:
            return self.cast[mark]
        # One pass over the joined values is many times faster than one for each.
        joined = "\n".join(self._bare).replace("−", "-")
        for spacer in _SPACERS + OTHER_MARK[mark]:
            joined = joined.replace(spacer, "")
        plain = joined.replace(mark, ".").split("\n")
        is_whole = all(len(value) < 19 and _WHOLE.fullmatch(value) for value in plain)
        return self.column.expand(list(map(int if is_whole else float, plain)))

    def _require_one_unit(self) -> None:
        by_unit = {"".join(_UNIT.findall(value)): value for value in self.column.values if is_number(value)}
        if self.column.stored and (with_unit := [value for unit, value in by_unit.items() if unit]):
            raise self.column.error(with_unit[0], "among cells that hold numbers. Write the column in one unit.")
        if len(by_unit) > 1:
            first, second, *_ = by_unit.values()
            raise self.column.error(first, f"but {self.column.locate(second)}. Write the column in one unit.")

    def _choose_mark(self, decimal: str | None, marks_elsewhere: set[str], usual_mark: str | None) -> str:
        if not self.readings or (decimal and decimal not in self.readings):
            raise self._misfit(decimal)
        if decimal or len(self.readings) == 1:
            return decimal or min(self.readings)
        marked = next((at for at, value in enumerate(self._bare) if "." in value or "," in value), None)
        if marked is None:
            return "."
        # The separator vouches for 2.500 being 2.5, but not for "2,500" being 2500.
        evidence = marks_elsewhere | ({usual_mark} if usual_mark and usual_mark in self._bare[marked] else set())
        if len(evidence) == 1:
            return min(evidence)
        raise self.column.error(
            self.column.values[marked],
            "where the mark could set off decimals or thousands. "
            f"Name the decimal mark with {hint('decimal', '.')} or {hint('decimal', ',')}.",
        )

    def _misfit(self, decimal: str | None) -> InputError:
        needing: dict[str, str] = {}
        for value, bare in zip(self.column.values, self._bare, strict=True):
            marks = marks_fitting(bare)
            if not marks:
                return self.column.stray(value, "numbers")
            if len(marks) == 1:
                needing.setdefault(marks.pop(), value)
        (mark, value), *others = sorted(needing.items())
        if others:
            return self.column.error(
                value, f"but {self.column.locate(needing['.'])}. Write the column with one decimal mark."
            )
        return self.column.error(
            value, f"which is no number with {decimal!r} for decimals. Try {hint('decimal', mark)}."
        )
