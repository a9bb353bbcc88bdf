"""Whether the intercept varies in the data's own units. That is decided after the terms are chosen."""

from dataclasses import replace

import numpy as np

from steadyfit.parts.criteria import EBIC
from steadyfit.select.evidence import expected_slopes
from steadyfit.select.model import Model
from steadyfit.solve.path import solve_path, solve_unpenalized
from steadyfit.solve.problem import Groups, Solution
from steadyfit.support.arrays import Flags, Floats


def flat_baseline(model: Model, theta: Floats, lam: float) -> tuple[Floats, float] | None:
    """The fit whose intercept is constant in the data's own units, and its certificate, if the data allow it."""
    design, options, groups = model.design, model.options, model.design.groups
    directions = baseline_constraint(model, theta)
    if directions is None or options.penalty is None:
        return None
    support, baseline = groups.support(theta), design.group_varies & (design.group_term < 0)
    columns, own = groups.spread(support), groups.spread(baseline)
    others = columns & ~own

    equation, evidence = model.problem.equation, model.evidence
    state = equation.at(design.matrix @ theta)
    jacobian = equation.jacobian(state, design.matrix[:, columns], np.maximum(expected_slopes(equation, state), 1e-3))
    contrast = np.eye(len(theta))[own][:, columns]
    contrast[:, ~own[columns]] = -directions[own]
    gap = contrast @ theta[columns]
    variance = contrast @ np.linalg.lstsq(jacobian, contrast.T)[0]
    statistic = equation.n * gap @ np.linalg.lstsq(variance, gap)[0]
    limit = EBIC().charges(groups.sizes[baseline], evidence.n_rows, groups.n_penalized + 1)[0]
    limit *= evidence.dispersion * evidence.excess[baseline][0]
    if not options.tuned:
        limit = min(limit, equation.n * lam**2 * own.sum())
    if statistic >= limit:
        return None

    search, rest = model.search, support & ~baseline
    scale = search.column_scale[others]
    part = Groups.of_sizes(groups.sizes[rest], search.problem.groups.factors[rest])
    problem = replace(model.problem, matrix=np.asfortranarray(design.matrix @ (directions / scale)), groups=part)
    near = theta[others] * scale
    if options.refit:
        solution = solve_unpenalized(problem, None, near)
    else:
        (solution,) = solve_path(problem, options.penalty, np.array([lam]), Solution(np.inf, near, 0.0, state))
    return directions @ (solution.theta / scale), solution.kkt


def avoids_zero(x: Floats) -> Flags:
    """For each column, whether zero lies well outside its range."""
    low, high = x.min(axis=0), x.max(axis=0)
    return np.maximum(low, -high) > 0.1 * (high - low)


def baseline_constraint(model: Model, theta: Floats) -> Floats | None:
    """A basis of the coefficients, on `theta`'s groups, whose intercept does not vary in the data's units.

    None where the question is empty: when a varying covariate never comes near zero, the intercept is an
    extrapolation, and holding it flat would force the baseline's trend into that covariate's curve.
    """
    design, layout, groups = model.design, model.design.layout, model.design.groups
    baseline = design.group_varies & (design.group_term < 0)
    if design.basis_scaling is None or groups.sizes[baseline].sum() != layout.baseline_size:
        return None
    own = groups.spread(baseline)
    others = np.flatnonzero(groups.spread(groups.support(theta)) & ~own)
    slots = design.slots[others]
    x = model.sample.x[:, np.unique(layout.covariate[slots[layout.function[slots] > 0]]) - 1]
    if avoids_zero(x).any():
        return None
    directions = np.zeros((len(theta), len(others) + own.sum()))
    directions[np.r_[others, np.flatnonzero(own)], np.arange(directions.shape[1])] = 1.0
    variation = design.to_coef(directions)[layout.baseline]
    directions = directions[:, : len(others)]
    directions[own] = -np.linalg.solve(variation[:, len(others) :], variation[:, : len(others)])
    return directions
