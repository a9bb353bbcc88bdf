"""Turn an estimate into a `Fit`."""

import numpy as np

from steadyfit.data import Prepared
from steadyfit.inference.rows import RowVerdicts, even_spread, judge_rows
from steadyfit.inference.selected import assess
from steadyfit.parts.correlations.structures import AR1, Correlation
from steadyfit.results.concerns import concerns
from steadyfit.results.fit import Fit
from steadyfit.results.record import Description, Record, Training
from steadyfit.select.estimate import Estimate
from steadyfit.select.separation import separated_slots


def assemble(prepared: Prepared, estimate: Estimate) -> Fit:
    model = estimate.model
    sample, design, nuisance, options = model.sample, model.design, model.pilot.nuisance, model.options
    names = design.layout.names(sample.column_names, sample.index_name, sample.index_levels)
    verdicts, separated = judge_rows(estimate), separated_slots(estimate)
    uncertainty, cooks_distance = assess(estimate)
    runaway = estimate.unbounded and len(separated) > 0

    thetas = np.column_stack([step.theta for step in estimate.steps])
    path_coef, squares = model.to_coef(thetas), np.zeros((len(sample.terms) + 1, len(estimate.steps)))
    moving = np.flatnonzero(thetas.any(axis=1))
    np.add.at(squares, design.term_of_slot[design.slots[moving]], thetas[moving] ** 2)
    path_slots, path_terms = np.flatnonzero(path_coef.any(axis=1)), np.flatnonzero(squares[:-1].any(axis=1))
    record = Record(
        description=_describe(prepared, estimate, verdicts),
        encoding=prepared.encoding,
        layout=design.layout,
        names=tuple(names),
        coef=estimate.coef,
        structure=estimate.structure,
        uncertainty=uncertainty.without(separated) if runaway else uncertainty,
        lam=estimate.lam,
        scale=_count_scale(estimate, verdicts) if options.family.response == "count" else nuisance.scale,
        rho=None if sample.subject is None else nuisance.correlation.rho,
        converged=bool(estimate.converged and not runaway),
        kkt=float(estimate.kkt),
        warnings=tuple(concerns(prepared, estimate, names, verdicts, separated)),
        path_lambdas=np.array([step.lam for step in estimate.steps]),
        path_slots=path_slots,
        path_coef=path_coef[path_slots].T,
        path_terms=path_terms,
        path_sizes=np.sqrt(squares[path_terms].T),
        path_criterion=estimate.scores,
        path_objective=np.array([step.objective for step in estimate.steps]),
        path_kkt=np.array([step.kkt for step in estimate.steps]),
        path_chosen=estimate.chosen,
    )
    labels = (prepared.row_labels, prepared.subject_labels)
    return Fit(
        record,
        Training(sample, options, design.layout, model.pilot, estimate.theta, *labels, verdicts, cooks_distance),
    )


def _count_scale(estimate: Estimate, verdicts: RowVerdicts) -> float:
    """The root of the mean squared Pearson residual; under a robust loss, over the trusted rows."""
    model = estimate.model
    weights = model.setting.times_weights(
        np.ones(len(verdicts.fitted)) if model.pilot.trust is None else model.pilot.trust
    )
    return float(np.sqrt(np.average(verdicts.residual**2 / verdicts.fitted, weights=weights)))


def _describe(prepared: Prepared, estimate: Estimate, verdicts: RowVerdicts) -> Description:
    model = estimate.model
    sample, options, layout, correlation = (
        model.sample,
        model.options,
        model.design.layout,
        model.pilot.nuisance.correlation,
    )
    clustered, varying = sample.subject is not None, set(layout.varying)
    return Description(
        family=options.family.name,
        loss=str(options.loss),
        penalty=None if options.penalty is None else str(options.penalty),
        refit=options.refit,
        leverage=options.leverage,
        criterion=str(options.criterion) if options.tuned else None,
        solver=options.solver if isinstance(options.solver, str) else "anneal",
        correlation=correlation.name if clustered else None,
        correlation_text=_correlation_text(correlation) if clustered else None,
        basis=None if layout.basis is None else str(layout.basis),
        held_constant=tuple(term.name for term in sample.terms if varying and term.columns[0] + 1 not in varying),
        kept=options.keep,
        n_obs=len(sample.y),
        n_subjects=model.setting.clusters.count if clustered else None,
        n_missing=int(prepared.n_missing),
        n_zero_weight=int(prepared.n_zero_weight),
        n_outliers=int(verdicts.outlier.sum()),
        n_downweighted=int((verdicts.weight < 1).sum()),
        n_leverage=int((verdicts.leverage_weight < 1).sum()),
        even_spread=even_spread(estimate, verdicts),
    )


def _correlation_text(correlation: Correlation) -> str:
    if isinstance(correlation, AR1):
        return f"{correlation.alpha:.3f} at a gap of {correlation.step:.4g}"
    rho = np.asarray(correlation.rho)
    values = rho[np.triu_indices(len(rho), 1)] if rho.ndim == 2 else rho.ravel()
    return f"{values.min():.3f} to {values.max():.3f}" if len(values) > 1 else f"{values.sum():.3f}"
