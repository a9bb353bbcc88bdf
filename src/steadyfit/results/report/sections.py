"""The words and tables that a report adds to the summary."""

from typing import TYPE_CHECKING

import numpy as np

from steadyfit.errors import listing
from steadyfit.results.answers.carriers import unit_columns
from steadyfit.results.effects import shown_label
from steadyfit.results.summary.blocks import Block, Bullets, Table
from steadyfit.results.tables import test_table
from steadyfit.support.display import counted, label_text, number, p_value

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_TESTS = 60
_MOST_ROWS = 50
_MOST_SUBJECTS = 10

CAPTIONS = {
    "curves": "The baseline, and the effects that vary or bend. Inner limits hold at one point, outer ones at all "
    "points. Ticks along the axis mark the rows.",
    "estimates": "Each term's effect, in the units of its own column.",
    "path": "Terms enter the model as the penalty weakens, from left to right.",
    "tuning": "The criterion at each penalty strength.",
    "fitted": "Observed against fitted values. On the dashed line they are equal.",
    "outliers": "Rows far up or down have an unusual response, and rows far right have unusual covariates.",
    "weights": "How much each row counts in the fit.",
    "subjects": "Subjects high up move the estimates most. Those on the left were downweighted.",
}


def finding(fit: "Fit") -> str:
    """The result in a few sentences."""
    structure, index, description = fit.structure, fit.encoding.roles.index, fit.description
    if any(term.curve and term.curve.multiplies for term in fit.encoding.terms):
        index = "their index"
    baseline = structure.pop("Intercept")
    openings = {
        "varying": f"Effects that change with {index}",
        "nonlinear": "Effects that bend",
        "linear": "Straight-line effects",
        "constant": "In the model" if index is None else "Constant effects",
        "zero": "Not selected" if description.penalty else "Left out",
    }
    selected, freedoms = description.penalty is not None, {"varying": f"change with {index}", "nonlinear": "bend"}
    sentences = [f"The baseline changes with {fit.encoding.roles.index}."] if baseline == "varying" and selected else []
    for label, opening in openings.items():
        terms = [term for term, own in structure.items() if own == label]
        imposed = [term for term in terms if label in freedoms and (not selected or term in description.kept)]
        if found := [term for term in terms if term not in imposed]:
            sentences.append(f"{opening}: {listing(found, limit=8)}.")
        if imposed:
            sentences.append(
                f"Allowed to {freedoms[label]}, not found to (see the tests): {listing(imposed, limit=8)}."
            )
    flagged = {0: "none was flagged as an outlier", 1: "one was flagged as an outlier"}.get(
        description.n_outliers, f"{description.n_outliers} were flagged as outliers"
    )
    if description.n_rejected:
        flagged = f"{description.n_rejected} {'was' if description.n_rejected == 1 else 'were'} rejected"
    return " ".join([*sentences, f"Of {description.n_obs} rows, {flagged}."])


def tests_table(fit: "Fit") -> Table:
    tests, structure = test_table(fit._record, fit._inference), fit.structure
    notes = ["The tests hold whatever was selected, so one can disagree with a term's label."]
    notes += fit._inference_problems()
    if len(tests) > _MOST_TESTS:
        dropped = [structure[term] == "zero" for term in tests.index]
        notes.append(f"Of {len(tests)} terms, the selected and those with the smallest p. tests() has all.")
        tests = tests.iloc[np.sort(np.lexsort((tests["p_zero"], dropped))[:_MOST_TESTS])]
    questions = ["zero", "constant"] if fit._record.layout.curve_blocks else ["zero"]
    header = [text for question in questions for text in (f"F ({question})", "df", f"p ({question})")]
    rows = []
    for term, test in tests.iterrows():
        cells = [str(term), shown_label(fit._record, structure[str(term)])]
        for question in questions:
            statistic, df, p = (test[f"{part}_{question}"] for part in ("f", "df", "p"))
            cells += [number(statistic, 3), "" if np.isnan(df) else f"{df:g}", p_value(p)]
        rows.append(cells)
    return Table(f"Tests: is each term {', is it '.join(questions)}?", ["Term", "Effect", *header], rows, 2, notes)


def row_tables(fit: "Fit") -> list[Block]:
    if not fit.has_rows:
        return [Bullets("Flagged rows", ["A saved model holds no training rows. Fit it again to see them."])]
    return [_flagged_rows(fit), *([_influential_subjects(fit)] if unit_columns(fit._record) else [])]


def _flagged_rows(fit: "Fit") -> Block:
    rows = fit.diagnostics()
    rows = rows[rows["outlier"] | (rows["leverage_weight"] < 0.5)]
    if rows.empty:
        return Bullets("Flagged rows", ["No row was flagged."])
    worst = rows.sort_values(["outlier", "standardized_residual"], key=abs, ascending=False)[:_MOST_ROWS]
    cells = [
        [
            label_text(row.Index),
            "outlier" if row.outlier else "leverage",
            f"{row.fitted + row.residual:.6g}",
            number(row.fitted),
            number(row.standardized_residual, 3),
            f"{row.weight:.2f}",
            f"{row.leverage_weight:.2f}",
        ]
        for row in worst.itertuples()
    ]
    notes = ["An outlier has an unusual response. A leverage row lost most of its weight for unusual covariates."]
    if len(rows) > _MOST_ROWS:
        notes.append(f"The {_MOST_ROWS} most extreme of {counted(len(rows), 'row')}. diagnostics() has all.")
    header = ["Row", "Flag", "Observed", "Fitted", "Standardized residual", "Weight", "Leverage weight"]
    return Table("Flagged rows", header, cells, 2, notes)


def _influential_subjects(fit: "Fit") -> Table:
    rows = [
        [label_text(row.Index), number(row.cooks_distance, 3), f"{row.mean_weight:.2f}"]
        for row in fit.influence()[:_MOST_SUBJECTS].itertuples()
    ]
    header = [", ".join(unit_columns(fit._record)), "Cook's distance", "Mean weight"]
    return Table(
        f"The most influential {'subjects' if fit.encoding.roles.cluster is None else 'clusters'}", header, rows
    )
