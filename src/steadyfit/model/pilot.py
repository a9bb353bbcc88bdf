"""What a method learns before any lambda is tried: the scale, the correlation and the row weights.

None of it depends on the penalty, the criterion or the solver, so a lambda means the same in every fit of one sample.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from steadyfit.model.distance import Distances
from steadyfit.model.evidence import Evidence, measure_groups
from steadyfit.model.model import Model
from steadyfit.model.ridge import solve_with_ridge
from steadyfit.parts.correlations.structures import Correlation
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.path import TOLERANCE, solve_unpenalized
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats, Ints

_BIG_MATRIX = 1 << 22
# With fewer events for each column, estimates without a penalty are noticeably inflated.
EVENTS_FOR_LITTLE_BIAS = 8
_FAR_FROM_ROOT = 1e-4


class Judged(NamedTuple):
    """Rows' weights from their errors, and their distances in the covariates."""

    trust: Floats
    distances: Distances

    def take(self, rows: Ints) -> "Judged":
        own = self.distances
        distances = replace(own, squared=own.squared[rows], unskewed=own.unskewed[rows], extreme=own.extreme[rows])
        return Judged(self.trust[rows], distances)


@dataclass(frozen=True, eq=False)
class Pilot:
    model: Model
    theta: Floats  # The fit that it was learned from, in the response's units,
    support: Flags  # and that fit's groups.
    equation: Equation
    scale: float  # Divides the response of a linear equation; otherwise one.
    correlation: Correlation
    n_rows: float  # The rows that count: rejected ones do not.
    # The default estimator's weights from residuals and from covariates, known for every robust loss.
    trust: Floats | None = None
    guard: Floats | None = None
    subject_weight: Floats | float = 1.0
    elasticity: Floats | float = (
        0.0  # -d log weight / d log misfit, for a subject weighted by the length of its residuals.
    )
    settled: bool = True  # The scale and the correlation.
    weights_settled: bool = True
    solved: bool = True  # Whether `refitted` found a root.

    @cached_property
    def problem(self) -> Problem:
        return self.model.problem(self.equation)

    @property
    def near(self) -> Floats:
        """`theta` in the equation's units."""
        return self.theta / self.scale

    @cached_property
    def state(self) -> State:
        return self.equation.at(self.model.predictor(self.near))

    def to_coef(self, theta: Floats) -> Floats:
        """Coefficients in the data's units, for one solution or a column of them each."""
        coef = self.model.design.to_coef(theta) * self.scale
        coef[0] += self.model.shift
        return coef

    def refitted(self, tolerance: float = TOLERANCE) -> Self:
        """With `theta` solving the equation on `support`."""
        problem = self.model.plain_problem(self.equation)
        if self.model.design.roughness is not None:
            columns, theta = np.flatnonzero(problem.groups.spread(self.support)), np.zeros(len(self.theta))
            solution = solve_with_ridge(self.model.design, self.equation, columns, self.near[columns], tolerance)
            theta[columns] = self.scale * solution.theta
            return replace(self, theta=theta, solved=bool(solution.kkt <= _FAR_FROM_ROOT))
        if 0.3 < problem.groups.spread(self.support).mean() < 1 and self.model.design.matrix.size > _BIG_MATRIX:
            problem = problem.reduced(self.near)  # Cheaper than a copy of most of the matrix.
        solution = solve_unpenalized(problem, self.support, self.near, tolerance)
        return replace(self, theta=self.scale * solution.theta, solved=bool(solution.kkt <= _FAR_FROM_ROOT))

    @property
    def counted_rows(self) -> float:
        """Repeated rows count each time, and rows that the default rejects not at all."""
        counts = self.model.counts
        return float((counts * self.trust if self.trust is not None and self.equation.classical else counts).sum())

    def room(self, events_each: float) -> float:
        """The most columns for a fit without penalty: two rows each, and `events_each` if responses reach a bound."""
        model = self.model
        y, precisions = model.y, model.sample.precisions
        trials = model.counts * (1.0 if precisions is None else precisions)
        events = [float(trials @ np.abs(y - bound)) for bound in model.options.family.bounds if (y == bound).any()]
        return min([self.counted_rows / 2, *(count / events_each for count in events)])

    @property
    def n_fitted(self) -> int:
        design = self.model.design
        return round(design.freedom(design.groups.spread(self.support)))

    @cached_property
    def dispersion(self) -> float:
        """A noise column lowers twice the summed objective by about this times a chi-squared."""
        return self.equation.dispersion(self.state, self.n_rows, self.n_fitted)

    @property
    def information(self) -> Floats:
        """For each group, the mean diagonal of the Jacobian."""
        return self._evidence.information

    @cached_property
    def excess(self) -> Floats:
        """For each group, how far its score's true variance exceeds the model's. At least one."""
        return self._evidence.excess

    @cached_property
    def _evidence(self) -> Evidence:
        return measure_groups(self, self.model.design.matrix, self.model.design.groups)
