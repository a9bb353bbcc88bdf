"""Which cells stand for a missing value."""

import re

import pandas as pd

from steadyfit.files.column import TextColumn
from steadyfit.files.request import Request, hint
from steadyfit.support.spelling import usual_spelling

# Case matters: "Na" is sodium and "Nan" a name. "None" is absent, as it often means no dose or no treatment.
_AMONG_LABELS = frozenset({"", "NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", "?", "."})
_AMONG_NUMBERS = _AMONG_LABELS | {"na", "N.A.", "NAN", "NaT", "null", "Null", "-", "--", "–", "—", ".."}


def blanks_among_numbers(request: Request) -> frozenset[str]:
    return _AMONG_NUMBERS.union(request.na_values or ())


def read_labels(name: str, cells: pd.Series, request: Request) -> pd.Series:
    if request.na_values is not None:
        column = TextColumn(name, cells, frozenset({"", *request.na_values}))
    else:
        column = TextColumn(name, cells, _AMONG_LABELS)
        if _are_letter_codes(column.values):
            _refuse_na(TextColumn(name, cells, frozenset()), column.values[0])
    return column.expand(list(map(usual_spelling, column.values)))


def _are_letter_codes(labels: list[str]) -> bool:
    """Whether NA would fit in, as it does among regions and countries."""
    return (
        all(re.fullmatch("[A-Z]{2,5}", label) for label in labels)
        and not {"YES", "NO"}.issuperset(labels)
        and any(len(label) == 2 or label in ("APAC", "EMEA") for label in labels)
    )


def _refuse_na(column: TextColumn, example: str) -> None:
    if "NA" in column.values:
        raise column.error(
            "NA",
            f"which could be a missing value or a code like {example!r}. Pass {hint('na_values', ['NA'])} "
            f"if it is missing, or {hint('na_values', [''])} to keep it.",
        )
