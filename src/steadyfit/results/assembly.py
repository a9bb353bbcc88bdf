"""Turn an estimate into a `Fit`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steadyfit.data import Prepared
from steadyfit.inference.given import assess
from steadyfit.inference.rows import judge_rows, rejected_rows, weight_lost
from steadyfit.inference.sensitivity import compare, may_matter
from steadyfit.methods.study import study_facts
from steadyfit.results.answers.population import copy_inputs, has_precision_weights
from steadyfit.results.comparison import disagreement
from steadyfit.results.concerns import concerns
from steadyfit.results.fit import Fit
from steadyfit.results.record import Description, Record, Span
from steadyfit.support.arrays import Floats
from steadyfit.tune.estimate import Estimate
from steadyfit.tune.separation import separated_slots


def assemble(prepared: Prepared, estimate: Estimate, data: object) -> Fit:
    model = estimate.model
    sample, design, pilot = model.sample, model.design, estimate.pilot
    names = design.layout.names(sample.column_names)
    rows, separated = judge_rows(estimate), separated_slots(estimate)
    uncertainty, cooks_distance = assess(estimate)
    runaway = estimate.unbounded and len(separated) > 0
    warnings = list(concerns(prepared, estimate, names, rows, separated))
    rejected, sensitivity = rejected_rows(rows), None
    if model.options.method.refits and may_matter(model, rejected) and not runaway:
        sensitivity = compare(estimate, rows)
        sensitivity = replace(sensitivity, material=np.setdiff1d(sensitivity.material, separated))
        if len(sensitivity.material):
            warnings.append(disagreement(sample, design.layout, names, sensitivity, rejected, rows["residual"]))

    thetas = np.column_stack([step.theta for step in estimate.steps])
    path_coef, squares = pilot.to_coef(thetas), np.zeros((len(sample.terms) + 1, len(estimate.steps)))
    moving = np.flatnonzero(thetas.any(axis=1))
    np.add.at(squares, design.layout.term[design.slots[moving]], thetas[moving] ** 2)
    path_slots, path_terms = np.flatnonzero(path_coef.any(axis=1)), np.flatnonzero(squares[:-1].any(axis=1))
    record = Record(
        description=_describe(prepared, estimate, rows),
        encoding=prepared.encoding,
        layout=design.layout,
        spans=tuple(_spans(prepared)),
        names=tuple(names),
        coef=estimate.coef,
        structure=estimate.structure,
        uncertainty=uncertainty.without(separated) if runaway else uncertainty,
        lam=estimate.lam,
        scale=_reported_scale(estimate, rows),
        rho=None if sample.subject is None and not sample.is_series else pilot.correlation.rho,
        converged=bool(estimate.convergence.converged and not runaway),
        kkt=float(estimate.convergence.kkt),
        warnings=tuple(warnings),
        path_lambdas=np.array([step.lam for step in estimate.steps]),
        path_slots=path_slots,
        path_coef=path_coef[path_slots].T,
        path_terms=path_terms,
        path_sizes=np.sqrt(squares[path_terms].T),
        path_criterion=np.array([step.score for step in estimate.steps]),
        path_objective=np.array([step.objective for step in estimate.steps]),
        path_kkt=np.array([step.kkt for step in estimate.steps]),
        path_chosen=estimate.chosen,
    )
    return Fit(
        record, estimate.without_matrix(), prepared, rows, cooks_distance, sensitivity, copy_inputs(prepared, data)
    )


def _spans(prepared: Prepared) -> Iterator[Span]:
    sample = prepared.sample
    for number, (node, parameters) in prepared.encoding.transformed.items():
        columns = sample.x[:, sample.terms[number].columns]
        if (ends := node.transform.span(columns[:, 0], parameters)) is not None and ends[0] < ends[1]:
            yield Span(number, *ends, tuple(np.average(columns, axis=0, weights=sample.weights).tolist()))


def _curve_df(estimate: Estimate) -> dict[str, float]:
    design, names = estimate.model.design, [*(term.name for term in estimate.model.sample.terms), "Intercept"]
    if design.roughness is None:
        return {}
    smooth = estimate.support & (design.groups.total(design.roughness.ridge) > 0)
    freedom = design.groups.total(design.roughness.shares)[smooth]
    return {names[term]: float(own) for term, own in zip(design.group_term[smooth], freedom, strict=True)}


def _reported_scale(estimate: Estimate, rows: dict[str, Floats]) -> float:
    """Under a link, the root of the mean squared Pearson residual; with a robust loss, over the trusted rows."""
    pilot, model = estimate.pilot, estimate.model
    if pilot.equation.linear:
        return pilot.scale
    weights = model.weights if pilot.trust is None else model.times_weights(pilot.trust)
    family, trials = model.options.family, model.sample.precisions
    scale = family.pearson_scale(model.sample.y, rows["fitted"], weights)
    if trials is None or weights is None or family.has_scale or family.known_variance:
        return scale
    return scale / float(np.sqrt(np.average(1 / trials, weights=weights)))  # That of one trial.


def _describe(prepared: Prepared, estimate: Estimate, rows: dict[str, Floats]) -> Description:
    model = estimate.model
    sample, options, layout = model.sample, model.options, model.design.layout
    method, correlation = options.method, estimate.pilot.correlation
    clustered, indexed = sample.subject is not None, layout.basis is not None
    return Description(
        family=options.family.name,
        link=options.family.link.name,
        loss=str(method),
        loss_meaning=method.meaning,
        models_centre=method.loss.models_centre,
        penalty=None if options.penalty is None else str(options.penalty),
        refit=estimate.refitted,
        leverage=method.leverage,
        criterion=str(options.criterion) if options.tuned else None,
        solver=options.solver.name,
        correlation=correlation.name if clustered else None,
        correlation_text=str(correlation) if clustered else None,
        basis=None if layout.basis is None else str(layout.basis),
        held_constant=tuple(
            term.name for term in sample.terms if indexed and term.columns[0] + 1 not in layout.curve_of
        ),
        kept=options.keep,
        n_obs=sample.n_rows,
        n_subjects=model.clusters.count if clustered else None,
        n_missing=int(prepared.n_missing),
        n_zero_weight=int(prepared.n_zero_weight),
        n_outliers=round(float(model.counts @ rows["outlier"])),
        n_downweighted=round(float(model.counts @ (rows["weight"] < 1))),
        n_leverage=round(float(model.counts @ (rows["leverage_weight"] < 1))),
        n_rejected=round(float(model.counts @ rejected_rows(rows))),
        weight_lost=weight_lost(estimate, rows),
        study=study_facts(estimate.pilot, prepared.encoding.roles.weights),
        precision_weights=has_precision_weights(prepared),
        curve_df=_curve_df(estimate),
        selection_note=estimate.selection_note,
    )
