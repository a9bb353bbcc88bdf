"""Columns of plain numbers, converted by Arrow: exact, and many times faster than value by value."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyfit.files.column import TextColumn
from steadyfit.files.numbers import LARGEST_EXACT_WHOLE, marks_fitting


def cast_numbers(column: TextColumn, has_codes: bool) -> tuple[np.ndarray, str | None] | None:
    """The numbers and their decimal mark, if they show one. None where the cells need a closer look."""
    if column.opening and not marks_fitting(column.opening[0]):
        return None
    glimpse = "".join(column.opening)
    mark = "," if "," in glimpse else "."
    # Most columns have no spaces or missing values to remove first. Codes for missing values would pass as numbers.
    for is_raw in (True, False) if column.opens_tidy and not has_codes else (False,):
        text = column.cells if is_raw else column.text
        with suppress(pa.ArrowInvalid):
            if mark not in glimpse and (is_raw or not pc.any(pc.match_substring(text, mark)).as_py()):
                values = text.cast(pa.int64()).to_numpy()
                # Only a cell that starts with a zero and goes on sorts between "0" and "1".
                is_padded = pc.any(pc.and_(pc.greater(text, "0"), pc.less(text, "1"))).as_py()
                return None if is_padded or (abs(values) >= LARGEST_EXACT_WHOLE).any() else (values, None)
            if mark == ",":
                text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")  # A point must not pass.
            values = text.cast(pa.float64()).to_numpy()
            if np.count_nonzero(np.isnan(values)) == text.null_count:  # Arrow also takes the name Nan for a number.
                return values, mark
    return None
