"""Send a path to the solver that the user named."""

from collections.abc import Iterator
from typing import Literal

from steadyfit.papers.anneal import Anneal, solve_path_anneal
from steadyfit.papers.mm import MM_TOLERANCE, solve_path_mm
from steadyfit.parts.penalties import Penalty
from steadyfit.solve.path import TOLERANCE, solve_path
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Floats

Solver = Literal["auto", "mm"] | Anneal


def solutions(
    problem: Problem,
    penalty: Penalty,
    lambdas: Floats,
    null: Solution,
    solver: Solver = "auto",
    seed: int = 0,
    near: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> Iterator[Solution]:
    """`near` is a robust fit, from which a redescending loss starts."""
    anchor = None if problem.equation.loss.convex else near
    if isinstance(solver, Anneal):
        return solve_path_anneal(problem, penalty, lambdas, solver, seed)
    if solver == "mm":
        return solve_path_mm(problem, penalty, lambdas, anchor)
    return solve_path(problem, penalty, lambdas, null, tolerance, anchor)


def tolerance_of(solver: Solver, tolerance: float = TOLERANCE) -> float:
    return max(tolerance, MM_TOLERANCE) if solver == "mm" else tolerance
