"""Score lambdas on rows that the fit has not seen."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.design.layout import Layout
from steadyfit.errors import InputError
from steadyfit.methods.dropout import with_dropout_weights
from steadyfit.model.model import Model, build_model
from steadyfit.model.options import Options
from steadyfit.model.pilot import Judged, Pilot
from steadyfit.parts.correlations.precision import Precision
from steadyfit.parts.criteria import HeldOut
from steadyfit.parts.scales import median
from steadyfit.select.search import Search, Step
from steadyfit.solve.columns import weighted_squares
from steadyfit.solve.problem import Problem
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.memory import require_memory
from steadyfit.support.parallel import run_tasks
from steadyfit.tune.smoothing import for_selection, smoothed

Fold = tuple[Ints, Floats]  # The held-out rows, and the share of each: a row with a frequency weight can be split.
# Held-out rows x lambdas, the number of coefficients at each lambda, and how many solutions did not converge.
Predicted = tuple[Floats, Ints, int]

_UNITS_TO_SHARE, _UNITS_EACH_COLUMN = 1000, 10
# Of what a column adds to those before it: the least in one training set, over the most in another.
_LEAST_NOVELTY = 0.3
# Each fold costs a pass over the weights, and keeps a factor of its own.
_MOST_SHARED_FOLDS = 50


def held_out_steps(pilot: Pilot, steps: list[Step], criterion: HeldOut) -> tuple[list[Step], int]:
    """The steps with their scores and those scores' errors, and how many of the folds' solutions did not converge."""
    model = pilot.model
    sample, options = model.sample, model.options
    folds = _folds(model, criterion)
    # A prescribed grid is too coarse to share: the fold takes the same fractions of its own largest lambda.
    lambdas = np.array([step.lam for step in steps]) if criterion.grid is None else options.lambdas
    task = _from_sums(pilot, lambdas, folds) or _from_scratch(pilot, lambdas, folds)
    results = run_tasks(task, range(len(folds)), n_jobs=options.n_jobs, progress=options.progress, label="Folds")
    weights, squares, sums, sizes = model.times_weights(np.ones(len(sample.y))), [], [], []
    counted = weights * options.method.holdout_weights(pilot)
    for (rows, shares), (eta, _, _) in zip(folds, results, strict=True):
        misses = sample.y[rows, None] - options.family.link.inverse(eta)
        squares.append(weighted_squares(misses, weights[rows] * shares))
        sums.append((counted[rows] * shares) @ _losses(pilot, rows, eta))
        sizes.append((weights[rows] @ shares, counted[rows] @ shares))
    (weight, total), errors = np.sum(sizes, axis=0), np.full(len(steps), np.nan)
    means = np.sum(sums, axis=0) / total
    if len(folds) > 1:
        deviations = (sums - np.outer(np.array(sizes)[:, 1], means)) / total
        errors = np.sqrt((deviations**2).sum(axis=0) * len(folds) / (len(folds) - 1))
    scored = zip(steps, criterion.score(means, np.sum(squares, axis=0) / weight, results[0][1]), errors, strict=True)
    steps = [step._replace(score=score, error=error) for step, score, error in scored]
    return steps, sum(failed for _, _, failed in results)


def _folds(model: Model, criterion: HeldOut) -> list[Fold]:
    sample, units = model.sample, model.units_by_content()
    if repeated := sample.counts is not None and model.units.all_single:
        require_memory(3 * model.counts.sum(), "Cross-validation of so many repeated rows", 'Use criterion="auto".')
        units = np.repeat(units, np.ceil(model.counts[units]).astype(int))
    folds = criterion.split(np.random.default_rng(model.options.seed).permutation(units))
    if not 0 < min(map(len, folds)) <= max(map(len, folds)) <= len(units) - 2:
        kind = "blocks of time" if sample.is_series else "rows" if sample.subject is None else "subjects"
        kind = kind if sample.cluster is None else "clusters"
        raise InputError(f'{len(units)} {kind} are too few for {criterion}. Use criterion="ebic".')
    if repeated:
        return [(rows, held / np.ceil(model.counts[rows])) for rows, held in map(np.unique_counts, folds)]
    return [(rows, np.ones(len(rows))) for fold in folds for rows in [model.units.rows_of(np.sort(fold))]]


def _training_rows(sample: Sample, test: Ints, shares: Floats) -> tuple[Sample, Ints]:
    left = np.ones(len(sample.y))
    left[test] -= shares
    if sample.counts is not None and sample.weights is not None:
        sample = replace(sample, counts=sample.counts * left, weights=sample.weights * left)
    return sample.take(rows := np.flatnonzero(left)), rows


def _shares_a_pilot(pilot: Pilot, folds: list[Fold]) -> bool:
    """With so many units, a fold would learn nearly the same scale, correlation and outliers as the whole sample.

    Student's weights and those for dropout follow the responses, and so would tell a fold about its held-out rows.
    """
    model = pilot.model
    units = model.counts.sum() if model.units.all_single else model.units.count
    many = units >= max(_UNITS_TO_SHARE, _UNITS_EACH_COLUMN * model.design.matrix.shape[1])
    leaks = np.any(pilot.elasticity) or model.sample.staying is not None
    if leaks or model.design.layout.curve_blocks or model.sample.is_series:
        return False
    return bool(many and 1 < len(folds) <= _MOST_SHARED_FOLDS and pilot.equation.quadratic and pilot.problem.is_tall)


def _from_sums(pilot: Pilot, lambdas: Floats | None, folds: list[Fold]) -> Callable[[int], Predicted] | None:
    """One pass over the rows gives the cross-products of each fold, and a training set is the sum of the others.

    None if a fold holds nearly all that is known of some column, as of a rare level. Its columns must then be its own.
    """
    if not _shares_a_pilot(pilot, folds):
        return None
    model, precision = pilot.model, pilot.equation.weighted_precision
    white, residual = precision.whiten(model.design.matrix), precision.whiten(pilot.state.residual)
    weights, grams, sizes = model.times_weights(np.ones(len(residual))), [], []
    for rows, shares in folds:
        own = np.bincount(rows, shares, len(residual))
        grams.append(Precision(model.clusters, own).gram(white, residual))
        sizes.append(own @ weights / weights.mean())
    stacked, others = np.array(grams), 1 - np.eye(len(folds))
    training = [pilot.problem.of_gram(np.tensordot(own, stacked, 1), pilot.near, float(own @ sizes)) for own in others]
    novelties = np.array([problem.matrix.diagonal() for problem in training])
    if (novelties.min(axis=0) < _LEAST_NOVELTY * novelties.max(axis=0)).any():
        return None
    return partial(_predict_from_sums, pilot, lambdas, folds, training)


def _predict_from_sums(
    pilot: Pilot, lambdas: Floats | None, folds: list[Fold], training: list[Problem], number: int
) -> Predicted:
    model, rows, steps = pilot.model, folds[number][0], Search(pilot, reduced=training[number]).walk(lambdas)
    thetas = np.array([step.theta for step in steps])
    eta = (pilot.scale * thetas @ model.design.matrix.T.take(rows, axis=1)).T + model.shift
    return _predicted(eta, model.sample, rows, thetas.T, steps, model.options)


def _from_scratch(pilot: Pilot, lambdas: Floats | None, folds: list[Fold]) -> Callable[[int], Predicted]:
    model, judged = pilot.model, None
    if pilot.trust is not None and pilot.guard is not None:
        judged = Judged(pilot.trust * pilot.guard, model.distances)
    # Only curves learn anything from the rows.
    layout = None if model.design.layout.curve_blocks else model.design.layout
    return partial(_predict_from_scratch, model.sample, model.options, layout, judged, lambdas, folds)


def _predict_from_scratch(
    sample: Sample,
    options: Options,
    layout: Layout | None,
    judged: Judged | None,
    lambdas: Floats | None,
    folds: list[Fold],
    number: int,
) -> Predicted:
    (training, rows), test = _training_rows(sample, *folds[number]), folds[number][0]
    model = with_dropout_weights(build_model(training, options, layout))
    pilot = options.method.pilot_of_fold(model, judged and judged.take(rows))
    if pilot.model.design.layout.penalized.any():
        pilot = for_selection(smoothed(pilot, regrow=False).pilot)[1]
    steps, held = Search(pilot).walk(lambdas), sample.take(test)
    coef = pilot.to_coef(np.column_stack([step.theta for step in steps]))
    eta = pilot.model.design.layout.predictor(held.x, held.indices, coef)
    return _predicted(eta, sample, test, coef, steps, options)


def _predicted(eta: Floats, sample: Sample, rows: Ints, coef: Floats, steps: list[Step], options: Options) -> Predicted:
    eta = eta if sample.offset is None else eta + sample.offset[rows, None]
    return eta, np.count_nonzero(coef, axis=0), sum(step.kkt > options.tolerance for step in steps)


def _losses(pilot: Pilot, rows: Ints, eta: Floats) -> Floats:
    method, equation, y = pilot.model.options.method, pilot.equation, pilot.model.sample.y[rows, None]
    if not equation.linear:
        dispersion = pilot.dispersion * equation.family.dispersion
        return method.holdout_loss(pilot.model.options.family.surprise(y, eta) / np.sqrt(dispersion), linear=False)
    residuals = (y - eta) / pilot.scale
    if method.resists_outliers:
        # Clipping far beyond any fit's reach changes no comparison, and saves them from rounding.
        middle = median(residuals.T)[:, None]
        residuals = residuals - (middle - middle.clip(-1e6, 1e6))
    return method.holdout_loss(residuals, linear=True)
