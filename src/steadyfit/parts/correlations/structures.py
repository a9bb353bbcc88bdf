"""The correlation structures by name, and the choice among them."""

from collections.abc import Callable

import numpy as np

from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.dropout import leaving_follows_residuals
from steadyfit.parts.correlations.independence import Correlation
from steadyfit.parts.correlations.noisy import NoisyAR1
from steadyfit.parts.correlations.random_slope import RandomSlope
from steadyfit.parts.correlations.residuals import Residuals
from steadyfit.parts.correlations.scheduled import MOST_LIKELIHOOD_OCCASIONS, Toeplitz, Unstructured
from steadyfit.parts.correlations.serial import AR1, Exchangeable

STRUCTURES: dict[str, type[Correlation]] = {
    structure.name: structure
    for structure in (Correlation, Exchangeable, AR1, NoisyAR1, RandomSlope, Toeplitz, Unstructured)
}
# Those that one series can tell apart.
SERIES_STRUCTURES: tuple[type[Correlation], ...] = (Correlation, AR1, NoisyAR1)
# With fewer subjects for each time, a matrix over the times is mostly noise.
_SUBJECTS_FOR_EACH_TIME = 3
# How much better than the structure in use another must score to replace it.
_LOYALTY = 4.0
# For each parameter of one series. It is below BIC's, since a memory that is missed narrows the intervals.
_SERIES_CHARGE = 4.0


def repeated_visit(clusters: Clusters) -> int | None:
    """The first row whose time repeats within its unit."""
    repeats = np.flatnonzero(clusters.follows)[clusters.gaps == 0]
    return int(repeats[0]) if len(repeats) else None


def candidates(residuals: Residuals) -> list[type[Correlation]]:
    """The structures that these visits allow, simplest first."""
    clusters = residuals.clusters
    if residuals.sizes.max() <= 1:
        return [Correlation]
    if clusters.time is None or not clusters.gaps.any():
        return [Correlation, Exchangeable]
    repeats = residuals.counts.max() > 1 or repeated_visit(clusters) is not None
    if clusters.count == 1:
        return [kind for kind in SERIES_STRUCTURES if kind.allows_repeats or not repeats]
    if repeats:
        return [Correlation, Exchangeable, RandomSlope]
    most = min(MOST_LIKELIHOOD_OCCASIONS, clusters.count / _SUBJECTS_FOR_EACH_TIME)
    scheduled = [kind for kind in (Toeplitz, Unstructured) if kind.occasions(clusters).max() + 1 <= most]
    # Two times cannot tell the four variances of a random slope apart.
    return [Correlation, Exchangeable, AR1, *[RandomSlope] * (len(clusters.times) > 2), *scheduled]


def choose_structure(
    residuals: Residuals, likelihood: bool, few: Callable[[], Residuals | None] = lambda: None, current: str = ""
) -> Correlation:
    """The estimate with the best BIC, judged on the `few` subjects given, if any.

    Where leaving follows earlier responses, too simple a covariance biases the coefficients, while too rich
    a one only costs precision. The likelihood then takes the unstructured one if it can, and else the best AIC.
    """
    clusters, kinds = residuals.clusters, candidates(residuals)
    charge = float(np.log(max(residuals.sampling.sum(), 8)))

    def estimate(kind: type[Correlation], source: Residuals) -> Correlation:
        return kind.by_likelihood(source) if likelihood else kind.by_moments(source)

    if clusters.count == 1:
        charge = _SERIES_CHARGE
    elif likelihood and len(kinds) > 2 and leaving_follows_residuals(residuals, bool(current == Unstructured.name)):
        charge = 2.0
        if Unstructured in kinds:
            seen = np.bincount(Unstructured.occasions(clusters), residuals.weights)
            if (
                seen.min() >= _SUBJECTS_FOR_EACH_TIME * len(seen)
                and not (rich := estimate(Unstructured, residuals)).held
            ):
                return rich
    judged = few() or residuals
    # A subset shows only its share of each structure's misfit, but all of its noise.
    charge = max(charge * judged.clusters.count / clusters.count, min(charge, 4.0))

    def score(fitted: Correlation) -> float:
        deviance = fitted.profile(judged).deviance if fitted.deviance is None else fitted.deviance
        return deviance + charge * fitted.n_parameters - _LOYALTY * (fitted.name == current)

    estimates = [estimate(kind, judged) for kind in kinds]
    # A matrix that had to be held in range has more parameters than the data can bear.
    best = min((fitted for fitted in estimates if not (fitted.held and isinstance(fitted, Unstructured))), key=score)
    return best if judged is residuals else estimate(type(best), residuals)
