"""Find the row of column names, and match the names to those that the caller wants."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median_high
from typing import Any, NamedTuple

from steadyfit.errors import InputError, listing, suggest
from steadyfit.files.numbers import is_number
from steadyfit.files.request import Request, name_key

ROWS_SEARCHED = 50
_CELLS_SEARCHED = 30_000
_FEWEST_ROWS_SEARCHED = 6


class Row(NamedTuple):
    line: int
    cells: list[Any]

    @property
    def n_filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def rows_searched(width: int) -> int:
    """Among how many rows to look for the header: fewer where they are very wide."""
    return min(ROWS_SEARCHED, max(_FEWEST_ROWS_SEARCHED, _CELLS_SEARCHED // width))


def count_wanted(row: Row, request: Request) -> int:
    return len(set(map(name_key, request.wanted)).intersection(map(name_key, row.cells)))


def find_header(rows: Sequence[Row], request: Request) -> Row:
    """The first of the opening `rows` that has the most wanted names and is not a title."""
    if not rows:
        raise InputError("The file is empty.")
    usual_width = median_high(len(row.cells) for row in rows)
    usual_filled = median_high(row.n_filled for row in rows)

    def is_title(row: Row) -> bool:
        first = row.cells[0].strip()
        if not first and row.n_filled == usual_width - 1:
            return False  # R and pandas leave the column of row labels unnamed.
        is_comment = first.startswith("#") and len(row.cells) != usual_width
        return is_comment or 2 * row.n_filled <= usual_filled

    def rank(row: Row) -> tuple[int, bool]:
        return count_wanted(row, request) if request.wanted else 0, not is_title(row)

    header = max(rows, key=rank)
    # By word, since numbers aligned with spaces can share a cell.
    names = [word for cell in header.cells for word in cell.split() or [""]]
    if not count_wanted(header, request) and is_number(names[0]) and 2 * sum(map(is_number, names)) > len(names):
        raise InputError(
            f"Line {header.line} holds numbers ({listing(names, 3)}) where column names are expected. "
            "Add a row of names above the data."
        )
    return header


def match_names(header: Sequence[str], request: Request, advice: str = "") -> list[str]:
    """Distinct names in the caller's spelling. A column without a name keeps the empty one."""
    names = [cell.strip() for cell in header]
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name_key(name)].append(position)
    for wanted in request.wanted:
        alike = positions[name_key(wanted)]
        found = (
            [at for at in alike if header[at] == wanted]
            or [at for at in alike if names[at] == wanted]
            or [at for at in alike if names[at] not in request.wanted]
        )
        if not found:
            raise InputError(f"There is no column {wanted!r}. {suggest(wanted, filter(None, names))}{advice}")
        if len(found) > 1:
            raise InputError(
                f"More than one column could be {wanted!r}: {listing(header[at] for at in found)}. "
                "Use the exact name, or rename one in the file."
            )
        names[found[0]] = wanted
    return _numbered_repeats(names, request)


def _numbered_repeats(names: list[str], request: Request) -> list[str]:
    counts = Counter(filter(None, names))
    for name, count in counts.items():
        if count > 1 and request.uses(name):
            raise InputError(f"{count} columns are named {name!r}. Rename all but one.")
    return [f"{name} (column {at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]
