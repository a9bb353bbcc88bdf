"""Score lambdas on rows that the fit has not seen. Each fold relearns its scales, knots, weights and correlation."""

from functools import partial

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.errors import InputError
from steadyfit.methods.setting import Setting
from steadyfit.options import Options
from steadyfit.parts.criteria import CV, HoldoutAIC
from steadyfit.parts.losses import Huber, Squared
from steadyfit.select.model import Model, build_model
from steadyfit.select.search import Step
from steadyfit.solve.dispatch import tolerance_of
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.parallel import run_tasks


def units_by_content(setting: Setting) -> Ints:
    """The subjects (or rows) in an order fixed by their values, so random draws ignore row order and ids."""
    columns = setting.matrix[:, 1 : min(setting.n_covariates, 30)]
    mixture = columns @ np.sqrt(np.arange(2.0, 2 + columns.shape[1])) + np.pi * 1e-7 * setting.y / setting.floor
    for values in setting.others:
        mixture = mixture + np.e * (values - values.min()) / (np.ptp(values) or 1.0)
    return np.argsort(setting.clusters.total(mixture), kind="stable")


def holdout_scores(model: Model, steps: list[Step], criterion: CV | HoldoutAIC) -> tuple[Floats, int]:
    """The score of each step's lambda, and how many of the folds' solutions did not converge."""
    sample, options, clusters = model.sample, model.options, model.setting.clusters
    units = np.random.default_rng(options.seed).permutation(units_by_content(model.setting))
    if isinstance(criterion, CV):
        folds = [units[start :: criterion.folds] for start in range(criterion.folds)]
    else:
        folds = [units[: round(criterion.fraction * len(units))]]
    if not 0 < min(map(len, folds)) <= max(map(len, folds)) <= len(units) - 2:
        kind = "rows" if sample.subject is None else "subjects"
        raise InputError(f'{len(units)} {kind} are too few for {criterion}. Use criterion="ebic".')
    tests = [clusters.rows_of(np.sort(fold)) for fold in folds]
    # An even grid is too coarse to share: the fold takes the same fractions of its own largest lambda.
    lambdas = options.lambdas if isinstance(criterion, HoldoutAIC) else np.array([step.lam for step in steps])
    task = partial(_predict_fold, sample, options, lambdas)
    results = run_tasks(task, tests, n_jobs=options.n_jobs, progress=options.progress, label="Folds")
    rows, eta = np.concatenate(tests), np.vstack([eta for eta, _, _ in results])
    failures = sum(failed for _, _, failed in results)
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    if isinstance(criterion, HoldoutAIC):
        errors = (sample.y[rows, None] - options.family.mean(eta)) ** 2
        return np.average(errors, axis=0, weights=weights[rows]) + 2 * results[0][1], failures
    return np.average(_losses(model, rows, eta), axis=0, weights=(weights * _credence(model))[rows]), failures


def _predict_fold(sample: Sample, options: Options, lambdas: Floats | None, test: Ints) -> tuple[Floats, Ints, int]:
    model = build_model(sample.take(np.delete(np.arange(len(sample.y)), test)), options)
    steps, held = model.walk(lambdas), sample.take(test)
    coef = model.to_coef(np.column_stack([step.theta for step in steps]))
    eta = model.design.layout.predictor(held.x, held.index, coef)
    eta = eta if held.offset is None else eta + held.offset[:, None]
    failures = sum(step.kkt > tolerance_of(options.solver) for step in steps)
    return eta, np.count_nonzero(coef, axis=0), failures


def _credence(model: Model) -> Floats | float:
    """How much each held-out row counts. An outlier would otherwise vote for the fit that it spoils most."""
    trust, guard, setting = model.pilot.trust, model.pilot.guard, model.setting
    if trust is None or guard is None:
        return 1.0
    if not model.options.reweighted and setting.family.linear:
        # These losses already bound a large residual's pull, and a quantile needs its tail rows.
        trust = np.where(setting.distances.far, trust, 1.0)
    return trust * guard


def _losses(model: Model, rows: Ints, eta: Floats) -> Floats:
    options, y = model.options, model.sample.y[rows, None]
    if not options.family.linear:
        residuals = np.sqrt(2 * np.maximum(options.family.half_deviance(y, eta), 0) / model.evidence.dispersion)
    else:
        residuals = (y - eta) / model.pilot.nuisance.scale
        # Clipping far beyond any fit's reach changes no comparison, and saves them from rounding.
        middle = np.median(residuals, axis=1, keepdims=True)
        residuals = residuals if options.classical else residuals - (middle - middle.clip(-1e6, 1e6))
    loss = Huber(2.5) if options.reweighted else options.loss if options.family.linear else Squared()
    return loss.value(residuals)
