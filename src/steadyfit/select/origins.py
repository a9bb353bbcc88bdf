"""At which values of the covariates the baseline curve is taken. Curve 0 is the baseline.

Curves are found with the baseline at the covariates' means, so that no label depends on a covariate's origin. But
there it holds a share of every effect's curve, and would have to be as rough as the roughest of them.
"""

from dataclasses import replace

import numpy as np

from steadyfit.design.smoothed import avoids_zero
from steadyfit.select.smoothness import CurveFit
from steadyfit.support.arrays import Floats

# Twice the log likelihood that each learned origin must gain, and how many deviations it may lie from the mean.
_ORIGIN_CHARGE, _FURTHEST = 4.0, 3.0
_SMOOTH_FUNCTIONS = 3


def at_zero(curves: CurveFit, x: Floats) -> CurveFit | None:
    """None if a varying covariate never comes near zero.

    The intercept is then an extrapolation, and holding it flat would force the baseline's trend into that curve.
    """
    shifts = {}
    for number, curve in enumerate(curves.curves):
        if number and curve.block.shares_baseline:
            if not avoids_zero(x[:, curve.covariates[1:] - 1]).any():
                shifts[number] = -curve.carriers[0]
            elif number in curves.inside:
                return None
    return _shifted(curves, shifts)


def where_smoothest(curves: CurveFit) -> CurveFit | None:
    """By regressing the baseline on the effects' curves, beside its smoothest functions. None if that gains little."""
    baseline = curves.curves[0]
    numbers = [j for j in curves.inside if j and curves.curves[j].block.shares_baseline and curves.is_clear(j)]
    if not numbers or not curves.is_clear(0):
        return None
    shapes = [curves.verdicts[j].coef.reshape(-1, curves.curves[j].size) for j in numbers]
    effects = np.vstack([np.pad(own, ((0, 0), (0, baseline.size - own.shape[1]))) for own in shapes])
    left, count, noise = (
        curves.without_others(0),
        len(effects),
        curves.dispersion * curves.excess[curves.parts[0]].mean(),
    )
    columns = np.vstack((effects, np.eye(baseline.size)[:_SMOOTH_FUNCTIONS]))
    gram = columns @ left[:-1, :-1] @ columns.T
    inverse = np.linalg.pinv(gram + np.diag(noise * (np.arange(len(gram)) < count)), hermitian=True)
    loadings = (inverse @ columns @ left[-1, :-1])[:count].clip(-_FURTHEST, _FURTHEST)
    if loadings @ np.linalg.lstsq(inverse[:count, :count], loadings)[0] < 2 * _ORIGIN_CHARGE * count * noise:
        return None
    parts = np.split(loadings * baseline.carriers[0, 0], np.cumsum([len(own) for own in shapes])[:-1])
    moved = _shifted(curves, dict(zip(numbers, parts, strict=True)))
    moved.update(0, -np.inf)
    return moved if moved.cost() + _ORIGIN_CHARGE * count < curves.cost() else None


def _shifted(curves: CurveFit, shifts: dict[int, Floats]) -> CurveFit:
    """With these constants added to some curves' carriers."""
    turn, moved = np.eye(len(curves.gram)), list(curves.curves)
    for number, shift in shifts.items():
        curve = moved[number]
        turn[: curve.size, curves.parts[number]] = np.kron(shift / moved[0].carriers[0, 0], np.eye(curve.size))
        moved[number] = replace(curve, carriers=np.vstack((curve.carriers[0] + shift, curve.carriers[1:])))
    return curves.with_columns(moved, turn.T @ curves.gram @ turn)
