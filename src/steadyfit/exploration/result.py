"""What `explore` returns."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from steadyfit.errors import InputError, choose
from steadyfit.support.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More columns than these fit neither a terminal nor a page.
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Exploration:
    """Pearson correlations, with the response first. A column that is constant has NaN."""

    response: str
    index: str | None
    held_constant: tuple[str, ...]  # The terms that `CorrelationScreen()` would not let vary.
    left_out: tuple[str, ...]  # Columns that are empty, text or categories.
    _values: pd.DataFrame
    _groups: dict[str, Ints]

    @property
    def n_obs(self) -> int:
        return len(self._values)

    @property
    def group_sizes(self) -> dict[str, int]:
        """The number of rows in each group, by its label, in the index's order."""
        return {label: len(rows) for label, rows in self._groups.items()}

    @property
    def correlations(self) -> pd.DataFrame:
        """Between all columns, over all rows."""
        return _correlations(self._values)

    @property
    def by_group(self) -> dict[str, pd.DataFrame]:
        """The same within each group, by its label."""
        return {label: _correlations(self._values.iloc[rows]) for label, rows in self._groups.items()}

    @property
    def with_response(self) -> pd.DataFrame:
        """Each covariate's correlation with the response: over all rows, then within each group."""
        values = self._values.to_numpy()
        parts = [_unit_columns(values[rows]) for rows in (slice(None), *self._groups.values())]
        table = np.column_stack([(unit[:, 0] @ unit[:, 1:]).clip(-1, 1) for unit in parts])
        return pd.DataFrame(table, index=self._values.columns[1:], columns=["all rows", *self._groups])

    def plot(self, group: str | int | None = None) -> "Figure":
        """The scatter-plot matrix of all rows, coloured by group, or of one group, by label or position."""
        from steadyfit.exploration.scatter import scatter_matrix

        shown = self._strongest()
        rows, groups, title = np.arange(self.n_obs), self._groups, f"All {self.n_obs} rows"
        if group is not None:
            label = self._label(group)
            rows, groups = groups[label], {}
            title = f"{self.index} {label}: {len(rows)} rows"
        values = shown._values.iloc[rows]
        return scatter_matrix(values, _correlations(values), groups, self.index, title, self._omission())

    def __repr__(self) -> str:
        from steadyfit.exploration.text import describe

        return describe(self._strongest(), self._omission())

    def _label(self, group: str | int) -> str:
        labels = list(self._groups)
        if not labels:
            raise InputError("There are no groups without an index.")
        # A label comes first, so that plot(1975) finds the group of that year.
        if str(group) not in labels and isinstance(group, int) and -len(labels) <= group < len(labels):
            return labels[group]
        choose("group", str(group), self._groups)
        return str(group)

    def _strongest(self) -> "Exploration":
        """With only as many covariates as can be shown: those most correlated with the response."""
        strengths = self.with_response.iloc[:, 0].abs().fillna(-1).to_numpy()
        kept = np.sort(np.argsort(-strengths, kind="stable")[: _MOST_SHOWN - 1])
        return replace(self, _values=self._values.iloc[:, np.r_[0, kept + 1]])

    def _omission(self) -> str:
        count = self._values.shape[1] - 1
        shown = f"Showing the {_MOST_SHOWN - 1} of {count} columns most correlated with the response."
        return shown if count >= _MOST_SHOWN else ""


def _unit_columns(values: Floats) -> Floats:
    # Subtracting a row first makes a constant column exactly zero, where a mean would leave rounding error.
    centered = values - values[0]
    centered -= centered.mean(axis=0)
    with np.errstate(invalid="ignore"):
        centered /= np.abs(centered).max(axis=0)
        return centered / np.linalg.norm(centered, axis=0)


def _correlations(values: pd.DataFrame) -> pd.DataFrame:
    unit = _unit_columns(values.to_numpy())
    return pd.DataFrame((unit.T @ unit).clip(-1, 1), index=values.columns, columns=values.columns)
