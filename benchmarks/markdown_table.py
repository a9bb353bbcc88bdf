"""Tables to paste into the manual."""

from collections.abc import Iterable, Sequence


def markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def markdown_header(names: Sequence[str]) -> str:
    return markdown_row(names) + "\n" + "|---" * len(names) + "|"
