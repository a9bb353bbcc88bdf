"""The options of one fit, as objects."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from steadyfit.papers.screen import CorrelationScreen
from steadyfit.parts.bases import Basis
from steadyfit.parts.criteria import EBIC, Criterion
from steadyfit.parts.families import Family
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.path import TOLERANCE, Solver
from steadyfit.support.arrays import Floats

if TYPE_CHECKING:
    from steadyfit.methods.method import Method


@dataclass(frozen=True, eq=False)
class Options:
    family: Family
    method: "Method"
    penalty: Penalty | None
    refit: bool = False
    keep: tuple[str, ...] = ()
    grouped: bool = True
    basis: Basis | None = None
    varying: tuple[str, ...] | CorrelationScreen | None = None  # None lets every term vary.
    smooth: tuple[str, ...] = ()  # Plain terms that may bend, as if written with `s()`.
    # By term, how many functions a penalized curve has in the pilot, where the starting number proved too few.
    pilot_sizes: dict[int, int] = field(default_factory=dict)
    correlation: str = "independence"
    dropout: str | None = None
    criterion: Criterion = field(default_factory=EBIC)
    lambdas: Floats | None = None  # Decreasing. One value is a fixed lambda.
    solver: Solver = field(default_factory=Solver)
    resampled: bool = False  # The rows are a bootstrap draw.
    seed: int = 0
    n_jobs: int = 1
    progress: bool | None = None

    @property
    def tuned(self) -> bool:
        return self.penalty is not None and (self.lambdas is None or len(self.lambdas) > 1)

    @property
    def tolerance(self) -> float:
        return max(TOLERANCE, self.solver.tolerance)
