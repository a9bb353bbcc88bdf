"""The tables of a summary: every term's label and estimate, and the values of those that vary."""

import math
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.design.blocks import Bend
from steadyfit.errors import FitWarning, InputError, listing
from steadyfit.parts.links import Identity
from steadyfit.results.answers.limits import Answers
from steadyfit.results.answers.sources import Stored
from steadyfit.results.answers.wording import level_text, ratio_name, sentence_case
from steadyfit.results.comparison import sensitivity_table
from steadyfit.results.curves import line_centres, traces
from steadyfit.results.effects import Effect, curve_of, shown_effects, shown_label, variable_of
from steadyfit.results.summary.blocks import Table
from steadyfit.support.arrays import Floats
from steadyfit.support.display import counted, number, p_value

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_ZERO_ROWS = 20
# Of more columns left out than that, those with a q-value below this are still shown.
_NOTABLE_Q = 0.05
_INDEX_POINTS = 5
_MOST_CURVE_TABLES = 12
_ESTIMATE_HEADER = ("Estimate", "Std. error", "95% interval")
_SOURCES = {
    "full": "Estimates, intervals and p-values come from the model with every term, so they hold whatever was "
    "selected. coef and predict() use the selected terms alone.",
    "double": "There are too many columns to fit at once. Each term is estimated beside those that explain it or the "
    "response (double selection), so its interval holds whatever was selected, if few terms matter. coef and "
    "predict() use the selected terms alone.",
    "given": "This model was saved in format 1. Its errors, intervals and p-values are conditional on the selection, "
    "and can be far too small. Fit it again for ones that are not.",
}


def estimate_blocks(fit: "Fit") -> list[Table]:
    effects = shown_effects(fit._record)
    curved = [effect for effect in effects if effect.curved]
    # The notes under the table say what these warnings would.
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        curves = fit.curves() if curved else pd.DataFrame()
        blocks = [*_ratio_table(fit, effects, curves), _terms_table(fit, effects, curves)]
        by_variable = dict[str, list[Effect]]()
        for effect in curved:
            by_variable.setdefault(variable_of(fit._record, curve_of(curves, effect)), []).append(effect)
        for variable, own in list(by_variable.items())[:_MOST_CURVE_TABLES]:
            by_level = fit.encoding.axis_of(variable).levels is not None
            blocks.append(_level_table(fit, own, curves) if by_level else _curve_table(fit, variable, own, curves))
    return blocks + _both_answers(fit)


def _ratio_table(fit: "Fit", effects: list[Effect], curves: pd.DataFrame) -> list[Table]:
    """Where coefficients are logarithms of ratios, the ratios lead."""
    if (name := ratio_name(fit._record)) is None:
        return []
    table = fit.table(exponentiate=True)
    ratios, hidden = list(table.itertuples()), set(_unlisted(fit, effects, table))
    rows = []
    for effect in (effect for effect in effects[1:] if effect not in hidden):
        row = ratios[effect.covariate]
        if effect.curved:
            rows.append(
                [effect.name, effect.label, f"changes with {variable_of(fit._record, curve_of(curves, effect))}"]
            )
        elif not math.isnan(row.ci_low):
            estimate, low, high = ratio_texts(row.estimate, row.ci_low, row.ci_high)
            rows.append(
                [
                    effect.name,
                    shown_label(fit._record, effect.label),
                    estimate,
                    f"{low} to {high}",
                    p_value(row.p_value),
                ]
            )
    notes = ["A number's ratio is for one unit more, and a level's is against the reference."]
    if any(term.lower for term in fit.encoding.terms):
        notes = ["Terms that share a variable cannot be read one by one. effect() combines them."]
    title = sentence_case(name.replace("ratio", "ratios"))
    return [Table(title, ("Term", "Effect", sentence_case(name), "95% interval", "p"), rows, 2, notes)] if rows else []


def ratio_texts(estimate: float, low: float, high: float) -> list[str]:
    """A ratio near one needs more digits, or it and its limits would all look like one."""
    width = max(math.log(high) - math.log(low), 1e-12) if 0 < low < high < math.inf else 1.0
    digits = 3 + min(max(-math.floor(math.log10(width) + 0.7), 0), 8)
    return [number(value, digits) for value in (estimate, low, high)]


def answer_block(title: str, table: pd.DataFrame, level: float) -> Table:
    """The result of `Fit.means` or `Fit.effect`."""
    count, tested = list(table).index("estimate"), "p_value" in table
    rows = [
        [*(level_text(value) for value in row[:count]), *_estimate_cells(row), *([p_value(row[-1])] if tested else [])]
        for row in table.itertuples(index=False)
    ]
    header = [*table.columns[:count], *_ESTIMATE_HEADER[:2], f"{100 * level:g}% interval", *["p"] * tested]
    return Table(title, header, rows, count)


def _unlisted(fit: "Fit", effects: list[Effect], table: pd.DataFrame) -> list[Effect]:
    """The columns that were left out, if they are too many to list, except those that stand out."""
    zeros = [effect for effect in effects if effect.label == "zero"]
    if len(zeros) <= _MOST_ZERO_ROWS and fit._only is None:
        return []
    with_q = "q_value" in table and fit._only is None
    notable = (table["q_value"] < _NOTABLE_Q).to_numpy() if with_q else np.zeros(len(table), dtype=bool)
    return [effect for effect in zeros if not notable[effect.covariate]]


def _both_answers(fit: "Fit") -> list[Table]:
    found = fit._compared if fit._saved is None else fit._saved.sensitivity
    if found is None or not len(found.material):
        return []
    table = sensitivity_table(fit._record.names, found)[np.isin(found.slots, found.material)]
    rows = [[name, *map(number, values), p_value(p)] for name, *values, p in table.itertuples()]
    notes = ["The robust fit leaves the rejected rows out, and the classical fit keeps them. sensitivity() has all."]
    header = ("Term", "Robust", "Classical", "Difference", "p")
    return [Table("Estimates that depend on the rejected rows", header, rows, 1, notes)]


def _estimate_cells(row: Any) -> list[str]:
    if math.isnan(row.ci_low):
        return [number(row.estimate), number(row.std_error, 3), ""]
    # A precise estimate needs more digits, or its limits would look equal.
    precision = abs(row.estimate) / (row.ci_high - row.ci_low) if row.ci_high > row.ci_low else 0
    digits = 3 + int(math.log10(min(max(precision, 1), 1e5)))
    interval = f"{number(row.ci_low, digits)} to {number(row.ci_high, digits)}"
    return [number(row.estimate, max(4, digits)), number(row.std_error, 3), interval]


def _terms_table(fit: "Fit", effects: list[Effect], curves: pd.DataFrame) -> Table:
    table, penalized = fit.table(), fit.description.penalty is not None
    source = fit._inference.source if penalized else "fit"
    with_q = "q_value" in table and fit._only is None
    coefficients, zeros = list(table.itertuples()), [effect for effect in effects if effect.label == "zero"]
    unlisted = _unlisted(fit, effects, table)
    hidden = set(unlisted)
    listed = [e for e in effects if e.label != "zero"] + [e for e in zeros if e not in hidden]
    rows = [row for effect in listed for row in _effect_rows(fit, effect, coefficients, curves, with_q)]
    notes = [_SOURCES[source]] if penalized else []
    if shifts := _curve_averages(fit, effects):
        rows[0] = rows[0] if effects[0].curved else _level_row(fit, rows[0], shifts)
        notes.append("The intercept here has each curve at its average, so the curves below add to it.")
    if unlisted:
        # A dropped factor is named once, not level by level.
        structure = fit.structure
        names = list(dict.fromkeys(e.term if structure[e.term] == "zero" else e.name for e in unlisted))
        rows.append([counted(len(names), "term"), shown_label(fit._record, "zero"), listing(names, limit=3)])
        notes.append("The terms listed tend to be those that chance favoured. table() has every term.")
    if with_q:
        notes.append("q is the false discovery rate among the terms with this p or less.")
    may_vary = any(not isinstance(block, Bend) for block in fit._record.layout.curve_blocks)
    if may_vary and penalized and source != "given":
        notes.append('A term that is not "varying" is shown as its average effect.')
    if may_vary and (not penalized or fit.description.kept):
        notes.append(
            'A term without penalty is "varying" because it was allowed to vary. tests() says whether it does.'
        )
    if any(effect.label == "nonlinear" for effect in effects) and (not penalized or fit.description.kept):
        notes.append('A term without penalty is "nonlinear" because it was allowed to bend. tests() says if it does.')
    if bent := fit._bent:
        verb, noun = ("bends", "a straight line") if len(bent) == 1 else ("bend", "straight lines")
        notes.append(
            f"{listing(bent)} clearly {verb}, but entered as {noun}. Write s({bent[0]}) in the formula, "
            "or pass smooth=True."
        )
    if penalized:
        notes += fit._inference_problems()
    return Table("Estimates", ("Term", "Effect", *_ESTIMATE_HEADER, "p", *["q"] * with_q), rows, 2, notes)


def _curve_averages(fit: "Fit", effects: list[Effect]) -> dict[int, float]:
    """The weights on `table()`'s rows that give the averages which the summary's curves have had taken off."""
    record, curved = fit._record, {effect.covariate for effect in effects if effect.curved}
    weights = {covariate: mean for covariate, mean in line_centres(record).items() if covariate in curved}
    for span in record.spans if record.layout.basis is None else ():
        if (first := record.encoding.terms[span.term].columns[0] + 1) in curved:
            weights |= dict(enumerate(span.means, first))
    return weights


def _level_row(fit: "Fit", plain: list[str], shifts: dict[int, float]) -> list[str]:
    """From what a saved model keeps, so that both print the same."""
    source, gradient = Stored(fit._record, fit._under("any")), np.zeros((1, len(fit._record.names)))
    gradient[0, [0, *shifts]] = 1.0, *shifts.values()
    level = gradient[:, [0, *shifts]] @ source.coef[[0, *shifts]]
    try:
        answers = Answers.of(source, level, gradient, Identity(), "corrected", np.isnan(level))
    except InputError:  # The covariance between terms is not known.
        return [*plain[:2], number(level[0])]
    (row,) = pd.DataFrame(answers.columns(0.95)).itertuples()
    return [*plain[:2], *_estimate_cells(row), p_value(row.p_value), *plain[6:]]


def _effect_rows(
    fit: "Fit", effect: Effect, coefficients: list[Any], curves: pd.DataFrame, with_q: bool
) -> Iterator[list[str]]:
    layout = fit._record.layout
    if not effect.curved and effect.covariate in layout.unused:
        yield [effect.name, shown_label(fit._record, effect.label), "no curve"]
        return
    if not effect.curved:
        slots = [effect.covariate]
    elif effect.label == "varying" and layout.curve_of[effect.covariate][0].basis.kind == "taylor":
        slots = np.flatnonzero(layout.covariate == effect.covariate).tolist()
    else:
        values = curve_of(curves, effect)["estimate"]
        yield [effect.name, effect.label, f"between {number(values.min())} and {number(values.max())}"]
        return
    for slot in slots:
        row = coefficients[slot]
        label = shown_label(fit._record, effect.label) if slot == effect.covariate else ""
        yield [
            row.Index,
            label,
            *_estimate_cells(row),
            p_value(row.p_value),
            *([p_value(row.q_value)] if with_q else []),
        ]


def _level_table(fit: "Fit", varying: list[Effect], curves: pd.DataFrame) -> Table:
    index = str(fit.encoding.roles.index)
    rows = [
        [effect.name if place == 0 else "", str(row.level), *_estimate_cells(row)]
        for effect in varying
        for place, row in enumerate(curve_of(curves, effect).rename(columns={"index": "level"}).itertuples())
    ]
    return Table(f"Varying coefficients by {index}", ("Term", index, *_ESTIMATE_HEADER), rows, 2)


def _curve_table(fit: "Fit", variable: str, varying: list[Effect], curves: pd.DataFrame) -> Table:
    grid = curve_of(curves, varying[0])["index"]
    if fit.encoding.axis_of(variable).kind == "number":
        trace = next(trace for trace in traces(fit._record) if trace.name == varying[0].name)
        points, labels = _round_points(trace.spaced(_INDEX_POINTS), trace.periodic)
        curves, places = fit.curves(at={variable: points}), np.arange(len(points))
    else:
        places = np.linspace(0, len(grid) - 1, _INDEX_POINTS).round().astype(int)
        labels = _moment_labels(grid.iloc[places])
    rows = []
    for effect in varying:
        curve = curve_of(curves, effect).iloc[places]
        rows.append([effect.name, *map(number, curve["estimate"])])
        if curve["std_error"].notna().all():
            rows.append(["", *(f"({number(error, 3)})" for error in curve["std_error"])])
    note, title = "Standard errors are in parentheses.", f"Varying coefficients at values of {variable}"
    if bends := [effect.name for effect in varying if effect.label != "varying"]:
        note, title = (
            f"{note} {listing(bends)}: the difference from the average row.",
            f"Curves at values of {variable}",
        )
    return Table(title, ("Term", *labels), rows, notes=[note])


def _round_points(points: Floats, periodic: bool) -> tuple[list[float], list[str]]:
    """With few digits, and still inside the range. The end of a period is its start again."""
    gaps = np.diff(points)
    nearest = np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps]) * (_INDEX_POINTS - 1)
    decimals = 1 - np.floor(np.log10(nearest * (1 + 1e-12))).astype(int)
    rounded, steps = np.array(list(map(round, points, decimals))), 10.0**-decimals
    rounded[0] += steps[0] * (rounded[0] < points[0] - 1e-9 * steps[0])
    rounded[-1] -= steps[-1] * (rounded[-1] > points[-1] + 1e-9 * steps[-1])
    shown = [float(round(*pair)) for pair in zip(rounded, decimals, strict=True)][: -1 if periodic else None]
    return shown, [f"{point + 0.0:.15g}" for point in shown]


def _moment_labels(moments: pd.Series) -> list[str]:
    span = moments.iloc[-1] - moments.iloc[0]
    if isinstance(moments.iloc[0], pd.Timedelta):
        unit = "days" if span >= pd.Timedelta(days=2) else "hours" if span >= pd.Timedelta(hours=2) else "seconds"
        return [f"{moment / pd.Timedelta(1, unit):.4g} {unit}" for moment in moments]
    if span >= pd.Timedelta(days=20):
        return [f"{moment:%Y-%m-%d}" for moment in moments]
    pattern = "%m-%d %H:%M" if span >= pd.Timedelta(hours=1) else "%H:%M:%S"
    return [moment.strftime(pattern) for moment in moments]
