"""`steadyfit means` and `steadyfit effect`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import reading
from steadyfit.cli.lists import split_names
from steadyfit.cli.output import emit, emit_json, write_csv
from steadyfit.cli.paths import check_paths
from steadyfit.errors import InputError, choose

if TYPE_CHECKING:
    import pandas as pd

    from steadyfit.results.fit import Fit

MEANS_EXAMPLES = ("means model.json trial.csv treatment --by visit", "means model.json trial.csv age --at age=40,60")
EFFECT_EXAMPLES = (
    "effect model.json trial.csv treatment --by visit --json",
    "effect model.json trial.csv treatment --measure ratio",
)

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit --save` wrote.")]
Variable = Annotated[str, typer.Argument(metavar="VARIABLE", help="The column to set in every row of the file.")]
By = Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="Set these to each of their levels too.")]
At = Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUES", help="Such as `age=40,60`. Repeat it for more.")]
Covariance = Annotated[str, typer.Option(metavar="KIND", help="`corrected`, `sandwich` or `model`.")]
Level = Annotated[float, typer.Option(metavar="P", help="The intervals' coverage.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write the table as CSV.")]


def means(
    model: Model,
    file: reading.DataFile,
    variable: Variable,
    by: By = None,
    at: At = None,
    covariance: Covariance = "corrected",
    level: Level = 0.95,
    as_json: AsJson = False,
    output: Output = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.TextEncoding = None,
    date_order: reading.DateOrder = None,
    sheet: reading.Sheet = None,
    na_values: reading.NaValues = None,
    text: reading.Text = None,
) -> None:
    """The mean response at each level of a variable, from a saved model, averaged over the rows of a file."""
    reader = reading.Reader(separator, decimal, encoding, date_order, sheet, na_values, text)
    asked = _Asked.read(model, file, reader, output)

    from steadyfit.results.answers.wording import mean_name

    table = asked.fit.means(
        variable, split_names(by) or None, asked.at(at), data=asked.rows, covariance=covariance, level=level
    )
    facts = {"variable": variable, "covariance": covariance, "level": level}
    _show(table, f"The {mean_name(asked.fit._record)}", "means", facts, as_json, output)


def effect(
    model: Model,
    file: reading.DataFile,
    variable: Variable,
    by: By = None,
    at: At = None,
    measure: Annotated[str, typer.Option(metavar="KIND", help="`difference`, `ratio` or `odds_ratio`.")] = "difference",
    levels: Annotated[
        list[str] | None, typer.Option(metavar="VALUES", help="The values to compare, the reference first.")
    ] = None,
    covariance: Covariance = "corrected",
    level: Level = 0.95,
    as_json: AsJson = False,
    output: Output = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.TextEncoding = None,
    date_order: reading.DateOrder = None,
    sheet: reading.Sheet = None,
    na_values: reading.NaValues = None,
    text: reading.Text = None,
) -> None:
    """Each level against the reference, or a number's average slope, from a saved model and the rows of a file."""
    reader = reading.Reader(separator, decimal, encoding, date_order, sheet, na_values, text)
    asked = _Asked.read(model, file, reader, output)

    from steadyfit.results.answers.wording import measure_name

    table = asked.fit.effect(
        variable,
        split_names(by) or None,
        asked.at(at),
        measure,
        levels=asked.values(variable, levels) if levels else None,
        data=asked.rows,
        covariance=covariance,
        level=level,
    )
    facts = {"variable": variable, "measure": measure, "covariance": covariance, "level": level}
    title = f"Effect of {variable} on {asked.fit.encoding.response_name}: {measure_name(asked.fit._record, measure)}"
    _show(table, title, "effects", facts, as_json, output)


@dataclass(frozen=True)
class _Asked:
    fit: "Fit"
    rows: "pd.DataFrame"

    @classmethod
    def read(cls, model: Path, file: Path, reader: reading.Reader, output: Path | None) -> "_Asked":
        check_paths({"the model file": model, "the data file": file}, {"--output": output})

        from steadyfit.results.answers.carriers import unit_columns
        from steadyfit.results.answers.population import population_columns
        from steadyfit.results.fit import load

        fit = load(model)
        # The subjects are used if the file has them, but are not required.
        only = not unit_columns(fit._record)
        return cls(fit, reader.read_for_model(file, fit.encoding, population_columns(fit._record), only=only))

    def at(self, given: list[str] | None) -> dict[str, list[Any]]:
        at: dict[str, list[Any]] = {}
        for item in given or ():
            # A column's name may hold the sign too.
            known = [name for name in self.fit.encoding.input_columns if item.startswith(f"{name}=")]
            name = max(known, key=len, default=item.partition("=")[0])
            if item == name:
                raise InputError(f"--at takes a column and its values, such as age=40,60, not {item!r}.")
            at.setdefault(name, []).extend(self.values(name, [item[len(name) + 1 :]]))
        return at

    def values(self, name: str, given: list[str]) -> list[Any]:
        """As the column held them in the fit. Levels, dates and durations are understood as text."""
        from steadyfit.results.answers.population import column_named, kind_of

        texts, kind = split_names(given), kind_of(self.fit.encoding, column_named(self.fit.encoding, name))
        if kind == "bool":
            return [choose(f"value of {name}", text.lower(), {"false": False, "true": True}) for text in texts]
        try:
            return [float(text) if kind == "number" else text for text in texts]
        except ValueError:
            raise InputError(f"{name!r} takes numbers, such as 0.5 or 40,60, not {','.join(texts)!r}.") from None


def _show(table: "pd.DataFrame", title: str, key: str, facts: dict[str, Any], as_json: bool, file: Path | None) -> None:
    from steadyfit.data.tables.columns import plain
    from steadyfit.results.summary.estimates import answer_block
    from steadyfit.results.summary.terminal import as_text

    if file is not None:
        write_csv(table, file)
    if as_json:
        labels = table.columns[: list(table).index("estimate")]
        rows = [row | {name: plain(row[name]) for name in labels} for row in table.to_dict("records")]
        emit_json(facts | {key: rows})
    else:
        emit(as_text([answer_block(title, table, facts["level"])]) + "\n")
