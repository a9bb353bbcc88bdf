"""`fit`: the one place that assembles the parts."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.arguments import as_criterion, as_lambdas, as_solver, bending_terms
from steadyfit.data import Prepared, Roles, prepare
from steadyfit.design.design import Design
from steadyfit.errors import FitWarning, InputError, choose, listing, require_count, suggest
from steadyfit.methods.choice import choose_method
from steadyfit.methods.dropout import with_dropout_weights
from steadyfit.methods.series import as_series, is_serially_correlated, ordering
from steadyfit.methods.study import study_notes
from steadyfit.methods.study_checks import check_study
from steadyfit.model.model import build_model
from steadyfit.model.options import Options
from steadyfit.papers.anneal import Anneal
from steadyfit.papers.screen import CorrelationScreen
from steadyfit.parts.bases import Basis, Levels, Spline, as_basis, starting_df
from steadyfit.parts.correlations.structures import SERIES_STRUCTURES, STRUCTURES
from steadyfit.parts.criteria import EBIC, Auto, Criterion
from steadyfit.parts.families import as_family
from steadyfit.parts.losses import Loss
from steadyfit.parts.penalties import Penalty, as_penalty
from steadyfit.results.assembly import assemble
from steadyfit.results.fit import Fit
from steadyfit.solve.path import Solver
from steadyfit.support.arrays import Floats
from steadyfit.support.parallel import require_n_jobs
from steadyfit.tune.estimate import Estimate, estimate


def fit(
    formula: str,
    data: Any,
    *,
    index: str | None = None,
    varying: str | Sequence[str] | CorrelationScreen | None = None,
    basis: str | Basis = "spline",
    smooth: bool | str | Sequence[str] = False,
    subject: str | Sequence[str] | None = None,
    time: str | None = None,
    correlation: str | None = None,
    cluster: str | None = None,
    dropout: str | None = None,
    family: str = "gaussian",
    link: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    weight_type: str | None = None,
    offset: str | None = None,
    loss: str | Loss = "robust",
    leverage: bool | None = None,
    penalty: str | Penalty | None = "scad",
    refit: bool | None = None,
    keep: str | Sequence[str] = (),
    grouped: bool = True,
    criterion: str | Criterion = "auto",
    lam: float | Sequence[float] | None = None,
    solver: str | Anneal = "auto",
    missing: str = "drop",
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
    **unknown: Any,
) -> Fit:
    """Fit a robust, sparse regression to a pandas or polars frame.

    Args:
        formula: Such as `"y ~ x + C(group)"`. A `.` stands for every column without another role. `s(x)` is a
            smooth function of x, and `s(u, by=x)` an effect of x that varies with u.
        index: The column that coefficients may vary with: numbers, dates or categories.
        varying: The terms that may vary, or a `CorrelationScreen`. By default all; the intercept always may.
        basis: "spline" gives each curve a roughness penalty of its own. Or "taylor", `Spline(df=6)`,
            `Spline(period=24)` or `Taylor(degree=2, center=True)`.
        smooth: The terms whose effect may bend, as if written `s(x)`. True is every number with ten or more values.
        subject: The column, or columns, that identify a subject, whose rows are correlated.
        time: The visit time, which "ar1", "random_slope", "toeplitz" and "unstructured" need. Without `subject`,
            the rows are one series. A curve's variable that holds dates, or counts off the rows, is taken as such a
            time if the residuals are correlated along it, unless `correlation` is "independence".
        correlation: "auto" (the default with `time`), "exchangeable" (with `subject` alone), "independence", "ar1",
            "ar1_noise", "random_slope", "toeplitz" or "unstructured".
        cluster: The column of a unit that holds whole subjects, such as a school. Errors, criteria, folds and the
            bootstrap go by it.
        dropout: "ipw" weights each row by its inverse chance of still being observed, estimated from the history.
        family: "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "quasibinomial" or "quasipoisson".
        link: "identity", "log", "logit", "probit" or "cloglog". By default the family's usual one; "log" for gamma.
        trials: The column of trials, when a binomial response counts events. Or write `cbind(events, failures)`.
        weights, offset: Column names.
        weight_type: "sampling" (the default): inverse probabilities, of which only the ratios matter. "frequency":
            a row stands for that many. "precision": inverse variances.
        loss: "robust", "squared" (the classical fit), "huber", "tukey", "lad", or an object such as
            `Quantile(0.9)`.
        leverage: Whether to downweight rows that are outlying in the covariates. By default, for "robust".
        penalty: "scad", "lasso", "elastic_net", "adaptive_lasso", "mcp", "hard", an object, or None.
        refit: Whether the selected terms are estimated again without penalty. By default, for "robust" with
            SCAD, MCP or hard.
        keep: Terms that are never penalized. When lambda is tuned, their confounders are kept too.
        grouped: Whether a factor, or a term's varying part, is selected as a whole.
        criterion: "auto" is strict if the omitted terms look like noise, and keeps and shrinks them if not. Or "ebic",
            "bic", "aic", "gcv", "cv", `CV(folds=10, rule="1se")` or `HoldoutAIC()`.
        lam: A number fixes lambda; a sequence is the grid to tune over.
        solver: "auto", or the papers' own: "mm", "anneal" or `Anneal(...)`.
        missing: "drop" incomplete rows, with a warning, or "raise".
        seed: For folds, annealing and the bootstrap. Nothing else is random.
        n_jobs, progress: Workers and a progress bar, for folds and the bootstrap.

    Raises:
        InputError: If the data or an option cannot be used. An option that does not apply is an error.
    """
    for name in unknown:
        known = list(inspect.signature(fit).parameters)[:-1]
        raise InputError(f"Unknown option {name!r}. {suggest(name, known)}")
    for name, flag in (
        ("leverage", leverage),
        ("refit", refit),
        ("grouped", grouped),
        ("progress", progress),
    ):
        if flag is not None and not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}.")
    require_count("seed", seed, 0)
    require_n_jobs(n_jobs)
    the_family, the_solver = as_family(family, link), as_solver(solver)
    method = choose_method(loss, the_family, leverage)
    the_basis, the_criterion = as_basis(basis), as_criterion(criterion)
    the_penalty = None if penalty in (None, "none") else as_penalty(penalty)
    lambdas = None if lam is None else np.unique(as_lambdas("lam", lam))[::-1]
    the_solver.check(method.loss)
    if getattr(subject, "shape", None) == getattr(data, "shape", ())[:1]:
        raise InputError("subject must be the name of a column in the data, not its values.")
    subjects, keep = _names(subject), _names(keep)
    structure = _structure(correlation, bool(subjects), time is not None, cluster is not None, dropout)

    if index is None:
        _refuse("without index=", varying=varying is not None, basis=the_basis != Spline())
    tunes = the_criterion not in (Auto(), EBIC())
    if the_penalty is None:
        given = {"lam": lam is not None, "keep": bool(keep), "grouped": not grouped, "refit": bool(refit)}
        _refuse("with penalty=None", **given, criterion=tunes, solver=the_solver != Solver())
    if lambdas is not None and len(lambdas) == 1:
        _refuse("when lam is one number", criterion=tunes)
    if weights is None:
        _refuse("without weights=", weight_type=weight_type is not None)

    roles = Roles(index, subjects, time, weights, offset, trials, cluster)
    prepared = prepare(formula, data, roles, family=the_family, weight_type=weight_type, missing=missing)
    sample, encoding = prepared.sample, prepared.encoding
    if sample.index_levels is not None:
        _refuse(f"with the categorical index {index!r}", basis=the_basis != Spline())
        the_basis = Levels(len(sample.index_levels))
    check_study(prepared, structure, dropout)
    if varying is not None and not isinstance(varying, CorrelationScreen):
        varying = encoding.term_names([name for name in _names(varying) if name != "Intercept"], "varying")
    bending = bending_terms(smooth, prepared, varying)
    if bending or any(term.curve for term in sample.terms):
        _refuse("with s() or smooth=", grouped=not grouped)
    if isinstance(the_basis, Spline) and the_basis.df is None and not (grouped and the_solver == Solver()):
        # The papers' solvers and single columns both need the coefficients that the selection itself gives.
        the_basis = replace(the_basis, df=starting_df(sample.n_rows))
    refits = method.refits and the_penalty is not None and the_penalty.concave
    if method.refits and the_family.linear and _two_valued(sample.y):
        note = f'{encoding.response_name!r} has only two values. For odds ratios, use family="binomial".'
        prepared = replace(prepared, notes=(*prepared.notes, note))
    options = Options(
        family=prepared.family,
        method=method,
        penalty=the_penalty,
        refit=refits if refit is None else bool(refit),
        keep=encoding.term_names([name for name in keep if name != "Intercept"], "keep"),
        grouped=bool(grouped),
        basis=None if index is None else the_basis,
        varying=varying,
        smooth=bending,
        correlation=structure,
        dropout=dropout,
        criterion=the_criterion,
        lambdas=lambdas,
        solver=the_solver,
        seed=int(seed),
        n_jobs=int(n_jobs),
        progress=progress,
    )
    model = build_model(sample, options)
    _check_estimable(prepared, model.design, options)
    found = estimate(with_dropout_weights(model))
    order = ordering(model, lambda name: encoding.axis_of(name).kind != "number") if correlation is None else None
    if order is not None and is_serially_correlated(found.unsmoothed().pilot, order):
        found = estimate(build_model(as_series(sample, order), replace(options, correlation="auto")))
    notes = (*prepared.notes, *_edge_notes(found), *study_notes(found.pilot))
    result = assemble(replace(prepared, sample=found.model.sample, notes=notes), found, data)
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=2)
    return result


def _names(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if np.iterable(value) and not isinstance(value, str) else (value,)


def _two_valued(y: Floats) -> bool:
    return bool(((y == y.min()) | (y == y.max())).all())


def _refuse(situation: str, **given: bool) -> None:
    for option, is_given in given.items():
        if is_given:
            raise InputError(f"The option {option} does not apply {situation}.")


def _structure(correlation: str | None, subjects: bool, timed: bool, clustered: bool, dropout: str | None) -> str:
    name = correlation or ("auto" if timed else "exchangeable" if subjects else "independence")
    kind = choose("correlation", name, STRUCTURES | {"auto": None})
    if dropout is not None:
        choose("dropout", dropout, {"ipw": None})
        _refuse("without subject= and time=", dropout=not (subjects and timed))
        situation = 'with dropout="ipw", whose weights bias any working correlation but independence'
        _refuse(situation, correlation=name not in ("auto", "independence"))
        return "independence"
    if not subjects:
        _refuse("with cluster= and without subject=", time=timed and clustered)
        _refuse("without subject= or time=", correlation=not timed and name != "independence")
        if kind is not None and kind not in SERIES_STRUCTURES:
            raise InputError(f'correlation="{name}" needs subject=. One series takes "ar1", "ar1_noise" or "auto".')
    return name


def _edge_notes(found: Estimate) -> Iterator[str]:
    model, family = found.model, found.model.options.family
    if np.isinf(family.edges).all():
        return
    if (at_edge := family.at_edge(model.design.matrix @ found.theta + model.offset)).any():
        yield (
            f"The fit is at the edge of the {family.link.name} link's range: the fitted mean of "
            f"{model.counts[at_edge].sum():.0f} row(s) has reached a bound of the response. Standard errors and "
            f'tests are unreliable there, and predictions can cross the bound. link="{family.usual_link.name}" '
            "has no edge."
        )


def _check_estimable(prepared: Prepared, design: Design, options: Options) -> None:
    """The columns that no penalty holds back must be determined by the data."""
    sample, groups = prepared.sample, design.groups
    unpenalized = options.penalty is None or (options.lambdas is not None and options.lambdas[-1] == 0)
    if unpenalized and len(design.ill_conditioned):
        names = design.layout.names(sample.column_names)
        raise InputError(
            f"The model is ill-conditioned: {listing(names[slot] for slot in design.ill_conditioned)} is almost a "
            "combination of earlier columns, so estimates without a penalty would be rounding error. "
            "Drop it, centre the variables, or use poly() for powers."
        )
    n_free = int(groups.sizes.sum() if unpenalized else groups.sizes[groups.factors == 0].sum())
    if n_free >= sample.n_rows:
        remedy = "Use a penalty" if unpenalized else "Keep fewer terms"
        raise InputError(
            f"{sample.n_rows} rows are too few for {n_free} unpenalized coefficients. {remedy}, or a smaller model."
        )
