"""Each working correlation's fast algebra against dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.random_slope import RandomSlope
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.structures import AR1, STRUCTURES, Correlation, Exchangeable, Toeplitz, Unstructured

SUBJECT = np.repeat(np.arange(5), [4, 1, 5, 2, 3])
VISIT = np.array([0, 1, 3, 4, 2, 0, 1, 2, 3, 4, 1, 4, 0, 2, 3])
LAG = np.abs(VISIT[:, None] - VISIT)
UNEVEN = VISIT**1.5
BANDED = toeplitz([1, 0.5, 0.1, -0.1, 0.2])
FREE = np.corrcoef(np.random.default_rng(0).normal(size=(5, 9)))
SPREADS = np.array([0.5, 1.0, 1.5, 3.0, 2.0])
SLOPES = RandomSlope(point=(1.0, -0.4, 0.6), noise=0.3, origin=2.0, step=3.0)
LINES = np.vander(UNEVEN, 2, increasing=True)
CASES = {
    "independence": (Correlation(), VISIT, 1.0 * (LAG == 0)),
    "exchangeable": (Exchangeable(alpha=0.6), VISIT, np.where(LAG, 0.6, 1)),
    "negative exchangeable": (Exchangeable(alpha=-0.2), VISIT, np.where(LAG, -0.2, 1)),
    "uneven ar1": (AR1(alpha=0.7, step=2.0), UNEVEN, 0.7 ** (np.abs(UNEVEN[:, None] - UNEVEN) / 2)),
    "negative ar1": (AR1(alpha=-0.5), VISIT, (-0.5) ** LAG),
    "toeplitz": (Toeplitz(matrix=BANDED), VISIT, BANDED[0][LAG]),
    "unstructured": (Unstructured(matrix=FREE), UNEVEN, FREE[np.ix_(VISIT, VISIT)]),
    "unstructured with variances": (
        Unstructured(matrix=FREE, variances=SPREADS**2),
        UNEVEN,
        (FREE * np.outer(SPREADS, SPREADS))[np.ix_(VISIT, VISIT)],
    ),
    "random slope": (SLOPES, UNEVEN, 0.3 * (LINES @ SLOPES.effects @ LINES.T + np.eye(len(VISIT)))),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("doubted", [False, True])
def test_solve_whiten_and_gram_match_dense_algebra(name, weighted, doubted):
    correlation, time, dense = CASES[name]
    rng, n = np.random.default_rng(1), len(time)
    weights = rng.uniform(0.2, 5, n) if weighted else np.ones(n)
    trust = np.resize([0.0, 1.0, 0.3, 0.8, 1.0, 0.0, 1e-3], n) if doubted else np.ones(n)
    seen = np.ix_(trust > 0, trust > 0)
    doubted_variance = np.full(n, 0.3) if name == "random slope" else dense.diagonal()
    covariance = (dense * (SUBJECT[:, None] == SUBJECT))[seen] + np.diag(
        doubted_variance[trust > 0] * (1 / trust[trust > 0] - 1)
    )
    inverse = np.zeros((n, n))
    inverse[seen] = np.linalg.inv(covariance)
    inverse *= np.sqrt(np.outer(weights, weights))

    clusters = Clusters.of(n, SUBJECT, 1.0 * time)
    precision = correlation.precision(clusters, weights if weighted else None, trust if doubted else None)
    white, values = precision.whiten(np.eye(n)), rng.normal(size=(n, 5))
    assert_allclose(white.T @ white, inverse, atol=1e-10)
    assert_allclose(precision.solve(values), inverse @ values, atol=1e-10)
    assert_allclose(precision.solve(values[:, 0]), inverse @ values[:, 0], atol=1e-10)
    assert_allclose(precision.solve(values[4:12], slice(4, 12)), (inverse @ values)[4:12], atol=1e-10)
    assert_allclose(precision.gram(values[:, :4], values[:, 4]), values.T @ inverse @ values, atol=1e-10)
    expected = (
        np.linalg.slogdet(covariance)[1]
        + (np.log(trust + (trust == 0)) - (1 - trust) * np.log(doubted_variance))[trust > 0].sum()
    )
    assert precision.log_determinants.sum() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("name", "matrix", "rho"),
    [
        ("exchangeable", 0.4 + 0.6 * np.eye(5), 0.4),
        ("ar1", toeplitz(0.7 ** np.arange(5)), 0.7),
        ("ar1", toeplitz((-0.5) ** np.arange(5)), -0.5),
        ("toeplitz", BANDED, BANDED[0, 1:]),
        ("unstructured", FREE, FREE),
    ],
)
def test_moments_find_the_truth_despite_missed_visits_and_rejected_rows(name, matrix, rho):
    rng, count = np.random.default_rng(2), 20_000
    residuals = 3 * rng.multivariate_normal(np.zeros(5), matrix, count).ravel()
    present, trust = rng.random(5 * count) < 0.7, 1.0 * (rng.random(5 * count) < 0.9)
    subject, time = np.divmod(np.flatnonzero(present), 5)
    clusters = Clusters.of(len(time), subject, 1.0 * time)
    fitted = STRUCTURES[name].by_moments(
        Residuals.of(clusters, np.where(trust, residuals, 50)[present], trust[present])
    )
    assert_allclose(fitted.rho, rho, atol=0.04)
    assert not fitted.held
