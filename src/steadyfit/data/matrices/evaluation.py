"""The values of a formula's factors on chosen rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.formulas.functions import jumps
from steadyfit.data.formulas.nodes import (
    Categorical,
    Elementwise,
    Factor,
    HasLevel,
    Level,
    Node,
    Transformed,
    Variable,
)
from steadyfit.data.formulas.transforms import Parameters
from steadyfit.data.tables.columns import KINDS, Column, read_levels
from steadyfit.data.tables.levels import levels_in_use, match_levels, unknown_level, with_labels
from steadyfit.data.tables.table import Table
from steadyfit.data.tables.text import not_numbers
from steadyfit.errors import InputError, suggest
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Learned:
    """All that the training rows decide. It is filled while they are encoded, and only read afterwards."""

    kinds: dict[str, str]  # By column.
    levels: dict[str, tuple[Level, ...]] = field(default_factory=dict)  # By categorical factor's key.
    parameters: dict[str, Parameters] = field(default_factory=dict)  # By transform's key.
    flags: set[str] = field(default_factory=set)  # Keys of the true-or-false factors coded as two levels.
    codes: dict[str, dict[str, float]] = field(default_factory=dict)  # By labelled column, then by label.
    stored_precision: bool = True  # Whether comparisons and levels are computed in a column's own float type.


@dataclass(frozen=True, eq=False)
class Rows:
    """At least one row of a table, with no missing value in the columns that will be asked for."""

    table: Table
    positions: Ints
    learned: Learned
    training: bool = False
    counts: Floats | None = None  # How many equal rows each stands for.

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def _is_every_row(self) -> bool:
        return np.array_equal(self.positions, np.arange(self.table.n_rows))

    def describe(self, position: Any) -> str:
        return self.table.describe_row(self.positions[position])

    def numbers(self, name: str, need: str = "The model needs numbers there.") -> Floats:
        """A fresh array of a column's numbers or days."""
        column = self.table.column(name).as_numbers()
        expected = "number" if name in self.learned.codes else self.learned.kinds[name]
        if column.declared and expected in ("number", "bool") and column.levels.dtype.kind in "fiub":
            return column.levels.to_numpy(float)[column.values[self.positions].astype(np.intp)]
        if column.kind == "level" and expected in ("number", "bool", "level"):
            raise not_numbers(column, self.positions, need)
        if column.kind != expected and {column.kind, expected} != {"number", "bool"}:
            raise InputError(
                f"Column {name!r} holds {KINDS[column.kind]}, but held {KINDS[expected]} in the fit. Convert it."
            )
        return column.values.copy() if self._is_every_row else column.values[self.positions]

    def values(self, factor: Factor) -> Floats:
        """A numeric factor: a vector, or a matrix for poly and bs."""
        if isinstance(factor.node, Variable):
            return self.numbers(factor.node.name)
        return self._evaluate(factor.node, factor.name).astype(float, copy=False)

    def categories(self, factor: Factor) -> Column:
        """Any factor's values on these rows, as levels."""
        node = factor.node.argument if isinstance(factor.node, Categorical) else factor.node
        if isinstance(node, Variable):
            return self._column_levels(node.name)
        return read_levels(factor.name, self._evaluate(node, factor.name, as_stored=True))

    def codes(self, column: Column, levels: Sequence[Level]) -> Ints:
        """The position in `levels` of each value that `categories` gave."""
        codes = match_levels(column, levels)
        if codes.min() < 0:
            first = int(codes.argmin())
            raise unknown_level(column, first, levels, f" in {self.describe(first)}")
        return codes

    def require_finite(self, values: Floats, term: str) -> None:
        if not (finite := np.isfinite(values)).all():
            failed = np.flatnonzero(~finite.reshape(len(self), -1).all(axis=1))
            others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
            raise InputError(
                f"{term} is undefined or infinite in {self.describe(failed[0])}{others}. "
                "Change the term, or correct or remove those rows."
            )

    def _column_levels(self, name: str) -> Column:
        column = self.table.levels(name)
        if name in self.learned.codes:
            column = with_labels(column, self.learned.codes[name])
        elif column.codes is not None and self.learned.kinds[name] == "number":
            column = replace(column, levels=pd.Index(column.codes), codes=None)
        return replace(column, values=column.values[self.positions])

    def _evaluate(self, node: Node, term: str, as_stored: bool = False) -> Any:
        """`as_stored` keeps float32 columns narrow, as pandas does, so that their 0.2 is not above 0.2."""
        with np.errstate(all="ignore"):
            match node:
                case Variable(name):
                    numbers = self.numbers(name, f"{term} needs numbers.")
                    narrow = as_stored and self.learned.stored_precision
                    return numbers.astype(self.table.precision(name), copy=False) if narrow else numbers
                case HasLevel(Variable(name), level):
                    return self._has_level(name, level)
                case Elementwise(function, arguments):
                    values = [self._evaluate(a, term, as_stored or jumps(function)) for a in arguments]
                    result = function(*map(_operand, values))
                    if not as_stored and result.dtype.kind == "f":
                        result = result.astype(float, copy=False)
                case Transformed():
                    result = self._transform(node, np.asarray(self._evaluate(node.argument, term), float))
                case _:
                    return node
        # After every step, because a later comparison would hide a NaN.
        self.require_finite(result if result.ndim else np.full(len(self), result), term)
        return result

    def _has_level(self, name: str, level: str) -> Any:
        column = self._column_levels(name)
        matches = match_levels(column, [level]) == 0
        if self.training and not matches.any():
            raise InputError(f"Column {name!r} is never {level!r}. {suggest(level, levels_in_use(column))}")
        return matches

    def _transform(self, node: Transformed, x: Floats) -> Floats:
        try:
            if self.training and node.key not in self.learned.parameters:
                learned = node.transform.learn(x, self.counts)
                if not np.isfinite(learned).all():
                    raise InputError("Its values are too large or too few.")
                self.learned.parameters[node.key] = learned
            return node.transform.apply(x, self.learned.parameters[node.key])
        except InputError as error:
            raise InputError(f"Cannot compute {node.key}. {error}") from None


def _operand(value: Any) -> Any:
    """Flags as floats, since True + True would be True, and constants as Python's, which adapt to float32."""
    if np.ndim(value) == 0:
        return float(value)
    return value.astype(float) if value.dtype == bool else value
