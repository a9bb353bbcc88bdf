"""Choose the size of the spline from the curves that the pilot selected."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from steadyfit.design.scaling import orthonormalize
from steadyfit.model.model import Model
from steadyfit.model.pilot import Pilot
from steadyfit.parts.bases import Spline, distinct_values
from steadyfit.parts.criteria import EBIC
from steadyfit.solve.equation import State
from steadyfit.solve.path import solve_unpenalized
from steadyfit.solve.problem import Groups, Problem
from steadyfit.support.arrays import Ints

_LARGEST_DF = 40
# For each coefficient, between AIC and BIC: noise seldom buys a larger basis, and real wiggles do.
_CHARGE = 3.0


def choose_spline(pilot: Pilot) -> Spline:
    """Sizes below the starting one are not tried: their bias would cost the bands their coverage."""
    model = pilot.model
    design, index, layout = model.design, model.sample.index, model.design.layout
    assert index is not None and layout.basis is not None
    equation, first = pilot.equation, layout.basis.size + 1
    if first < 4:
        return Spline(first)
    start, support = pilot.state, design.groups.support(pilot.near)
    slots = design.slots[design.groups.spread(support)]
    curved = np.union1d(layout.covariate[slots[layout.function[slots] > 0]], _overlooked(model, start, 2 * first))
    flat = design.matrix.T[np.isin(design.slots, np.union1d(layout.covariate[slots], curved))]
    curved = design.matrix.T[np.isin(design.slots, curved[curved > 0])]
    charge = _CHARGE * pilot.dispersion * pilot.excess[support & design.group_varies].max(initial=1)
    most = int(min(_LARGEST_DF, len(distinct_values(index)), pilot.n_rows / 10))

    @cache
    def score(spline: Spline) -> float:
        basis = spline.learn(index, None)
        functions = (values := basis(index).T) / values.std(axis=1, keepdims=True)
        matrix = np.vstack((flat, functions, *(curved[:, None, :] * functions[: basis.size]))).T
        problem = Problem(matrix, Groups.of_sizes(np.array([matrix.shape[1]]), np.zeros(1)), equation)
        near = None if equation.quadratic else np.linalg.lstsq(matrix.T @ matrix, start.eta @ matrix)[0]
        state = solve_unpenalized(problem, None, near).state
        return 2 * equation.n * equation.rise_in_stages(start, state) + charge * matrix.shape[1]

    def best(candidates: Iterable[Spline]) -> Spline:
        """Stops after three candidates in a row that bring nothing."""
        tried: list[Spline] = []
        for candidate in candidates:
            tried.append(candidate)
            if len(tried) - tried.index(min(tried, key=score)) > 3:
                break
        return min(tried, key=score)

    def with_baselines(df: int) -> list[Spline]:
        sizes = {3 + (df - 3) * min(parts, (most - 3) // (df - 3)) for parts in (2, 3, 5, 8, 12)}
        return [Spline(df), *(Spline(df, size) for size in sorted(sizes) if size > df)]

    chosen = best(with_baselines(first))
    larger = [df for df in (round(first * 1.35**step) for step in range(1, 7)) if df <= most / max(len(curved), 1)]
    if not (len(curved) and larger):
        return chosen
    # The baseline keeps its freedom meanwhile, so that its wiggles are not credited to the effects.
    df = best([chosen, *(Spline(df, max((chosen.baseline_df or 0) + (df - 3) // 2, df)) for df in larger)]).df
    # A curve known to be wiggly gets one size more than fits best, which leaves its bias below its error.
    return (
        chosen if df == first else best(with_baselines(next((size for size in larger if size > (df or 0)), larger[-1])))
    )


def _overlooked(model: Model, state: State, df: int) -> Ints:
    """Covariates whose scores show a curve too wiggly for the present basis to have caught."""
    design, index = model.design, model.sample.index
    assert index is not None
    functions = Spline(df).learn(index, None)(index)
    orthonormalize(functions, model.counts / model.counts.mean())
    columns = np.flatnonzero(np.isin(design.slots, design.layout.varying))
    scores = design.matrix.T[columns] * state.score
    statistics = ((scores @ functions) ** 2).sum(axis=1) / np.maximum(np.vecdot(scores, scores / model.counts), 1e-300)
    limit = EBIC().charges(np.array([functions.shape[1]]), model.sample.n_rows, len(columns))
    return design.slots[columns[statistics > limit]]
