"""The rows that means are averaged over, and the values that their variables can be set to."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data import Encoding, Prepared
from steadyfit.data.formulas.functions import jumps
from steadyfit.data.formulas.nodes import Categorical, Elementwise, Events, Factor, Variable, walk
from steadyfit.data.matrices.axis import Axis
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.matrices.factors import reference_position
from steadyfit.data.response import events_and_trials
from steadyfit.data.tables.columns import read_column
from steadyfit.data.tables.frames import open_frame
from steadyfit.data.tables.table import Table
from steadyfit.errors import FitWarning, InputError, suggest
from steadyfit.results.record import Record
from steadyfit.support.arrays import Flags, Floats, Ints

# A number with more distinct values than this is set to these quantiles.
_MOST_VALUES = 20
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_CURVE_POINTS = 60


@dataclass(frozen=True, eq=False)
class Population:
    frame: pd.DataFrame  # The model's input columns, without missing values.
    weights: Floats  # They sum to one.
    positions: Ints  # Of the rows in the user's data.

    def thinned(self, limit: int) -> "Population":
        if len(self.frame) <= limit:
            return self
        rows = np.random.default_rng(0).choice(len(self.frame), limit, replace=False)
        return Population(self.frame.iloc[rows], self.weights[rows] / self.weights[rows].sum(), self.positions[rows])

    def even_values(self, name: str) -> list[Any]:
        """For a curve: over the whole range."""
        low, high = self.frame[name].min(), self.frame[name].max()
        if self.frame[name].nunique() <= _MOST_VALUES:
            return self.typical_values(name)
        return [*(low + (high - low) * share for share in np.linspace(0, 1, _CURVE_POINTS)[:-1]), high]

    def typical_values(self, name: str) -> list[Any]:
        values = self.frame[name]
        distinct = values.drop_duplicates().sort_values()
        if len(distinct) <= _MOST_VALUES:
            return distinct.tolist()
        order = np.argsort(values.array, kind="stable")
        places = np.searchsorted(np.cumsum(self.weights[order]), np.array(_QUANTILES) - 1e-12)
        return values.iloc[order[places]].drop_duplicates().tolist()


def _verbatim_columns(encoding: Encoding) -> dict[str, int]:
    """The numeric inputs that the model uses only as they are, and their places in its matrix."""
    model, kinds = encoding._model, encoding._learned.kinds
    computed = {name for factor in model.factors if not isinstance(factor.node, Variable) for name in factor.columns}
    return {
        name: term.columns[0]
        for (factor, *others), term in zip(model.products, encoding.terms, strict=True)
        if not others and (name := factor.carrier.columns[0]) not in computed and kinds[name] == "number"
    }


def has_precision_weights(prepared: Prepared) -> bool:
    """Precisions say how noisy a row is, and not how many units it stands for. Trials say both."""
    encoding, sample = prepared.encoding, prepared.sample
    if encoding.roles.weights is None or sample.weights is None or sample.precisions is None:
        return False
    if encoding.roles.trials is not None or isinstance(encoding._model.response.node, Events):
        return bool(np.array_equal(sample.weights, sample.precisions))
    return not (prepared.family.takes_trials and prepared.family.unit_dispersion and encoding.labels is None)


def copy_inputs(prepared: Prepared, data: Any) -> dict[str, Any]:
    """The fitted rows of the input columns that the model's matrix does not already hold."""
    encoding, frame = prepared.encoding, open_frame(data)
    wanted = {*encoding.input_columns, encoding.roles.weights} - _verbatim_columns(encoding).keys()
    rows = prepared.sample.rows
    return {name: frame.array(place)[rows] for place, name in enumerate(frame.names) if name in wanted}


def fitted_population(record: Record, prepared: Prepared, inputs: dict[str, Any], counted: Flags) -> Population:
    sample, verbatim = prepared.sample, _verbatim_columns(prepared.encoding)
    frame = pd.DataFrame(sample.x[:, list(verbatim.values())], columns=list(verbatim))
    frame = pd.concat([frame, pd.DataFrame(inputs, index=frame.index)], axis=1)
    weights = np.ones(len(frame)) if sample.weights is None else sample.weights
    if record.description.precision_weights:
        weights = weights / frame[record.encoding.roles.weights].to_numpy(float)
    return Population(
        _with_typed_dates(record.encoding, frame[counted]),
        weights[counted] / weights[counted].sum(),
        sample.rows[counted],
    )


def population_columns(record: Record) -> list[str]:
    """The columns that `given_population` reads."""
    encoding, roles = record.encoding, record.encoding.roles
    paired = isinstance(encoding._model.response.node, Events)
    extras = [None if record.description.precision_weights else roles.weights, roles.trials]
    names = [*encoding.input_columns, *extras, *(encoding.response_columns if paired else ())]
    return [name for name in dict.fromkeys(names) if name is not None]


def given_population(record: Record, data: Any) -> Population:
    encoding, table, names = record.encoding, Table(data), population_columns(record)
    positions = np.flatnonzero(table.survey(names)[1])
    if not len(positions):
        raise InputError("The data have no complete row to average over.")
    if len(positions) < table.n_rows:
        message = f"Left out {table.n_rows - len(positions)} of {table.n_rows} rows for missing values."
        warnings.warn(message, FitWarning, stacklevel=5)
    rows, roles, weights = Rows(table, positions, encoding._learned), encoding.roles, np.ones(len(positions))
    if roles.weights is not None and not record.description.precision_weights:
        weights = rows.numbers(roles.weights)
    if isinstance(encoding._model.response.node, Events):
        weights = weights * events_and_trials(encoding._model.response, None, rows)[1]
    elif roles.trials is not None:
        weights = weights * rows.numbers(roles.trials)
    if (weights < 0).any() or not weights.any():
        raise InputError("The weights and trials of the rows to average over must not be negative, or all zero.")
    source, positions, wanted = open_frame(data), positions[weights > 0], set(names)
    columns = {name: source.array(place)[positions] for place, name in enumerate(source.names) if name in wanted}
    frame = _with_typed_dates(encoding, pd.DataFrame(columns, index=table.row_labels[positions]))
    return Population(frame, weights[weights > 0] / weights.sum(), positions)


def _with_typed_dates(encoding: Encoding, frame: pd.DataFrame) -> pd.DataFrame:
    """Dates held as objects or periods allow no arithmetic in fractions of a day."""
    typed = {}
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O" and kind_of(encoding, str(name)) in ("date", "zoned date", "duration"):
            column = read_column(str(name), frame[name].array)
            if column.kind != "level":
                typed[str(name)] = Axis(column.name, column.kind, zone=column.zone).from_numbers(column.values)
    return frame.assign(**typed) if typed else frame


def column_named(encoding: Encoding, name: Any) -> str:
    """The input column that the user means, by its own name or by a factor's, such as `C(dose)`."""
    if not isinstance(name, str | int):
        raise InputError(f"A variable is named by one column of the data, not by a {type(name).__name__}.")
    if str(name) in encoding.input_columns:
        return str(name)
    for factor in encoding._model.factors:
        if factor.name == name and _bare_column(factor) is not None:
            return factor.columns[0]
    advice = suggest(name, encoding.input_columns) if encoding.input_columns else "It has none."
    raise InputError(f"{name!r} is not one of the model's variables. {advice}")


def _bare_column(factor: Factor) -> str | None:
    node = factor.node.argument if isinstance(factor.node, Categorical) else factor.node
    return node.name if isinstance(node, Variable) else None


def kind_of(encoding: Encoding, name: str) -> str:
    return encoding._learned.kinds[name]


def factors_using(encoding: Encoding, name: str) -> list[Factor]:
    return [factor for factor in encoding._model.factors if name in factor.columns]


def terms_using(encoding: Encoding, names: list[str]) -> Ints:
    products = encoding._model.products
    return np.flatnonzero([any(name in factor.columns for factor in own for name in names) for own in products])


def enters_in_steps(encoding: Encoding, name: str) -> bool:
    """Whether a term compares or classifies the variable."""
    learned = encoding._learned
    return any(factor.key in learned.flags or factor.key in learned.levels for factor in factors_using(encoding, name))


def may_jump(encoding: Encoding, name: str) -> bool:
    """Whether a term of the variable rounds or compares on the way, as a hinge does too."""
    nodes = (node for factor in factors_using(encoding, name) for node in walk(factor.node))
    return any(isinstance(node, Elementwise) and jumps(node.function) for node in nodes)


def levels_of(encoding: Encoding, population: Population, name: str) -> tuple[list[Any], int] | None:
    """A categorical variable's levels, and the place of its reference. A column of zeros and ones counts as one."""
    learned, axis = encoding._learned, encoding._axis
    for factor in factors_using(encoding, name):
        if factor.key in learned.levels and _bare_column(factor) == name:
            return list(learned.levels[factor.key]), reference_position(factor, learned.levels[factor.key])
    if name == encoding.roles.index and axis is not None and axis.levels is not None:
        return list(axis.levels), 0
    kind, values = learned.kinds[name], population.frame[name]
    if kind == "bool":
        return [False, True], 0
    if kind == "level":
        return values.drop_duplicates().sort_values().tolist(), 0
    return ([0, 1], 0) if kind == "number" and values.isin((0, 1)).all() else None
