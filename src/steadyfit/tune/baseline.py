"""Whether the intercept varies in the data's own units. That is decided after the terms are chosen."""

from dataclasses import replace

import numpy as np

from steadyfit.design.smoothed import avoids_zero
from steadyfit.model.model import Model
from steadyfit.parts.criteria import EBIC
from steadyfit.select.search import Search
from steadyfit.select.shrinkage import Shrinkage
from steadyfit.solve.path import solve_path, solve_unpenalized
from steadyfit.solve.problem import Groups, Solution
from steadyfit.support.arrays import Floats


def flat_baseline(
    search: Search, theta: Floats, lam: float, shrinkage: Shrinkage | None
) -> tuple[Floats, float] | None:
    """The fit whose intercept is constant in the data's own units, and its certificate, if the data allow it."""
    pilot, model = search.pilot, search.pilot.model
    design, options, groups = model.design, model.options, model.design.groups
    directions = baseline_constraint(model, theta)
    if directions is None or options.penalty is None:
        return None
    support, baseline = groups.support(theta), design.group_varies & (design.group_term < 0)
    columns, own = groups.spread(support), groups.spread(baseline)
    others = columns & ~own

    equation = pilot.equation
    state = equation.at(design.matrix @ theta)
    jacobian = equation.jacobian(state, design.matrix[:, columns], np.maximum(equation.expected_slopes(state), 1e-3))
    contrast = np.eye(len(theta))[own][:, columns]
    contrast[:, ~own[columns]] = -directions[own]
    gap = contrast @ theta[columns]
    variance = contrast @ np.linalg.lstsq(jacobian, contrast.T)[0]
    statistic = equation.n * gap @ np.linalg.lstsq(variance, gap)[0]
    limit = EBIC().charges(groups.sizes[baseline], pilot.n_rows, groups.n_penalized + 1)[0]
    limit *= pilot.dispersion * pilot.excess[baseline][0]
    if not options.tuned:
        limit = min(limit, equation.n * lam**2 * own.sum())
    if statistic >= limit:
        return None

    rest = support & ~baseline
    solved = shrinkage or search
    scale, factors = solved.column_scale[others], solved.problem.groups.factors * ~design.margins.brought(support)
    part = Groups.of_sizes(groups.sizes[rest], factors[rest])
    problem = replace(pilot.problem, matrix=np.asfortranarray(design.matrix @ (directions / scale)), groups=part)
    near = theta[others] * scale
    if options.refit and shrinkage is None:
        solution = solve_unpenalized(problem, None, near)
    else:
        penalty = options.penalty if shrinkage is None else shrinkage.penalty(lam)
        (solution,) = solve_path(problem, penalty, np.array([lam]), Solution(np.inf, near, 0.0, state))
    return directions @ (solution.theta / scale), solution.kkt


def baseline_constraint(model: Model, theta: Floats) -> Floats | None:
    """A basis of the coefficients, on `theta`'s groups, whose intercept does not vary in the data's units.

    None where the question is empty: when a varying covariate never comes near zero, the intercept is an
    extrapolation, and holding it flat would force the baseline's trend into that covariate's curve.
    """
    design, layout, groups = model.design, model.design.layout, model.design.groups
    own, basis = design.baseline, layout.basis
    if basis is None or basis.penalized or not design.grouped or own.sum() != basis.baseline_size:
        return None
    others = np.flatnonzero(groups.spread(groups.support(theta)) & ~own)
    slots = design.slots[others]
    x = model.sample.x[
        :, np.unique(layout.covariate[slots[(layout.function[slots] > 0) & ~layout.penalized[slots]]]) - 1
    ]
    if avoids_zero(x).any():
        return None
    directions = np.zeros((len(theta), len(others) + own.sum()))
    directions[np.r_[others, np.flatnonzero(own)], np.arange(directions.shape[1])] = 1.0
    variation = design.to_coef(directions)[layout.baseline]
    directions = directions[:, : len(others)]
    directions[own] = -np.linalg.solve(variation[:, len(others) :], variation[:, : len(others)])
    return directions
