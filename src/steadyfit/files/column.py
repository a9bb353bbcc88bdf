"""A column of cells, its text reduced to the distinct values so that each is examined once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadyfit.errors import InputError
from steadyfit.files.request import hint
from steadyfit.support.arrays import Ints

_CELLS_GLANCED_AT = 20


def as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class TextColumn:
    def __init__(self, name: str, cells: Any, lines: Ints, blanks: frozenset[str], kept: type | None = None) -> None:
        """`cells` are Arrow's text, or a workbook's list. Those in `blanks` are missing.

        Those of the type `kept` go to `stored`, by position, and never to text.
        """
        self.name, self._lines, self._blanks = name, lines, blanks
        self.stored: dict[int, Any] = {at: cell for at, cell in enumerate(cells) if type(cell) is kept} if kept else {}
        if isinstance(cells, list):
            cells = pa.chunked_array([["" if type(cell) is kept else as_text(cell) for cell in cells]], pa.string())
        self.cells = cells
        first = cells[:_CELLS_GLANCED_AT].to_numpy().tolist()
        self.opening = [cell for cell in map(str.strip, first) if cell not in blanks]
        self.opens_tidy = self.opening == first

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """Without the spaces around it, and null where it is missing."""
        text = pc.utf8_trim_whitespace(self.cells)
        missing = pc.is_in(text, pa.array(self._blanks, pa.string()))
        return pc.if_else(missing, pa.scalar(None, pa.string()), text) if pc.any(missing).as_py() else text

    @cached_property
    def _distinct(self) -> tuple[list[str], Ints]:
        encoded = self.text.combine_chunks().dictionary_encode()
        return encoded.dictionary.to_numpy(zero_copy_only=False).tolist(), encoded.indices.fill_null(-1).to_numpy()

    @property
    def values(self) -> list[str]:
        return self._distinct[0]

    def mostly(self, flags: Sequence[bool]) -> bool:
        """Whether the stored cells and the flagged values are over half of those that are not missing."""
        codes = self._distinct[1]
        flagged = np.array(flags, bool)[codes[codes >= 0]]
        return bool(2 * flagged.sum() + len(self.stored) > len(flagged))

    def expand(self, converted: Sequence[Any]) -> pd.Series:
        """The whole column, from one converted item for each of `values`."""
        codes = self._distinct[1].astype(np.int64)
        codes[list(self.stored)] = len(self.values) + np.arange(len(self.stored))
        items = pd.Series([*converted, *self.stored.values()] if self.stored else converted)
        return items.reindex(codes).reset_index(drop=True)

    def locate(self, value: str) -> str:
        return f"{value!r} on line {self._lines[pc.index(self.text, value).as_py()]}"

    def error(self, value: str, problem: str) -> InputError:
        return InputError(f"Column {self.name!r} has {self.locate(value)}, {problem}")

    def stray(self, value: str, among: str) -> InputError:
        return self.error(
            value,
            f"among {among}. Correct or remove it, mark it as missing with {hint('na_values', [value])}, "
            f"or keep the column as text with {hint('text', [self.name])}.",
        )
