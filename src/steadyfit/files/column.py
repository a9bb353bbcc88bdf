"""A column of cells, its text reduced to the distinct values so that each is examined once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.request import hint


def as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class TextColumn:
    def __init__(
        self, name: str, cells: Sequence[Any], lines: list[int], blanks: frozenset[str], kept: type | None = None
    ) -> None:
        """Cells in `blanks` are missing. Those of the type `kept` go to `stored`, by position, and never to text."""
        self.name, self._lines = name, lines
        self.stored: dict[int, Any] = {at: cell for at, cell in enumerate(cells) if type(cell) is kept} if kept else {}
        if set(map(type, cells)) != {str}:
            cells = ["" if type(cell) is kept else as_text(cell) for cell in cells]
        codes, distinct = pd.factorize(np.array(cells, object))
        stripped = [value.strip() for value in distinct]
        filled = np.array([value not in blanks for value in stripped], bool)
        self.values = [value for value in stripped if value not in blanks]
        self._codes = np.where(filled, np.cumsum(filled) - 1, -1)[codes]

    def mostly(self, flags: Sequence[bool]) -> bool:
        """Whether the stored cells and the flagged values are over half of those that are not missing."""
        flagged = np.array(flags, bool)[self._codes[self._codes >= 0]]
        return bool(2 * flagged.sum() + len(self.stored) > len(flagged))

    def expand(self, converted: Sequence[Any]) -> pd.Series:
        """The whole column, from one converted item for each of `values`."""
        codes = self._codes.copy()
        codes[list(self.stored)] = len(self.values) + np.arange(len(self.stored))
        items = pd.Series([*converted, *self.stored.values()] if self.stored else converted)
        return items.reindex(codes).reset_index(drop=True)

    def locate(self, value: str) -> str:
        return f"{value!r} on line {self._lines[np.argmax(self._codes == self.values.index(value))]}"

    def error(self, value: str, problem: str) -> InputError:
        return InputError(f"Column {self.name!r} has {self.locate(value)}, {problem}")

    def stray(self, value: str, among: str) -> InputError:
        return self.error(
            value,
            f"among {among}. Correct or remove it, mark it as missing with {hint('na_values', [value])}, "
            f"or keep the column as text with {hint('text', [self.name])}.",
        )
