"""The speed benchmark's data: columns with correlation 0.5^|j-k|, of which ten or fifteen are active."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.interpolate import BSpline

from steadyfit.simulation.contaminations import ShiftedCovariates
from steadyfit.simulation.designs import Errors, NormalCovariates
from steadyfit.support.arrays import Floats, Ints

N_ACTIVE = 10
BASIS_SIZE = 6


@dataclass(frozen=True)
class Data:
    x: Floats  # Column-major.
    y: Floats
    beta: Floats  # For a varying model, the slopes before they are multiplied by their curves.
    subject: Ints | None = None
    index: Floats | None = None

    @property
    def columns(self) -> list[str]:
        return [f"x{number}" for number in range(1, len(self.beta) + 1)]

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.x, columns=self.columns, copy=False)
        for name, values in [("y", self.y), ("subject", self.subject), ("u", self.index)]:
            if values is not None:
                frame[name] = values
        return frame


def true_slopes(p: int) -> Floats:
    beta = np.zeros(p)
    beta[:: p // N_ACTIVE][:N_ACTIVE] = np.linspace(2, 1, N_ACTIVE) * (-1) ** np.arange(N_ACTIVE)
    return beta


def independent_rows(n: int, p: int, bad_leverage: float = 0) -> Data:
    """With t(3) errors."""
    rng = np.random.default_rng(0)
    x, beta = NormalCovariates().draw(rng, n, p), true_slopes(p)
    y = x @ beta + rng.standard_t(3, n)
    if bad_leverage:
        ShiftedCovariates(bad_leverage)(rng, x, y, np.arange(n))
    return Data(x, y, beta)


def repeated_visits(subjects: int, visits: int, p: int) -> Data:
    """With exchangeable normal errors."""
    rng = np.random.default_rng(0)
    x, beta = NormalCovariates().draw(rng, subjects * visits, p), true_slopes(p)
    y = x @ beta + Errors().draw(rng, subjects, visits).ravel()
    return Data(x, y, beta, subject=np.repeat(np.arange(subjects), visits))


def varying_slopes(n: int, p: int, seed: int = 0, noise: float = 1) -> Data:
    """Every second active slope is a smooth function of the index. With t(3) errors."""
    rng = np.random.default_rng(seed)
    x, beta = NormalCovariates().draw(rng, n, p), true_slopes(p)
    u = rng.random(n)
    if not noise:
        u = 0.01 + 0.98 * u  # Rows to judge predictions on stay inside the range that was fitted.
    curves = np.ones((n, N_ACTIVE))
    curves[:, ::2] = np.column_stack([np.sin(2 * np.pi * u), 2 * u, np.cos(np.pi * u), 6 * u * (1 - u), u**2])
    active = beta != 0
    y = (x[:, active] * curves) @ beta[active] + noise * rng.standard_t(3, n)
    return Data(x, y, beta, index=u)


def standardized(x: Floats) -> Floats:
    return np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))


def orthonormal_spline_groups(data: Data) -> Floats:
    """Each column times a cubic spline basis in the index, as a centred group with X'X / n = I."""
    knots = np.r_[[0.0] * 3, np.linspace(0, 1, BASIS_SIZE - 2), [1.0] * 3]
    basis = BSpline.design_matrix(data.index, knots, 3).toarray()
    groups = [np.linalg.qr(standardized(column[:, None] * basis))[0] for column in data.x.T]
    return np.asfortranarray(np.hstack(groups) * np.sqrt(len(basis)))


def orthonormal_groups(x: Floats, size: int) -> Floats:
    """Consecutive columns as centred groups with X'X / n = I."""
    if size == 1:
        return standardized(x)
    groups = [np.linalg.qr(group)[0] for group in np.hsplit(standardized(x), x.shape[1] // size)]
    return np.asfortranarray(np.hstack(groups) * np.sqrt(len(x)))


def everyday_slopes(p: int) -> Floats:
    """Fifteen are active, or of few columns half."""
    beta, count = np.zeros(p), min(15, (p + 1) // 2)
    beta[:: p // count][:count] = np.linspace(2, 1, count) * (-1) ** np.arange(count)
    return beta


def everyday_rows(
    n: int, p: int, family: str = "gaussian", correlation: float = 0.5, noise: float = 1, seed: int = 0
) -> Data:
    """With normal errors, or a binary or Poisson response. Columns have correlation `correlation ** |j - k|`."""
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((p, n))
    for previous, column in pairwise(columns):
        column[:] = correlation * previous + np.sqrt(1 - correlation**2) * column
    beta = everyday_slopes(p) * {"gaussian": 1, "binomial": 0.4, "poisson": 0.15}[family]
    eta = beta @ columns
    if family == "gaussian":
        return Data(columns.T, eta + noise * rng.standard_normal(n), beta)
    y = rng.random(n) < special.expit(eta) if family == "binomial" else rng.poisson(np.exp(eta))
    return Data(columns.T, y.astype(float), beta)


def sparse_rows(n: int, p: int, filled: float) -> tuple[sparse.csc_array, Floats]:
    rng = np.random.default_rng(0)
    places = rng.integers(n, size=round(filled * n * p)), rng.integers(p, size=round(filled * n * p))
    x = sparse.coo_array((rng.standard_normal(len(places[0])), places), shape=(n, p)).tocsc()
    return x, x @ everyday_slopes(p) + rng.standard_normal(n)


def few_varying_slopes(n: int, p: int, seed: int = 0, noise: float = 1) -> Data:
    """Two slopes follow the index. With t(3) errors."""
    rng = np.random.default_rng(seed)
    x, beta = NormalCovariates().draw(rng, n, p), everyday_slopes(p)
    u = rng.random(n) if noise else rng.uniform(0.01, 0.99, n)
    y = x @ beta + np.sin(2 * np.pi * u) * x[:, 0] + 2 * u * x[:, 1] + noise * rng.standard_t(3, n)
    return Data(x, y, beta, index=u)


def binary_visits(subjects: int, visits: int, p: int) -> Data:
    """A marginal logistic model, from a hidden AR(1) process."""
    rng = np.random.default_rng(0)
    x, beta = NormalCovariates().draw(rng, subjects * visits, p), 0.4 * everyday_slopes(p)
    hidden = NormalCovariates().draw(rng, subjects, visits).ravel()
    y = special.ndtr(hidden) < special.expit(x @ beta)
    return Data(x, y.astype(float), beta, subject=np.repeat(np.arange(subjects), visits))
