"""Blocks as plain aligned text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from steadyfit.results.summary.blocks import Block, Facts, Table
from steadyfit.support.display import printable, width_of

_GAP = "  "
# A longer name gets a line of its own, so that it does not push every number off the screen.
_WIDEST_NAME = 30


def as_text(blocks: Iterable[Block], width: int = 80) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(block, width)) for block in blocks)


def _lines(block: Block, width: int) -> Iterator[str]:
    yield from _wrapped(block.title, width)
    if isinstance(block, Table):
        yield from _table(block)
        for note in block.notes:
            yield from _wrapped(note, width)
    elif isinstance(block, Facts):
        label_width = max(len(label) for label, _ in block.pairs)
        for label, text in block.pairs:
            yield from _wrapped(text, width, _GAP + label.ljust(label_width) + _GAP)
    else:
        for item in block.items:
            yield from _wrapped(item, width, "  - ")


def _table(table: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [0] * len(table.header)
    for row in rows:
        for column, (cell, span) in enumerate(zip(row, table.spans(row), strict=True)):
            if span == 1 and (column or width_of(cell) <= _WIDEST_NAME):
                widths[column] = max(widths[column], width_of(cell))

    def aligned(row: Sequence[str]) -> Iterator[str]:
        if width_of(row[0]) > widths[0]:
            yield row[0]
            row = ["", *row[1:]]
        cells = []
        for column, (cell, span) in enumerate(zip(row, table.spans(row), strict=True)):
            padding = " " * (widths[column] - width_of(cell))
            cells.append(cell + padding if table.is_left(column, span) else padding + cell)
        yield _GAP.join(cells)

    rule = "-" * (sum(widths) + len(_GAP) * (len(widths) - 1))
    yield from (rule, *aligned(rows[0]), rule)
    for row in rows[1:]:
        yield from aligned(row)
    yield rule


def _wrapped(text: str, width: int, lead: str = "") -> Iterator[str]:
    """Like `textwrap`, but it counts columns, not characters."""
    room, line = width - len(lead), ""
    for word in re.findall(r" *[^ ]+", printable(text)):
        for piece in word if width_of(word) > room else [word]:
            if line and width_of(line + piece) > room:
                yield lead + line
                lead, line, piece = " " * len(lead), "", piece.lstrip()
            line += piece
    yield lead + line
