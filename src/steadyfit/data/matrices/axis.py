"""The index that coefficients vary with, between the user's units and plain numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from steadyfit.data.formulas.calls import column_factor
from steadyfit.data.formulas.nodes import Level
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.tables.columns import KINDS, read_column, read_levels
from steadyfit.data.tables.dates import dates_from_days, durations_from_days, to_days
from steadyfit.data.tables.levels import levels_in_use, match_levels, unknown_level
from steadyfit.data.tables.text import disguise
from steadyfit.errors import InputError
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class Axis:
    name: str
    kind: str  # The kind of its column.
    levels: tuple[Level, ...] | None = None
    zone: str | None = None

    @classmethod
    def learn(cls, name: str, rows: Rows) -> "Axis":
        column = rows.table.column(name)
        if column.kind == "level" and (cause := disguise(column, rows.positions)):
            raise InputError(f"{cause} For one coefficient per value of the index, make it categorical.")
        values = column.values[rows.positions]
        if values.min() == values.max():
            raise InputError(f"The index {name!r} has a single value in the rows used, so nothing can vary with it.")
        if column.kind in ("level", "bool"):
            return cls(name, column.kind, levels_in_use(rows.categories(column_factor(name))))
        return cls(name, column.kind, zone=column.zone)

    def read(self, rows: Rows) -> Floats:
        if self.levels is None:
            return rows.numbers(self.name)
        return rows.codes(rows.categories(column_factor(self.name)), self.levels).astype(float)

    def to_numbers(self, values: Any) -> Floats:
        try:
            given = pd.Series(list(values) if pd.api.types.is_list_like(values) else [values])
            if given.isna().any():
                raise ValueError("one is missing")
            numbers = self._convert(given) if len(given) else np.empty(0)
            if not np.isfinite(numbers).all():
                raise ValueError("one is missing or infinite")
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Cannot use these values of the index {self.name!r}: {error}.") from None
        return numbers

    def from_numbers(self, numbers: Floats) -> NDArray[Any]:
        numbers = np.array(numbers, dtype=float)
        if self.levels is not None:
            return np.array(self.levels, dtype=object)[numbers.astype(np.intp)]
        if self.kind == "number":
            return numbers
        return durations_from_days(numbers) if self.kind == "duration" else dates_from_days(numbers, self.zone)

    def _convert(self, given: pd.Series) -> Floats:
        if self.levels is not None:
            column = read_levels(self.name, given.to_numpy())
            codes = match_levels(column, self.levels)
            if codes.min() < 0:
                raise unknown_level(column, int(codes.argmin()), self.levels)
            return codes.astype(float)
        column = read_column(self.name, given.to_numpy())
        if column.kind == self.kind:
            return column.values.copy()
        # Typed values are a convenience here: text for dates, and clock times in the index's own zone.
        if self.kind == "duration" and column.kind == "level":
            return to_days(pd.TimedeltaIndex(pd.to_timedelta(given)))
        if self.kind in ("date", "zoned date") and column.kind in ("level", "date"):
            moments = pd.DatetimeIndex(pd.to_datetime(given, format="ISO8601"))
            return to_days(moments.tz_localize(self.zone) if moments.tz is None else moments)
        raise ValueError(f"they are {KINDS[column.kind]}, and the index holds {KINDS[self.kind]}")
