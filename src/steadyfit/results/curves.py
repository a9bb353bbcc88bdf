"""Every curve of a model along its own variable, with pointwise and simultaneous limits."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steadyfit.data.formulas.nodes import Variable
from steadyfit.data.matrices.axis import Axis
from steadyfit.design.blocks import Bend, Curves
from steadyfit.errors import FitWarning, InputError, require_between, suggest
from steadyfit.inference.uncertainty import critical_value, simultaneous_value
from steadyfit.inference.unselected import Inference
from steadyfit.results.beyond import bends_of, eased
from steadyfit.results.effects import averaged_covariates
from steadyfit.results.record import Record, Span
from steadyfit.support.arrays import Floats, Ints

_GRID_POINTS = 100
NO_CURVES = "has no index and no smooth term, so it has no curves. Fit it with index=, smooth= or s()"


class Trace(NamedTuple):
    """One curve of `Fit.curves`: a covariate's, or that of a whole `bs()` or `poly()` term."""

    name: str
    axis: Axis
    low: float
    high: float
    covariate: int  # For a whole term, its first.
    span: Span | None = None
    periodic: bool = False
    knots: tuple[float, ...] = ()  # If given, the grid spans them and is as dense, and so follows the rows.

    @property
    def grid(self) -> Floats:
        return self.spaced(_GRID_POINTS if self.axis.levels is None else len(self.axis.levels))

    def spaced(self, count: int) -> Floats:
        if not self.knots:
            return np.linspace(self.low, self.high, count)
        return np.interp(np.linspace(0, len(self.knots) - 1, count), np.arange(len(self.knots)), self.knots)

    def along(self, record: Record, grid: Floats) -> tuple[Ints, Floats]:
        """Its slots, and grid x slots: what multiplies them."""
        if self.span is None and self.covariate:
            for bend in (own for own in bends_of(record) if own.covariates == (self.covariate,)):
                grid = eased(record, bend, grid)[0]
            return record.layout.along(self.covariate, grid)
        if self.span is None:
            # Each bend is drawn around its average, which therefore belongs to the intercept.
            (slots, multipliers), means = record.layout.along(0, grid), line_centres(record)
            return np.r_[slots, list(means)].astype(int), np.hstack(
                (multipliers, np.tile(list(means.values()), (len(grid), 1)))
            )
        node, parameters = record.encoding.transformed[self.span.term]
        return self.covariate + np.arange(len(self.span.means)), node.transform.apply(
            grid, parameters
        ) - self.span.means


def line_centres(record: Record) -> dict[int, float]:
    """By covariate, the value at which the straight line of its bend is drawn through zero."""
    layout = record.layout
    bends = (block for block in layout.curve_blocks if isinstance(block, Bend))
    return {bend.covariates[0]: bend.basis.origin for bend in bends if bend.covariates[0] not in layout.unused}


def traces(record: Record) -> list[Trace]:
    """In the formula's order. With an index, a term that may not vary is a flat curve along it."""
    layout, encoding, found = record.layout, record.encoding, []
    for covariate in range(layout.n_covariates):
        term = encoding.terms[layout.term[covariate]] if covariate else None
        if covariate in layout.curve_of or (layout.basis is not None and term is not None and term.curve is None):
            block = layout.curve_of.get(covariate, layout.curve_of.get(0))
            assert block is not None
            found.append(_trace(record, block[0], covariate))
    for span in record.spans:
        term, (node, _) = encoding.terms[span.term], encoding.transformed[span.term]
        if record.structure[term.name] != "varying":
            axis = encoding.axis_of(node.argument.name if isinstance(node.argument, Variable) else term.name)
            found.append(Trace(term.name, axis, span.low, span.high, term.columns[0] + 1, span))
    return found


def _trace(record: Record, block: Curves, covariate: int) -> Trace:
    axis, basis = record.encoding.axis_of(block.index), block.basis
    low, high = basis.extremes or (basis.low, basis.high)
    knots = () if block.shares_baseline else (basis.low, *basis.knots, basis.high)
    return Trace(record.names[covariate], axis, low, high, covariate, periodic=bool(basis.period), knots=knots)


def grids(record: Record, at: Any) -> list[tuple[Trace, Floats]]:
    """Where to give each curve. Plain values are for the index, or without one for every variable."""
    if not (found := traces(record)):
        raise InputError(f"This model {NO_CURVES}, or see table().")
    variables = {trace.axis.name: trace for trace in reversed(found)}
    if isinstance(at, Mapping):
        for name in at.keys() - variables.keys():
            raise InputError(f"No curve is a function of {name!r}. {suggest(name, variables)}")
        found = [trace for trace in found if trace.axis.name in at]
    else:
        index = record.encoding.roles.index
        at = {} if at is None else dict.fromkeys(variables if index is None else [index], at)
    points = {name: variables[name].axis.to_numbers(values) for name, values in at.items()}
    for name, values in points.items():
        if variables[name].span is None:
            _warn_outside(record, variables[name], values)
    return [(trace, points.get(trace.axis.name, trace.grid)) for trace in found]


def warn_beyond_the_data(record: Record, x: Floats, indices: Mapping[str, Floats]) -> None:
    """For new rows: about the index, and about the variable of each other curve that is in the model."""
    layout, warned = record.layout, set()
    for block, slots in layout.placed:
        if isinstance(block, Curves) and block.index not in warned and (block.owner < 0 or record.coef[slots].any()):
            warned.add(block.index)
            _warn_outside(record, _trace(record, block, block.covariates[0]), block.index_values(x, indices))


def warn_if_outside(record: Record, variable: str, values: list[Any]) -> None:
    """For values that the user sets a variable to."""
    for trace in (own for own in traces(record) if own.axis.name == variable and own.span is None):
        return _warn_outside(record, trace, trace.axis.to_numbers(values))


def _warn_outside(record: Record, trace: Trace, values: Floats) -> None:
    slack = 1e-9 * (trace.high - trace.low)
    outside = int(((values < trace.low - slack) | (values > trace.high + slack)).sum())
    if outside and not trace.periodic:
        low, high = trace.axis.from_numbers(np.array([trace.low, trace.high]))
        rule = "Each coefficient keeps its value at the nearer end."
        if isinstance(record.layout.curve_of[trace.covariate][0], Bend):
            rule = "Its curve goes on from the nearer end as a straight line, which is a guess."
        message = f"{outside} value(s) of {trace.axis.name!r} are outside the fitted range, {low} to {high}. {rule}"
        warnings.warn(message, FitWarning, stacklevel=5)


def curve_table(
    record: Record, inference: Inference, joint_root: Floats | None, at: Any, level: float, averaged: bool
) -> pd.DataFrame:
    """`joint_root` ties different covariates' coefficients together, where that is known."""
    require_between("level", level, 0, 1)
    places = grids(record, at)
    names = ("estimate", "std_error", "ci_low", "ci_high", "band_low", "band_high")
    values = np.hstack(list(_curves(record, inference, joint_root, places, level, averaged)))
    return long_curves(record, places, dict(zip(names, values, strict=True)))


def _curves(
    record: Record,
    inference: Inference,
    joint_root: Floats | None,
    places: list[tuple[Trace, Floats]],
    level: float,
    averaged: bool,
) -> Iterator[Floats]:
    layout, flat = record.layout, averaged_covariates(record) & (inference.source != "given")
    together, lines = inference.uncertainty.with_root(joint_root), line_centres(record)
    for trace, grid in places:
        # The band is calibrated on the whole range, so it does not depend on where the user looks.
        slots, multipliers = trace.along(record, np.r_[grid, trace.grid])
        uncertainty, kept = together if np.ptp(layout.covariate[slots]) else inference.uncertainty, slots >= 0
        if flat[trace.covariate] and trace.span is None:
            multipliers = multipliers - inference.centres[slots]
            kept = (layout.function[slots] == 0) | (not averaged) | layout.function[slots].all()
        estimate = multipliers[:, kept] @ inference.coef[slots[kept]]
        if trace.covariate in lines and not kept.all():
            # A line is read as the curve itself, so its limits must hold the bend that it leaves out.
            root, df = uncertainty.combine(slots, multipliers)
            root = np.column_stack((root, multipliers[:, ~kept] @ inference.coef[slots[~kept]]))
        else:
            root, df = uncertainty.combine(slots[kept], multipliers[:, kept])
        estimate, error = estimate[: len(grid)], np.linalg.norm(root[: len(grid)], axis=1)
        pointwise, joint = critical_value(df, level) * error, simultaneous_value(root[len(grid) :], df, level) * error
        yield np.array(
            [estimate, error, estimate - pointwise, estimate + pointwise, estimate - joint, estimate + joint]
        )


def long_curves(record: Record, places: list[tuple[Trace, Floats]], values: dict[str, Floats]) -> pd.DataFrame:
    """One row for each curve and value of its variable. `variable` names that, unless all follow the index."""
    sizes, axes = [len(grid) for _, grid in places], [trace.axis for trace, _ in places]
    if all(axis.name == record.encoding.roles.index for axis in axes):
        shown, variable = axes[0].from_numbers(np.concatenate([grid for _, grid in places])), {}
    else:
        shown = pd.concat([pd.Series(trace.axis.from_numbers(grid)) for trace, grid in places], ignore_index=True)
        variable = {"variable": np.repeat([axis.name for axis in axes], sizes)}
    terms = np.repeat([trace.name for trace, _ in places], sizes)
    return pd.DataFrame({"term": terms, "index": shown} | values | variable)
