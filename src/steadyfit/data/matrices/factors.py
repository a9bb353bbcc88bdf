"""Decide from the training rows which factors are categorical, and with which levels."""

from collections.abc import Collection

from steadyfit.data.formulas.formula import ExpandedFormula
from steadyfit.data.formulas.nodes import Categorical, Factor, Level, Variable
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.tables.levels import levels_in_use
from steadyfit.data.tables.text import screen_predictor
from steadyfit.errors import InputError, suggest


def is_categorical(factor: Factor, kinds: dict[str, str]) -> bool:
    node = factor.node
    return kinds[node.name] == "level" if isinstance(node, Variable) else isinstance(node, Categorical)


def learn_levels(model: ExpandedFormula, rows: Rows, named: Collection[str]) -> list[str]:
    """Record every categorical factor's levels in `rows.learned`, and return notes for the user."""
    notes = []
    for factor in model.factors:
        if is_categorical(factor, rows.learned.kinds):
            if isinstance(factor.node, Variable):
                name = factor.node.name
                notes += screen_predictor(rows.table.column(name), rows.positions, name in named)
            rows.learned.levels[factor.key] = ordered_levels(factor, rows)
    return notes


def ordered_levels(factor: Factor, rows: Rows) -> tuple[Level, ...]:
    column = rows.categories(factor)
    if isinstance(factor.node, Categorical) and (order := factor.node.order) is not None:
        return tuple(order[code] for code in sorted(set(rows.codes(column, order).tolist())))
    return levels_in_use(column)


def reference_position(factor: Factor, levels: tuple[Level, ...]) -> int:
    if not isinstance(factor.node, Categorical) or (reference := factor.node.reference) is None:
        return 0
    if reference not in levels:
        raise InputError(
            f"The reference level of {factor.name} is in none of the rows used. {suggest(reference, levels)} "
            "Text goes in quotes, and a number does not."
        )
    return levels.index(reference)
