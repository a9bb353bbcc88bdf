"""What a row's fellows in its subject say about its error."""

import numpy as np

from steadyfit.model.model import Model
from steadyfit.support.arrays import Floats


def clustering(model: Model, errors: Floats, weights: Floats) -> tuple[float, float]:
    """The errors' correlation within subjects, and how many rows then carry the evidence of one."""
    clusters = model.clusters
    if clusters.all_single:
        return 0.0, 1.0
    sizes, squares = clusters.total(weights), clusters.total(weights * errors**2)
    products = (clusters.total(weights * errors) ** 2 - squares).sum()
    correlation = float(np.clip(products / (squares @ np.maximum(sizes - 1, 0) + 1e-300), 0.0, 0.999))
    return correlation, 1 + max(sizes @ sizes / sizes.sum() - 1, 0) * correlation


def within_subjects(model: Model, errors: Floats, weights: Floats, correlation: float) -> tuple[Floats, Floats]:
    """Each error less its prediction from the subject's other rows, in the standard error of that.

    Also how far that is news: with the other rows all rejected, it only repeats the evidence against the subject.
    """
    clusters = model.clusters
    others = np.maximum(clusters.spread(clusters.total(weights * model.counts)) - weights, 0)
    total = clusters.spread(clusters.total(weights * model.counts * errors)) - weights * errors
    share = correlation / (1 + (others - 1) * correlation)
    news = np.where(clusters.spread(clusters.total(model.counts)) > 1, np.minimum(others, 1), 1.0)
    return (errors - share * total) / np.sqrt(1 - correlation * share * others), news
