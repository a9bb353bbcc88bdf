"""The jobs that solve one penalized objective along a shared grid of lambdas."""

from functools import partial

import numpy as np

import steadyfit as sf
from benchmarks.peers.skglm_path import SCAD_A, skglm_path
from benchmarks.peers.timing import timed
from benchmarks.speed.contest import Answer, Check, Peer, Row, Setup, Timed, contest, no_worse, timed_in_r
from benchmarks.speed.data import BASIS_SIZE, independent_rows, orthonormal_spline_groups, standardized, varying_slopes
from benchmarks.speed.objective import Problem
from steadyfit.support.arrays import Floats

TOL = 1e-6
NAMES = {"huber": "Huber", "squared": "Least-squares", "lad": "Exact LAD", "mcp": "MCP", "scad": "SCAD"}


def column_path(setup: Setup, loss: str, penalty: str, n: int, p: int, peer: str, target: float) -> list[Row]:
    data = independent_rows(n, p)
    problem = Problem(standardized(data.x), data.y, loss, penalty)
    job = f"{NAMES[loss]} {NAMES.get(penalty, penalty)} path, {n:,} x {p:,}"
    return _path_contest(setup, job, problem, peer, target)


def group_path(setup: Setup) -> list[Row]:
    data = varying_slopes(5_000, 50)
    problem = Problem(orthonormal_spline_groups(data), data.y, "squared", "scad", BASIS_SIZE)
    return _path_contest(setup, "Varying-coefficient group SCAD path, 5,000 x 50 x 6", problem, "grpreg", 3)


def _path_contest(setup: Setup, job: str, problem: Problem, peer: str, target: float) -> list[Row]:
    lambdas = problem.grid(50 if problem.loss == "lad" else 100)
    groups = np.arange(problem.x.shape[1]) // problem.group_size

    def ours() -> Answer:
        path = sf.path(
            problem.x,
            problem.y,
            loss=problem.loss,
            penalty=problem.penalty,
            lambdas=lambdas,
            groups=groups if problem.group_size > 1 else None,
            scale=1.0,
            standardize=False,
            tol=TOL,
        )
        return {"intercept": np.asarray(path.intercept), "coef": np.asarray(path.coef)}

    def theirs() -> Timed:
        if peer == "skglm":
            solve = partial(skglm_path, problem.x, problem.y, lambdas, problem.loss, problem.penalty, TOL)
            seconds, (intercept, coef) = timed(solve)
            return seconds, {"intercept": intercept, "coef": coef}
        extra = {"groups": groups + 1, "a": SCAD_A} if peer == "grpreg" else {}
        return timed_in_r(setup, peer, x=problem.x, y=problem.y, lambdas=lambdas, **extra)

    return contest(job, partial(timed, ours), [Peer(peer, theirs, target)], _checks(problem, lambdas))


def _checks(problem: Problem, lambdas: Floats) -> list[Check]:
    objectives = partial(problem.objectives, lambdas)
    if problem.loss == "lad":
        return [no_worse("mean objective", objectives, slack=1e-9)]
    kkt = no_worse("KKT", partial(problem.kkt, lambdas), floor=TOL)
    if problem.penalty == "lasso":
        return [kkt]
    # Two right solvers can reach different local minima, so these compare on the path's average.
    # At the largest lambda the empty model is on a knife edge, and rounding decides whether a solver leaves it.
    return [kkt, no_worse("mean objective", lambda path: objectives(path)[1:].mean(), slack=1e-3)]
