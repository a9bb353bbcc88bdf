"""From a formula and a frame to a `Sample`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.encoding import Encoding
from steadyfit.data.formulas.formula import ExpandedFormula, expand, parse
from steadyfit.data.matrices.axis import Axis
from steadyfit.data.matrices.evaluation import Learned, Rows
from steadyfit.data.matrices.factors import learn_codes, learn_levels
from steadyfit.data.matrices.filling import fill_matrix
from steadyfit.data.matrices.layout import lay_out, measured_columns
from steadyfit.data.response import counts_events, events_and_trials, learn_labels, response_values
from steadyfit.data.roles import Roles
from steadyfit.data.sample import Sample
from steadyfit.data.tables.selection import refuse_missing, require_numbers, require_rows, with_positive_weight
from steadyfit.data.tables.table import Table
from steadyfit.data.tables.visits import Visits, order_visits
from steadyfit.data.weights import are_trials, frequencies, refuse_table_of_cells
from steadyfit.errors import InputError, choose
from steadyfit.parts.families import GAUSSIAN, Family, as_family
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Prepared:
    """A sample, and what ties it to the user's table."""

    sample: Sample
    encoding: Encoding
    family: Family  # In the form and the units that this response calls for.
    row_labels: pd.Index  # Of the whole input.
    subject_labels: pd.Index | None  # By subject code.
    n_missing: int
    n_zero_weight: int  # Among the complete rows.
    notes: tuple[str, ...]  # For the caller to warn with.
    _visits: Visits = field(repr=False)

    def unit_labels(self, firsts: Ints) -> pd.Index:
        """Of the independent units that begin at these rows of the sample. A row names itself, or its block of time."""
        labels = self.subject_labels if self.sample.cluster is None else self._visits.cluster_labels
        return self.row_labels[self.sample.rows[firsts]] if labels is None else labels

    def describe_visit(self, position_in_sample: int) -> str:
        """For example 'subject 4601 at time 3', in the user's own values."""
        words = self._visits.describe(position_in_sample)
        return " at ".join(words) or f"row {self.row_labels[self.sample.rows[position_in_sample]]}"


def prepare(
    formula: str,
    data: Any,
    roles: Roles,
    *,
    family: Family = GAUSSIAN,
    weight_type: str | None = None,
    missing: str = "drop",
) -> Prepared:
    """Encode the usable rows of `data`. Everything is learned from those rows alone."""
    may_drop = choose("missing", missing, {"drop": True, "raise": False})
    named = parse(formula).columns
    table = Table(data)
    model = _model_for(formula, table, roles)

    used = [*model.response.columns, *model.predictor_columns, *roles.columns]
    kinds, complete = table.survey(used)
    if not may_drop:
        refuse_missing(table, used, complete)
    require_rows(table, used, complete)
    positions = np.flatnonzero(complete)
    n_complete = len(positions)
    if roles.weights is not None:
        positions = with_positive_weight(table, roles.weights, positions)
    if roles.offset is not None:
        require_numbers(table, "offset", roles.offset, positions)

    learned = Learned(kinds, codes=learn_codes(table, kinds))
    if grouped := counts_events(model.response, roles.trials, family):
        positions = positions[events_and_trials(model.response, roles.trials, Rows(table, positions, learned))[1] > 0]
        if not len(positions):
            raise InputError("No rows are left: every complete row has 0 trials.")

    visits = order_visits(table, roles, positions)
    counts = frequencies(table, str(roles.weights), visits.positions) if weight_type == "frequency" else None
    rows = Rows(table, visits.positions, learned, training=True, counts=counts)
    labels = learn_labels(model.response, rows) if family.labelled and not grouped else None
    y = response_values(model.response, roles.trials, family, labels, rows)
    weights = None if roles.weights is None else rows.numbers(roles.weights)
    trials = events_and_trials(model.response, roles.trials, rows)[1] if grouped else None
    if weights is not None and weight_type in (None, "precision"):
        if family.takes_trials and labels is None and not grouped and are_trials(y, weights):
            trials, weights = weights, None
        elif weight_type is None and not roles.subject and roles.cluster is None:
            variables = [name for name in dict.fromkeys(used) if name != roles.weights]
            refuse_table_of_cells(table, str(roles.weights), variables, np.flatnonzero(complete))
    family = family.for_response(y, trials)
    axis = None if roles.index is None else Axis.learn(roles.index, rows)
    notes = learn_levels(model, rows, set(named))
    layout = lay_out(model, learned, len(rows))
    x = np.empty((len(rows), len(layout.column_names)), order="F")
    fill_matrix(layout, rows, x)

    sample = Sample(
        y=y,
        x=x,
        column_names=layout.column_names,
        terms=layout.terms,
        measured=measured_columns(model, layout, learned),
        rows=visits.positions,
        weights=_product(weights, trials),
        offset=None if roles.offset is None else rows.numbers(roles.offset),
        index=None if axis is None else axis.read(rows),
        index_name=roles.index,
        index_levels=None if axis is None or axis.levels is None else tuple(map(str, axis.levels)),
        subject=visits.subject,
        time=None if visits.time is None else visits.time.values,
        cluster=visits.cluster,
        cluster_name=roles.cluster,
        counts=counts,
        precisions=_product(weights if weight_type == "precision" else None, trials),
        own_indices={factor.name: rows.values(factor) for factor in model.indices},
    )
    return Prepared(
        sample=sample,
        encoding=Encoding(roles, labels, as_family(family.name), model, learned, layout, axis),
        family=family,
        row_labels=table.row_labels,
        subject_labels=visits.subject_labels,
        n_missing=table.n_rows - n_complete,
        n_zero_weight=n_complete - len(rows),
        notes=tuple(notes),
        _visits=visits,
    )


def _product(first: Floats | None, second: Floats | None) -> Floats | None:
    return second if first is None else first if second is None else first * second


def _model_for(text: str, table: Table, roles: Roles) -> ExpandedFormula:
    formula = parse(text)
    formula.require_intercept()
    # Also the columns that are only subtracted: a misspelt one would leave the real one in the model.
    table.require([*formula.columns, *roles.columns])
    if formula.response.columns in [(name,) for name in (roles.index, roles.offset, roles.trials, *roles.subject)]:
        raise InputError(f"The response {formula.response.name!r} cannot also be the index, subject, offset or trials.")
    if formula.response.columns == (roles.cluster,):
        raise InputError(f"The response {formula.response.name!r} cannot also be the cluster.")
    if not formula.has_dot:
        return expand(text, ())
    taken = {*formula.response.columns, roles.index, *roles.subject, roles.weights, roles.offset, roles.trials}
    taken.add(roles.cluster)
    return expand(text, tuple(name for name in table.names if name not in taken))
