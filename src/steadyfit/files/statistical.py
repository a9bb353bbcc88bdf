"""Stata, SPSS and SAS files: their dates, durations and labelled values."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from steadyfit.files.column import as_text
from steadyfit.files.header import match_names
from steadyfit.files.request import Request, reading_as

SUFFIXES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
# Display formats without their width, the seconds in their unit, and the day they count from. Durations have none.
_TIME_FORMATS: dict[str, list[tuple[str, float, str | None]]] = {
    "Stata": [
        (r"%-?t[cC]([Hh][Hh]|MM|mm|SS|[aA]\.?[mM]|[.:_!s])+", 0.001, None),
        (r"%-?t[cC].*", 0.001, "1960-01-01"),
        (r"%-?t?d.*", 86_400, "1960-01-01"),
    ],
    "SPSS": [(r"[DM]?TIME", 1, None), (r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14")],
    "SAS": [
        (r"(NL)?TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601[TL][MXZ]", 1, None),
        (r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX)|NLDATM|EURDFDT|(E|B|IS)8601D[TNXZ]", 1, "1960-01-01"),
        (r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]", 86_400, "1960-01-01"),
        (r"(NL)?DATE|JULIAN|EURDF(DD|DE|MY|WDX|WKX)|(E|B|IS)8601DA", 86_400, "1960-01-01"),
    ],
}


class Label(str):
    """The label of a value. A fit uses its `code` wherever it needs a number."""

    code: float | None = None


def read_statistical(path: Path, request: Request) -> pd.DataFrame:
    request.refuse_options(f"a {path.suffix} file", "separator", "decimal", "date_order", "sheet")
    program, reader = SUFFIXES[path.suffix.lower()]
    with reading_as(program):
        import pyreadstat

        # The library's own conversion wraps durations at 24 hours and knows few display formats.
        options = {"encoding": request.encoding} if request.encoding else {}
        table, about = getattr(pyreadstat, reader)(str(path), disable_datetime_conversion=True, **options)
    columns = {}
    for name, (saved_name, column) in zip(match_names(list(table), request), table.items(), strict=True):
        labels, stored_type = about.variable_value_labels.get(saved_name), about.readstat_variable_types[saved_name]
        if stored_type == "string":
            column = column.mask(column == "")  # These formats write missing text as an empty string.
        elif stored_type == "float" or column.dtype == object:
            column = column.astype("float32" if stored_type == "float" else float)
        column = request.without_missing_codes(column)
        if labels:
            column = column.mask(column.isin([code for code in labels if labels[code] in (request.na_values or ())]))
            column = _labelled(column, labels, name in request.text)
        for pattern, seconds, origin in _TIME_FORMATS[program] if column.dtype.kind in "fi" else ():
            if re.fullmatch(rf"(?:{pattern})[\d.]*", about.original_variable_types[saved_name] or ""):
                elapsed = (column.to_numpy(float) * (seconds * 1e6)).round().astype("timedelta64[us]")
                column = pd.Series(elapsed if origin is None else pd.Timestamp(origin).to_datetime64() + elapsed)
                break
        columns[name] = request.finish_stored(name, column)
    return pd.DataFrame(columns)


def _labelled(column: pd.Series, labels: dict[Any, str], as_levels: bool) -> pd.Series:
    codes = sorted(column.dropna().unique())
    # Labels on only some values, such as the two ends of a scale, leave the column a number.
    is_covered = all(code in labels for code in codes)
    if not codes or not (is_covered or as_levels):
        return column
    texts = {code: labels[code] if is_covered else as_text(code).removesuffix(".0") for code in codes}
    uses = Counter(texts.values())
    levels = {text: Label(text) for text in uses}
    for code, text in texts.items():
        levels[text].code = float(code) if uses[text] == 1 and not isinstance(code, str) else None
    positions = pd.Index(list(levels)).get_indexer(column.map(texts))
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(list(levels.values()), dtype=object)))
