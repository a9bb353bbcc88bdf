"""Which groups a group brings into the model, and columns that hold only what those groups cannot express."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.design.scaling import discount, orthonormalize
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Group `upper[i]` brings group `lower[i]`. What a lower group brings is listed for the upper one too."""

    upper: Ints
    lower: Ints

    @classmethod
    def of_terms(cls, lower_terms: Sequence[tuple[int, ...]], group_term: Ints, group_varies: Flags) -> "Hierarchy":
        """A term brings its lower terms, and its curve brings their curves."""
        pairs = [
            (upper, lower)
            for term, below in enumerate(lower_terms)
            if below
            for upper in np.flatnonzero(group_term == term)
            for lower in np.flatnonzero(np.isin(group_term, below) & (group_varies <= group_varies[upper]))
        ]
        return cls(*np.array(pairs, dtype=int).reshape(-1, 2).T)

    def with_parents(self, parents: Ints) -> "Hierarchy":
        children = np.flatnonzero(parents != np.arange(len(parents)))
        return Hierarchy(np.r_[self.upper, children], np.r_[self.lower, parents[children]])

    def brought(self, support: Flags) -> Flags:
        """The groups that some group in `support` brings."""
        found = np.zeros(len(support), dtype=bool)
        found[self.lower[support[self.upper]]] = True
        return found

    def closed(self, support: Flags) -> Flags:
        return support | self.brought(support)


def row_discounts(matrix: Floats, groups: Groups, hierarchy: Hierarchy, reach: Floats) -> dict[int, Floats]:
    """For each upper group, row weights that keep a far value of its main effects from setting its scale."""
    found = {}
    for upper in np.unique(hierarchy.upper):
        columns = groups.columns(np.setdiff1d(hierarchy.lower[hierarchy.upper == upper], hierarchy.upper))
        found[int(upper)] = discount(matrix[:, columns], reach[columns]) ** 2
    return found


def free_of_lower_terms(
    matrix: Floats, groups: Groups, hierarchy: Hierarchy, baseline: Flags, rows: dict[int, Floats], varies: Flags
) -> Any:
    """Regress each upper group on its lower ones, in place. Returns the map from the new coefficients to the old.

    What is left of a product depends on neither its factors' origins nor their reference levels.
    """
    from scipy import sparse

    transform = sparse.eye_array(matrix.shape[1], format="lil")
    # From the top down, so that the lower columns are still the old ones.
    for upper in sorted(rows, key=lambda group: -np.count_nonzero(hierarchy.upper == group)):
        always = np.flatnonzero(baseline & (varies <= varies[upper]))
        below = groups.columns(np.r_[always, hierarchy.lower[hierarchy.upper == upper]])
        own, roots = slice(*groups.starts[upper : upper + 2]), np.sqrt(rows[upper])[:, None]
        loadings = np.linalg.lstsq(matrix[:, below] * roots, matrix[:, own] * roots)[0]
        matrix[:, own] -= matrix[:, below] @ loadings
        transform[own, own] = rotation = orthonormalize(matrix[:, own], rows[upper])
        transform[below, own] = -loadings @ rotation
    return transform.tocsc()
