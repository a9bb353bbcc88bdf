"""Score lambdas on rows that the fit has not seen. Each fold relearns its scales, knots, weights and correlation."""

from functools import partial

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.errors import InputError
from steadyfit.model.model import build_model
from steadyfit.model.options import Options
from steadyfit.model.pilot import Pilot
from steadyfit.parts.criteria import HeldOut
from steadyfit.select.search import Search, Step
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.parallel import run_tasks


def holdout_scores(pilot: Pilot, steps: list[Step], criterion: HeldOut) -> tuple[Floats, int]:
    """The score of each step's lambda, and how many of the folds' solutions did not converge."""
    model = pilot.model
    sample, options = model.sample, model.options
    units = np.random.default_rng(options.seed).permutation(model.units_by_content())
    folds = criterion.split(units)
    if not 0 < min(map(len, folds)) <= max(map(len, folds)) <= len(units) - 2:
        kind = "rows" if sample.subject is None else "subjects"
        raise InputError(f'{len(units)} {kind} are too few for {criterion}. Use criterion="ebic".')
    tests = [model.clusters.rows_of(np.sort(fold)) for fold in folds]
    # A prescribed grid is too coarse to share: the fold takes the same fractions of its own largest lambda.
    lambdas = np.array([step.lam for step in steps]) if criterion.grid is None else options.lambdas
    task = partial(_predict_fold, sample, options, lambdas)
    results = run_tasks(task, tests, n_jobs=options.n_jobs, progress=options.progress, label="Folds")
    rows, eta = np.concatenate(tests), np.vstack([eta for eta, _, _ in results])
    weights = model.times_weights(np.ones(len(sample.y)))
    errors = np.average((sample.y[rows, None] - options.family.link.inverse(eta)) ** 2, axis=0, weights=weights[rows])
    weights = weights * options.method.holdout_weights(pilot)
    losses = np.average(_losses(pilot, rows, eta), axis=0, weights=weights[rows])
    return criterion.score(losses, errors, results[0][1]), sum(failed for _, _, failed in results)


def _predict_fold(sample: Sample, options: Options, lambdas: Floats | None, test: Ints) -> tuple[Floats, Ints, int]:
    pilot = options.method.pilot(build_model(sample.take(np.delete(np.arange(len(sample.y)), test)), options))
    steps, held = Search(pilot).walk(lambdas), sample.take(test)
    coef = pilot.to_coef(np.column_stack([step.theta for step in steps]))
    eta = pilot.model.design.layout.predictor(held.x, held.indices, coef)
    eta = eta if held.offset is None else eta + held.offset[:, None]
    return eta, np.count_nonzero(coef, axis=0), sum(step.kkt > options.tolerance for step in steps)


def _losses(pilot: Pilot, rows: Ints, eta: Floats) -> Floats:
    method, equation, y = pilot.model.options.method, pilot.equation, pilot.model.sample.y[rows, None]
    if not equation.linear:
        dispersion = pilot.dispersion * equation.family.dispersion
        return method.holdout_loss(pilot.model.options.family.surprise(y, eta) / np.sqrt(dispersion), linear=False)
    residuals = (y - eta) / pilot.scale
    if method.resists_outliers:
        # Clipping far beyond any fit's reach changes no comparison, and saves them from rounding.
        middle = np.median(residuals, axis=1, keepdims=True)
        residuals = residuals - (middle - middle.clip(-1e6, 1e6))
    return method.holdout_loss(residuals, linear=True)
