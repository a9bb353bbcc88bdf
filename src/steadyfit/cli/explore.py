"""`steadyfit explore`."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import reading
from steadyfit.cli.lists import split_names
from steadyfit.cli.output import emit, emit_json
from steadyfit.cli.paths import check_paths
from steadyfit.errors import InputError, choose

if TYPE_CHECKING:
    from steadyfit.exploration import Exploration

EXAMPLES = (
    "explore cars.csv --response mpg --index model_year --plot cars.png",
    "explore cars.csv --response mpg --index model_year --plot early.pdf --group 1",
)


def run(
    file: reading.DataFile,
    response: Annotated[str, typer.Option(metavar="COLUMN", help="The column to explain.")],
    index: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Repeat the tables in groups of this column.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="The covariates. By default, all but text.")
    ] = None,
    groups: Annotated[int, typer.Option(metavar="N", help="How many groups of about equal size.")] = 3,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the scatter-plot matrix as PNG, PDF or SVG.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Plot one group, by its label or its number from 1.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.TextEncoding = None,
    date_order: reading.DateOrder = None,
    sheet: reading.Sheet = None,
    na_values: reading.NaValues = None,
    text: reading.Text = None,
) -> None:
    """Show correlations and scatter plots, overall and by groups of an index."""
    check_paths({"the data file": file}, {"--plot": plot})
    if plot is not None:
        choose("picture format", plot.suffix.lower(), dict.fromkeys([".png", ".pdf", ".svg"]))
    elif group is not None:
        raise InputError("The option --group does not apply without --plot.")

    from steadyfit.exploration import explore

    names = split_names(columns)
    reader = reading.Reader(separator, decimal, encoding, date_order, sheet, na_values, text)
    data = reader.read(file, [response, index, *names], only=bool(names))
    found = explore(data, response, index, columns=names or None, groups=groups)
    if plot is not None:
        _write_plot(found, group, plot)
    if as_json:
        emit_json(_content(found))
    else:
        emit(f"{found}\n")


def _write_plot(found: "Exploration", group: str | None, file: Path) -> None:
    from steadyfit.support.writing import write_atomically

    numbered = {str(number): label for number, label in enumerate(found.group_sizes, 1)}
    label = group if group is None or group in found.group_sizes else numbered.get(group, group)
    picture = io.BytesIO()
    found.plot(label).savefig(picture, format=file.suffix[1:].lower(), dpi=150)
    write_atomically(file, picture.getvalue())


def _content(found: "Exploration") -> dict[str, Any]:
    return {
        "response": found.response,
        "index": found.index,
        "n_obs": found.n_obs,
        "correlations": found.correlations.to_dict(),
        "groups": {
            label: {"n_obs": found.group_sizes[label], "correlations": table.to_dict()}
            for label, table in found.by_group.items()
        },
        "held_constant": found.held_constant,
        "left_out": found.left_out,
    }
