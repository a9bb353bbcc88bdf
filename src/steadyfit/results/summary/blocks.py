"""The parts of a summary, in no format yet. Their texts are raw: each format escapes them its own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Facts:
    title: str
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # The last cell of a short row is a remark that spans the other columns.
    n_labels: int = 1  # These first columns are aligned left, and the numbers after them right.
    notes: Sequence[str] = ()

    def spans(self, row: Sequence[str]) -> list[int]:
        """How many columns each cell covers."""
        return [1] * (len(row) - 1) + [len(self.header) - len(row) + 1]

    def is_left(self, column: int, span: int = 1) -> bool:
        return column < self.n_labels or span > 1


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


Block = Facts | Table | Bullets
