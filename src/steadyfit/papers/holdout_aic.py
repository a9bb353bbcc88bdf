"""Xiao and Zhu's rule for lambda."""

from dataclasses import dataclass

import numpy as np

from steadyfit.errors import require_between, require_count
from steadyfit.parts.criteria import HeldOut
from steadyfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class HoldoutAIC(HeldOut):
    """Xiao and Zhu's rule: validation MSE plus twice the number of non-zeros, on an even grid of lambdas.

    The MSE is in the response's own units, so this rule alone depends on them.
    """

    fraction: float = 0.3
    n_lambdas: int = 50

    def __post_init__(self) -> None:
        require_between("The holdout fraction", self.fraction, 0, 1)
        require_count("n_lambdas", self.n_lambdas, 2)

    @property
    def grid(self) -> Floats:
        return np.arange(self.n_lambdas, 0, -1) / self.n_lambdas

    def split(self, units: Ints) -> list[Ints]:
        return [units[: round(self.fraction * len(units))]]

    def score(self, losses: Floats, errors: Floats, sizes: Ints) -> Floats:
        return errors + 2 * sizes

    def __str__(self) -> str:
        return f"holdout AIC ({self.fraction:.0%} held out)"
