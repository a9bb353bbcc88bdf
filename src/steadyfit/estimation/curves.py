"""Two decisions about curves that follow the selection: the spline's size, and whether the baseline varies."""

from dataclasses import replace

import numpy as np

from steadyfit.arrays import Floats, Ints
from steadyfit.columns.scaling import orthonormalize
from steadyfit.equation import State
from steadyfit.bases import Spline
from steadyfit.criteria import EBIC
from steadyfit.estimation.evidence import expected_slopes
from steadyfit.estimation.model import Model
from steadyfit.solvers.path import solve_path, solve_unpenalized
from steadyfit.solvers.problem import Groups, Problem, Solution

_GROWTH = 1.4
_LARGEST_DF = 30
# Between AIC and BIC: noise seldom buys a larger basis, and bands stay honest about real wiggles.
_CHARGE = 3.0


def better_spline_df(model: Model, theta: Floats) -> int | None:
    """A larger size that fits the selected curves better, if there is one.

    Sizes below the starting one are not tried: their bias would take the bands' coverage.
    """
    design, sample, evidence = model.design, model.sample, model.evidence
    assert sample.index is not None
    layout, equation = design.layout, model.problem.equation
    start = current = equation.at(design.matrix @ theta)
    support = design.groups.support(theta)
    slots = design.slots[design.groups.spread(support)]
    varying = np.union1d(0, layout.covariate[slots[layout.function[slots] > 0]])
    varying = np.flatnonzero(np.isin(design.slots, np.union1d(varying, _overlooked(model, start))))
    constants = np.union1d(varying, np.flatnonzero(np.isin(design.slots, slots[layout.function[slots] == 0])))
    charge = (
        _CHARGE
        * len(varying)
        * evidence.dispersion
        * evidence.excess[support & design.group_varies].max(initial=1)
    )
    most = min(_LARGEST_DF, len(np.unique(sample.index)), evidence.n_rows / (8 * len(varying)))
    df = layout.basis_size + 1
    scores: dict[int, float] = {}
    while df <= most and (len(scores) < 3 or min(scores, key=scores.__getitem__) in list(scores)[-2:]):
        functions = Spline(df).learn(sample.index, None)(sample.index)
        products = design.matrix.T[varying][:, None, :] * (functions / functions.std(axis=0)).T
        matrix = np.vstack((design.matrix.T[constants], *products)).T
        problem = Problem(matrix, Groups.of_sizes(np.array([matrix.shape[1]]), np.zeros(1)), equation)
        near = None if equation.quadratic else np.linalg.lstsq(matrix.T @ matrix, start.eta @ matrix)[0]
        state = solve_unpenalized(problem, None, near).state
        current = current if scores else state
        scores[df] = 2 * equation.n * equation.rise(current, state) + charge * df
        df = round(df * _GROWTH)
    best = min(scores, key=scores.__getitem__, default=None)
    return None if best == layout.basis_size + 1 else best


def _overlooked(model: Model, state: State) -> Ints:
    """Covariates whose scores show a curve too wiggly for the present basis to have caught."""
    design, index = model.design, model.sample.index
    assert index is not None
    functions = Spline(2 * design.layout.basis_size + 2).learn(index, None)(index)
    orthonormalize(functions, np.ones(len(index)))
    columns = np.flatnonzero(np.isin(design.slots, design.layout.varying))
    scores = design.matrix.T[columns] * state.score
    statistics = ((scores @ functions) ** 2).sum(axis=1) / np.maximum(np.vecdot(scores, scores), 1e-300)
    limit = EBIC().charges(np.array([functions.shape[1]]), len(index), len(columns))
    return design.slots[columns[statistics > limit]]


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
    jacobian = equation.jacobian(
        state, design.matrix[:, columns], np.maximum(expected_slopes(equation, state), 1e-3)
    )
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
    problem = replace(
        model.problem, matrix=np.asfortranarray(design.matrix @ (directions / scale)), groups=part
    )
    near = theta[others] * scale
    if options.refit:
        solution = solve_unpenalized(problem, None, near)
    else:
        (solution,) = solve_path(
            problem, options.penalty, np.array([lam]), Solution(np.inf, near, 0.0, state)
        )
    return directions @ (solution.theta / scale), solution.kkt


def baseline_constraint(model: Model, theta: Floats) -> Floats | None:
    """A basis of the coefficients, on `theta`'s groups, whose intercept does not vary in the data's units.

    None where the question is empty: when a varying covariate never comes near zero, the intercept is an
    extrapolation, and holding it flat would force the baseline's trend into that covariate's curve.
    """
    design, layout, groups = model.design, model.design.layout, model.design.groups
    baseline = design.group_varies & (design.group_term < 0)
    if design.basis_scaling is None or groups.sizes[baseline].sum() != layout.basis_size:
        return None
    own = groups.spread(baseline)
    others = np.flatnonzero(groups.spread(groups.support(theta)) & ~own)
    slots = design.slots[others]
    x = model.sample.x[:, np.unique(layout.covariate[slots[layout.function[slots] > 0]]) - 1]
    margin = 0.1 * np.ptp(x, axis=0)
    if ((x.min(axis=0) > margin) | (x.max(axis=0) < -margin)).any():
        return None
    directions = np.zeros((len(theta), len(others) + own.sum()))
    directions[np.r_[others, np.flatnonzero(own)], np.arange(directions.shape[1])] = 1.0
    variation = design.to_coef(directions)[layout.baseline]
    directions = directions[:, : len(others)]
    directions[own] = -np.linalg.solve(variation[:, len(others) :], variation[:, : len(others)])
    return directions
