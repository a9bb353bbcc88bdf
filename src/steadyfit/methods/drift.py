"""Curves or memory: a slow drift along a series can be either, and whichever is fitted first absorbs the other."""

from typing import NamedTuple

import numpy as np

from steadyfit.select.working import axes_of, without
from steadyfit.support.arrays import Floats

# In deviance, for each column. It lies between AIC and BIC.
_COLUMN_CHARGE = 3.0
# The correlation is left out where it gains less than this.
_CORRELATION_CHARGE = 2.0
_ALPHAS = np.r_[np.linspace(0, 0.95, 20), 0.98]


class Account(NamedTuple):
    """How well some columns and an AR(1) correlation explain one series."""

    deviance: float  # Minus twice the log-likelihood.
    cost: float  # With the columns' charges.
    evidence: float  # Of the correlation: a squared z, by restricted likelihood.
    clumping: float  # How far large errors that come together inflate `evidence`. At least one.
    worth: float  # How many independent values would tell as much about a slow drift.


def account_for(values: Floats, columns: Floats) -> Account:
    """Neighbouring values are taken as one step apart."""
    axes = axes_of(columns)
    both, (count, width) = np.column_stack((axes, residuals := without(axes, values))), axes.shape
    if count < width + 3 or not residuals.any():
        return Account(np.inf, np.inf, 0.0, 1.0, count)
    lagged, alphas = both[1:].T @ both[:-1], _ALPHAS[:, None, None]
    grams = both.T @ both - alphas * (lagged + lagged.T) + alphas**2 * (both[1:-1].T @ both[1:-1])
    logs = 2 * np.log(np.linalg.cholesky(grams).diagonal(axis1=1, axis2=2))
    deviances = count * logs[:, -1] - np.log1p(-(_ALPHAS**2))
    restricted = deviances - width * logs[:, -1] + logs[:, :-1].sum(axis=1)
    alpha = _ALPHAS[restricted.argmin()]
    squares = (residuals[1:] - alpha * residuals[:-1]) ** 2
    clumping = max(np.mean(squares[1:] * squares[:-1]) / np.mean(squares) ** 2, 1.0)
    deviance = min(deviances[0], deviances.min() + _CORRELATION_CHARGE)
    evidence = restricted[0] - restricted.min()
    # A column gains more by chance as the residual degrees of freedom run out.
    cost = deviance + _COLUMN_CHARGE * width * count / (count - width)
    return Account(
        float(deviance), float(cost), float(evidence), float(clumping), float(count * (1 - alpha) / (1 + alpha))
    )
