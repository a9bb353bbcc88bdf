"""Working sets so large that the Jacobian is stored with room to grow."""

import numpy as np
import pytest
from optimality import violation

import steadyfit as sf


@pytest.mark.parametrize("penalty", ["lasso", "scad"])
def test_a_path_with_over_a_hundred_active_columns_is_optimal(penalty):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200, 150))
    y = X[:, :25] @ rng.normal(size=25) * 0.3 + rng.normal(size=200)
    path = sf.path(X, y, loss="squared", penalty=penalty, scale=1.0, standardize=False)
    assert np.count_nonzero(path.coef[-1]) > 100
    for lam, intercept, coef in zip(path.lambdas, path.intercept, path.coef, strict=True):
        assert violation(X, y, intercept, coef, lam, "squared", penalty) <= 1e-6
