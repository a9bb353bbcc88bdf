"""Whether the terms that a strict model omits look like noise."""

import numpy as np
from scipy import special

from steadyfit.select.search import Search
from steadyfit.select.spread import Noise, Spread
from steadyfit.select.swaps import refit_on
from steadyfit.select.working import axes_of, beyond, linearized, without
from steadyfit.solve.path import TOLERANCE, runs_away, solve_unpenalized
from steadyfit.solve.problem import Problem, Solution
from steadyfit.support.arrays import Flags, Floats

# Twice a log likelihood ratio. Noise passes the first about once in 200 tries.
_OMITTED_MATTER = 6.6
_NO_GAP = 2.5
# Few rows seldom give strong evidence, even of effects whose variance is this share of the noise's. Then less will do.
_MUCH_SIGNAL, _OMITTED_MAY_MATTER = 0.15, 2.0
_CHEAP_PRODUCTS = 2e8


def strict_refit(search: Search, theta: Floats) -> Solution:
    """A step's model without its penalty, in the search's units."""
    near = theta * search.column_scale
    return refit_on(search.problem, search.problem.groups.support(near), search.hierarchy, near)


def noise_of(search: Search, strict: Solution, free: Flags) -> Noise:
    """For the groups outside `free`. Their excess is its mean, or more where the large omitted scores have more."""
    pilot, groups = search.pilot, search.problem.groups
    squares = groups.total(search.problem.gradient(strict.state) ** 2) / search.information
    squares = squares * ~groups.support(strict.theta) + 1e-200
    dispersion = pilot.dispersion if pilot.equation.family.known_variance else None
    freedom = max(pilot.n_rows - float(groups.sizes @ free), 1.0)
    excess = max(squares.sum() / (squares / pilot.excess).sum(), pilot.excess[~free].mean())
    return Noise(freedom, dispersion, float(excess))


def omits_effects(search: Search, strict: Solution) -> bool:
    pilot, problem, groups = search.pilot, search.problem, search.problem.groups
    support, free = groups.support(strict.theta), groups.factors == 0
    if not np.isfinite(strict.kkt) or support.all():
        return False
    equation, residual = problem.equation, strict.state.residual
    if not equation.linear and groups.sizes @ free > 1:
        unpenalized = problem.restricted(free)
        if runs_away(unpenalized, solve_unpenalized(unpenalized, tolerance=1e-3 * TOLERANCE)):
            return False  # No shrinkage of the other terms would make this fit finite.
    if equation.family.known_variance and np.abs(residual[equation.precision.independent_weights > 0]).max() < 0.05:
        return True  # Every row is separated, which any number of other models would do as well.
    typical = np.sqrt(residual @ residual / equation.n) if equation.quadratic else np.median(np.abs(residual))
    if equation.linear and typical <= pilot.model.floor / pilot.scale:
        return False  # What is left is rounding error.
    working, given = linearized(problem, strict.theta), noise_of(search, strict, support)
    if working.matrix.size * min(working.matrix.shape) > _CHEAP_PRODUCTS and _quiet(working, support, given):
        return False
    working = working if working is problem else working.reduced(strict.theta)
    columns, y = beyond(working, support)
    omitted = Spread(columns * search.column_scale[groups.spread(~support)], y, given)
    costly = len(strict.theta) <= pilot.n_rows / 2 and omitted.signal > _MUCH_SIGNAL
    if omitted.evidence > (_OMITTED_MAY_MATTER if costly else _OMITTED_MATTER):
        return True
    if not (count := np.count_nonzero(support & ~free)):
        return False
    # One spread for all the terms, against one for the selected and the luck of having found just those.
    (columns, y), noise, penalized = beyond(working, free), noise_of(search, strict, free), groups.spread(~free)
    columns *= search.column_scale[penalized]
    luck = -2 * (np.log(groups.n_penalized + 1) + special.betaln(count + 1, groups.n_penalized - count + 1))
    sparse = Spread(columns[:, groups.spread(support)[penalized]], y, noise)
    return bool(sparse.score + luck - Spread(columns, y, noise).score > _NO_GAP)


def _quiet(working: Problem, support: Flags, noise: Noise) -> bool:
    """Whether the omitted scores' sum of squares is within two of its least possible standard errors of noise."""
    matrix, inside = working.matrix, working.groups.spread(support)
    axes = axes_of(matrix[:, inside])
    residual, explained = without(axes, working.equation.y), axes.T @ matrix
    energy = (np.vecdot(matrix.T, matrix.T) - np.vecdot(explained.T, explained.T))[~inside].sum()
    expected = energy * noise.excess * (noise.dispersion or residual @ residual / noise.freedom)
    return bool(np.sum((residual @ matrix) ** 2) < expected * (1 + 2 * np.sqrt(2 / np.count_nonzero(~inside))))
