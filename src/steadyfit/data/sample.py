"""The data of one model as plain arrays: what the table layer hands to the estimators."""

from dataclasses import dataclass, field, replace

import numpy as np

from steadyfit.parts.correlations.staying import Staying
from steadyfit.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class OwnCurve:
    """What a term written with `s()` is a function of."""

    index: str
    period: float | None
    multiplies: bool  # It has a `by`.
    # For each of the term's columns, the column with its constant coefficient: itself, another term's, or none (-1).
    constants: tuple[int, ...]


@dataclass(frozen=True)
class Term:
    """One term of the formula, and its columns in `Sample.x`."""

    name: str
    columns: tuple[int, ...]
    lower: tuple[int, ...] = ()  # Positions in `Sample.terms` of its margins and lower powers.
    curve: OwnCurve | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete, finite rows with positive weights, sorted by cluster, subject and time."""

    y: Floats
    x: Floats  # Column-major float64, without the intercept.
    column_names: tuple[str, ...]
    terms: tuple[Term, ...]
    measured: Flags  # Columns that stand for a numeric variable itself: no dummy, product or second power.
    rows: Ints  # Each row's position in the input.
    weights: Floats | None = None
    offset: Floats | None = None
    index: Floats | None = None  # Numbers, days for dates, or the codes of `index_levels`.
    index_name: str | None = None
    index_levels: tuple[str, ...] | None = None  # Only for a categorical index.
    subject: Ints | None = None  # Non-decreasing codes.
    time: Floats | None = None  # Numbers, or days for dates.
    counts: Floats | None = None  # How many equal rows each stands for. A factor of `weights`.
    precisions: Floats | None = None  # Divide each row's variance, as trials do. A factor of `weights`.
    cluster: Ints | None = None  # Non-decreasing codes of units that hold whole subjects.
    cluster_name: str | None = None
    staying: Staying | None = None  # The model of dropout. Its weights are a factor of `weights`.
    own_indices: dict[str, Floats] = field(default_factory=dict)  # Of the terms with a `by`, by name.

    def take(self, positions: Ints) -> "Sample":
        """These rows alone. The positions must keep each subject's rows together and in order.

        The weights for dropout were learned from all rows, so they are left behind.
        """
        per_row = ("y", "rows", "weights", "offset", "index", "subject", "time", "counts", "precisions", "cluster")
        taken = {name: values[positions] for name in per_row if (values := getattr(self, name)) is not None}
        if self.staying is not None:
            given = taken["weights"] / self.staying.weights[positions]
            taken["weights"] = None if (given == 1).all() and self.counts is None else given
        own = {name: values[positions] for name, values in self.own_indices.items()}
        return replace(self, x=np.take(self.x.T, positions, axis=1).T, staying=None, own_indices=own, **taken)

    @property
    def is_series(self) -> bool:
        return self.subject is None and self.time is not None

    @property
    def independent(self) -> bool:
        """Whether nothing ties rows together: no subject, cluster or series."""
        return self.subject is None and self.time is None and self.cluster is None

    @property
    def n_rows(self) -> int:
        """Each row counts as often as its frequency says."""
        return len(self.y) if self.counts is None else int(self.counts.sum())

    @property
    def indices(self) -> dict[str, Floats]:
        """The variables that curves are functions of, by name."""
        return self.own_indices | ({} if self.index is None else {str(self.index_name): self.index})

    @property
    def unit_weights(self) -> Floats | None:
        """With a mean of one."""
        return None if self.weights is None else self.weights / self.weights.mean()
