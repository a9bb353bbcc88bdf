"""A column of text cells, reduced to its distinct values so that each is examined once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.files.request import hint


class TextColumn:
    def __init__(self, name: str, cells: pd.Series, blanks: frozenset[str]) -> None:
        """`cells` is indexed by line. Those in `blanks` are missing, and left out of `values`."""
        codes, distinct = pd.factorize(cells.to_numpy(object))
        stripped = [value.strip() for value in distinct]
        filled = np.array([value not in blanks for value in stripped], bool)
        self.name = name
        self.values = [value for value in stripped if value not in blanks]
        self._lines = cells.index
        self._codes = np.where(filled, np.cumsum(filled) - 1, -1)[codes]

    def mostly(self, flags: Sequence[bool]) -> bool:
        """Whether the flagged values fill over half of the cells that are not missing."""
        return bool(flags) and bool(np.array(flags)[self._codes[self._codes >= 0]].mean() > 0.5)

    def expand(self, converted: Any) -> pd.Series:
        """The whole column, from one converted item for each of `values`."""
        return pd.Series(converted).reindex(self._codes).set_axis(self._lines)

    def locate(self, value: str) -> str:
        line = self._lines[np.argmax(self._codes == self.values.index(value))]
        return f"{value!r} on line {line}"

    def error(self, value: str, problem: str) -> InputError:
        return InputError(f"Column {self.name!r} has {self.locate(value)}, {problem}")

    def stray(self, value: str, among: str) -> InputError:
        return self.error(
            value,
            f"among {among}. Correct or remove it, mark it as missing with {hint('na_values', [value])}, "
            f"or keep the column as text with {hint('text', [self.name])}.",
        )
