"""Exact quantile regression under group or ridge penalties: the method of multipliers.

Each round is a smooth fit whose score is a ramp through the current multipliers. As they settle, the rows
on the ramp reach a residual of zero, and the ramp's solution is the check loss's own.
"""

from dataclasses import replace

import numpy as np

from steadyfit.parts.losses import Ramp
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.equation import State
from steadyfit.solve.newton import NewtonSolver
from steadyfit.solve.problem import Problem
from steadyfit.solve.working_set import WorkingSet
from steadyfit.support.arrays import Floats

_MOST_ROUNDS = 60
_MOST_MISSES = 5


class MultiplierSolver:
    @staticmethod
    def handles(problem: Problem, penalty: Penalty) -> bool:
        return not problem.equation.loss.smooth

    def __init__(self, working: WorkingSet, penalty: Penalty, theta: Floats) -> None:
        self.equation = working.problem.equation
        self._smooth = NewtonSolver(working, penalty, theta)
        self._multipliers = np.zeros(len(self.equation.y))

    def solve(self, lam: float, tolerance: float) -> float:
        equation, smooth = self.equation, self._smooth
        low, high = equation.loss.constants
        residual = smooth.state.residual
        sizes = np.abs(residual)
        spread = float(np.quantile(sizes, 0.75) or sizes.mean() or 1.0)
        spread = max(spread, 1e-3 * float(np.median(np.abs(equation.y))))
        # When a response is millions of error scales, as in a perfect fit, rounding limits how near zero is.
        unit = max(1.0, 1e-4 * float(np.quantile(np.abs(equation.y), 0.75)))
        nearly_zero = 1e-10 * min(spread, 1.0) if unit == 1 else tolerance * unit
        steepness, distance = 10 * (high - low) / spread, spread
        steepest, misses, steeper = 1e7 / spread, 0, False
        self._steepness: float | None = None
        for _ in range(_MOST_ROUNDS):
            wanted = max(0.01 * tolerance, min(1e-3, 0.01 * distance / spread, 0.03 * lam or 1.0))
            ramp = Ramp(low, high, self._multipliers, steepness)
            if steeper:
                self._step_with_rows_held(ramp, lam, wanted, spread)
            self._use(ramp)
            violation = smooth.solve(lam, wanted)
            multipliers = smooth.equation.loss.score(smooth.state.residual)
            # How far from zero the residuals are whose multipliers claim that they are zero.
            previous, distance = distance, float(np.abs(multipliers - self._multipliers).max()) / steepness
            same_rows = steeper and np.array_equal(ramp.is_inside(multipliers), ramp.is_inside(self._multipliers))
            self._multipliers, steeper = multipliers, False
            if distance <= nearly_zero and violation <= tolerance:
                break
            if violation > max(wanted, tolerance):
                # A steep ramp magnifies the rounding error of the residuals.
                steepness = steepest = steepness / 5
                if (misses := misses + 1) == _MOST_MISSES:
                    break
            elif same_rows or distance > 0.02 * previous:
                steeper, steepness = steepness < steepest, min((25 if same_rows else 5) * steepness, steepest)
        self.theta, state = smooth.theta, equation.at(smooth.state.eta)
        self.state = State(state.eta, state.residual, smooth.state.score, state.objective)
        return max(violation, distance / unit)

    def _use(self, ramp: Ramp) -> None:
        steeper = None if self._steepness is None else ramp.steepness / self._steepness
        self._smooth.use(replace(self.equation, loss=ramp), steeper)
        self._steepness = ramp.steepness

    def _step_with_rows_held(self, ramp: Ramp, lam: float, tolerance: float, spread: float) -> None:
        """A steeper ramp throws its rows off, and they would come back one Newton step at a time."""
        smooth, theta, eta = self._smooth, self._smooth.theta, self._smooth.state.eta
        self._use(ramp.held())
        smooth.solve(lam, tolerance, single_step=True)
        if not np.abs(smooth.state.eta - eta).max() < spread:
            smooth.move_to(theta)  # The held rows did not determine the fit.
