"""Print a replication's tables and save its pictures, into its page of the manual if asked."""

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parent.parent
PAGES = ROOT / "docs" / "replications"


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--write", action="store_true", help="also rewrite the manual's tables and pictures")
    return parser


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def read_columns(path: Path, columns: list[str]) -> pd.DataFrame:
    """A CSV file that must have these columns."""
    data = pd.read_csv(path)
    if missing := [name for name in columns if name not in data]:
        sys.exit(f"{path} needs the column(s) {', '.join(missing)}.")
    return data


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    """A table whose columns are the rows' keys. A row may leave some out."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([str(row.get(name, "")) for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@dataclass(frozen=True)
class Page:
    name: str
    write: bool

    def table(self, marker: str, rows: Sequence[Mapping[str, object]], note: str = "") -> None:
        text = f"{markdown(rows)}\n\n{note}".strip()
        print(f"## {marker}\n\n{text}\n", flush=True)
        if not self.write:
            return
        file, opening = PAGES / f"{self.name}.md", f"<!-- results: {marker} -->"
        block = re.compile(f"{re.escape(opening)}.*?<!-- end -->", re.DOTALL)
        page, count = block.subn(lambda _: f"{opening}\n\n{text}\n\n<!-- end -->", file.read_text("utf-8"))
        if count != 1:
            sys.exit(f"{file} must hold {opening} exactly once.")
        file.write_text(page, "utf-8")

    def picture(self, name: str, figure: Figure) -> None:
        folder = PAGES / "images" if self.write else ROOT / "build" / "replications"
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"{self.name}-{name}.png"
        figure.savefig(file, dpi=80)
        print(f"Wrote {file.relative_to(ROOT)}", file=sys.stderr)
