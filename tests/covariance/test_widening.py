"""The allowance for an estimated covariance, against the closed form of the growth-curve model."""

import numpy as np
import pytest

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.scheduled import Unstructured


def test_the_widened_model_variance_of_a_common_mean_is_its_true_variance():
    subjects, visits, rng = 30, 8, np.random.default_rng(0)
    subject, time = np.divmod(np.arange(subjects * visits), visits)
    clusters, ones, variances = Clusters.of(len(time), subject, 1.0 * time), np.ones((len(time), 1)), []
    for _ in range(150):
        residuals = Residuals.of(clusters, rng.normal(size=len(time)), columns=ones).projected()
        fitted = Unstructured.by_likelihood(residuals)
        variances.append(fitted.widening(residuals).item() ** 2 / fitted.profile(residuals).gram[0, 0])
    # The column has length one, so a known covariance would give a variance of one. Unwidened, this is about 0.76.
    assert np.mean(variances) == pytest.approx((subjects - 2) / (subjects - visits - 1), rel=0.1)
