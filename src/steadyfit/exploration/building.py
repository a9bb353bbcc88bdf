"""From a frame to an `Exploration`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data import Roles, prepare, quote
from steadyfit.data.tables.table import Table
from steadyfit.errors import FitWarning, InputError, require_count
from steadyfit.exploration.grouping import group_rows
from steadyfit.exploration.result import Exploration
from steadyfit.papers.screen import CorrelationScreen
from steadyfit.parts.families import as_family

_USUAL_GROUPS = 3


def explore(
    data: Any,
    response: str,
    index: str | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    groups: int = _USUAL_GROUPS,
) -> Exploration:
    """Correlation tables and scatter-plot matrices, overall and by groups of the index.

    Args:
        data: A pandas or polars frame. Incomplete rows are dropped with a warning, as in `fit`.
        response: A column of numbers, or of two labels.
        index: A column of numbers or dates, cut into `groups` ranges with about equally many rows, or of
            categories, each of which is a group.
        columns: The covariates. By default, all other columns but those that are empty, text or categories.
            Such a column named here gets a 0/1 column for each level after the first.
    """
    require_count("groups", groups, 1)
    table, roles, response = Table(data), Roles(index=index), str(response)
    table.require([response, *roles.columns])
    if columns is None:
        others = [name for name in table.names if name not in (response, roles.index)]
        covariates = [name for name in others if _is_measured(table, name)]
    else:
        named = [columns] if isinstance(columns, str) else columns
        others = covariates = [name for name in map(str, named) if name != response]
    if not covariates:
        raise InputError(f"There is no numeric column to compare with {response!r}. Name some in columns.")

    formula = f"{quote(response)} ~ {' + '.join(map(quote, covariates))}"
    column = table.column(response)
    has_two_labels = column.kind == "level" and len(column.levels) == 2
    prepared = prepare(formula, data, roles, family=as_family("binomial" if has_two_labels else "gaussian"))
    sample = prepared.sample
    if groups != _USUAL_GROUPS and (sample.index is None or sample.index_levels is not None):
        raise InputError("The option groups applies only to an index of numbers or dates.")
    dropped = f"Dropped {prepared.n_missing} of {table.n_rows} rows for missing values."
    for message in [*prepared.notes, *([dropped] if prepared.n_missing else [])]:
        warnings.warn(message, FitWarning, stacklevel=2)

    screen = CorrelationScreen()
    return Exploration(
        response=response,
        index=roles.index,
        held_constant=tuple(
            term.name for term in sample.terms if not screen.passes(sample.x[:, term.columns], sample.y)
        ),
        left_out=tuple(sorted(set(others) - set(covariates), key=others.index)),
        _values=pd.DataFrame(np.column_stack((sample.y, sample.x)), columns=[response, *sample.column_names]),
        _groups=group_rows(prepared, groups),
    )


def _is_measured(table: Table, name: str) -> bool:
    column = table.column(name)
    return column.kind != "level" and not np.isnan(column.values).all()
