"""`steadyfit predict`."""

from pathlib import Path
from typing import Annotated

import typer

from steadyfit.cli import reading
from steadyfit.cli.lists import split_names
from steadyfit.cli.output import write_csv
from steadyfit.cli.paths import check_paths
from steadyfit.cli.terminal import say
from steadyfit.errors import InputError

EXAMPLES = (
    "predict model.json new.csv --output predictions.csv",
    "predict model.json new.csv --id name --interval prediction --level 0.9",
)


def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit --save` wrote.")],
    file: reading.DataFile,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="KIND", help="Add `confidence` or `prediction` limits.")
    ] = None,
    level: Annotated[float | None, typer.Option(metavar="P", help="The interval's coverage. By default, 0.95.")] = None,
    scale: Annotated[
        str, typer.Option("--scale", metavar="NAME", help="`response`, or `link` for the linear predictor.")
    ] = "response",
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMNS", help="Columns to copy beside the predictions."),
    ] = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.TextEncoding = None,
    date_order: reading.DateOrder = None,
    sheet: reading.Sheet = None,
    na_values: reading.NaValues = None,
    text: reading.Text = None,
) -> None:
    """Predict from a saved model, as CSV with one row for each row of the file.

    A row that lacks a needed value gets an empty prediction.
    """
    check_paths({"the model file": model, "the data file": file}, {"--output": output})
    if level is not None and interval is None:
        raise InputError("The option --level does not apply without --interval.")

    import pandas as pd

    from steadyfit.results.fit import load

    result = load(model)
    needed, copied = result.encoding.input_columns, list(dict.fromkeys(split_names(ids)))
    # Ids are copied as the file spells them.
    verbatim = [name for name in copied if name not in needed]
    reader = reading.Reader(separator, decimal, encoding, date_order, sheet, na_values, text)
    rows = reader.read_for_model(file, result.encoding, needed, labels=verbatim)
    predicted = result.predict(rows, interval, 0.95 if level is None else level, scale)
    if interval is None:
        predicted = pd.DataFrame({"estimate": predicted}, index=rows.index)
    if n_missing := predicted["estimate"].isna().sum():
        say("Warning", f"{n_missing} of {len(rows)} rows lack a needed value, so their prediction is empty.")
    write_csv(rows[copied].join(predicted.rename(columns={"estimate": "prediction"}), lsuffix="_input"), output)
