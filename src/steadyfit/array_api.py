"""`path`: penalized fits of an array, for a sequence of lambdas."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyfit.arguments import as_lambdas, as_solver
from steadyfit.data.sample import Sample
from steadyfit.design.blocks import Constants
from steadyfit.design.design import build_design
from steadyfit.design.layout import Layout
from steadyfit.design.rank import EXACT, ILL_CONDITIONED, novelty
from steadyfit.design.sparse import compressed_columns, sparse_design
from steadyfit.errors import FitWarning, InputError, require_between, require_count
from steadyfit.methods.choice import choose_method
from steadyfit.methods.screening import NoiseLimits, fits_whole, screened
from steadyfit.model.model import Model, in_units
from steadyfit.model.options import Options
from steadyfit.model.pilot import Pilot
from steadyfit.papers.anneal import Anneal
from steadyfit.parts.criteria import EBIC
from steadyfit.parts.families import Family, as_family
from steadyfit.parts.losses import Loss
from steadyfit.parts.penalties import Lasso, Penalty, as_penalty
from steadyfit.solve.columns import as_array, is_sparse, squared_lengths
from steadyfit.solve.path import Solver, adapted, null_solution
from steadyfit.solve.problem import Groups
from steadyfit.support.arrays import Flags, Floats, Ints
from steadyfit.support.memory import require_memory

_MOST_PILOT_COLUMNS = 400
# Beyond so many rows and columns, a robust scale is learned from the columns that matter.
_COSTLY_SHAPE = (1000, 100)


@dataclass(frozen=True, eq=False)
class Path:
    """One solution for each lambda. `kkt` is its largest violation of the optimality conditions."""

    lambdas: Floats
    coef: Floats  # Lambdas x columns.
    intercept: Floats
    kkt: Floats
    converged: Flags
    objective: Floats
    scale: float
    penalty_factor: Floats  # For each group, in sorted order; the adaptive lasso's weights are included.


def path(
    X: Any,
    y: Any,
    *,
    loss: str | Loss = "huber",
    penalty: str | Penalty | None = "lasso",
    lambdas: float | Sequence[float] | Floats | None = None,
    groups: Any = None,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    scale: float | None = None,
    standardize: bool = True,
    tol: float = 1e-6,
    family: str = "gaussian",
    link: str | None = None,
    n_lambdas: int = 100,
    solver: str | Anneal = "auto",
    seed: int = 0,
) -> Path:
    """Minimize `mean(w * rho((y - b0 - X b) / scale)) + sum_g P(|theta_g|; lambda f_g sqrt(size_g))`.

    Args:
        X, y: Rows x columns, without an intercept column, and the response. X may be a SciPy sparse matrix.
        lambdas: Solved and returned in any order. By default `n_lambdas` values, evenly spaced in the
            logarithm from the smallest that zeroes every coefficient down to 0.01 of it (0.05 if p > n).
        groups: A label for each column. Columns that share one are selected together.
        penalty_factor: `f_g`, for each group in sorted order or for each column. Zero means no penalty.
        scale: The error scale. By default it is estimated from a pilot fit. For a family with a dispersion it
            is the dispersion's root, and for the negative binomial `shape ** -0.5`.
        standardize: Whether `theta` is in units of each column's scale, with orthonormal groups.
            With `scale=1.0, standardize=False` the objective is the textbook one.
        tol: A solution whose `kkt` exceeds this is marked as not converged, with a warning.
    """
    the_family, the_solver = as_family(family, link), as_solver(solver)
    method = choose_method(loss, the_family)
    if method.refits:
        raise InputError('loss="robust" chooses row weights and has no fixed objective. Use it through fit.')
    the_solver.check(method.loss)
    require_between("tol", tol, 0)
    require_count("n_lambdas", n_lambdas, 1)
    if penalty is None and lambdas is not None:
        raise InputError("lambdas has no effect with penalty=None.")
    the_penalty = Lasso() if penalty is None else as_penalty(penalty)
    grid = np.zeros(1) if penalty is None else None if lambdas is None else as_lambdas("lambdas", lambdas)
    X, y, weights = _checked_data(X, y, sample_weight, the_family)
    the_family = the_family.for_response(y)
    order, sizes, factors = _checked_groups(X.shape[1], groups, penalty_factor)

    layout = Layout((Constants(np.repeat(np.arange(-1, len(sizes)), np.r_[1, sizes])),))
    ordered, robust = X if order is None else X[:, order], method.resists_outliers
    if isinstance(X, np.ndarray):
        require_memory(2.5 * X.size, "The path", "Use fewer rows or columns.")
        if standardize and (robust or groups is not None) and not np.isfinite(X).all():
            _numbers("X", X, 2)  # Medians and rotations would hide such a value from the check below.
        design = build_design(
            layout, ordered, {}, weights, factors, robust=robust, rescale=standardize, drop_redundant=False
        )
        if not np.isfinite(design.to_units.data).all():
            _numbers("X", X, 2)
    elif the_solver != Solver():
        raise InputError(f'solver="{the_solver.name}" needs a dense X.')
    else:
        design = sparse_design(layout, ordered, weights, factors, robust=robust, rescale=standardize)
    matrix = design.matrix
    if grid is not None and grid.min() == 0:
        _refuse_ill_conditioned(matrix, order)
    sample = Sample(y, matrix[:, 1:], (), (), np.ones(X.shape[1], dtype=bool), np.arange(len(y)), weights)
    design = in_units(design, the_family.unit if standardize else 1.0)
    model, near = Model(sample, Options(the_family, method, the_penalty), design), None
    if scale is not None:
        require_between("scale", scale, 0)
    if not the_family.has_scale:
        if scale not in (None, 1):
            raise InputError(f"scale does not apply to the {the_family.name} family.")
        scale = 1.0
    elif scale is None or not method.loss.convex:
        costly = method.resists_outliers and method.loss.convex and (np.array(matrix.shape) > _COSTLY_SHAPE).all()
        estimate, near = _screened_pilot(model) if costly or is_sparse(matrix) else _pilot(model)[:2]
        scale = float(scale or estimate)
        near = None if method.loss.convex else near / scale
    divisor = scale if the_family.linear else 1.0
    equation = model.equation(method.loss, divisor)
    if the_family.has_scale and not the_family.linear:
        equation = replace(equation, family=the_family.with_scale(scale))
    problem = model.problem(equation)

    exact = grid is not None and grid.min() == 0
    problem = adapted(problem if exact else problem.reduced(), the_penalty, near)
    null = null_solution(problem, the_penalty, near, tol)
    if grid is None:
        grid = null.lam * np.geomspace(1, 0.05 if X.shape[1] > len(y) else 0.01, n_lambdas)
    descending = np.argsort(-grid, kind="stable")
    theta, kkt, objective = np.empty((len(grid), matrix.shape[1])), np.empty(len(grid)), np.empty(len(grid))
    found = the_solver.solutions(problem, the_penalty, grid[descending], null, near, seed, tol)
    for row, solution in zip(descending, found, strict=True):
        theta[row], kkt[row], loss_value = solution.theta, solution.kkt, solution.state.objective
        penalty_value = problem.groups.penalty(the_penalty, solution.lam, solution.theta)
        objective[row] = np.nan if loss_value is None else loss_value + penalty_value

    used = np.flatnonzero(theta.any(axis=0))
    solved = (design.to_units.tocsc()[:, used] @ (divisor * theta.T[used])).T
    intercept, coef = solved[:, 0] + model.shift, solved[:, 1:]
    converged = kkt <= max(tol, the_solver.tolerance)
    if not converged.all():
        message = (
            f"{(~converged).sum()} of {len(grid)} solutions missed the tolerance; the worst kkt is {kkt.max():.2g}."
        )
        warnings.warn(message, FitWarning, stacklevel=2)
    coef = coef if order is None else coef[:, np.argsort(order)]
    return Path(grid, coef, intercept, kkt, converged, objective, scale, problem.groups.factors[1:] / np.sqrt(sizes))


def _pilot(model: Model) -> tuple[float, Floats, Pilot]:
    """The error scale and a robust fit. Methods expect standardized columns, which these may not be."""
    matrix, family = model.design.matrix, model.options.family
    spread = np.sqrt(model.design.sketch.squared_lengths / len(matrix)) / family.unit
    spread = np.where((spread > 0.3) & (spread < 1e3) | (spread == 0), 1.0, spread)
    spread[0] = matrix[0, 0] / family.unit
    if (spread != 1).any():
        model = replace(model, design=replace(model.design, matrix=matrix / spread))
    pilot = model.options.method.pilot(model)
    return pilot.scale if family.linear else pilot.equation.family.scale, pilot.theta / spread, pilot


def _screened_pilot(model: Model) -> tuple[float, Floats]:
    """`_pilot`, which needs an array and costs the square of its width, on the columns that stand out."""
    design = model.design
    matrix, groups, near = design.matrix, design.groups, np.zeros(len(design.slots))
    noise = NoiseLimits(design)

    def fit(taken: Flags) -> tuple[tuple[float, Floats], Floats, Floats]:
        part, columns = Groups.of_sizes(groups.sizes[taken], groups.factors[taken]), groups.spread(taken)
        layout = Layout((Constants(np.repeat(np.arange(-1, len(part.sizes) - 1), part.sizes)),))
        array, measured = as_array(matrix[:, columns]), model.sample.measured[columns[1:]]
        few = replace(design, matrix=array, groups=part, layout=layout, slots=np.arange(array.shape[1]))
        sample = replace(model.sample, x=array[:, 1:], measured=measured)
        scale, theta, pilot = _pilot(Model(sample, model.options, few))
        return (scale, theta), pilot.state.score, noise.limits(pilot.state.score, EBIC())

    if is_sparse(matrix) and fits_whole(matrix.shape, matrix.size):
        return fit(np.ones(len(groups.sizes), dtype=bool))[0]
    (scale, theta), taken = screened(design, model.y, fit, enough_columns=_MOST_PILOT_COLUMNS)
    near[groups.spread(taken)] = theta
    return scale, near


def _numbers(name: str, values: Any, n_dimensions: int, finite: bool = True) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("it is complex")
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.ndim != n_dimensions:
        raise InputError(f"{name} must have {n_dimensions} dimension(s), not the shape {array.shape}.")
    if finite and not np.isfinite(array).all():
        raise _not_finite(name, np.argwhere(~np.isfinite(array))[0])
    return array


def _sparse_numbers(X: Any) -> Any:
    if X.ndim != 2 or np.iscomplexobj(X):
        raise InputError(f"X must have 2 dimensions of real numbers, not the shape {X.shape} of {X.dtype}.")
    X = compressed_columns(X)
    for entry in np.flatnonzero(~np.isfinite(X.data)):
        raise _not_finite("X", (X.indices[entry], np.searchsorted(X.indptr, entry, side="right") - 1))
    return X


def _not_finite(name: str, place: Any) -> InputError:
    where = ", ".join(map(str, place))
    return InputError(f"{name}[{where}] is missing or infinite. Remove that row, or use fit, which drops them.")


def _checked_data(X: Any, y: Any, sample_weight: Any, family: Family) -> tuple[Any, Floats, Floats | None]:
    from scipy import sparse

    X, y = _sparse_numbers(X) if sparse.issparse(X) else _numbers("X", X, 2, finite=False), _numbers("y", y, 1)
    weights = None if sample_weight is None else _numbers("sample_weight", sample_weight, 1)
    for name, values in (("y", y), ("sample_weight", weights)):
        if values is not None and len(values) != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows, but {name} has {len(values)}.")
    if weights is not None:
        if (weights < 0).any():
            raise InputError(f"sample_weight[{np.argmin(weights)}] is negative.")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    if len(y) < 2 or y.min() == y.max():
        raise InputError("y needs at least two different values, in rows of positive weight.")
    if (invalid := family.invalid(y)).any():
        raise InputError(f"{family.requirement}, but y[{invalid.argmax()}] is {y[invalid.argmax()]:g}.")
    return X, y, None if weights is None else weights / weights.mean()


def _checked_groups(width: int, groups: Any, penalty_factor: Any) -> tuple[Ints | None, Ints, Floats]:
    """The column order that makes groups contiguous (None if they are), their sizes and their factors."""
    if groups is not None and np.shape(groups) != (width,):
        raise InputError(f"groups must hold one label for each of the {width} columns.")
    owner = np.arange(width) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(owner)
    factors = np.ones(len(sizes)) if penalty_factor is None else _numbers("penalty_factor", penalty_factor, 1)
    if len(factors) == width:
        per_column, factors = factors, np.empty(len(sizes))
        factors[owner] = per_column
        if (factors[owner] != per_column).any():
            raise InputError("penalty_factor differs between columns of one group.")
    if len(factors) != len(sizes) or (factors < 0).any():
        raise InputError(f"penalty_factor must hold a number of at least 0 for each of the {len(sizes)} groups.")
    return (None if (np.diff(owner) >= 0).all() else np.argsort(owner, kind="stable")), sizes, factors


def _refuse_ill_conditioned(matrix: Floats, order: Ints | None) -> None:
    if matrix.shape[1] > len(matrix):
        raise InputError("With more columns than rows, a fit without penalty is not unique. Use lambdas above 0.")
    shares = novelty(matrix, np.arange(matrix.shape[1]))[1:]
    for place in np.flatnonzero((shares <= ILL_CONDITIONED) & (squared_lengths(matrix)[1:] > 0)):
        kind = "collinear" if shares[place] < EXACT else "ill-conditioned"
        raise InputError(
            f"X is {kind}: column {place if order is None else order[place]} is almost a combination of the "
            "others, so a fit without penalty would be rounding error. Drop it, or use lambdas above 0."
        )
