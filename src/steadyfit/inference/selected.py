"""Errors and influence for the selected model, and tests that do not rest on the selection."""

import numpy as np

from steadyfit.inference.sandwich import Sandwich
from steadyfit.inference.uncertainty import Uncertainty
from steadyfit.model.pilot import Pilot
from steadyfit.solve.equation import State
from steadyfit.solve.path import TOLERANCE, solve_unpenalized
from steadyfit.support.arrays import Flags, Floats
from steadyfit.tune.baseline import avoids_zero, baseline_constraint
from steadyfit.tune.estimate import Estimate


def _sandwich(pilot: Pilot, state: State, directions: Floats, slope_share: float) -> Sandwich:
    """For the coefficients of `design.matrix @ directions`."""
    equation, used = pilot.equation, np.flatnonzero(directions.any(axis=1))
    # A trace of slope keeps the bread invertible when all of a rare level is in the loss's linear part.
    slopes = equation.expected_slopes(state) + (0.0 if equation.classical else 1e-6)
    mixing = None if len(used) == directions.shape[1] else directions[used].T

    def columns(rows: slice) -> Floats:
        chosen = pilot.model.design.matrix.T[used, rows]
        return (chosen if mixing is None else mixing @ chosen).T

    return Sandwich(equation, state, columns, slopes, slope_share, np.broadcast_to(pilot.elasticity, len(slopes)))


def _unit_directions(columns: Flags) -> Floats:
    directions = np.zeros((len(columns), columns.sum()))
    directions[np.flatnonzero(columns), np.arange(columns.sum())] = 1.0
    return directions


def assess(estimate: Estimate) -> tuple[Uncertainty, Floats]:
    """The coefficients' uncertainty, and each subject's Cook's distance."""
    pilot, model, theta = estimate.pilot, estimate.model, estimate.theta
    design, equation, clusters = model.design, pilot.equation, model.clusters
    support = design.groups.support(theta)
    # A curve's level is uncertain even where the penalty has set it to zero.
    levels = np.isin(design.group_term, design.group_term[support & design.group_varies]) & ~design.group_varies
    columns = design.groups.spread(support | (levels & model.options.grouped))
    directions = baseline_constraint(model, 1.0 * columns) if estimate.flat_baseline else None
    directions = _unit_directions(columns) if directions is None else directions
    state = equation.at(design.matrix @ theta)
    n_rows, width = pilot.n_rows, directions.shape[1]
    dispersion = equation.dispersion(state, n_rows, width)
    to_coef = design.to_coef(directions) * pilot.scale
    if estimate.flat_baseline:
        to_coef[design.layout.baseline] = 0.0
    slots = np.flatnonzero(to_coef.any(axis=1))
    if width >= n_rows or clusters.count < 2:
        return Uncertainty.unknown(slots), np.full(clusters.count, np.nan)
    sandwich = _sandwich(pilot, state, directions, pilot.slope_share)
    return Uncertainty.of(sandwich, slots, to_coef[slots], dispersion), sandwich.cooks_distances(dispersion)


def term_tests(estimate: Estimate) -> tuple[Floats, bool]:
    """For the intercept and each term: F, df and p for "zero", then for "constant". Also whether all converged.

    They come from the fit with every term in it. Where that has too many columns, each term in turn is added
    whole to the selected others, so its own selection still plays no part.
    """
    pilot, model, theta = estimate.pilot, estimate.model, estimate.theta
    design, groups = model.design, model.design.groups
    terms = np.arange(-1, len(model.sample.terms))
    results, converged = np.full((len(terms), 2, 3), np.nan), True
    if model.clusters.count < 2:
        return results.reshape(-1, 6), converged
    layout, means = design.layout, model.sample.x.mean(axis=0)
    distant = np.r_[False, avoids_zero(model.sample.x)]
    everything = design.matrix.shape[1] <= pilot.n_rows / 2 or groups.support(theta).all()
    for tested in [terms] if everything else terms[:, None]:
        support = groups.support(theta) | np.isin(design.group_term, tested)
        columns = groups.spread(support)
        if columns.sum() >= pilot.n_rows:
            continue
        solution = solve_unpenalized(pilot.problem, support, theta)
        converged &= solution.kkt <= TOLERANCE
        directions, slots = _unit_directions(columns), design.slots[columns]
        to_coef, hypotheses = design.to_coef(directions), {}
        if layout.basis is not None:
            # The baseline is tested where there are data: a covariate that never nears zero is put at its mean.
            for slot in slots[distant[layout.covariate[slots]]]:
                partner = 0 if layout.function[slot] == 0 else layout.baseline.start + layout.function[slot] - 1
                to_coef[partner] += means[layout.covariate[slot] - 1] * to_coef[slot]
        for term in tested:
            own = slots[layout.term[slots] == term]
            for kind, wanted in enumerate((own, own[layout.function[own] > 0])):
                if len(wanted):
                    hypotheses[term + 1, kind] = wanted
        if not hypotheses:
            continue
        # The weights adapted to the pilot's own coefficients, and add variance to those alone.
        adapted, share = design.slots[groups.spread(pilot.support)], pilot.slope_share
        shares = np.array([share if np.isin(own, adapted).any() else 1.0 for own in hypotheses.values()])
        sandwich = _sandwich(pilot, solution.state, directions, 1.0)
        contrasts = [to_coef[own] for own in hypotheses.values()]
        results[tuple(np.transpose(list(hypotheses)))] = sandwich.wald(contrasts, solution.theta[columns], shares)
    return results.reshape(-1, 6), converged
