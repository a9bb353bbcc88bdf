"""A warm-started path from skglm, straight from its solver, which spares the estimators' checks."""

import warnings

import numpy as np

from benchmarks.peers.r_bridge import MissingPeer
from steadyfit.support.arrays import Floats

HUBER_C = 1.345
MCP_GAMMA = 3.0
SCAD_A = 3.7


def skglm_path(x: Floats, y: Floats, lambdas: Floats, loss: str, penalty: str, tol: float) -> tuple[Floats, Floats]:
    """Intercepts and coefficients (lambdas x columns), for an error scale of 1."""
    try:
        from skglm import datafits, penalties
        from skglm.solvers import AndersonCD
    except ImportError as error:
        raise MissingPeer("skglm is not installed") from error

    datafit = datafits.Huber(HUBER_C) if loss == "huber" else datafits.Quadratic()
    regularizer = {
        "lasso": penalties.L1(1.0),
        "mcp": penalties.MCPenalty(1.0, MCP_GAMMA),
        "scad": penalties.SCAD(1.0, SCAD_A),
    }[penalty]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _, solutions, _ = AndersonCD(tol=tol).path(x, y, datafit, regularizer, lambdas)
    return solutions[-1], np.ascontiguousarray(solutions[:-1].T)
