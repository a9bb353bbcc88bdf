"""Penalties on the size of a coefficient or group, each given as a table of its slope."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyfit.errors import InputError, build_named, require_between
from steadyfit.support.arrays import Floats

Piece = tuple[float, float, float, float]


@dataclass(frozen=True)
class Penalty:
    """A new penalty supplies `pieces`; the solvers read nothing else."""

    def pieces(self) -> list[Piece]:
        """Rows (end, a, b, c): at level l and up to size `end * l`, the slope is `a l + (b + c l) size`."""
        raise NotImplementedError

    @cached_property
    def table(self) -> Floats:
        return np.array(self.pieces(), dtype=float)

    @cached_property
    def entry_slope(self) -> float:
        """The slope at zero, per unit of level: the score that a group must beat to enter."""
        return float(self.table[0, 1])

    @cached_property
    def concave(self) -> bool:
        """Whether the slope falls somewhere, which leaves large effects unshrunk."""
        return bool((self.table[:, 2] < 0).any())

    @cached_property
    def has_ridge(self) -> bool:
        return bool((self.table[:, 2:] > 0).any())

    def derivatives(self, sizes: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """The slope and the curvature at each size."""
        piece = (sizes[:, None] > levels[:, None] * self.table[:-1, 0]).sum(axis=1)
        _, a, b, c = self.table[piece].T
        curvature = b + c * levels
        return a * levels + curvature * sizes, curvature


@dataclass(frozen=True)
class Lasso(Penalty):
    """Proportional to size."""

    def pieces(self) -> list[Piece]:
        return [(np.inf, 1, 0, 0)]

    def __str__(self) -> str:
        return "lasso"


@dataclass(frozen=True)
class AdaptiveLasso(Lasso):
    """A lasso whose level is divided by `size ** gamma` of a pilot fit with the same loss."""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_between("The adaptive lasso's gamma", self.gamma, 0)

    def __str__(self) -> str:
        return f"adaptive lasso (gamma = {self.gamma:g})"


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """A share `a` of lasso, and the rest ridge."""

    a: float = 0.5

    def __post_init__(self) -> None:
        require_between("The elastic net's lasso share a", self.a, 0)
        if self.a > 1:
            raise InputError(f"The elastic net's lasso share a must be at most 1, not {self.a!r}.")

    def pieces(self) -> list[Piece]:
        return [(np.inf, self.a, 0, 1 - self.a)]

    def __str__(self) -> str:
        return f"elastic net (a = {self.a:g})"


@dataclass(frozen=True)
class LassoAndRidge(Penalty):
    """A lasso, and a ridge of `ratio` times its level."""

    ratio: float

    def pieces(self) -> list[Piece]:
        return [(np.inf, 1, 0, self.ratio)]


@dataclass(frozen=True)
class SCAD(Penalty):
    """A lasso up to the level, fading to no shrinkage at `a` times the level."""

    a: float = 3.7

    def __post_init__(self) -> None:
        require_between("SCAD's a", self.a, 2)

    def pieces(self) -> list[Piece]:
        return [(1, 1, 0, 0), (self.a, self.a / (self.a - 1), -1 / (self.a - 1), 0), (np.inf, 0, 0, 0)]

    def __str__(self) -> str:
        return f"SCAD (a = {self.a:g})"


@dataclass(frozen=True)
class MCP(Penalty):
    """Shrinkage that fades from the start, to none at `gamma` times the level."""

    gamma: float = 3.0

    def __post_init__(self) -> None:
        require_between("MCP's gamma", self.gamma, 1)

    def pieces(self) -> list[Piece]:
        return [(self.gamma, 1, -1 / self.gamma, 0), (np.inf, 0, 0, 0)]

    def __str__(self) -> str:
        return f"MCP (gamma = {self.gamma:g})"


@dataclass(frozen=True)
class Hard(Penalty):
    """Hard thresholding: no shrinkage above the level."""

    def pieces(self) -> list[Piece]:
        return [(1, 2, -2, 0), (np.inf, 0, 0, 0)]

    def __str__(self) -> str:
        return "hard"


_NAMED: dict[str, type[Penalty]] = {
    "scad": SCAD,
    "lasso": Lasso,
    "elastic_net": ElasticNet,
    "adaptive_lasso": AdaptiveLasso,
    "mcp": MCP,
    "hard": Hard,
}


def as_penalty(penalty: "str | Penalty") -> Penalty:
    """A penalty from its name, such as "scad" or "elastic_net:0.8"."""
    return penalty if isinstance(penalty, Penalty) else build_named("penalty", penalty, _NAMED)
