"""The options that every command has for reading a data file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli.lists import split_cells, split_names
from steadyfit.files import read_table

if TYPE_CHECKING:
    import pandas as pd

    from steadyfit.data import Encoding


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="Reading the file")


DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet, Stata, SPSS or SAS data.")]
Separator = Annotated[str | None, _option("CHAR", "One character, `tab` or `space`. By default, detected.")]
Decimal = Annotated[str | None, _option("MARK", "The decimal mark, `.` or `,`.")]
TextEncoding = Annotated[str | None, _option("NAME", "Such as `utf-8`, `gbk` or `cp1252`.")]
DateOrder = Annotated[str | None, _option("ORDER", "`dmy`, `mdy` or `ymd`.")]
Sheet = Annotated[str | None, _option("NAME", "A workbook's sheet, by name or by number from 1.")]
NaValues = Annotated[list[str] | None, _option("CELLS", "Cells that are missing, such as `-99`.")]
Text = Annotated[list[str] | None, _option("COLUMNS", "Columns of categories, even if they look like numbers.")]


@dataclass(frozen=True)
class Reader:
    separator: str | None
    decimal: str | None
    encoding: str | None
    date_order: str | None
    sheet: str | None
    na_values: list[str] | None
    text: list[str] | None

    def read(
        self, file: Path, columns: Iterable[str | None], *, only: bool, labels: Iterable[str] = ()
    ) -> "pd.DataFrame":
        """`columns` must be there, and `labels` stay text."""
        asked = split_names(self.text)
        table = self._read(file, columns, only, [*asked, *labels])
        # A fit refuses text that looks like numbers unless it is declared as categories, as it is here.
        for name in asked:
            table[name] = table[name].astype("category")
        return table

    def read_for_model(
        self, file: Path, encoding: "Encoding", columns: Iterable[str], labels: Iterable[str] = (), only: bool = True
    ) -> "pd.DataFrame":
        """What held labels in the fit stays text, even if this file has only those that look like numbers."""
        columns = list(columns)
        asked = split_names(self.text)
        text = [name for name in columns if encoding.held_labels(name) or name in asked]
        return self._read(file, columns, only, [*text, *labels])

    def _read(self, file: Path, columns: Iterable[str | None], only: bool, text: list[str]) -> "pd.DataFrame":
        table = read_table(
            file,
            columns=[name for name in columns if name is not None],
            only=only,
            text=dict.fromkeys(text),
            separator=self.separator,
            decimal=self.decimal,
            encoding=self.encoding,
            date_order=self.date_order,
            sheet=self.sheet,
            na_values=split_cells("--na-values", self.na_values) if self.na_values else None,
        )
        # Messages and outputs name rows by these labels, and people count a file's rows from 1.
        table.index += 1
        return table
