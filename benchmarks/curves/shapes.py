"""The simulated study: a curved intercept, and four correlated covariates of which the first has a varying effect."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from steadyfit.support.arrays import Floats

GRID = np.linspace(0.005, 0.995, 100)
COVARIATES = ["x1", "x2", "x3", "x4"]
LABELS = {"x1": "varying", "x2": "constant", "x3": "zero", "x4": "zero"}
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "straight": lambda u: 2 * u,
    "faint": lambda u: 1 + 0.25 * np.sin(2 * np.pi * u),
    "sine": lambda u: np.sin(2 * np.pi * u),
    "bump": lambda u: 2 * np.exp(-(((u - 0.4) / 0.06) ** 2) / 2),
    "step": lambda u: 1.5 * (u > 0.55),
    "decay": lambda u: 2.5 * np.exp(-6 * u),
    "fast wave": lambda u: np.sin(6 * np.pi * u),
    "parabola": lambda u: 6 * u * (1 - u),
    "hinge": lambda u: 4 * np.maximum(u - 0.5, 0),
    "chirp": lambda u: np.sin(4 * np.pi * u**2),
}


def coefficients(shape: str, u: Floats) -> Floats:
    """The intercept and the four covariates, by index values."""
    return np.array([1 + np.cos(np.pi * u), SHAPES[shape](u), np.ones_like(u), 0 * u, 0 * u])


def study(shape: str, n_rows: int, seed: int, spoiled: str | None = None) -> pd.DataFrame:
    """The error's SD is one. A tenth of the rows may have a wild "response", or a wrong covariate ("leverage")."""
    rng = np.random.default_rng([seed, n_rows, list(SHAPES).index(shape)])
    u, x = rng.uniform(size=n_rows), rng.normal(size=(n_rows, 4)) @ np.linalg.cholesky(0.3 + 0.7 * np.eye(4)).T
    intercept, *slopes = coefficients(shape, u)
    y = intercept + (x.T * slopes).sum(axis=0) + rng.normal(size=n_rows)
    bad = np.arange(n_rows // 10)
    if spoiled == "response":
        y[bad] += rng.uniform(8, 15, len(bad))
    elif spoiled == "leverage":
        x[bad, rng.integers(2, size=len(bad))] += rng.uniform(8, 12, len(bad))
    return pd.DataFrame(x, columns=COVARIATES).assign(u=u, y=y)
