"""Xiao and Zhu's solver: simulated annealing from zero, with Metropolis acceptance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from steadyfit.errors import InputError, require_between
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.descent import penalty_total
from steadyfit.solve.path import Solver
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.compiled import kernel


@dataclass(frozen=True)
class Anneal(Solver):
    """The annealing schedule, by default the paper's: about 92,000 steps for each lambda.

    Each step adds uniform noise of half-width `step` to every standardized coefficient, and accepts a rise dQ
    in the objective with probability `exp(-sharpness * dQ / temperature)`. The temperature starts at `start`
    and is multiplied by `cooling` until it is below `stop`. Coefficients below `threshold` count as zero.
    """

    step: float = 0.5
    start: float = 10.0
    cooling: float = 0.9996
    stop: float = 1e-15
    sharpness: float = 1e5
    threshold: float = 0.0005
    name, follows_path, converges = "anneal", False, False

    def __post_init__(self) -> None:
        for name in ("step", "start", "sharpness", "threshold"):
            require_between(f"The annealer's {name}", getattr(self, name), 0)
        require_between("The annealer's cooling", self.cooling, 0, 1)
        require_between("The annealer's stop", self.stop, 0, self.start)

    def solutions(
        self, problem: Problem, penalty: Penalty, lambdas: Floats, null: Solution, near: Any, seed: int, tol: float
    ) -> Iterator[Solution]:
        return _anneal(problem, penalty, lambdas, self, seed)


def _anneal(problem: Problem, penalty: Penalty, lambdas: Floats, schedule: Anneal, seed: int) -> Iterator[Solution]:
    equation, groups = problem.equation, problem.groups
    if not (equation.linear and equation.precision.diagonal):
        raise InputError(
            "Annealing minimizes an objective of independent Gaussian rows, and this model has none. "
            'Use solver="auto", or correlation="independence".'
        )
    weights = np.ones(len(equation.y)) if equation.row_weights is None else equation.row_weights
    walk = _compile_walk(equation.loss.rho)
    settings = np.array([schedule.step, schedule.start, schedule.cooling, schedule.stop, schedule.sharpness], float)
    for lam in map(float, lambdas):
        theta = walk(
            np.ascontiguousarray(problem.matrix.T),
            equation.y,
            weights / equation.n,
            (*equation.loss.constants, 0.0),
            groups.starts,
            groups.factors,
            lam,
            penalty.table,
            settings,
            np.random.default_rng(seed),
        )
        theta[groups.spread((groups.norms(theta) < schedule.threshold) & (groups.factors > 0))] = 0.0
        state = equation.at(problem.matrix @ theta)
        yield Solution(lam, theta, groups.violation(penalty, lam, theta, problem.gradient(state)), state)


@cache
def _compile_walk(formula: Callable[..., Any]) -> Callable[..., Floats]:
    """The walk with the loss's own formula compiled in. Numba cannot cache that between processes."""
    rho = kernel(formula, cache=False)

    def walk(
        columns: Floats,
        y: Floats,
        weights: Floats,
        constants: tuple[float, ...],
        starts: Ints,
        factors: Floats,
        lam: float,
        table: Floats,
        settings: Floats,
        generator: np.random.Generator,
    ) -> Floats:
        step, temperature, cooling, stop, sharpness = (
            settings[0],
            settings[1],
            settings[2],
            settings[3],
            settings[4],
        )
        theta, trial, residual = np.zeros(len(columns)), np.zeros(len(columns)), np.empty(len(y))
        current = np.inf
        while temperature >= stop:
            for i in range(len(y)):
                residual[i] = y[i]
            for j in range(len(columns)):
                coefficient, column = trial[j], columns[j]
                for i in range(len(y)):
                    residual[i] -= coefficient * column[i]
            objective = penalty_total(trial, starts, factors, lam, table)
            for i in range(len(y)):
                objective += weights[i] * rho(residual[i], *constants)
            if generator.random() < np.exp(min(sharpness * (current - objective) / temperature, 0.0)):
                current, theta, trial = objective, trial, theta
            for j in range(len(columns)):
                trial[j] = theta[j] + step * (2 * generator.random() - 1)
            temperature *= cooling
        return theta

    return kernel(walk, cache=False)
