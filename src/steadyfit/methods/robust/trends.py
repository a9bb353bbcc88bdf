"""How the errors' centre and size follow the fitted value, and how their size differs between levels."""

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.model.model import Model
from steadyfit.parts.scales import average
from steadyfit.support.arrays import Flags, Floats

_GROUP_SCALES = np.array((1.0, *constants.GROUP_SCALES))
_MOST_GROUPS = 200


def bend(errors: Floats, fitted: Floats, weights: Floats) -> Floats | float:
    """The errors' centre, broken at one deviation on each side of the mean fitted value, as far as that is evident."""
    features, line = np.maximum(np.array([fitted - 1, -fitted - 1]), 0), np.array([np.ones(len(fitted)), fitted])
    features -= (features * weights) @ line.T @ np.linalg.inv((line * weights) @ line.T + 1e-9 * np.eye(2)) @ line
    evidence = _evidence(features, errors, weights)
    if evidence <= constants.TREND_EVIDENCE:
        return 0.0
    slopes = np.linalg.solve((features * weights) @ features.T + np.eye(2), features @ (weights * errors))
    return (1 - constants.TREND_EVIDENCE / evidence) * slopes @ features


def size_trend(errors: Floats, fitted: Floats, weights: Floats, least: float) -> Floats:
    """The errors' relative size, log-linear in the fitted value on each side of its mean, as far as that is evident."""
    bounded, sizes = fitted.clip(-3, 3), np.abs(errors) + 0.1 * least
    features = np.array([bounded, np.abs(bounded)])
    features -= (features @ weights / weights.sum())[:, None]
    inverse, slopes = np.linalg.inv((features * weights) @ features.T + np.eye(2)), np.zeros(2)
    for count in range(4):
        excess = sizes / np.exp(slopes @ features)
        excess = excess / average(excess, weights) - 1
        pull = features @ (weights * excess)
        if count == 0:
            evidence = _evidence(features, excess, weights)
            if evidence <= constants.TREND_EVIDENCE:
                return np.ones(len(errors))
        slopes += (inverse @ pull).clip(-0.5, 0.5)
    return np.exp((1 - constants.TREND_EVIDENCE / evidence) * slopes @ features)


def _evidence(features: Floats, values: Floats, weights: Floats) -> float:
    """The score test of a slope, with a sandwich variance so that a few rows cannot carry it."""
    pull, noise = features @ (weights * values), (features * (weights * values**2)) @ features.T
    return float(pull @ np.linalg.solve(noise + (1e-9 * weights @ values**2 + 1e-300) * np.eye(len(pull)), pull))


def level_groups(model: Model, used: Flags) -> Flags:
    """Rows x groups: the rows at each level of the factors and flags among the `used` columns."""
    x = model.sample.x
    candidates = np.flatnonzero(used)[_on_ends(x[model.some_rows(200)][:, used]).all(axis=0)]
    columns = np.array([column for column in candidates[:_MOST_GROUPS] if _on_ends(x[:, column]).all()], dtype=int)
    values, terms = x[:, columns], model.design.layout.term[columns + 1]
    inside = values > (values.min(axis=0) + values.max(axis=0)) / 2
    references = [~inside[:, terms == term].any(axis=1) for term in np.unique(terms)]
    return np.column_stack((inside, *references))


def _on_ends(values: Floats) -> Flags:
    low, high = values.min(axis=0), values.max(axis=0)
    return np.minimum(values - low, high - values) <= constants.TIE * (high - low)


def group_scales(errors: Floats, groups: Flags, counts: Floats, weights: Floats, least: float) -> Floats | float:
    """A level's scale over the common one, where its errors are wide as a whole and not merely a few gross."""
    if not groups.size:
        return 1.0
    scale = average(np.abs(errors), counts * weights) * np.sqrt(np.pi / 2)
    squares = (errors / max(scale, least)) ** 2
    costs = np.minimum(np.log(_GROUP_SCALES) + 0.5 * squares[:, None] / _GROUP_SCALES**2, constants.OUTLIER_COST)
    gains = (costs[:, :1] - costs).T * counts
    own, sizes = gains @ groups, counts @ groups
    # What a larger scale gains in the other rows too is no trait of the group.
    elsewhere = np.maximum(gains.sum(axis=1, keepdims=True) - own, 0) / np.maximum(counts.sum() - sizes, 1)
    fit = own - sizes * elsewhere - constants.GROUP_EVIDENCE * (_GROUP_SCALES > 1)[:, None]
    posterior = np.exp(fit - fit.max(axis=0))
    return np.exp((groups * (np.log(_GROUP_SCALES) @ posterior / posterior.sum(axis=0))).max(axis=1))
