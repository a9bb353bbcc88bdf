"""The inner solver for every smooth equation: damped Newton steps, each a penalized linear problem."""

import numpy as np

from steadyfit.parts.penalties import Penalty
from steadyfit.parts.scales import average
from steadyfit.solve.columns import squared_lengths
from steadyfit.solve.equation import Equation, State
from steadyfit.solve.jacobian import Jacobian
from steadyfit.solve.problem import Problem
from steadyfit.solve.trail import Point, continued
from steadyfit.solve.working_set import WorkingSet
from steadyfit.support.arrays import Floats

_MOST_STEPS = 400
_MANY_ACTIVE = 60
_TRAIL_LENGTH = 4
_LEAST_DAMPING = 1e-11
# Without an objective to check a step against, trust it only this far on a link's scale.
_LONGEST_LINK_STEP = 2.0
# An equation without a root can lead on for ever. Stop while squares are still finite.
_RUNAWAY = 1e50


class NewtonSolver:
    @staticmethod
    def handles(problem: Problem, penalty: Penalty) -> bool:
        return problem.equation.loss.smooth

    def __init__(self, working: WorkingSet, penalty: Penalty, theta: Floats) -> None:
        self.working, self.penalty, self.theta = working, penalty, theta
        self._energy = np.empty(0)
        self._damping = self._last_miss = 0.0
        self._lam, self._trail = np.inf, list[Point]()
        self.equation, self._jacobian = working.problem.equation, Jacobian(working.problem.equation, penalty)
        self.move_to(theta)

    def use(self, equation: Equation, steeper: float | None = None) -> None:
        """Go on from the same coefficients with another equation, whose rows may be `steeper` by a known factor."""
        self.equation = equation
        self._jacobian = (
            Jacobian(equation, self.penalty) if steeper is None else self._jacobian.scaled(equation, steeper)
        )
        self._trail.clear()
        self._settle(self.theta, equation.at(self.state.eta))

    def move_to(self, theta: Floats) -> None:
        self._settle(theta, self.equation.at(self.working.matrix[:, : len(theta)] @ theta))

    def _settle(self, theta: Floats, state: State) -> None:
        matrix = self.working.matrix
        if len(theta) < matrix.shape[1]:
            theta = np.concatenate((theta, np.zeros(matrix.shape[1] - len(theta))))
        self.theta, self.state, self._gradient = theta, state, state.score @ matrix / self.equation.n

    def solve(self, lam: float, tolerance: float, single_step: bool = False) -> float:
        """Move to the solution on the working set. Returns its violation."""
        matrix, groups = self.working.matrix, self.working.groups
        here = Point(self._lam, self.theta, self._gradient, self.state.score).widened(matrix, self.equation.n)
        self.theta, self._gradient, self._damping = here.theta, here.gradient, min(self._damping, 1e-3)
        previous, stalled = np.inf, 0
        for _ in range(1 if single_step else _MOST_STEPS):
            if lam != self._lam:
                self._lam = lam
                self._look_ahead(here, tolerance)
            violation = groups.violation(self.penalty, lam, self.theta, self._gradient)
            stalled = stalled + 1 if violation >= previous else 0
            if violation <= tolerance or stalled > 30:
                break
            self._jacobian.renew(self.state, matrix, groups, left=violation / previous)
            # The first model of a curved equation is itself too rough to repay an exact answer.
            rough = 0.0 if self.equation.quadratic or single_step else min(violation, 1.0) * min(violation, 0.02)
            self._step(self.theta, self._gradient, max(0.3 * tolerance, rough))
            previous = violation
        else:
            violation = groups.violation(self.penalty, lam, self.theta, self._gradient)
        return violation

    def _look_ahead(self, here: Point, tolerance: float) -> None:
        """Start on the new lambda by continuing the path so far."""
        lam, equation, matrix, groups = self._lam, self.equation, self.working.matrix, self.working.groups
        if equation.quadratic and self._jacobian.solves_exactly(groups):
            return
        self._trail = [*self._trail[1 - _TRAIL_LENGTH :], here] if 0 < lam < here.lam < np.inf else []
        convex = equation.loss.convex and equation.precision.diagonal and not self.penalty.concave
        if len(self._trail) < 2 or not (convex or np.count_nonzero(self._trail[-2].theta) >= _MANY_ACTIVE):
            return
        self._trail = [point.widened(matrix, equation.n) for point in self._trail]
        if convex:
            self._jacobian.renew(self.state, matrix, groups, left=0.0)
            straight = equation.linear and groups.all_single
            # With few rows for each column, the path's corners are sharp, and a higher degree would magnify them.
            count = 2 if straight else 3 if len(matrix) < 10 * matrix.shape[1] else _TRAIL_LENGTH
            theta, gradient = continued(self._trail[-count:], lam)
            # The model is solved no more exactly than it proved right the last time.
            self._step(theta, gradient, max(0.6 * tolerance, 0.1 * self._last_miss))
            self._last_miss = groups.violation(self.penalty, lam, self.theta, self._gradient)
            return
        # With many non-zero columns, coordinate descent would spend most of its sweeps creeping along this line.
        guess = continued(self._trail[-2:], lam)[0]
        guess[guess * self.theta <= 0] = 0.0
        state = equation.at(matrix @ guess)
        saved = groups.penalty(self.penalty, lam, self.theta) - groups.penalty(self.penalty, lam, guess)
        if equation.rise(self.state, state) < saved:
            self._settle(guess, state)

    def _step(self, start: Floats, gradient: Floats, tolerance: float) -> None:
        """Move towards the solution of the linear model that has this `gradient` at `start`."""
        lam, matrix, groups, equation = self._lam, self.working.matrix, self.working.groups, self.equation
        if equation.quadratic:
            return self.move_to(self._jacobian.solve(gradient, start, None, groups, lam, tolerance))
        if len(self._energy) < matrix.shape[1]:
            self._energy = np.concatenate((self._energy, squared_lengths(matrix[:, len(self._energy) :]) / len(matrix)))
        damping = self._energy * max(self._damping, _LEAST_DAMPING)
        theta = self._jacobian.solve(gradient, start, damping, groups, lam, tolerance)
        usable = np.abs(theta).max() < _RUNAWAY
        eta, length = matrix @ (theta if usable else self.theta), 1.0
        if self.state.objective is None and not equation.linear:
            # Weighted, so that one wild row which has no say cannot hold every step back.
            weights, move = equation.precision.independent_weights + 1e-300, eta - self.state.eta
            variance = average((move - average(move, weights)) ** 2, weights)
            length = min(1.0, _LONGEST_LINK_STEP * equation.family.unit / max(float(np.sqrt(variance)), 1e-300))
        # A step too small for the objective to register must not be refused.
        rounding = (
            1e-15 * np.sqrt((self.state.eta @ self.state.eta) * (self.state.score @ self.state.score)) / equation.n
        )
        before = groups.penalty(self.penalty, lam, self.theta) * (1 + 1e-14) + rounding
        if equation.loss.stiff and equation.precision.diagonal and usable:
            toll = equation.n * (groups.penalty(self.penalty, lam, theta) - before)
            length = equation.loss.best_length(self.state.residual, eta - self.state.eta, equation.row_weights, toll)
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
            typical = self._jacobian.typical_curvature(self._energy)
            self._damping = min(max(10 * self._damping, 1e-4 * typical, 1e-6), 1e12)
