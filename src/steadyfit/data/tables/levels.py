"""Learn the levels of a variable, and find them again in other rows."""

from collections.abc import Sequence

import numpy as np

from steadyfit.data.formulas.nodes import Level
from steadyfit.data.tables.columns import Column, plain
from steadyfit.errors import InputError, suggest
from steadyfit.support.arrays import Ints
from steadyfit.support.spelling import usual_spelling


def levels_in_use(column: Column) -> tuple[Level, ...]:
    """The levels that occur in a column without missing values, in the column's order."""
    known = column.levels.tolist()
    return tuple(plain(known[code]) for code in np.flatnonzero(np.bincount(column.values.astype(np.intp))))


def match_levels(column: Column, levels: Sequence[Level]) -> Ints:
    """Each value's position in `levels`, or -1. A file may give as text what was a number, or the reverse."""
    positions: dict[Level, int] = {_as_text(level): position for position, level in enumerate(levels)}
    positions.update((level, position) for position, level in enumerate(levels))
    found = [plain(level) for level in column.levels.tolist()]
    translation = np.array([positions.get(level, positions.get(_as_text(level), -1)) for level in found], np.intp)
    return translation[column.values.astype(np.intp)]


def _as_text(level: Level) -> str:
    return usual_spelling(str(level))


def unknown_level(column: Column, position: int, levels: Sequence[Level], place: str = "") -> InputError:
    value = plain(column.levels[int(column.values[position])])
    return InputError(
        f"{column.name!r} has the value {value!r}{place}, which is not one of the model's levels. "
        f"{suggest(value, levels)}"
    )
