"""Coefficient tables, curves and predictions, from a record alone."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from steadyfit.errors import FitWarning, InputError, choose, require_between
from steadyfit.inference.uncertainty import critical_value, simultaneous_value
from steadyfit.parts.links import Identity
from steadyfit.results.record import Record
from steadyfit.support.arrays import Floats

_GRID_POINTS = 100


def coefficient_table(record: Record, covariance: str, level: float) -> pd.DataFrame:
    corrected = choose("covariance", covariance, {"corrected": True, "sandwich": False})
    require_between("level", level, 0, 1)
    uncertainty, coef = record.uncertainty, record.coef
    error, df = np.full((2, len(coef)), np.nan)
    error[uncertainty.slots] = np.linalg.norm(uncertainty.root if corrected else uncertainty.plain_root, axis=1)
    df[uncertainty.slots] = uncertainty.df if corrected else np.inf
    if record.description.penalty is not None:
        error[1:][coef[1:] == 0] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = coef / error
    margin = critical_value(df, level) * error
    columns = {
        "estimate": coef,
        "std_error": error,
        "statistic": statistic,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        "ci_low": coef - margin,
        "ci_high": coef + margin,
    }
    return pd.DataFrame(columns, index=list(record.names))


def index_grid(record: Record, at: Any = None) -> Floats:
    """The index values for curves, as numbers: those given, or an even grid over the fitted range."""
    basis = record.layout.basis
    if basis is None:
        raise InputError("This model has no index, so it has no curves. Fit it with index=, or see table().")
    if at is None:
        return np.linspace(basis.low, basis.high, basis.size + 1 if basis.kind == "levels" else _GRID_POINTS)
    grid = record.encoding.index_to_numbers(at)
    _warn_outside(record, grid)
    return grid


def _warn_outside(record: Record, index: Floats) -> None:
    basis = record.layout.basis
    assert basis is not None
    slack = 1e-9 * (basis.high - basis.low)
    outside = int(((index < basis.low - slack) | (index > basis.high + slack)).sum())
    if outside:
        low, high = record.encoding.index_from_numbers(np.array([basis.low, basis.high]))
        message = (
            f"{outside} value(s) of {record.encoding.roles.index!r} are outside the fitted range, {low} to {high}. "
            "Each coefficient keeps its value at the nearer end."
        )
        warnings.warn(message, FitWarning, stacklevel=5)


def curve_table(record: Record, at: Any, level: float) -> pd.DataFrame:
    require_between("level", level, 0, 1)
    layout, uncertainty, grid = record.layout, record.uncertainty, index_grid(record, at)
    # The band is calibrated on the whole range, so it does not depend on where the user looks.
    whole, count = index_grid(record), len(grid)
    functions = layout.functions(np.r_[grid, whole])
    estimate = layout.curves(record.coef, grid)
    error, pointwise, joint = np.full((3, layout.n_covariates, count), np.nan)
    for covariate in range(layout.n_covariates):
        own = np.flatnonzero(layout.covariate == covariate)
        root, df = uncertainty.combine(own, functions[:, layout.function[own]])
        error[covariate] = np.linalg.norm(root[:count], axis=1)
        pointwise[covariate], joint[covariate] = (
            critical_value(df, level),
            simultaneous_value(root[count:], df, level),
        )
    values = {
        "estimate": estimate,
        "std_error": error,
        "ci_low": estimate - pointwise * error,
        "ci_high": estimate + pointwise * error,
        "band_low": estimate - joint * error,
        "band_high": estimate + joint * error,
    }
    return long_curves(record, grid, values)


def long_curves(record: Record, grid: Floats, values: dict[str, Floats]) -> pd.DataFrame:
    """One row for each covariate and index value, from arrays shaped covariates x grid."""
    count = record.layout.n_covariates
    labels = {
        "term": np.repeat(record.names[:count], len(grid)),
        "index": record.encoding.index_from_numbers(np.tile(grid, count)),
    }
    return pd.DataFrame(labels | {name: array.ravel() for name, array in values.items()})


def predictions(record: Record, data: Any, interval: Any, level: float, scale: str) -> Floats | pd.DataFrame:
    family = record.family
    to_scale = choose("scale", scale, {"response": family.link, "link": Identity()}).inverse
    rows = record.encoding.encode(data)
    indices = {}
    if rows.index is not None and record.layout.basis is not None:
        _warn_outside(record, rows.index)
        indices[str(record.encoding.roles.index)] = np.where(rows.complete, rows.index, record.layout.basis.low)
    eta = record.layout.predictor(rows.x, indices, record.coef) + (0.0 if rows.offset is None else rows.offset)
    eta[~rows.complete] = np.nan
    if interval is None or interval is False:
        return to_scale(eta)

    if isinstance(interval, float):
        interval, level = "confidence", interval
    require_between("level", level, 0, 1)
    new_row = interval is not True and choose("interval", interval, {"confidence": False, "prediction": True})
    if new_row and not (family.linear and record.description.models_centre):
        raise InputError('A prediction interval needs a Gaussian model of the centre. Use interval="confidence".')
    if new_row and not record.description.even_spread:
        message = (
            "The errors' size differs between rows, and prediction intervals use one scale for all: they are too "
            "narrow where the data are noisy. Fit two quantiles, such as Quantile(0.025) and Quantile(0.975), instead."
        )
        warnings.warn(message, FitWarning, stacklevel=3)
    slots = record.uncertainty.slots
    root, df = record.uncertainty.combine(slots, record.layout.expand(rows.x, indices, slots))
    margin = critical_value(df, level) * np.sqrt(np.vecdot(root, root) + new_row * record.scale**2)
    limits = {"estimate": to_scale(eta), "ci_low": to_scale(eta - margin), "ci_high": to_scale(eta + margin)}
    return pd.DataFrame(limits, index=data.index if isinstance(data, pd.DataFrame) else None)
