"""The default estimator's two steps: a start that outliers cannot move, and weights from a fit's residuals."""

import numpy as np

from steadyfit.arrays import Flags, Floats
from steadyfit.columns.scaling import standardize
from steadyfit.estimation.setting import Nuisance, Setting
from steadyfit.losses import Huber, Squared
from steadyfit.penalties import Lasso
from steadyfit.robust import trust as rules
from steadyfit.robust.distance import robust_distances, thinned
from steadyfit.robust.scale import median, trimmed_scale
from steadyfit.robust.start import central_rows, held_out_residuals, trimmed_fit
from steadyfit.solvers.path import null_solution, solve_path, solve_unpenalized
from steadyfit.solvers.problem import Problem

_FEW_COLUMNS = 7
_SCALE_ROWS = 3000
_MOST_START_COLUMNS = 120


def robust_start(setting: Setting) -> tuple[Floats, Flags, Flags]:
    """Coefficients in the response's units, the groups that they use, and the rows that they rest on.

    Outliers hide best among many columns. So a model of the few strongest comes first, and the rows that it
    rejects have no say in the larger one.
    """
    (n_rows, width), groups, linear = setting.matrix.shape, setting.groups, setting.family.linear
    room = max(min(n_rows // (5 if linear else 10), _MOST_START_COLUMNS), min(8, n_rows // 3))
    first_room = int(groups.sizes[groups.factors == 0].sum()) + max(_FEW_COLUMNS, int(groups.sizes.max()))
    core = central_rows(setting.distances, min(width, room))
    for size in [first_room, room] if linear and 1.5 * first_room < min(width, room) else [room]:
        support, squared = np.ones(len(groups.factors), dtype=bool), setting.distances.squared
        if width > size and groups.factors.any():
            support = _screen(setting, size, core)
        if not linear:
            return solve_unpenalized(_central_problem(setting, 1.0, core), support, tolerance=1e-4).theta, support, core
        columns = groups.spread(support)
        if width > 2 * size and size == first_room:
            # Rows that are strange only in the few columns that matter are lost in a distance over all.
            close = robust_distances(setting.matrix, np.flatnonzero(columns[: setting.n_covariates])[1:], setting.row_key)
            squared, core = close.squared, _if_enough(core & close.within(0.995) & ~close.extreme(), core)
        theta, matrix = np.zeros(width), setting.matrix if support.all() else setting.matrix[:, columns]
        theta[columns] = trimmed_fit(matrix, setting.y, core, squared, setting.floor)
        if size < room:
            sizes = np.abs(setting.y - matrix @ theta[columns])
            core = _if_enough(core & (sizes < rules.NONE * trimmed_scale(sizes[core], size, setting.floor)), core)
    return theta, support, core


def _if_enough(fewer: Flags, rows: Flags) -> Flags:
    return fewer if fewer.mean() >= 0.5 else rows


def _central_problem(setting: Setting, scale: float, core: Flags) -> Problem:
    """Huber's loss on the central rows, where its influence is bounded."""
    weights = np.where(core, 1.0, 1e-4 / np.maximum(setting.distances.squared, 1.0))
    problem = setting.problem(setting.independent(Huber(), scale, setting.times_weights(weights)))
    rows = thinned(setting.row_key, max(_SCALE_ROWS, 10 * setting.matrix.shape[1]))
    return problem if isinstance(rows, slice) else problem.on_rows(rows)


def _screen(setting: Setting, room: int, core: Flags) -> Flags:
    """The first groups to enter a Huber lasso path, up to about `room` columns."""
    groups, scale = setting.groups, 1.0
    if setting.family.linear:
        scale = 0.5 * trimmed_scale(setting.y - median(setting.y), 1, setting.floor)
    problem = _central_problem(setting, scale, core)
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


def reweigh(setting: Setting, theta: Floats, support: Flags, leverage: bool, core: Flags | None) -> Nuisance:
    """The equation's weights, scale and correlation, from the fit `theta`. A start passes its `core` rows."""
    eta, n_fitted = setting.matrix @ theta, int(setting.groups.sizes[support].sum())
    family, clusters = setting.family, setting.clusters
    weights, scale, slope_share, subject_weight = setting.weights, 1.0, 1.0, 1.0
    if family.linear:
        judged, local = _judged_residuals(setting, eta, support, core)
        # A start has not seen the rows outside its core, so their own residuals overstate the noise.
        residuals = setting.y - eta if core is None else judged
        standardized = (residuals / local).clip(-1e6, 1e6)
        # With few rows the scale is itself uncertain, and honest residuals reach further.
        sizes = np.abs(judged / local).clip(max=1e6) / (1 + 2.5 / max(len(eta) - n_fitted, 1))
        trust = kept = rules.trust_of(sizes)
        variance = (trust * residuals) @ residuals / max(trust.sum() - n_fitted, 1.0)
        scale = max(float(np.sqrt(variance)), setting.floor)
    else:
        eta = eta + setting.offset
        standardized = ((setting.y - family.mean(eta)) / family.spread(eta)).clip(-1e6, 1e6)
        if family.response == "binary":
            sizes, kept = rules.binary_sizes(setting.y, eta)
            trust = rules.trust_of(sizes)
        else:
            sizes, overdispersion = rules.count_sizes(setting.y, family.mean(eta), n_fitted)
            trust = kept = rules.trust_of(sizes)
            standardized, weights = (
                standardized / np.sqrt(overdispersion),
                setting.times_weights(1 / overdispersion),
            )
    if family.response != "binary":
        slope_share = max(1 - rules.lost_slope(sizes).sum() / max(trust.sum(), 1.0), 0.5)

    correlation = setting.correlation(standardized, np.minimum(trust, kept))
    if family.linear and not clusters.all_single:
        subject_weight, share = rules.subject_weights(
            standardized, correlation.precision(clusters, None, trust), trust
        )
        weights, slope_share = setting.times_weights(subject_weight), slope_share * share
    if leverage:
        kept = kept * leverage_weights(setting, reweighted=True)
    precision = correlation.precision(clusters, weights, kept)
    return Nuisance(Squared(), scale, correlation, precision, None, trust, subject_weight, slope_share)


def leverage_weights(setting: Setting, reweighted: bool) -> Floats:
    if not reweighted:
        return setting.distances.mallows()
    # A binary residual says little about its row, so there the covariates must do more of the guarding.
    return setting.distances.mild() ** (2 if setting.family.response == "binary" else 1)


def _judged_residuals(setting: Setting, eta: Floats, support: Flags, core: Flags | None) -> tuple[Floats, Floats]:
    """Residuals in which no leverage point vouches for itself, and each row's error scale."""
    columns, distances = setting.groups.spread(support), setting.distances
    n_fitted, residuals = int(columns.sum()), setting.y - eta
    outside = distances.far | distances.extreme(setting.covariates_of(support)) if core is None else ~core
    if (~outside).sum() < n_fitted + 5:
        outside = np.zeros(len(eta), dtype=bool)
    scale = trimmed_scale(residuals[~outside], n_fitted, setting.floor)
    sizes = np.abs(residuals) / scale
    local = _local_scale(setting, eta, sizes, ~outside) if scale > setting.floor else np.ones(len(eta))
    if outside.any():
        rows = thinned(setting.row_key, max(20_000, 20 * n_fitted))
        if not isinstance(rows, slice):
            rows = np.union1d(rows, np.flatnonzero(outside))
        matrix, trust = setting.matrix[:, columns][rows], rules.trust_of(sizes / local)[rows]
        residuals[outside] = scale * held_out_residuals(matrix, setting.y[rows] / scale, trust, outside[rows], sizes[rows])
    return residuals, scale * local


def _local_scale(setting: Setting, eta: Floats, sizes: Floats, usable: Flags) -> Floats:
    """Each row's scale over the common one. Never below one: it is there to spare rows, not to convict them."""
    extra = np.array([eta, *setting.others]).T
    standardize(extra, extra, None, robust=True)
    covariates = setting.matrix[:, 1 : setting.n_covariates]
    rows = thinned(setting.row_key, _SCALE_ROWS)
    features = rules.scale_features(np.hstack((extra[rows], covariates[rows])))
    chosen, coefficients = rules.learn_local_scale(sizes[rows], features, usable[rows])
    logs = np.full(len(eta), coefficients[0])
    for feature, coefficient in zip(chosen, coefficients[1:], strict=True):
        form, variable = divmod(feature, features.shape[1] // 2)
        column = extra[:, variable] if variable < extra.shape[1] else covariates[:, variable - extra.shape[1]]
        logs += coefficient * rules.scale_features(column[:, None])[:, form]
    return np.exp(logs.clip(0, 5))
