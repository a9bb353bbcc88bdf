"""Decide from the training rows which factors are categorical, and with which levels."""

from collections.abc import Collection

from steadyfit.data.formulas.formula import ExpandedFormula
from steadyfit.data.formulas.functions import gives_flags
from steadyfit.data.formulas.nodes import Categorical, Elementwise, Factor, HasLevel, Level, Variable
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.tables.levels import levels_in_use
from steadyfit.data.tables.table import Table
from steadyfit.data.tables.text import screen_predictor
from steadyfit.errors import InputError, suggest


def is_categorical(factor: Factor, kinds: dict[str, str]) -> bool:
    node = factor.node
    return kinds[node.name] == "level" if isinstance(node, Variable) else isinstance(node, Categorical)


def is_flag(factor: Factor, kinds: dict[str, str]) -> bool:
    """Whether the factor's values are true and false."""
    node = factor.node
    if isinstance(node, Variable):
        return kinds[node.name] == "bool"
    return isinstance(node, HasLevel) or (isinstance(node, Elementwise) and gives_flags(node.function))


def learn_codes(table: Table, kinds: dict[str, str]) -> dict[str, dict[str, float]]:
    """The code of each label, for the columns that are labelled variables."""
    columns = [table.column(name) for name, kind in kinds.items() if kind == "level"]
    return {
        column.name: dict(zip(map(str, column.levels), column.codes.tolist(), strict=True))
        for column in columns
        if column.codes is not None
    }


def learn_levels(model: ExpandedFormula, rows: Rows, named: Collection[str]) -> list[str]:
    """Record every categorical factor's levels in `rows.learned`, and return notes for the user."""
    notes = []
    for factor in model.factors:
        if is_categorical(factor, rows.learned.kinds):
            if isinstance(factor.node, Variable):
                name = factor.node.name
                notes += screen_predictor(rows.table.column(name), rows.positions, name in named)
            rows.learned.levels[factor.key] = ordered_levels(factor, rows)
        elif is_flag(factor, rows.learned.kinds):
            rows.learned.flags.add(factor.key)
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
