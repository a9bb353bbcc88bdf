"""The errors' size in each row and their shape, from which prediction intervals follow."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from steadyfit.inference.rows import REJECTED
from steadyfit.parts.scales import taper
from steadyfit.support.arrays import Floats, Ints
from steadyfit.tune.estimate import Estimate

# The shape is kept at the chances of these normal scores.
SCORES = np.linspace(-4, 4, 81)
_BENDS = (0.05, 0.2, 0.5, 0.8, 0.95)
_MOST_ROWS, _MOST_COVARIATES, _MOST_RAMPS = 20_000, 100, 12
# The shape passes from Gaussian to the residuals' own between the 5% and 1% points of Jarque and Bera's test.
_NOT_GAUSSIAN = (6.0, 9.2)


@dataclass(frozen=True, eq=False)
class Spread:
    """The logarithm of the errors' size is a sum of ramps: variables held between two limits, times a slope."""

    size: float
    variables: Ints  # Columns of `variables_of`.
    ramps: Floats  # For each: its two limits, and the rise between them.
    shape: Floats  # The quantiles of an error over its size, at `SCORES`.

    def sizes(self, variables: Floats) -> Floats:
        low, high, rise = self.ramps.T
        return self.size * np.exp(_ramps(variables[:, self.variables], low, high) @ rise)

    def quantiles(self, level: float) -> Floats:
        """The two ends of the central interval."""
        scores = special.ndtri(np.array([1 - level, 1 + level]) / 2)
        slopes = np.diff(self.shape)[[0, -1]] / (SCORES[1] - SCORES[0])
        return np.interp(scores, SCORES, self.shape) + slopes * (scores - scores.clip(SCORES[0], SCORES[-1]))


def variables_of(predictor: Floats, index: Floats | None, x: Floats) -> Floats:
    return np.column_stack((predictor, np.zeros(len(x)) if index is None else index, x))


def _ramps(values: Floats, low: Floats, high: Floats) -> Floats:
    return (values.clip(low, high) - low) / (high - low)


def learn_spread(estimate: Estimate, rows: dict[str, Floats], n_fitted: int) -> Spread:
    """From the rows that were not rejected. `rows` is what `judge_rows` gave."""
    model, trust = estimate.model, estimate.pilot.trust
    sample = model.sample
    believed = np.ones(len(sample.y)) if trust is None else trust
    used = np.flatnonzero(believed >= REJECTED)
    n_rows = float(model.counts[used].sum())
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    weights = weights / (1.0 if sample.precisions is None else sample.precisions)
    residuals, df = rows["residual"], max(n_rows - n_fitted, 1.0)

    covariates = np.arange(sample.x.shape[1])
    if len(covariates) > _MOST_COVARIATES:
        covariates = np.flatnonzero(estimate.coef[1 : len(covariates) + 1])[:_MOST_COVARIATES]
    variables = variables_of(rows["fitted"], sample.index, sample.x[:, covariates])
    some = used[np.argsort(rows["fitted"][used], kind="stable")[:: -(-len(used) // _MOST_ROWS)]]
    sizes = np.maximum(np.abs(residuals[some]), model.floor)
    chosen, ramps = _learn_ramps(sizes, variables[some], weights[some], float(model.counts[some].sum()))
    relative = Spread(1.0, chosen, ramps, SCORES).sizes(variables[used])
    errors, weights = residuals[used] / relative, weights[used]
    size = max(float(np.sqrt(np.average(errors**2, weights=weights) * n_rows / df)), model.floor)
    df = max(df - len(chosen), 1.0)
    shape = _shape(errors / size * np.sqrt(n_rows / df), weights, model.counts[used], df)
    return Spread(size, np.r_[0, 1, covariates + 2][chosen], ramps, shape)


def _learn_ramps(sizes: Floats, variables: Floats, weights: Floats, n_rows: float) -> tuple[Ints, Floats]:
    """Forward selection by EBIC, in a gamma regression of the residuals' sizes."""
    weights, candidates = weights / weights.sum(), []
    for number, values in enumerate(variables.T):
        low, *bends, high = np.quantile(values, (0.002, *_BENDS, 0.998), weights=weights, method="inverted_cdf")
        limits = [(low, high), *((low, bend) for bend in bends), *((bend, high) for bend in bends)]
        candidates += [(number, *pair) for pair in dict.fromkeys(limits) if pair[0] < pair[1]]
    table = np.array(candidates).reshape(-1, 3)
    owners, low, high = table[:, 0].astype(int), table[:, 1], table[:, 2]
    roots, features = np.sqrt(weights), _ramps(variables[:, owners], low, high)
    rest = (features - weights @ features) * roots[:, None]
    # A bend costs more than a straight line, and less once its variable is in.
    bent = np.r_[False, np.diff(owners) == 0][: len(owners)]
    chosen, coef, logs = list[int](), np.array([np.log(weights @ sizes)]), np.log(weights @ sizes)
    for _ in range(min(_MOST_RAMPS, int(n_rows / 20)) if len(owners) else 0):
        misfit = (sizes * np.exp(-logs) - 1) * roots
        gains = n_rows * (misfit @ rest) ** 2 / np.maximum(np.vecdot(rest.T, rest.T), 1e-9) / max(misfit @ misfit, 1e-9)
        gains -= np.log(n_rows) + 2 * np.log(variables.shape[1]) * ~np.isin(owners, owners[chosen]) + 2.0 * bent
        if gains[best := int(np.argmax(gains))] <= 0:
            break
        chosen.append(best)
        rest -= np.outer(rest[:, best], rest[:, best] @ rest / (rest[:, best] @ rest[:, best]))
        matrix, coef = np.column_stack((np.ones(len(sizes)), features[:, chosen])), np.r_[coef, 0.0]
        projector = np.linalg.pinv(matrix * roots[:, None]) * roots
        for _ in range(50):
            step = projector @ (sizes * np.exp(-matrix @ coef) - 1)
            coef += step / max(longest := np.abs(matrix @ step).max(), 1.0)
            if longest < 1e-6:
                break
        logs = matrix @ coef
    return owners[chosen], np.column_stack((low[chosen], high[chosen], coef[1:]))


def _shape(errors: Floats, weights: Floats, counts: Floats, df: float) -> Floats:
    """A new error falls below the i-th smallest of n with chance i / (n + 1). Beyond them the tails are Student's."""
    student, n_rows = special.stdtrit(df, special.ndtr(SCORES)), counts.sum()
    centred = errors - np.average(errors, weights=weights)
    second, third, fourth = (np.average(centred**power, weights=weights) for power in (2, 3, 4))
    if second < 1e-12:
        return student
    evidence = n_rows / 6 * (third**2 / second**3 + (fourth / second**2 - 3) ** 2 / 4)
    order = np.argsort(errors, kind="stable")
    shares, each = weights[order] * n_rows / weights.sum(), (weights / counts)[order] * n_rows / weights.sum()
    # The ranks of each row's first and last copy.
    ranks = np.column_stack((np.cumsum(shares) - shares + each / 2, np.cumsum(shares) - each / 2)).ravel() + 0.5
    places, values = special.stdtrit(df, ranks / (n_rows + 1)), np.repeat(errors[order], 2)
    inner = np.interp([places[0] / 2, places[-1] / 2], places, values)
    slopes = np.maximum(2 * (values[[0, -1]] - inner) / places[[0, -1]], 0.1)
    beyond = student - student.clip(places[0], places[-1])
    observed = np.interp(student, places, values) + beyond * slopes[1 * (beyond > 0)]
    gaussian = taper(np.array(evidence), *_NOT_GAUSSIAN)
    return gaussian * (student + (errors - centred)[0]) + (1 - gaussian) * observed
