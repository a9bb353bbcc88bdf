"""Refuse a row of totals or means, which a fit would take for one more observation."""

import re
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError

_TOTAL = re.compile(r"(grand |sub-?)?totals?\W*|(sum|summe|gesamt|合计|总计|小计)\W*", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg|平均值?|均值)\W*", re.IGNORECASE)
_LAST_ROWS_CHECKED = 5
# With fewer rows or columns, a sum too often matches by chance.
_FEWEST_ROWS_SUMMED = 4
_FEWEST_COLUMNS_SUMMED = 2


def refuse_summary_rows(cells: dict[str, list[Any]], lines: list[int], table: pd.DataFrame) -> None:
    """`cells` holds the columns that came as text, before they were converted."""
    numbers = table.select_dtypes("number", exclude="timedelta")
    for row in range(max(1, len(table) - _LAST_ROWS_CHECKED), len(table)):
        for column in cells.values():
            label = str(column[row]).strip()
            names_a_summary = _TOTAL.fullmatch(label) or (_MEAN.fullmatch(label) and _holds_means(numbers, row))
            # A label that recurs is a level, such as a total hip replacement.
            if names_a_summary and column.count(column[row]) == 1:
                raise InputError(f"Line {lines[row]} is a summary ({label!r}), not data. Remove it.")
    if _ends_in_sums(numbers):
        raise InputError(f"Line {lines[-1]} holds the sums of the rows above it, not data. Remove it.")


def _holds_means(numbers: pd.DataFrame, row: int) -> bool:
    return bool(np.isclose(numbers.iloc[row], numbers.iloc[:row].mean(), rtol=0.01).any())


def _ends_in_sums(numbers: pd.DataFrame) -> bool:
    if len(numbers) <= _FEWEST_ROWS_SUMMED:
        return False
    values = numbers.to_numpy(float)
    # Centred columns and rare dummies can equal their own sum without being one.
    telling = np.isfinite(values[-1]) & (abs(values[-1]) > 1)
    sums = values[:-1].sum(axis=0, where=np.isfinite(values[:-1]))
    matches = np.isclose(values[-1], sums, rtol=1e-6)[telling]
    return bool(matches.sum() >= max(_FEWEST_COLUMNS_SUMMED, len(matches) / 2))
