"""Fill the model matrix one column at a time, so that no second copy of it ever exists."""

import numpy as np

from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.matrices.layout import MatrixPlan, Part
from steadyfit.support.arrays import Floats, Ints


def fill_matrix(layout: MatrixPlan, rows: Rows, out: Floats, where: Ints | slice = slice(None)) -> None:
    """Write the columns for `rows` into the rows `where` of `out`."""
    for term in layout.terms:
        evaluated: dict[str, Floats] = {}
        for column in term.columns:
            first, *others = layout.recipes[column]
            values = _part_values(first, rows, evaluated)
            for part in others:
                with np.errstate(over="ignore"):
                    values = values * _part_values(part, rows, evaluated)
                rows.require_finite(values, term.name)
            out[where, column] = values


def _part_values(part: Part, rows: Rows, evaluated: dict[str, Floats]) -> Floats:
    factor = part.factor
    levels = rows.learned.levels.get(factor.key)
    if factor.key not in evaluated:
        evaluated[factor.key] = rows.values(factor) if levels is None else rows.codes(rows.categories(factor), levels)
    values = evaluated[factor.key]
    if part.negated is not None:
        return (values == part.position).astype(float) - (values == part.negated)
    if levels is not None:
        return values == part.position
    if factor.key in rows.learned.flags:
        return 1 - values if part.position == 0 else values
    return values if part.position is None else values[:, part.position]
