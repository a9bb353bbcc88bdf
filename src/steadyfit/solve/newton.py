"""The inner solver for every smooth equation: damped Newton steps, each a penalized linear problem."""

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.linear_model import MANY_COLUMNS, LinearModel
from steadyfit.solve.problem import Problem
from steadyfit.solve.working_set import WorkingSet
from steadyfit.support.arrays import Floats

_MOST_STEPS = 400
_MANY_ACTIVE = 60
_LEAST_DAMPING = 1e-11
# Without an objective to check a step against, trust it only this far on a link's scale.
_LONGEST_LINK_STEP = 2.0
# An equation without a root can lead on for ever. Stop while squares are still finite.
_RUNAWAY = 1e50


class Jacobian:
    """The working set's negative Jacobian, transposed, and renewed only as far as it has gone stale."""

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        # `columns` is the top left corner of `store`, which has room to grow without a copy.
        self.columns = self.store = np.empty((0, 0))
        self._curvature = np.zeros(len(equation.y))

    def _row_curvature(self, state: State) -> Floats:
        # Without a loss's negative curvature, the linear problem stays bounded below.
        equation = self.equation
        slopes = equation.slopes(state)
        if not (equation.loss.convex and equation.linear):
            slopes = np.maximum(slopes, 0.0)
        if not equation.precision.diagonal:
            return slopes
        return equation.precision.solve(slopes if state.gain is None else slopes * state.gain**2)

    def renew(self, state: State, matrix: Floats, slow: bool) -> None:
        equation, known = self.equation, len(self.columns)
        grown = known < matrix.shape[1]
        if not equation.precision.diagonal:
            if grown or (slow and not equation.quadratic):
                self.columns = self.store = equation.jacobian(state, matrix, self._row_curvature(state)).T.copy()
            return
        if not (equation.quadratic and known):
            self._follow_rows(self._row_curvature(state), matrix[:, :known], slow)
        if grown:
            added = (matrix[:, known:].T * self._curvature) @ matrix / equation.n
            width = matrix.shape[1]
            if width > len(self.store):
                self.store = np.empty((width if width < MANY_COLUMNS or not known else int(1.3 * width) | 1,) * 2)
                self.store[:known, :known] = self.columns
            self.columns = self.store[:width, :width]
            self.columns[known:], self.columns[:known, known:] = added, added.T[:known]

    def _follow_rows(self, curvature: Floats, matrix: Floats, slow: bool) -> None:
        """Update for the rows whose curvature moved: under Huber's loss, those that crossed the threshold."""
        if curvature.dtype == bool == self._curvature.dtype:
            moved = np.flatnonzero(curvature != self._curvature)
        else:
            drift = (0.0 if slow else 0.05) * curvature.mean()
            moved = np.flatnonzero(np.abs(curvature - self._curvature) > drift)
        if len(moved) > len(curvature) // 4 or not matrix.shape[1]:
            rooted = matrix.T * np.sqrt(curvature, dtype=float)
            self.columns[:], self._curvature = rooted @ rooted.T / self.equation.n, curvature
        elif len(moved):
            rows = matrix.T.take(moved, axis=1)
            change = np.subtract(curvature[moved], self._curvature[moved], dtype=float) / self.equation.n
            self.columns += (rows * change) @ rows.T
            self._curvature[moved] = curvature[moved]


class NewtonSolver:
    @staticmethod
    def handles(problem: Problem, penalty: Penalty) -> bool:
        return problem.equation.loss.smooth

    def __init__(self, working: WorkingSet, penalty: Penalty, theta: Floats) -> None:
        self.working, self.penalty, self.theta = working, penalty, theta
        self._energy = np.empty(0)
        self._damping = 0.0
        self._lam, self._earlier = np.inf, (np.inf, theta)
        self.use(working.problem.equation)

    def use(self, equation: Equation) -> None:
        self.equation, self._jacobian = equation, Jacobian(equation)
        self.move_to(self.theta)

    def move_to(self, theta: Floats) -> None:
        self._settle(theta, self.equation.at(self.working.matrix[:, : len(theta)] @ theta))

    def _settle(self, theta: Floats, state: State) -> None:
        matrix = self.working.matrix
        if len(theta) < matrix.shape[1]:
            theta = np.concatenate((theta, np.zeros(matrix.shape[1] - len(theta))))
        self.theta, self.state, self._gradient = theta, state, state.score @ matrix / self.equation.n

    def solve(self, lam: float, tolerance: float) -> float:
        """Move to the solution on the working set. Returns its violation."""
        matrix, groups = self.working.matrix, self.working.groups
        if len(self.theta) < matrix.shape[1]:
            self._settle(self.theta, self.state)
        self._extrapolate(lam)
        self._damping = min(self._damping, 1e-3)
        previous, stalled = np.inf, 0
        for _ in range(_MOST_STEPS):
            violation = groups.violation(self.penalty, lam, self.theta, self._gradient)
            stalled = stalled + 1 if violation >= previous else 0
            if violation <= tolerance or stalled > 30:
                break
            self._jacobian.renew(self.state, matrix, slow=violation > 0.1 * previous)
            # The first model of a curved equation is itself too rough to repay an exact answer.
            rough = 0.0 if self.equation.quadratic else min(violation, 1.0) * min(violation, 0.02)
            self._step(lam, max(0.3 * tolerance, rough))
            previous = violation
        else:
            violation = groups.violation(self.penalty, lam, self.theta, self._gradient)
        return violation

    def _extrapolate(self, lam: float) -> None:
        """Continue the line through the last two solutions, if that lowers the objective.

        With many non-zero columns, coordinate descent would spend most of its sweeps creeping along that line.
        """
        (older_lam, older), old_lam, theta = self._earlier, self._lam, self.theta
        if lam == old_lam:
            return
        self._earlier, self._lam = (old_lam, theta), lam
        if np.count_nonzero(older) < _MANY_ACTIVE or not lam < old_lam < older_lam < np.inf:
            return
        guess = theta * (1 + (ratio := (old_lam - lam) / (older_lam - old_lam)))
        guess[: len(older)] -= ratio * older
        guess[guess * theta <= 0] = 0.0
        state, groups = self.equation.at(self.working.matrix @ guess), self.working.groups
        saved = groups.penalty(self.penalty, lam, theta) - groups.penalty(self.penalty, lam, guess)
        if self.equation.rise(self.state, state) < saved:
            self._settle(guess, state)

    def _step(self, lam: float, tolerance: float) -> None:
        matrix, groups, equation = self.working.matrix, self.working.groups, self.equation
        columns, width = self._jacobian.store, matrix.shape[1]
        if equation.quadratic:
            model = LinearModel(columns, None, True, groups, self.penalty, lam)
            return self.move_to(model.solve(self._gradient, self.theta, tolerance))
        if len(self._energy) < width:
            added = matrix.T[len(self._energy) :]
            self._energy = np.concatenate((self._energy, np.vecdot(added, added) / len(matrix)))
        damping = self._energy * max(self._damping, _LEAST_DAMPING)
        model = LinearModel(columns, damping, equation.symmetric, groups, self.penalty, lam)
        theta = model.solve(self._gradient, self.theta, tolerance)
        usable = np.abs(theta).max() < _RUNAWAY
        eta, length = matrix @ (theta if usable else self.theta), 1.0
        if self.state.objective is None and not equation.linear:
            # Weighted, so that one wild row which has no say cannot hold every step back.
            weights, move = equation.precision.independent_weights + 1e-300, eta - self.state.eta
            variance = np.average((move - np.average(move, weights=weights)) ** 2, weights=weights)
            length = min(1.0, _LONGEST_LINK_STEP * equation.family.unit / max(float(np.sqrt(variance)), 1e-300))
        # A step too small for the objective to register must not be refused.
        rounding = (
            1e-15 * np.sqrt((self.state.eta @ self.state.eta) * (self.state.score @ self.state.score)) / equation.n
        )
        before = groups.penalty(self.penalty, lam, self.theta) * (1 + 1e-14) + rounding
        for _ in range(25 if usable else 0):
            if length == 1.0:
                trial, state = theta, equation.at(eta)
            else:
                trial = self.theta + length * (theta - self.theta)
                state = equation.at(self.state.eta + length * (eta - self.state.eta))
            if equation.rise(self.state, state) + groups.penalty(self.penalty, lam, trial) <= before:
                self._settle(trial, state)
                break
            length *= 0.35
        else:
            length = 0.0
        if length == 1.0:
            self._damping *= 0.1
        elif length < 0.1:
            typical = float(np.mean(columns.diagonal()[:width] / np.maximum(self._energy, 1e-300)))
            self._damping = min(max(10 * self._damping, 1e-4 * typical, 1e-6), 1e12)
