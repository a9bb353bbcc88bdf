"""Learn the levels of a variable, and find them again in other rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from steadyfit.data.formulas.nodes import Level
from steadyfit.data.tables.columns import Column, plain, show
from steadyfit.errors import InputError, suggest
from steadyfit.support.arrays import Ints
from steadyfit.support.spelling import usual_spelling

_LONG_DECIMAL = re.compile(r"-?\d+\.\d{8,}")
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def levels_in_use(column: Column) -> tuple[Level, ...]:
    """The levels that occur in a column without missing values, in the column's order."""
    known = column.levels.tolist()
    levels: dict[Level, Level] = {}
    for code in np.flatnonzero(np.bincount(column.values.astype(np.intp))):
        level = plain(known[code])
        # Of numbers that differ by rounding error, the shortest names them all.
        key = _rounded(level)
        levels[key] = min(levels.get(key, level), level, key=lambda one: len(str(one)))
    return tuple(levels.values())


def match_levels(column: Column, levels: Sequence[Level]) -> Ints:
    """Each value's position in `levels`, or -1. A file may give as text what was a number, or the reverse."""
    positions: dict[Level, int] = {}
    # The closer spelling overwrites the looser.
    for spell in (_widened_from, _as_text, _rounded, plain):
        positions.update((spell(level), position) for position, level in enumerate(levels))

    def find(level: Level) -> int:
        spellings = (spell(level) for spell in (plain, _rounded, _as_text, _widened_from))
        return next((positions[spelling] for spelling in spellings if spelling in positions), -1)

    translation = np.array([find(plain(level)) for level in column.levels.tolist()], np.intp)
    return translation[column.values.astype(np.intp)]


def with_labels(column: Column, codes: dict[str, float]) -> Column:
    """A labelled variable with the labels of the fit, which `codes` lists, even if it comes as bare codes."""
    found = [show(level) for level in column.levels]
    if set(found) <= codes.keys():
        return column
    labels = {show(code): label for label, code in codes.items()}
    if column.codes is None:
        named = [labels.get(level, level) for level in found]
    else:
        pairs = zip(found, map(show, column.codes), strict=True)
        named = [level if level in codes else labels.get(code, level) for level, code in pairs]
    return replace(column, levels=pd.Index(named))


def _as_text(level: Level) -> str:
    return usual_spelling(str(level))


def _rounded(level: Level) -> Level:
    return float(f"{level:.12g}") if isinstance(level, float) and not level.is_integer() and abs(level) < 1e6 else level


def _widened_from(level: Level) -> Level:
    """The text 0.1 for 0.10000000149011612, which is a float32 0.1 that was converted to float64."""
    if not (isinstance(level, float) or _LONG_DECIMAL.fullmatch(str(level))) or abs(float(level)) > _LARGEST_SINGLE:
        return level
    single = np.float32(level)
    return str(float(str(single))) if float(single) == float(level) else level


def unknown_level(column: Column, position: int, levels: Sequence[Level], place: str = "") -> InputError:
    value = plain(column.levels[int(column.values[position])])
    return InputError(
        f"{column.name!r} has the value {value!r}{place}, which is not one of the model's levels. "
        f"{suggest(value, levels)}"
    )
