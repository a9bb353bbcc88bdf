"""Rows detached in the covariates. Being far out is no fault, so they are judged by what they do to the fit."""

from collections.abc import Callable

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.detachment import ramp
from steadyfit.methods.robust.errors import ErrorModel
from steadyfit.parts.scales import average
from steadyfit.solve.columns import Matrix, cross_products
from steadyfit.support.arrays import Flags, Floats

_MOST_BODIES = 30


def detached_bodies(errors: ErrorModel, used: Flags) -> list[Floats]:
    """Each row's membership of the rows detached in one `used` column, and of those detached in all at once."""
    counts, joint = errors.model.counts, errors.jointly_detached
    bodies = [1 - errors.attached_in(j, constants.BODY_CAUTION) for j in np.flatnonzero(errors.far_columns & used)]
    bodies = sorted((body for body in bodies if body.any()), key=lambda body: -(body @ counts))
    if len(bodies) > _MOST_BODIES:
        bodies[_MOST_BODIES:] = [np.max(bodies[_MOST_BODIES:], axis=0)]
    return [*bodies, joint] if joint.any() else bodies


def guard_against(
    bodies: list[Floats], errors: ErrorModel, matrix: Matrix, trust: Floats, fit: Callable[..., Floats]
) -> Floats:
    """Each row's weight from its covariates. `fit` gives the predictor of the fit under some row weights.

    A body is rejected if its responses are much better explained by ignoring its covariates than by fitting them.
    `matrix` has the columns in which a few rows may not outweigh the rest.
    """
    model, family, guard = errors.model, errors.family, np.ones(len(trust))
    rest = trust * (1 - np.max(bodies, axis=0))
    fitted, level, counts = fit(rest), fit(rest, blind=True), model.counts
    apart, blind = errors.surprise(fitted) ** 2, errors.surprise(level) ** 2

    def mean(squares: Floats, rows: Floats) -> float:
        return max(float(average(squares, rows * counts + 1e-300)), model.floor**2)

    def deviance(squares: Floats, rows: Floats, variance: float) -> float:
        variance = 1.0 if family.known_variance else variance
        return (rows @ counts) * (np.log(variance) + mean(squares, rows) / variance)

    typical = mean(apart, rest)
    unit = max(typical, family.known_variance)

    def says(rows: Floats) -> Floats:
        """By direction, these rows' information over the others'.

        At one common mean, since a row whose fitted mean is at a bound has its say in every smaller model.
        """
        own, others = (_information(errors, matrix, level, part) for part in (rows, rest))
        return np.linalg.eigvals(np.linalg.solve(others, own)).real

    def unrelated(body: Floats, eta: Floats) -> Floats:
        together = errors.surprise(eta) ** 2
        honest = deviance(together, rest, mean(together, rest)) + deviance(
            together, body, max(mean(together, body), typical)
        )
        wrong = deviance(apart, rest, typical) + deviance(blind, body, mean(blind, rest))
        misfit = mean(np.minimum(apart / unit, constants.GROSS[0] ** 2), body)
        evidence = ramp(honest - wrong, constants.BLIND) * ramp(misfit, constants.MISFIT)
        if body is errors.jointly_detached and errors.is_far_in_most(body):
            # Over many columns, small changes to all the slopes can absorb any such body. The other rows pay for it.
            cost = deviance(together, rest, mean(together, rest)) - deviance(apart, rest, typical)
            # An honest body costs them a chi-squared for each direction, times its share of the information there.
            shares = 1 - 1 / (1 + says(body).clip(0))
            excess = (cost - shares.sum()) / np.sqrt(2 * shares @ shares + 1e-300)
            evidence = max(evidence, ramp(excess, constants.CONFLICT) * ramp(misfit, constants.CONFLICT_MISFIT))
        return evidence

    for body in bodies:
        share = average(body, counts)
        weight = 1 - unrelated(body, fit(np.maximum(rest, body))) * (1 - ramp(share, constants.CLASS))
        if (minority := ramp(share, constants.MINORITY)) < 1 and (body * weight).any():
            weight *= max(minority, ramp(1 / max(says(body * weight).max(), 1.0), constants.FAIR_SAY))
        guard = np.minimum(guard, 1 - body * (1 - weight))
    return guard


def _information(errors: ErrorModel, matrix: Matrix, eta: Floats, rows: Floats) -> Floats:
    gains = errors.family.moments(eta + errors.model.offset)[2] ** 2 * errors.model.counts * rows
    information = cross_products(matrix, matrix, gains)
    return information + np.diag(1e-12 * information.diagonal() + 1e-9)
