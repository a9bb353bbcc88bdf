"""Choose the rows to fit: complete ones with a positive weight."""

import numpy as np

from steadyfit.data.tables.columns import KINDS, show
from steadyfit.data.tables.table import Table
from steadyfit.data.tables.text import not_numbers
from steadyfit.errors import InputError, listing
from steadyfit.support.arrays import Flags, Ints


def refuse_missing(table: Table, names: list[str], complete: Flags) -> None:
    if not complete.all():
        first = complete.argmin()
        name = next(name for name in names if np.isnan(table.column(name).values[first]))
        raise InputError(
            f"Column {name!r} is missing in {table.describe_row(first)}, and {(~complete).sum()} of "
            f"{table.n_rows} rows are incomplete. Fill them in, or use missing='drop'."
        )


def require_rows(table: Table, names: list[str], complete: Flags) -> None:
    if not table.n_rows:
        raise InputError("The data has no rows.")
    if not complete.any():
        gaps = {name: np.count_nonzero(np.isnan(table.column(name).values)) for name in names}
        worst = sorted((name for name in gaps if gaps[name]), key=gaps.__getitem__, reverse=True)
        raise InputError(
            f"No rows are left: each has a missing value in {listing(worst)}. "
            f"{worst[0]!r} is missing in {gaps[worst[0]]} of {table.n_rows} rows; try leaving it out."
        )


def require_numbers(table: Table, role: str, name: str, positions: Ints) -> None:
    column = table.column(name).as_numbers()
    if column.kind == "level":
        raise not_numbers(column, positions, f"The {role} must be numbers.")
    if column.kind not in ("number", "bool"):
        raise InputError(f"Column {name!r} holds {KINDS[column.kind]}. The {role} must be numbers.")


def with_positive_weight(table: Table, name: str, positions: Ints) -> Ints:
    require_numbers(table, "weights", name, positions)
    weights = table.column(name).as_numbers().values
    if (negative := weights < 0).any():
        first = negative.argmax()
        raise InputError(
            f"Weights cannot be negative, but {name!r} is {show(weights[first])} in "
            f"{table.describe_row(first)}. A weight of 0 leaves a row out."
        )
    kept = positions[weights[positions] > 0]
    if not len(kept):
        raise InputError(f"No rows are left: the weight {name!r} is 0 in every complete row.")
    return kept
