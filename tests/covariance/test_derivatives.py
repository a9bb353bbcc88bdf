"""The restricted likelihoods' exact derivatives, against differences of their values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.random_slope import _Likelihood
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.scheduled import Toeplitz, Unstructured


@pytest.fixture
def residuals():
    """With missed visits, rows that are partly trusted, and sampling weights."""
    rng = np.random.default_rng(0)
    subject, time = np.divmod(np.flatnonzero(rng.random(60) < 0.9), 3)
    clusters, count = Clusters.of(len(time), subject, 1.0 * time), len(time)
    values, trust = rng.normal(size=count) + rng.normal(size=20)[subject], rng.uniform(-0.2, 2, count).clip(0, 1)
    sampling = rng.uniform(1, 2, clusters.count)
    return Residuals.of(clusters, values, trust, None, sampling, rng.normal(size=(count, 3))).projected()


def by_differences(value, point, step=1e-4):
    def slope(function):
        return lambda at: np.array([function(at + h) - function(at - h) for h in step * np.eye(len(at))]) / (2 * step)

    return slope(value)(point), slope(slope(value))(point)


def test_random_slope(residuals):
    likelihood, point = _Likelihood(residuals, residuals.clusters.time - 1), np.array([1.0, -0.4, 0.3])
    gradient, hessian = by_differences(lambda at: likelihood(at).deviance, point)
    assert_allclose(np.vstack(likelihood.derivatives(point, likelihood(point))), [gradient, *hessian], atol=1e-4)


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("structure", [Unstructured, Toeplitz])
def test_a_matrix_over_visits(residuals, structure, held):
    likelihood, places, matrix = structure._likelihood(residuals, held), structure._places(3), np.eye(3) + 0.7
    entries = np.zeros(places.max() + 1)
    entries[places] = matrix
    gradient, hessian = by_differences(lambda at: likelihood._at(at[places]).deviance, entries)
    point = likelihood._at(matrix)
    parts = likelihood._parts(point)
    derivatives = likelihood._derivatives(point, *parts)
    assert_allclose(derivatives.gradient, gradient, atol=1e-4)
    assert_allclose(likelihood._hessian(point, *parts, derivatives), hessian, atol=1e-4)
