"""Options that take several values: repeat the option, or separate the values with commas."""

import re
from collections.abc import Iterable

from steadyfit.errors import InputError

_PIECE = re.compile(r"`(?:[^`]|``)*`|.", re.DOTALL)
_IN_BACKTICKS = re.compile(r"`((?:[^`]|``)*)`")


def split_terms(values: Iterable[str] | None) -> list[str]:
    """A comma inside brackets or backticks separates nothing, as in `poly(x, 2)`."""
    items = []
    for value in values or ():
        items.append("")
        depth = 0
        for piece in _PIECE.findall(value):
            depth += (piece in "([") - (piece in ")]")
            if piece == "," and depth <= 0:
                items.append("")
            else:
                items[-1] += piece
    return [item.strip() for item in items]


def split_names(values: Iterable[str] | None) -> list[str]:
    """The same, without the backticks around a name."""
    return [
        quoted[1].replace("``", "`") if (quoted := _IN_BACKTICKS.fullmatch(item)) else item
        for item in split_terms(values)
    ]


def split_cells(option: str, values: Iterable[str]) -> list[str]:
    """Values as a file spells them, where a comma may also be a decimal mark."""
    for value in values:
        if re.fullmatch(r"[-+]?\d+,\d+", value):
            raise InputError(
                f"{option} {value} could be one number or two. Repeat the option for two, or write '`{value}`' for one."
            )
    return split_names(values)


def split_numbers(option: str, values: Iterable[str] | None) -> list[float]:
    items = split_terms(values)
    try:
        return [float(item) for item in items]
    except ValueError:
        raise InputError(f"{option} takes numbers, such as 0.5 or 0.1,0.2, not {','.join(items)!r}.") from None
