"""Objectives and optimality conditions written from their definitions, without any of the package's code."""

import numpy as np
from scipy.optimize import linprog, lsq_linear

SCORES = {
    "squared": lambda r: r,
    "huber": lambda r: np.clip(r, -1.345, 1.345),
    "tukey": lambda r: np.where(np.abs(r) < 4.685, r * (1 - (r / 4.685) ** 2) ** 2, 0.0),
}
CORNERS = {"lad": (-1.0, 1.0), "quantile:0.8": (-0.2, 0.8), "quantile:0.1": (-0.9, 0.1)}
SLOPES = {
    "lasso": lambda t, level: level,
    "adaptive_lasso": lambda t, level: level,
    "elastic_net": lambda t, level: level * (0.5 + 0.5 * t),
    "scad": lambda t, level: level if t <= level else max(3.7 * level - t, 0) / 2.7,
    "mcp": lambda t, level: max(level - t / 3, 0),
    "hard": lambda t, level: 2 * max(level - t, 0),
}


def violation(X, y, intercept, coef, lam, loss, penalty, groups=None, factors=None, weights=None):
    """The largest distance of the loss's gradient from the penalty's subdifferential."""
    n, p = X.shape
    groups = np.arange(p) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(groups == g) for g in np.unique(groups)]
    factors = np.ones(len(members)) if factors is None else factors
    weights = np.ones(n) if weights is None else weights / weights.mean()
    residual = y - intercept - X @ coef
    columns = np.column_stack([X, np.ones(n)]) * (weights / n)[:, None]
    wanted, pinned, limits = np.zeros(p + 1), np.ones(p + 1, dtype=bool), []
    for group, factor in zip(members, factors, strict=True):
        size = np.linalg.norm(coef[group])
        slope = SLOPES[penalty](size, lam * factor * np.sqrt(len(group)))
        if size > 0:
            wanted[group] = slope * coef[group] / size
        else:
            pinned[group] = False
            limits.append((group, slope))
    if loss in SCORES:
        score = SCORES[loss](residual)
    else:
        # Rows fitted exactly may take any score between the corner's two slopes.
        score, free = np.where(residual < 0, *CORNERS[loss]), np.abs(residual) < 1e-8
        if free.any():
            rest = wanted - score[~free] @ columns[~free]
            found = lsq_linear(columns[free].T[pinned], rest[pinned], CORNERS[loss], method="bvls", tol=1e-15)
            score[free] = found.x
    gradient = score @ columns
    outside = [np.linalg.norm(gradient[group]) - limit for group, limit in limits]
    return max(np.abs(gradient - wanted)[pinned].max(), *outside, 0.0)


def check_objective(X, y, intercept, coef, lam, loss):
    low, high = CORNERS[loss]
    residual = y - intercept - X @ coef
    return np.maximum(low * residual, high * residual).mean() + lam * np.abs(coef).sum()


def highs_objective(X, y, lam, loss):
    """The least check loss plus lasso penalty, as a linear program."""
    (n, p), (low, high) = X.shape, CORNERS[loss]
    cost = np.r_[0, np.full(2 * p, lam), np.full(n, high / n), np.full(n, -low / n)]
    rows = np.hstack([np.ones((n, 1)), X, -X, np.eye(n), -np.eye(n)])
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return linprog(cost, A_eq=rows, b_eq=y, bounds=[(None, None)] + [(0, None)] * (len(cost) - 1), options=tight).fun
