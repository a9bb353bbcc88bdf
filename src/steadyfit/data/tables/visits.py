"""Order the rows by subject and time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.roles import Roles
from steadyfit.data.tables.columns import KINDS, Column, show
from steadyfit.data.tables.dates import dates_from_days, durations_from_days
from steadyfit.data.tables.rounding import merge_close_times
from steadyfit.data.tables.table import Table
from steadyfit.data.tables.text import not_numbers
from steadyfit.errors import InputError
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Visits:
    positions: Ints  # In the input, in the order of the sample.
    subject: Ints | None
    subject_labels: pd.Index | None
    time: Column | None  # On the sample's rows.

    def describe(self, position: int) -> list[str]:
        """As much of 'subject 4601' and 'time 3' as is known."""
        words = []
        if self.subject is not None and self.subject_labels is not None:
            words.append(f"subject {show(self.subject_labels[self.subject[position]])}")
        if self.time is not None:
            words.append(f"time {show(_original_time(self.time, self.time.values[position : position + 1]))}")
        return words


def order_visits(table: Table, roles: Roles, positions: Ints) -> Visits:
    time = None if roles.time is None else _time_column(table, roles.time, positions)
    subject = labels = None
    if roles.subject:
        subject, labels = _subject_codes([table.levels(name) for name in roles.subject], positions)
        order = np.lexsort([subject] if time is None else [time.values[positions], subject])
        positions, subject = positions[order], subject[order]
    if time is not None:
        times = time.values[positions]
        gaps = np.diff(np.sort(times)) if subject is None else np.diff(times)[np.diff(subject) == 0]
        times = merge_close_times(times, gaps, table.precision(time.name))
        time = Column(time.name, time.kind, times, time.levels, time.zone)
    return Visits(positions, subject, labels, time)


def _time_column(table: Table, name: str, positions: Ints) -> Column:
    """An ordered categorical keeps its unused levels, since a visit that nobody attended is still a gap."""
    column = table.column(name)
    if not column.ordered:
        column = column.as_numbers()
    need = "time must be numbers, dates, durations or an ordered categorical."
    if column.kind == "level" and not column.ordered:
        raise not_numbers(column, positions, f"The {need}")
    if column.kind == "bool":
        raise InputError(f"Column {name!r} holds {KINDS['bool']}. The {need}")
    return column


def _subject_codes(columns: list[Column], positions: Ints) -> tuple[Ints, pd.Index]:
    own_codes = [column.values[positions].astype(np.int64) for column in columns]
    codes = np.zeros(len(positions), dtype=np.int64)
    for column, own in zip(columns, own_codes, strict=True):
        # Renumbering after each column keeps the combined code from overflowing.
        codes = pd.factorize(codes * len(column.levels) + own, sort=True)[0]
    member = np.empty(codes.max() + 1, dtype=np.intp)
    member[codes] = np.arange(len(codes))
    labels = [
        column.levels.take(own[member]).rename(column.name) for column, own in zip(columns, own_codes, strict=True)
    ]
    return codes, labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)


def _original_time(time: Column, value: Floats) -> Any:
    if time.kind == "level":
        return time.levels[int(value[0])]
    if time.kind == "duration":
        return pd.Timedelta(durations_from_days(value)[0])
    return value[0] if time.kind == "number" else pd.Timestamp(dates_from_days(value, time.zone)[0])
