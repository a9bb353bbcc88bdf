"""Where the iteration starts: the columns to judge by, and the rows that a high-breakdown fit of them accepts."""

from dataclasses import replace

import numpy as np

from steadyfit.methods.robust import constants
from steadyfit.methods.robust.errors import ErrorModel
from steadyfit.methods.robust.trimmed import central_rows, trimmed_fit
from steadyfit.model.distance import robust_distances
from steadyfit.model.model import Model
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.families import GAUSSIAN
from steadyfit.parts.losses import Huber, Squared
from steadyfit.parts.penalties import Lasso
from steadyfit.parts.scales import median, taper, trimmed_scale
from steadyfit.solve.path import null_solution, solve_path
from steadyfit.support.arrays import Flags, Floats

_START_ROWS = 2000
_SCREEN_ROWS = 3000
_MOST_COLUMNS = 120


def robust_start(errors: ErrorModel) -> tuple[Floats, Flags]:
    """Row weights, and the groups that were fitted.

    Outliers hide best among many columns. So a model of the few strongest comes first, and the rows that it
    rejects have no say in the larger one.
    """
    model = errors.model
    matrix, groups, n_rows = model.design.matrix, model.design.groups, round(model.counts.sum())
    width, judged = matrix.shape[1], ~errors.ties.largest
    room = _room(int(model.counts @ judged))
    core = central_rows(model.distances, min(width, room))
    if not errors.informative or np.count_nonzero(core & judged) < 6:
        return 1.0 * core, _screen(model, None, _room(n_rows // 2), core)
    y, floor = errors.linked, model.floor if errors.family.linear else 1e-7
    first_room = int(groups.sizes[groups.factors == 0].sum()) + max(constants.FEW_COLUMNS, int(groups.sizes.max()))
    for size in [first_room, room] if 1.5 * first_room < min(width, room) else [room]:
        support, squared = _screen(model, y, size, core & judged), model.distances.squared
        columns = groups.spread(support)
        if width > 2 * size and size == first_room:
            # Rows that are strange only in the few columns that matter are lost in a distance over all.
            close = robust_distances(matrix, np.flatnonzero(columns[: model.design.n_constants])[1:], model.some_rows)
            squared, core = close.squared, _if_enough(core & central_rows(close, size), core)
        theta, rows = np.zeros(width), model.some_rows(max(_START_ROWS, 10 * int(columns.sum())))
        inside = _if_enough(judged[rows] & core[rows], core[rows], 6 / len(core[rows]))
        theta[columns] = trimmed_fit(model.part(rows, columns), y[rows], inside, squared[rows], floor)
        eta, weights = matrix @ theta, 1.0 * core
        # The link's scale hides a large count's error, and the deviance's scale a small count's.
        for error in [y - eta] if errors.family.linear else [y - eta, errors.surprise(eta)]:
            sizes = np.abs(error) * judged
            sizes /= trimmed_scale(sizes[rows][inside], int(columns.sum()), floor)
            weights = np.minimum(weights, taper(sizes, *constants.GROSS))
        core = _if_enough(weights > 0, core)
    return weights, support


def _room(n_rows: int) -> int:
    return max(min(n_rows // constants.ROWS_A_COLUMN, _MOST_COLUMNS), min(8, n_rows // 3))


def _if_enough(fewer: Flags, rows: Flags, share: float = 0.5) -> Flags:
    return fewer if fewer.mean() >= share else rows


def _screen(model: Model, y: Floats | None, room: int, core: Flags) -> Flags:
    """The first groups to enter a lasso path, up to about `room` columns. With `y`, the loss is Huber's in it."""
    groups = model.design.groups
    if groups.starts[-1] <= room or not groups.factors.any():
        return np.ones(len(groups.factors), dtype=bool)
    weights = model.times_weights(np.where(core, 1.0, 1e-4 / np.maximum(model.distances.squared, 1.0)))
    weights = weights / model.counts  # The rows below recur by their counts.
    equation = model.equation(
        Squared(), precision=Precision(model.clusters, weights / np.average(weights, weights=model.counts))
    )
    if y is not None:
        counts = None if model.sample.counts is None else model.counts[core]
        y = y - median(y[core], counts)
        y = y / (0.5 * trimmed_scale(y[core], 1, 1e-7 * np.abs(y).mean() + 1e-300, counts))
        equation = replace(equation, y=y, loss=Huber(), family=GAUSSIAN, offset=0.0)
    problem, rows = model.problem(equation), model.some_rows(max(_SCREEN_ROWS, 10 * groups.starts[-1]))
    problem = problem if isinstance(rows, slice) else problem.on_rows(rows)
    null = null_solution(problem, Lasso(), tolerance=0.01)
    support, lambdas = groups.factors == 0, null.lam * 0.72 ** np.arange(1, 30 if y is not None else 12)
    for solution in solve_path(problem, Lasso(), lambdas, null, 1e-3 * null.lam):
        entered = groups.support(solution.theta)
        if groups.sizes[entered].sum() > room:
            by_size = np.argsort(-np.where(support, np.inf, groups.norms(solution.theta)), kind="stable")
            support[by_size[np.cumsum(groups.sizes[by_size]) <= room]] = True
            break
        support = entered
    return support
