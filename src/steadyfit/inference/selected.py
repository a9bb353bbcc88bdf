"""Errors and influence for the selected model, and tests that do not rest on the selection."""

import numpy as np

from steadyfit.arrays import Flags, Floats
from steadyfit.equation import State
from steadyfit.estimation.baseline import baseline_constraint
from steadyfit.estimation.estimate import Estimate
from steadyfit.estimation.evidence import dispersion_of, expected_slopes
from steadyfit.estimation.model import Model
from steadyfit.inference.sandwich import Sandwich
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.solvers.path import TOLERANCE, solve_unpenalized


def _sandwich(model: Model, state: State, matrix: Floats, slope_share: float) -> Sandwich:
    equation = model.problem.equation
    # A trace of slope keeps a rare level whose rows are all in the loss's linear part from making it singular.
    slopes = expected_slopes(equation, state)
    slopes = slopes if equation.classical else slopes + 1e-6
    return Sandwich(equation, state, matrix, slopes, slope_share)


def _unit_directions(columns: Flags) -> Floats:
    directions = np.zeros((len(columns), columns.sum()))
    directions[np.flatnonzero(columns), np.arange(columns.sum())] = 1.0
    return directions


def assess(estimate: Estimate) -> tuple[Uncertainty, Floats]:
    """The coefficients' uncertainty, and each subject's Cook's distance."""
    model, theta = estimate.model, estimate.theta
    design, equation, clusters = model.design, model.problem.equation, model.setting.clusters
    support = design.groups.support(theta)
    # A curve's level is uncertain even where the penalty has set it to zero.
    levels = (
        np.isin(design.group_term, design.group_term[support & design.group_varies]) & ~design.group_varies
    )
    columns = design.groups.spread(support | (levels & model.options.grouped))
    directions = baseline_constraint(model, 1.0 * columns) if estimate.flat_baseline else None
    if directions is None:
        directions, matrix = (
            _unit_directions(columns),
            design.matrix if columns.all() else design.matrix[:, columns],
        )
    else:
        matrix = np.asfortranarray(design.matrix @ directions)
    state = equation.at(design.matrix @ theta)
    n_rows, width = model.pilot.n_rows, matrix.shape[1]
    dispersion = dispersion_of(equation, state, n_rows, width)
    to_coef = design.to_coef(directions) * model.pilot.nuisance.scale
    if estimate.flat_baseline:
        to_coef[design.layout.baseline] = 0.0
    slots = np.flatnonzero(to_coef.any(axis=1))
    if width >= n_rows or clusters.count < 2:
        return Uncertainty.unknown(slots), np.full(clusters.count, np.nan)
    sandwich = _sandwich(model, state, matrix, model.pilot.nuisance.slope_share)
    return Uncertainty.of(sandwich, slots, to_coef[slots], dispersion), sandwich.cooks_distances(dispersion)


def term_tests(model: Model, theta: Floats) -> tuple[Floats, bool]:
    """For the intercept and each term: F, df and p for "zero", then for "constant". Also whether all converged.

    They come from the fit with every term in it. Where that has too many columns, each term in turn is added
    whole to the selected others, so its own selection still plays no part.
    """
    design, groups = model.design, model.design.groups
    terms = np.arange(-1, len(model.sample.terms))
    results, converged = np.full((len(terms), 6), np.nan), True
    if model.setting.clusters.count < 2:
        return results, converged
    in_pilot = design.slots[groups.spread(model.pilot.support)]
    everything = design.matrix.shape[1] <= model.pilot.n_rows / 2 or groups.support(theta).all()
    for tested in [terms] if everything else terms[:, None]:
        support = groups.support(theta) | np.isin(design.group_term, tested)
        columns = groups.spread(support)
        if columns.sum() >= model.pilot.n_rows:
            continue
        solution = solve_unpenalized(model.problem, support, theta)
        converged &= solution.kkt <= TOLERANCE
        sandwich = _sandwich(model, solution.state, design.matrix[:, columns], 1.0)
        to_coef, slots = design.to_coef(_unit_directions(columns)), design.slots[columns]
        for term in tested:
            own = slots[design.term_of_slot[slots] == term]
            for start, wanted in ((0, own), (3, own[design.layout.function[own] > 0])):
                if len(wanted):
                    # The weights adapted to the pilot's own coefficients, and add variance to those alone.
                    share = model.pilot.nuisance.slope_share if np.isin(wanted, in_pilot).any() else 1.0
                    results[term + 1, start : start + 3] = sandwich.wald(to_coef[wanted], share * solution.theta[columns])
    return results, converged
