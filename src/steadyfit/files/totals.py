"""Refuse a row of totals or means, which a fit would take for one more observation."""

import re

import numpy as np
import pandas as pd

from steadyfit.errors import InputError
from steadyfit.support.arrays import Ints

_TOTAL = re.compile(r"(grand |sub-?)?totals?\W*|(sum|summe|gesamt|合计|总计|小计)\W*", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg|平均值?|均值)\W*", re.IGNORECASE)
_LAST_ROWS_CHECKED = 5
# With fewer rows or columns, a sum too often matches by chance.
_FEWEST_ROWS_SUMMED = 4
_FEWEST_COLUMNS_SUMMED = 2


def refuse_summary_rows(table: pd.DataFrame, lines: Ints) -> None:
    numbers = table.select_dtypes("number", exclude="timedelta")
    for name in table.columns.difference(numbers.columns, sort=False):
        column = table[name]
        for row, cell in column.iloc[max(1, len(table) - _LAST_ROWS_CHECKED) :].items():
            label = str(cell).strip()
            names_a_summary = _TOTAL.fullmatch(label) or (_MEAN.fullmatch(label) and _holds_means(numbers, row))
            # A label that recurs is a level, such as a total hip replacement.
            if names_a_summary and (column == cell).sum() == 1:
                raise InputError(f"Line {lines[row]} is a summary ({label!r}), not data. Remove it.")
    if _ends_in_sums(numbers):
        raise InputError(f"Line {lines[-1]} holds the sums of the rows above it, not data. Remove it.")


def _holds_means(numbers: pd.DataFrame, row: int) -> bool:
    return bool(np.isclose(numbers.iloc[row], numbers.iloc[:row].mean(), rtol=0.01).any())


def _ends_in_sums(numbers: pd.DataFrame) -> bool:
    if len(numbers) <= _FEWEST_ROWS_SUMMED:
        return False
    last = numbers.iloc[-1].to_numpy(float, na_value=np.nan)
    # Centred columns and rare dummies can equal their own sum without being one.
    telling = np.isfinite(last) & (abs(last) > 1)
    matches = np.isclose(last[telling], numbers.iloc[:-1, telling].sum().to_numpy(float), rtol=1e-6)
    return bool(matches.sum() >= max(_FEWEST_COLUMNS_SUMMED, len(matches) / 2))
