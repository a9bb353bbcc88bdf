"""What a column of weights means."""

import math
from contextlib import suppress

import numpy as np

from steadyfit.data.tables.columns import show
from steadyfit.data.tables.table import Table
from steadyfit.errors import InputError
from steadyfit.parts.families import is_whole
from steadyfit.support.arrays import Floats, Ints

WEIGHT_TYPES = dict.fromkeys(("sampling", "frequency", "precision"))
_MOST_DIMENSIONS = 20


def frequencies(table: Table, name: str, positions: Ints) -> Floats:
    weights = table.column(name).as_numbers().values[positions]
    if not (whole := is_whole(weights)).all():
        first = whole.argmin()
        raise InputError(
            f"Frequency weights are whole numbers, but {name!r} is {show(weights[first])} in "
            f'{table.describe_row(positions[first])}. Use weight_type="sampling" or "precision".'
        )
    return np.round(weights)


def are_trials(proportions: Floats, weights: Floats) -> bool:
    """Whether each proportion is a whole number of events out of its weight, as R's `glm` takes them."""
    return bool(is_whole(weights).all() and is_whole(proportions * weights).all())


def refuse_table_of_cells(table: Table, name: str, variables: list[str], positions: Ints) -> None:
    """Counts of cells, read as sampling weights, would give the errors of a sample of a few rows.

    `variables` are the model's, with the response, and `positions` include the rows of weight zero.
    """
    weights = table.column(name).as_numbers().values[positions]
    if weights.min() == weights.max() or not is_whole(weights).all():
        return
    if (cells := _cells(table, variables, positions)) is None:
        return
    is_table = _one_row_each(*cells) or _evenly_split(*cells, weights)
    if not is_table:
        # A column that cannot be read is no dimension of a table.
        with suppress(InputError):
            cells = _cells(table, [other for other in table.names if other != name], positions)
            is_table = cells is not None and _one_row_each(*cells)
    if is_table:
        raise InputError(
            f"The rows look like the cells of a table, with their counts in {name!r}. If each row stands for that "
            'many, use weight_type="frequency". If the weights are inverse chances of being sampled, use '
            'weight_type="sampling".'
        )


def _cells(table: Table, names: list[str], positions: Ints) -> tuple[Ints, int] | None:
    """Each row's cell, and how many cells the columns span. None if the rows could not fill a quarter of them."""
    if len(names) > _MOST_DIMENSIONS:
        return None
    codes, sizes = [], []
    for name in names:
        values, own = np.unique(table.column(name).values[positions], return_inverse=True)
        codes.append(own)
        sizes.append(len(values))
        if len(values) > max(len(positions) / 2, 2) or math.prod(sizes) > 4 * len(positions):
            return None
    return np.asarray(np.ravel_multi_index(codes, sizes)), math.prod(sizes)


def _one_row_each(cells: Ints, n_cells: int) -> bool:
    return bool(np.bincount(cells, minlength=n_cells).max() == 1)


def _evenly_split(cells: Ints, n_cells: int, weights: Floats) -> bool:
    """A table with further dimensions has equally many rows in every cell, and a sample hardly ever has.

    A sample stratified by the cells does, but then has one weight in each. With few cells, chance could do it.
    """
    sizes = np.bincount(cells, minlength=n_cells)
    return bool(sizes.min() == sizes.max() and n_cells >= 4 and len(np.unique(weights)) > max(n_cells, len(cells) / 4))
