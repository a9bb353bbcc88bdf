"""The tables of a summary: every term's label and estimate, and the values of those that vary."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.errors import listing
from steadyfit.results.effects import Effect, curve_of, effects_of
from steadyfit.results.summary.blocks import Table
from steadyfit.support.display import counted, number, p_value

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_ZERO_ROWS = 12
_INDEX_POINTS = 5
_ESTIMATE_HEADER = ("Estimate", "Std. error", "95% interval")


def estimate_blocks(fit: "Fit") -> list[Table]:
    effects = effects_of(fit._record)
    varying = [effect for effect in effects if effect.label == "varying"]
    if not varying:
        return [_terms_table(fit, effects, None)]
    curves = fit.curves()
    values = _level_table if fit.encoding.index_kind == "level" else _curve_table
    return [_terms_table(fit, effects, curves), values(fit, varying, curves)]


def _estimate_cells(row: Any) -> list[str]:
    if math.isnan(row.ci_low):
        return [number(row.estimate), number(row.std_error, 3), ""]
    # A precise estimate needs more digits, or its limits would look equal.
    precision = abs(row.estimate) / (row.ci_high - row.ci_low) if row.ci_high > row.ci_low else 0
    digits = 3 + int(math.log10(min(max(precision, 1), 1e5)))
    interval = f"{number(row.ci_low, digits)} to {number(row.ci_high, digits)}"
    return [number(row.estimate, max(4, digits)), number(row.std_error, 3), interval]


def _terms_table(fit: "Fit", effects: list[Effect], curves: pd.DataFrame | None) -> Table:
    structure = fit.structure
    # A dropped factor is named once, not level by level.
    zero_names = {e.name: e.term if structure[e.term] == "zero" else e.name for e in effects if e.label == "zero"}
    zeros = list(dict.fromkeys(zero_names.values()))
    coefficients = list(fit.table().itertuples())
    rows = [row for e in effects if e.label != "zero" for row in _effect_rows(fit, e, coefficients, curves)]
    notes = []
    if len(zeros) <= _MOST_ZERO_ROWS:
        rows += [[name, "zero", "", "", "", ""] for name in zeros]
    else:
        rows.append([counted(len(zeros), "term"), "zero", listing(zeros, limit=3)])
    if fit.encoding.roles.index is not None and (fit.description.penalty is None or fit.description.kept):
        notes.append(
            'A term without penalty is "varying" because it was allowed to vary. tests() says whether it does.'
        )
    if fit.description.penalty is not None:
        notes.append(
            "Errors, intervals and p-values are conditional on the selection: they take the selected terms "
            "as given. For tests that do not, see tests()."
        )
        if not fit.description.refit:
            notes.append("The penalty shrinks estimates, and their intervals, towards zero. refit=True undoes that.")
    return Table("Estimates", ("Term", "Effect", *_ESTIMATE_HEADER, "p"), rows, 2, notes)


def _effect_rows(
    fit: "Fit", effect: Effect, coefficients: list[Any], curves: pd.DataFrame | None
) -> Iterator[list[str]]:
    layout = fit._record.layout
    if curves is None or effect.label == "constant":
        slots = [effect.covariate]
    elif layout.basis is not None and layout.basis.kind == "taylor":
        slots = np.flatnonzero(layout.covariate == effect.covariate).tolist()
    else:
        values = curve_of(curves, fit._record, effect)["estimate"]
        yield [effect.name, effect.label, f"between {number(values.min())} and {number(values.max())}"]
        return
    for slot in slots:
        row = coefficients[slot]
        label = effect.label if slot == effect.covariate else ""
        yield [row.Index, label, *_estimate_cells(row), p_value(row.p_value)]


def _level_table(fit: "Fit", varying: list[Effect], curves: pd.DataFrame) -> Table:
    index = str(fit.encoding.roles.index)
    rows = [
        [effect.name if place == 0 else "", str(row.level), *_estimate_cells(row)]
        for effect in varying
        for place, row in enumerate(
            curve_of(curves, fit._record, effect).rename(columns={"index": "level"}).itertuples()
        )
    ]
    return Table(f"Varying coefficients by {index}", ("Term", index, *_ESTIMATE_HEADER), rows, 2)


def _curve_table(fit: "Fit", varying: list[Effect], curves: pd.DataFrame) -> Table:
    grid = curve_of(curves, fit._record, varying[0])["index"]
    if fit.encoding.index_kind == "number":
        points, labels = _round_points(grid.iloc[0], grid.iloc[-1])
        curves, places = fit.curves(at=points), np.arange(len(points))
    else:
        places = np.linspace(0, len(grid) - 1, _INDEX_POINTS).round().astype(int)
        labels = _moment_labels(grid.iloc[places])
    rows = []
    for effect in varying:
        curve = curve_of(curves, fit._record, effect).iloc[places]
        rows.append([effect.name, *map(number, curve["estimate"])])
        if curve["std_error"].notna().all():
            rows.append(["", *(f"({number(error, 3)})" for error in curve["std_error"])])
    title = f"Varying coefficients at values of {fit.encoding.roles.index}"
    return Table(title, ("Term", *labels), rows, notes=["Standard errors are in parentheses."])


def _round_points(low: float, high: float) -> tuple[list[float], list[str]]:
    """Evenly spread values inside the range, with few digits."""
    decimals = 1 - math.floor(math.log10(high - low))
    step = 10.0**-decimals
    points = np.linspace(low, high, _INDEX_POINTS).round(decimals)
    points[0] += step * (points[0] < low - 1e-9 * step)
    points[-1] -= step * (points[-1] > high + 1e-9 * step)
    return points.tolist(), [f"{point + 0.0:.15g}" for point in points.round(decimals)]


def _moment_labels(moments: pd.Series) -> list[str]:
    span = moments.iloc[-1] - moments.iloc[0]
    if isinstance(moments.iloc[0], pd.Timedelta):
        unit = "days" if span >= pd.Timedelta(days=2) else "hours" if span >= pd.Timedelta(hours=2) else "seconds"
        return [f"{moment / pd.Timedelta(1, unit):.4g} {unit}" for moment in moments]
    if span >= pd.Timedelta(days=20):
        return [f"{moment:%Y-%m-%d}" for moment in moments]
    pattern = "%m-%d %H:%M" if span >= pd.Timedelta(hours=1) else "%H:%M:%S"
    return [moment.strftime(pattern) for moment in moments]
