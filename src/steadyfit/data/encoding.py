"""What a fit learned about its table, applied to new rows."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyfit.data.formulas.formula import ExpandedFormula
from steadyfit.data.formulas.nodes import Level, Transformed
from steadyfit.data.formulas.transforms import Parameters
from steadyfit.data.matrices.axis import Axis
from steadyfit.data.matrices.evaluation import Learned, Rows
from steadyfit.data.matrices.filling import fill_matrix
from steadyfit.data.matrices.layout import MatrixPlan, require_matrix_memory
from steadyfit.data.matrices.naming import resolve_terms
from steadyfit.data.response import response_values
from steadyfit.data.restoration import restore
from steadyfit.data.roles import Roles
from steadyfit.data.sample import Term
from steadyfit.data.tables.table import Table
from steadyfit.errors import InputError
from steadyfit.parts.families import Family
from steadyfit.support.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Encoded:
    """Every row of the input, in its order. Incomplete rows are NaN throughout."""

    x: Floats
    index: Floats | None
    offset: Floats | None
    complete: Flags
    own_indices: dict[str, Floats]  # Of the terms with a `by`, by name.


@dataclass(frozen=True)
class Encoding:
    """Turns rows into the columns of a fitted model. It holds no training rows."""

    roles: Roles
    labels: tuple[Level, Level] | None  # The non-event and the event of a binary response.
    _family: Family  # Checks the response of new rows.
    _model: ExpandedFormula = field(repr=False)
    _learned: Learned = field(repr=False, hash=False)
    _layout: MatrixPlan = field(repr=False)
    _axis: Axis | None

    @property
    def formula(self) -> str:
        return self._model.text

    @property
    def response_name(self) -> str:
        return self._model.response.name

    @property
    def column_names(self) -> tuple[str, ...]:
        return self._layout.column_names

    @property
    def terms(self) -> tuple[Term, ...]:
        return self._layout.terms

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The data columns that `encode_response` reads."""
        return self._model.response.columns + (() if self.roles.trials is None else (self.roles.trials,))

    @property
    def input_columns(self) -> tuple[str, ...]:
        """The data columns that `encode` reads."""
        extras = [name for name in (self.roles.index, self.roles.offset) if name is not None]
        return (*self._model.predictor_columns, *extras)

    def held_labels(self, column: str) -> bool:
        """Whether this data column held text or categories in the fit."""
        return self._learned.kinds.get(column) == "level"

    @property
    def index_kind(self) -> str | None:
        """None, 'number', 'level', or 'date', which covers durations too."""
        if self._axis is None:
            return None
        if self._axis.levels is not None:
            return "level"
        return "number" if self._axis.kind == "number" else "date"

    def encode(self, data: Any) -> Encoded:
        """The predictors, index and offset of new rows, from columns matched by name."""
        rows, complete = self._complete_rows(data, self.input_columns)
        require_matrix_memory(len(complete), len(self.column_names))
        x = np.full((len(complete), len(self.column_names)), np.nan, order="F")
        index = np.full(len(complete), np.nan)
        offset, own = index.copy(), {factor.name: index.copy() for factor in self._model.indices}
        if len(rows):
            for factor in self._model.indices:
                own[factor.name][complete] = rows.values(factor)
            fill_matrix(self._layout, rows, x, slice(None) if complete.all() else rows.positions)
            if self._axis is not None:
                index[complete] = self._axis.read(rows)
            if self.roles.offset is not None:
                offset[complete] = rows.numbers(self.roles.offset)
        return Encoded(
            x, None if self._axis is None else index, None if self.roles.offset is None else offset, complete, own
        )

    def encode_response(self, data: Any) -> Floats:
        """The response of new rows on the fitted scale, NaN where it is missing."""
        rows, complete = self._complete_rows(data, self.response_columns)
        y = np.full(len(complete), np.nan)
        if len(rows):
            y[complete] = response_values(self._model.response, self.roles.trials, self._family, self.labels, rows)
        return y

    def index_to_numbers(self, values: Any) -> Floats:
        """Values of the index as `Sample.index` holds them: numbers, days or the codes of levels."""
        return self._require_axis().to_numbers(values)

    def index_from_numbers(self, numbers: Floats) -> NDArray[Any]:
        return self._require_axis().from_numbers(numbers)

    @cached_property
    def transformed(self) -> dict[int, tuple[Transformed, Parameters]]:
        """By position, the terms that are one learned function, such as `bs(x)`."""
        nodes = {number: own[0].node for number, own in enumerate(self._model.products) if len(own) == 1}
        return {
            number: (node, self._learned.parameters[node.key])
            for number, node in nodes.items()
            if isinstance(node, Transformed)
        }

    def axis_of(self, variable: str) -> Axis:
        """Between the user's values and numbers, for the index or anything else that a curve is a function of."""
        if self._axis is not None and variable == self._axis.name:
            return self._axis
        kind = self._learned.kinds.get(variable)
        if kind is None or kind in ("level", "bool"):
            return Axis(variable, "number")
        return Axis(variable, kind, zone="UTC" if kind == "zoned date" else None)

    def term_names(self, names: Any, option: str) -> tuple[str, ...]:
        """The names in `terms` of what the user wrote for `option`."""
        return resolve_terms(names, option, self._model, self.terms)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. The terms are not among them: loading parses the formula again."""
        axis = self._axis
        return {
            "formula": self.formula,
            "dot_columns": list(self._model.dot_columns),
            "roles": {**asdict(self.roles), "subject": list(self.roles.subject)},
            "family": self._family.name,
            "labels": None if self.labels is None else list(self.labels),
            "kinds": dict(self._learned.kinds),
            "levels": {key: list(levels) for key, levels in self._learned.levels.items()},
            "parameters": {key: list(numbers) for key, numbers in self._learned.parameters.items()},
            "flags": sorted(self._learned.flags),
            "codes": {name: dict(codes) for name, codes in self._learned.codes.items()},
            "stored_precision": self._learned.stored_precision,
            "index_levels": None if axis is None or axis.levels is None else list(axis.levels),
            "index_zone": None if axis is None else axis.zone,
            "column_names": list(self.column_names),
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "Encoding":
        return cls(*restore(saved))

    def _complete_rows(self, data: Any, names: Iterable[str]) -> tuple[Rows, Flags]:
        table = Table(data)
        _, complete = table.survey(names)
        return Rows(table, np.flatnonzero(complete), self._learned), complete

    def _require_axis(self) -> Axis:
        if self._axis is None:
            raise InputError("This model has no index, so its coefficients do not vary.")
        return self._axis
