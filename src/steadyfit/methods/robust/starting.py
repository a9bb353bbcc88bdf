"""The default estimator's first step: a fit that outliers cannot move, and the weights of leverage rows."""

import numpy as np

from steadyfit.methods.robust import trust as rules
from steadyfit.methods.robust.start import central_rows, trimmed_fit
from steadyfit.model.distance import chi2_quantile, robust_distances
from steadyfit.model.model import Model
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.losses import Huber
from steadyfit.parts.penalties import Lasso
from steadyfit.parts.scales import median, taper, trimmed_scale
from steadyfit.solve.path import null_solution, solve_path, solve_unpenalized
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Flags, Floats

_FEW_COLUMNS = 7
_START_ROWS = 2000
_SCREEN_ROWS = 3000
_MOST_START_COLUMNS = 120


def robust_start(model: Model) -> tuple[Floats, Flags, Flags]:
    """Coefficients in the response's units, the groups that they use, and the rows that they rest on.

    Outliers hide best among many columns. So a model of the few strongest comes first, and the rows that it
    rejects have no say in the larger one.
    """
    (n_rows, width), groups, linear = model.design.matrix.shape, model.design.groups, model.options.family.linear
    room = max(min(n_rows // (5 if linear else 10), _MOST_START_COLUMNS), min(8, n_rows // 3))
    first_room = int(groups.sizes[groups.factors == 0].sum()) + max(_FEW_COLUMNS, int(groups.sizes.max()))
    core = central_rows(model.distances, min(width, room))
    for size in [first_room, room] if linear and 1.5 * first_room < min(width, room) else [room]:
        support, squared = np.ones(len(groups.factors), dtype=bool), model.distances.squared
        if width > size and groups.factors.any():
            support = _screen(model, size, core)
        if not linear:
            return solve_unpenalized(_central_problem(model, 1.0, core), support, tolerance=1e-4).theta, support, core
        columns = groups.spread(support)
        if width > 2 * size and size == first_room:
            # Rows that are strange only in the few columns that matter are lost in a distance over all.
            close = robust_distances(
                model.design.matrix, np.flatnonzero(columns[: model.design.n_constants])[1:], model.some_rows
            )
            squared, core = close.squared, _if_enough(core & close.within(0.995) & ~close.extreme(), core)
        theta, rows = np.zeros(width), model.some_rows(max(_START_ROWS, 10 * int(columns.sum())))
        matrix = model.part(rows, columns)
        theta[columns] = trimmed_fit(matrix, model.y[rows], core[rows], squared[rows], model.floor)
        if size < room:
            sizes = np.abs(model.y - model.design.matrix @ theta)
            core = _if_enough(core & (sizes < rules.NONE * trimmed_scale(sizes[core], size, model.floor)), core)
    return theta, support, core


def _if_enough(fewer: Flags, rows: Flags) -> Flags:
    return fewer if fewer.mean() >= 0.5 else rows


def _central_problem(model: Model, scale: float, core: Flags) -> Problem:
    """Huber's loss on the central rows, where its influence is bounded."""
    return _huber_problem(model, scale, np.where(core, 1.0, 1e-4 / np.maximum(model.distances.squared, 1.0)))


def _huber_problem(model: Model, scale: float, weights: Floats) -> Problem:
    problem = model.problem(model.equation(Huber(), scale, Precision(model.clusters, model.times_weights(weights))))
    rows = model.some_rows(max(_SCREEN_ROWS, 10 * model.design.matrix.shape[1]))
    return problem if isinstance(rows, slice) else problem.on_rows(rows)


def _screen(model: Model, room: int, core: Flags) -> Flags:
    """The first groups to enter a Huber lasso path, up to about `room` columns."""
    groups, scale = model.design.groups, 1.0
    if model.options.family.linear:
        scale = 0.5 * trimmed_scale(model.y - median(model.y), 1, model.floor)
    problem = _central_problem(model, scale, core)
    null = null_solution(problem, Lasso(), tolerance=0.01)
    support, lambdas = groups.factors == 0, null.lam * 0.72 ** np.arange(1, 30)
    for solution in solve_path(problem, Lasso(), lambdas, null, 1e-3 * null.lam):
        entered = groups.support(solution.theta)
        if groups.sizes[entered].sum() > room:
            by_size = np.argsort(-np.where(support, np.inf, groups.norms(solution.theta)), kind="stable")
            support[by_size[np.cumsum(groups.sizes[by_size]) <= room]] = True
            break
        support = entered
    return support


def leverage_guard(model: Model, theta: Floats, support: Flags, core: Flags) -> Floats:
    """The default's leverage weights, given the start.

    A binary or count residual says little about its own row, so the rows outside the core are also judged as
    one body. If they pull the fit further than chance allows, rows far out along that pull are dropped. The
    weights depend on a row's covariates alone, and so bias nothing.
    """
    distances = model.distances
    if model.options.family.linear:
        return distances.mild()
    mild = distances.mild() ** (6 if model.options.family.labelled else 2)
    columns = model.design.groups.spread(support)
    # A rare level's coefficient can swing on one row too, but that is no leverage in the covariates.
    continuous = np.isin(model.sources[columns], distances.columns)
    if core.all() or not continuous.any():
        return mild
    inner, whole = (_huber_problem(model, 1.0, weights).restricted(support) for weights in (1.0 * core, mild))
    pulled = solve_unpenalized(whole, None, theta[columns], 1e-4)
    slopes = np.maximum(whole.equation.slopes(pulled.state), 1e-3)
    covariances = [np.linalg.pinv(part.equation.jacobian(pulled.state, part.matrix, slopes)) for part in (inner, whole)]
    pull, n = (pulled.theta - theta[columns])[continuous], whole.equation.n
    # Hausman's test. The extra tenth ignores a pull that is sure but too small to matter.
    statistic = n * pull @ np.linalg.lstsq((1.1 * covariances[0] - covariances[1])[continuous][:, continuous], pull)[0]
    if statistic < chi2_quantile(len(pull), 0.95) * whole.equation.dispersion(pulled.state, n, len(continuous)):
        return mild
    moves = model.design.matrix[:, np.flatnonzero(columns)[continuous]] @ pull
    moves = moves - median(moves[core])
    # Each side has its own yardstick, so that a skewed covariate keeps most of its long tail.
    low, high = np.quantile(moves[core], (0.15, 0.85))
    sizes = np.abs(moves) / np.maximum(np.where(moves > 0, high, -low) / 1.036, 1e-12)
    if distances.shape[2].any():
        sizes = np.minimum(sizes, 1 + np.log(np.maximum(sizes, 1.0)))
    return mild * taper(sizes, 1.75, 3.0) * ~(distances.far | distances.extreme())
