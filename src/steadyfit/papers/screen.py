"""Xiao and Zhu's rule for which terms may vary."""

from dataclasses import dataclass

import numpy as np

from steadyfit.errors import require_between
from steadyfit.support.arrays import Floats


@dataclass(frozen=True)
class CorrelationScreen:
    """Xiao and Zhu's screen: a term whose absolute correlation with y exceeds `threshold` stays constant."""

    threshold: float = 0.8

    def __post_init__(self) -> None:
        require_between("The screen's threshold", self.threshold, 0, 1)

    def passes(self, columns: Floats, y: Floats) -> bool:
        """Whether a term with these columns may vary."""
        columns, y = columns - columns.mean(axis=0), y - y.mean()
        limits = self.threshold * np.linalg.norm(columns, axis=0) * np.linalg.norm(y)
        return bool((np.abs(y @ columns) <= limits).all())
