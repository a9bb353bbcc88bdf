"""Order the rows by cluster, subject and time."""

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
    cluster: Ints | None = None
    cluster_labels: pd.Index | None = None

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
    times = None if time is None else time.values[positions]
    subject = labels = cluster = cluster_labels = None
    if roles.cluster is not None:
        cluster, cluster_labels = _subject_codes([table.levels(roles.cluster)], positions)
    if roles.subject:
        subject, labels = _subject_codes([table.levels(name) for name in roles.subject], positions)
        if cluster is not None and _ids_are_nested(subject, labels, cluster, times):
            names = (str(roles.cluster), *roles.subject)
            subject, labels = _subject_codes([table.levels(name) for name in names], positions)
    if keys := [key for key in (times, subject, cluster) if key is not None]:
        order = np.lexsort(keys)
        positions = positions[order]
        subject, cluster = (None if codes is None else codes[order] for codes in (subject, cluster))
    if cluster is not None and subject is not None and labels is not None:
        subject, earlier_codes = pd.factorize(subject)
        labels = labels.take(earlier_codes)
    if time is not None:
        times = time.values[positions]
        gaps = np.diff(times) if subject is None else np.diff(times)[np.diff(subject) == 0]
        times = merge_close_times(times, gaps, table.precision(time.name))
        time = Column(time.name, time.kind, times, time.levels, time.zone)
    return Visits(positions, subject, labels, time, cluster, cluster_labels)


def _ids_are_nested(subject: Ints, labels: pd.Index, cluster: Ints, times: Floats | None) -> bool:
    """Whether an id names a subject only within its cluster, as when each centre numbers its patients from one.

    That shows in an id being in two clusters over the same time; without times, in most ids being shared.
    """
    rows = pd.DataFrame({"id": subject, "cluster": cluster, "time": 0.0 if times is None else times})
    stays = rows.groupby(["id", "cluster"])["time"].agg(["min", "max"]).reset_index().sort_values(["id", "min"])
    shared = stays["id"].duplicated(keep=False)
    if not shared.any():
        return False
    overlaps = stays["id"].duplicated() & (stays["min"] <= stays["max"].shift())
    if shared.mean() >= 0.5 if times is None else overlaps.any():
        return True
    raise InputError(
        f"Subject {show(labels[stays['id'][shared].iloc[0]])} is in more than one cluster, but a cluster must hold "
        "whole subjects. Give each subject one cluster, such as its first. If these are different subjects with "
        "the same id, add the cluster's column to subject."
    )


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
