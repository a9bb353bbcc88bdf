"""Refit on independent units drawn with replacement."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.errors import InputError
from steadyfit.methods.dropout import with_dropout_weights
from steadyfit.model.model import build_model, units_of
from steadyfit.model.options import Options
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.parallel import run_tasks
from steadyfit.tune.estimate import estimate
from steadyfit.tune.separation import separated_slots

Grids = dict[int, Floats]  # By covariate, where to give its curve.


class Draw(NamedTuple):
    structure: dict[str, str]
    constants: Floats
    curves: Floats  # One after the other.


def resample(
    sample: Sample,
    options: Options,
    units: Ints,
    grids: Grids,
    count: int,
    seed: int,
    n_jobs: int,
    progress: bool | None,
) -> list[Draw | None]:
    """None stands for a draw whose fit failed or did not converge. `units` is the order that draws index."""
    seeds = np.random.SeedSequence(seed).spawn(count)
    task = partial(_draw, sample, replace(options, resampled=True, n_jobs=1, progress=False), units, grids)
    return run_tasks(task, seeds, n_jobs=n_jobs, progress=progress, label="Bootstrap")


def drawn_sample(sample: Sample, order: Ints, generator: np.random.Generator) -> Sample:
    """A unit that is drawn twice counts as two, and so does each of its subjects."""
    if sample.is_series:
        # The rows themselves stay correlated for longer than the whitened scores that errors come from.
        units = Clusters.blocks(np.asarray(sample.time), share=0.5)
        order = np.arange(units.count)
    else:
        units = units_of(sample)
    chosen = generator.choice(order, len(order))
    drawn, copy = sample.take(units.rows_of(chosen)), np.repeat(np.arange(len(chosen)), units.sizes[chosen])
    if drawn.subject is not None:
        drawn = replace(drawn, subject=np.cumsum(np.r_[False, (np.diff(drawn.subject) != 0) | (np.diff(copy) != 0)]))
    elif drawn.time is not None:
        # The blocks follow one another, too far apart to be correlated.
        drawn = replace(drawn, time=drawn.time + 2 * np.ptp(np.asarray(sample.time)) * copy)
    return drawn if drawn.cluster is None else replace(drawn, cluster=copy)


def _draw(sample: Sample, options: Options, units: Ints, grids: Grids, seed: np.random.SeedSequence) -> Draw | None:
    drawn = drawn_sample(sample, units, np.random.default_rng(seed))
    try:
        result = estimate(with_dropout_weights(build_model(drawn, options))) if np.ptp(drawn.y) > 0 else None
    except (InputError, np.linalg.LinAlgError):
        return None
    if result is None or not np.isfinite(result.convergence.kkt):
        return None
    # Annealing never meets the tolerance, and the fit itself has said so.
    if (not result.convergence.converged and options.solver.converges) or (
        result.unbounded and len(separated_slots(result))
    ):
        return None
    layout, coef = result.model.design.layout, result.coef
    along = (layout.along(covariate, grid) for covariate, grid in grids.items())
    curves = np.concatenate([np.empty(0), *(multipliers @ coef[slots] for slots, multipliers in along)])
    return Draw(result.structure, coef[: layout.n_covariates], curves)
