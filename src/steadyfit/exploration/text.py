"""An exploration as plain text."""

import pandas as pd

from steadyfit.errors import listing
from steadyfit.exploration.result import Exploration
from steadyfit.papers.screen import CorrelationScreen
from steadyfit.support.display import printable

_MOST_GROUP_TABLES = 6


def describe(found: Exploration, omission: str) -> str:
    parts = [_table(f"Correlations over all {found.n_obs} rows", found.correlations)]
    if sizes := found.group_sizes:
        if len(sizes) <= _MOST_GROUP_TABLES:
            for label, table in found.by_group.items():
                parts.append(_table(f"{found.index} {label} ({sizes[label]} rows)", table))
        parts.append(_table(f"Correlation with {found.response}, by {found.index}", found.with_response.T))
    held = listing(found.held_constant, limit=12) or "no term"
    notes = [
        omission,
        f"Left out as text, categories or empty: {listing(found.left_out)}." if found.left_out else "",
        f"The correlation screen (|r| above {CorrelationScreen().threshold:g}) would hold {held} constant.",
    ]
    return "\n\n".join([*parts, "\n".join(filter(None, notes))])


def _table(title: str, table: pd.DataFrame) -> str:
    with pd.option_context("display.unicode.east_asian_width", True):
        body = table.rename(index=printable, columns=printable).to_string(float_format="{:.3f}".format, na_rep=".")
    return f"{printable(title)}\n{body}"
