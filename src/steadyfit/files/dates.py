"""Dates in the usual spellings. One order of day, month and year must fit a whole column."""

import re
from contextlib import suppress
from datetime import date

import pandas as pd

from steadyfit.files.column import TextColumn
from steadyfit.files.request import DATE_ORDERS, hint

# Not from the calendar module, whose names follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_GAP = r"(?:[-/.,年月]\s*|\s+|\.\s*,\s*)"
_SPELLING = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    rf"(?:(\d{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?{_GAP}(\d{{1,2}}|[a-z]{{3,9}})(?:st|nd|rd|th)?{_GAP}(\d{{1,4}})日?"
    r"|(\d\d?)([a-z]{3})(\d{4}|\d\d))"
    r"(?:(?:t|,?\s+)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?)?"
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_CENTURY_PIVOT = 50


def _as_iso(value: str) -> dict[str, str]:
    """The time that `value` means under each order that fits it."""
    match = _SPELLING.fullmatch(value.lower())
    parts = list(filter(None, match.groups()[:6])) if match else []
    if not match or not all(part.isdecimal() or part in _MONTHS for part in parts):
        return {}
    # Without a four-digit year or a month's name, 1.2.10 and 3-1-12 are more often codes than dates.
    is_short = all(part.isdecimal() and len(part) < 4 for part in parts)
    if is_short and (len(parts[2]) != 2 or not (min(map(len, parts)) == 2 or "/" in value)):
        return {}
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    clock = f"T{hour:02}{match['rest'] or ':00'}{(match['zone'] or '').replace('utc', 'z').upper()}"
    evident = "mdy" if parts[0] in _MONTHS else "ymd" if len(parts[0]) == 4 else "dmy" if parts[1] in _MONTHS else None
    meanings = {}
    for order in DATE_ORDERS:
        year, month, day = (parts[(evident or order).index(letter)] for letter in "ymd")
        with suppress(ValueError):
            century = 0 if len(year) == 4 else 2000 if int(year) < _CENTURY_PIVOT else 1900
            if len(year) in (2, 4) and len(day) <= 2:
                meanings[order] = f"{date(century + int(year), _MONTHS.get(month) or int(month), int(day))}{clock}"
    return meanings


class Dates:
    """A column that is mostly dates. `readings` are the orders that fit all of it."""

    def __init__(self, column: TextColumn) -> None:
        self.column = column
        self._iso: dict[str, list] = dict.fromkeys(DATE_ORDERS, column.values)
        if not all(map(_PLAIN_ISO.fullmatch, column.values)):
            meanings = list(map(_as_iso, column.values))
            self._iso = {order: [one.get(order) for one in meanings] for order in DATE_ORDERS}
        self.readings = {order for order, dates in self._iso.items() if all(dates)}

    def is_plausible(self) -> bool:
        return bool(self.readings) or self.column.mostly(list(map(any, zip(*self._iso.values(), strict=True))))

    def read(self, date_order: str | None, orders_elsewhere: set[str]) -> pd.Series:
        iso = self._iso[date_order or self._choose_order(orders_elsewhere)]
        has_zone = [bool(time and time[16:].strip(":.0123456789")) for time in iso]
        if any(has_zone) and self.column.stored:
            raise self.column.stray(self.column.values[has_zone.index(True)], "dates without a time zone")
        if any(has_zone) and all(iso) and not all(has_zone):
            without_zone = self.column.values[has_zone.index(False)]
            raise self.column.error(without_zone, "without the time zone that its other times have. Add it.")
        times = pd.to_datetime(iso, format="ISO8601", utc=any(has_zone), errors="coerce")
        if times.hasnans:
            among = f"dates in the order {date_order} (date_order / --date-order)" if date_order else "dates"
            raise self.column.stray(self.column.values[times.isna().argmax()], among)
        return self.column.expand(times)

    def _choose_order(self, orders_elsewhere: set[str]) -> str:
        if not self.readings:
            # The order that fits most values leads the message to the odd one out.
            return min(DATE_ORDERS, key=lambda order: self._iso[order].count(None))
        order, *rivals = sorted(self.readings & orders_elsewhere or self.readings)
        for rival in rivals:
            if self._iso[order] != self._iso[rival]:
                triples = zip(self.column.values, self._iso[order], self._iso[rival], strict=True)
                value, one, other = next(triple for triple in triples if triple[1] != triple[2])
                raise self.column.error(
                    value,
                    f"which could be {one[:10]} or {other[:10]}. "
                    f"Pass {hint('date_order', order)} or {hint('date_order', rival)}.",
                )
        return order
