"""Refit a selected model without penalty, and improve it by exchanging or dropping groups.

Among correlated columns a path keeps whichever came first, though a neighbour may serve better once the
other terms are in. It may also reach real effects only after it has taken in noise.
"""

from collections.abc import Callable

import numpy as np

from steadyfit.design.hierarchy import Hierarchy
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.select.scoring import InformationScorer
from steadyfit.solve.dense import pseudo_inverse
from steadyfit.solve.path import solve_unpenalized
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Flags, Floats

_MOST_SWAPS = 10
_MOST_LEAVERS = 12
_MOST_COLUMNS = 400


def refit_on(problem: Problem, support: Flags, hierarchy: Hierarchy, near: Floats) -> Solution:
    return solve_unpenalized(problem, hierarchy.closed(support), near)


def with_lower_terms(
    problem: Problem, margins: Hierarchy, model: Solution, solve: Callable[[Problem, float, Solution], Solution]
) -> Solution:
    """A penalized model, solved again with no penalty on any lower term that it lacked."""
    freed, groups = np.zeros(len(problem.groups.factors), dtype=bool), problem.groups
    while (missing := margins.brought(support := groups.support(model.theta)) & ~support & ~freed).any():
        freed |= missing
        model = solve(problem.with_factors(groups.factors * ~freed), model.lam, model._replace(lam=np.inf))
    return model


def improve_by_swaps(problem: Problem, model: Solution, hierarchy: Hierarchy, judge: InformationScorer) -> Solution:
    for _ in range(_MOST_SWAPS):
        support = _best_swap(problem, model, hierarchy, judge)
        if support is None:
            break
        before, rival = judge.score(model), refit_on(problem, support, hierarchy, model.theta)
        if not judge.score(rival) < before - 1e-6:
            break
        model = rival
    return model


def prune(problem: Problem, model: Solution, hierarchy: Hierarchy, judge: InformationScorer) -> Solution:
    """Drop groups, the least useful first, while the quadratic approximation says one is not worth its charge."""
    groups, equation = problem.groups, problem.equation
    support = groups.support(model.theta)
    members, part = np.flatnonzero(support), problem.restricted(support)
    if part.matrix.shape[1] > min(_MOST_COLUMNS, judge.pilot.n_rows / 2):
        return model
    slopes = np.maximum(equation.expected_slopes(model.state), 0)
    inverse = pseudo_inverse(equation.n * equation.jacobian(model.state, part.matrix, slopes))
    theta, unit, blocks = model.theta[groups.spread(support)], judge.dispersion(model), part.groups
    limits, free = unit * np.maximum(judge.charges[members], 1e-12), blocks.factors == 0
    batches = [] if blocks.all_single else [own for own in Clusters(blocks.starts).by_size() if own.shape[1] > 1]
    while True:
        gone = ~support[members]
        padding = blocks.spread(gone) + 1e-12 * inverse.diagonal() + 1e-300
        solved = theta / (inverse.diagonal() + padding)
        for batch in batches:
            block = inverse[batch[:, :, None], batch[:, None]] + padding[batch, None] * np.eye(batch.shape[1])
            solved[batch] = np.linalg.solve(block, theta[batch, None])[..., 0]
        worth = np.where(
            gone | free | hierarchy.brought(support)[members], np.inf, blocks.total(theta * solved) / limits
        )
        if not worth[weakest := worth.argmin()] < 1:
            return refit_on(problem, support, hierarchy, model.theta)
        support[members[weakest]], own = False, slice(*blocks.starts[weakest : weakest + 2])
        block = inverse[own, own] + np.diag(padding[own])
        theta = theta - inverse[:, own] @ solved[own]
        inverse -= inverse[:, own].dot(
            inverse[own] / block if block.size == 1 else np.linalg.solve(block, inverse[own])
        )


def _best_swap(problem: Problem, model: Solution, hierarchy: Hierarchy, judge: InformationScorer) -> Flags | None:
    """The exchange that the quadratic approximation at `model` favours, if it promises a gain."""
    groups, equation, state = problem.groups, problem.equation, model.state
    support = groups.support(model.theta)
    inside = np.flatnonzero(groups.spread(support))
    leavers = np.flatnonzero(support & (groups.factors > 0) & ~hierarchy.brought(support))
    if support.all() or not len(leavers) or len(inside) > min(_MOST_COLUMNS, judge.pilot.n_rows / 2):
        return None
    white = equation.precision.whiten(problem.matrix if state.gain is None else problem.matrix * state.gain[:, None])
    cross, theta = white.T[inside] @ white, model.theta[inside]
    inverse = pseudo_inverse(cross[:, inside])
    loadings, pull = inverse @ cross, state.score @ problem.matrix
    # Groups of one size are handled together: their columns, and the part of their Gram that the model leaves.
    batches = []
    for size in np.unique(groups.sizes[~support]):
        members = np.flatnonzero(~support & (groups.sizes == size))
        columns = groups.starts[members, None] + np.arange(size)
        own = np.vecdot(white.T, white.T)[columns, None] if size == 1 else (block := white.T[columns]) @ block.mT
        left = own - cross.T[columns] @ loadings.T[columns].mT + 1e-9 * own * np.eye(size) + 1e-200 * np.eye(size)
        batches.append((members, columns, left))

    unit = judge.dispersion(model) / max(
        float(np.average(equation.expected_slopes(state), weights=equation.counts)), 1e-6
    )
    leavers = leavers[np.argsort(groups.norms(model.theta)[leavers])[:_MOST_LEAVERS]]
    losses, gains = np.empty(len(leavers)), np.zeros((len(leavers), len(support)))
    for size in np.unique(groups.sizes[leavers]):
        own = np.flatnonzero(groups.sizes[leavers] == size)
        part = np.searchsorted(inside, groups.starts[leavers[own]])[:, None] + np.arange(size)
        block = inverse[part[:, :, None], part[:, None]]
        stiffness = np.linalg.pinv(block) if size > 1 else 1 / block
        # Leavers x columns x the leaver's columns.
        moved = loadings[part].mT
        freed, pulled = moved @ stiffness, (stiffness @ theta[part, None])
        pulls, losses[own] = pull + (moved @ pulled)[..., 0], np.vecdot(theta[part], pulled[..., 0]) / unit
        for members, columns, left in batches:
            scores = pulls[:, columns]
            if columns.shape[1] == 1:
                solved = scores / (left[:, 0] + np.vecdot(freed[:, columns], moved[:, columns]))
            else:
                solved = np.linalg.solve(left + freed[:, columns] @ moved[:, columns].mT, scores[..., None])[..., 0]
            gains[own[:, None], members] = np.vecdot(scores, solved) / unit
    changes = np.where(support, np.inf, judge.charges - gains)
    np.add.at(changes.T, hierarchy.upper, np.minimum(judge.charges - gains, 0).T[hierarchy.lower])
    totals = np.nan_to_num(changes.min(axis=1) + losses - judge.charges[leavers], nan=np.inf)
    if not totals[best := totals.argmin()] < 0:
        return None
    support[leavers[best]], support[changes[best].argmin()] = False, True
    return support
