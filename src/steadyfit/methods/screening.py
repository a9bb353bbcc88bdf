"""Fit a wide sparse matrix on a few of its columns, and add those that the fit's scores call for until none does."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from steadyfit.design.design import Design
from steadyfit.parts.criteria import EBIC, Information
from steadyfit.parts.scales import center_and_spread
from steadyfit.support.arrays import Flags, Floats

Result = TypeVar("Result")

# Up to this many values, or four for each stored one, every column is taken at once.
_FEW_VALUES = 1 << 21
_FIRST_GROUPS = 20
# A group is taken in well before it would enter, since other columns may still hide part of its effect.
_NEARLY = 0.8


def fits_whole(shape: tuple[int, ...], n_stored: int) -> bool:
    return shape[0] * shape[1] <= max(_FEW_VALUES, 4 * n_stored)


class NoiseLimits:
    """The gradients at which groups would be worth a criterion's charge."""

    def __init__(self, design: Design) -> None:
        self._groups = groups = design.groups
        self._spreads = np.sqrt(groups.total(design.sketch.squared_lengths) / groups.sizes / len(design.matrix))

    def limits(self, score: Floats, criterion: Information) -> Floats:
        charges = criterion.charges(self._groups.sizes, len(score), self._groups.n_penalized)
        return self._spreads * np.sqrt(charges * (score @ score)) / len(score)


def screened(
    design: Design,
    y: Floats,
    fit: Callable[[Flags], tuple[Result, Floats, Floats]],
    first: Flags | bool = False,
    enough_columns: float = np.inf,
) -> tuple[Result, Flags]:
    """The last result of `fit`, and the groups that it was given. They include the `first` and the unpenalized.

    With its result, `fit` returns each row's score, and for each group the gradient at which it would enter.
    """
    matrix, groups = design.matrix, design.groups
    taken, room = (groups.factors == 0) | first, _FIRST_GROUPS

    def urgency(score: Floats, limits: Floats) -> Floats:
        return groups.norms(score @ matrix / len(y)) / np.where(taken | (limits == 0), np.inf, limits)

    center, spread = center_and_spread(y[:, None])
    bounded = (y - center).clip(-5 * spread, 5 * spread)
    called = urgency(bounded, NoiseLimits(design).limits(bounded, EBIC()))
    while True:
        strongest = np.argsort(-called, kind="stable")[:room]
        taken[strongest[called[strongest] > 0]] = True
        result, score, limits = fit(taken)
        called, room = urgency(score, limits), 2 * int(taken.sum())
        if called.max() <= 1 or groups.sizes @ taken >= enough_columns:
            return result, taken
        called[called < _NEARLY] = 0.0
