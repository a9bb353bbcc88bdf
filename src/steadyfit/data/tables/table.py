"""The user's frame, read by column name and never written to."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from steadyfit.data.tables.columns import Column, read_column, read_levels, show
from steadyfit.data.tables.frames import open_frame
from steadyfit.data.tables.rounding import precision_of
from steadyfit.errors import InputError, suggest
from steadyfit.support.arrays import Flags

# Up to this size a copy of the numbers costs nothing; beyond it, they are read again instead of kept.
_SMALL_CELLS = 4_000_000
# From this many columns, and up to this many rows, reading them as one block beats the frame's overhead for each.
_WIDE, _SHORT = 16, 20_000


class Table:
    def __init__(self, data: Any) -> None:
        self._frame = open_frame(data)
        self.names = self._frame.names
        self.row_labels = self._frame.row_labels
        self.n_rows = len(self.row_labels)
        self._positions = {name: position for position, name in enumerate(self.names)}
        has_repeats = len(self._positions) < len(self.names)
        self._repeated = {name for name, n in Counter(self.names).items() if n > 1} if has_repeats else set()
        self._columns: dict[str, Column] = {}

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._positions:
                continue
            if name in self.row_labels.names:
                raise InputError(f"{name!r} is the frame's index, not a column. Use data.reset_index().")
            advice = suggest(name, self.names) if self.names else "It has no columns at all."
            raise InputError(f"The data has no column {name!r}. {advice}")

    def column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        array = self._array(name)
        column = read_column(name, array)
        if array.dtype.kind not in "fiub" or self.n_rows * len(self.names) <= _SMALL_CELLS:
            self._columns[name] = column
        return column

    def levels(self, name: str) -> Column:
        """The column as levels, whatever it holds."""
        column = self.column(name)
        return column if column.kind == "level" else read_levels(name, self._array(name))

    def precision(self, name: str) -> np.dtype[Any]:
        """The float type that the column's numbers are stored in."""
        return precision_of(self._array(name))

    def survey(self, names: Iterable[str]) -> tuple[dict[str, str], Flags]:
        """Each column's kind, and the rows that have a value in all of them. Refuses infinity."""
        distinct = list(dict.fromkeys(names))
        self.require(distinct)
        self._read_together(distinct)
        kinds = {}
        complete = np.ones(self.n_rows, dtype=bool)
        for name in distinct:
            column = self.column(name)
            kinds[name] = column.kind
            finite = np.isfinite(column.values)
            if np.count_nonzero(finite) < self.n_rows:
                if (infinite := np.isinf(column.values)).any():
                    raise InputError(
                        f"Column {name!r} is infinite in {self.describe_row(infinite.argmax())}. "
                        "Correct the value, or set it to missing."
                    )
                complete &= finite
        return kinds, complete

    def describe_row(self, position: Any) -> str:
        label = show(self.row_labels[position])
        return f"row {label}" if self.row_labels.is_unique else f"row {label} (position {position})"

    def _array(self, name: str) -> Any:
        self.require([name])
        if name in self._repeated:
            raise InputError(f"The data has more than one column called {name!r}. Rename or drop the others.")
        return self._frame.array(self._positions[name])

    def _read_together(self, names: list[str]) -> None:
        if len(names) >= _WIDE and self.n_rows <= _SHORT and self.n_rows * len(names) <= _SMALL_CELLS:
            wanted = [self._positions[name] for name in names if name not in self._repeated]
            positions, block = self._frame.number_block(wanted)
            for position, values in zip(positions, np.ascontiguousarray(block.T), strict=True):
                self._columns[self.names[position]] = Column(self.names[position], "number", values)
