"""What a summary says about how the rows were collected."""

from collections.abc import Iterator

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.methods.covariance import MISFIT_NOTE, feeds_on_its_misfit, residuals_of
from steadyfit.model.pilot import Pilot
from steadyfit.parts.correlations.dropout import leaving_follows_residuals, left_early

_FEW_UNITS = 10
# With a larger share of its visit's weight, one row decides too much for the errors to hold.
_LARGEST_SHARE, _LARGE_WEIGHT = 0.1, 10.0


def study_facts(pilot: Pilot, weights: str | None) -> dict[str, str]:
    """Lines of the summary, by label. `weights` is the name of that column."""
    model, correlation = pilot.model, pilot.correlation
    sample, facts = model.sample, {}
    if sample.cluster is not None:
        facts["Clusters"] = f"{model.units.count}, by {sample.cluster_name}; errors and the selection go by them"
    if sample.is_series:
        estimate = f"{correlation.name}, {correlation}" if correlation.n_parameters else correlation.name
        facts["Series"] = f"the rows are one series: {estimate}; errors from {model.units.count} blocks of time"
    if weights is not None:
        facts["Weights"] = f"{weights}, as {_meaning_of_weights(sample)}"
    if correlation.note is not None:
        facts["Independence"] = f"used {correlation.note}"
    if sample.subject is not None and sample.time is not None and not model.clusters.all_single:
        facts["Dropout"] = _dropout(pilot)
    return facts


def study_notes(pilot: Pilot) -> Iterator[str]:
    """Warnings about the design."""
    model = pilot.model
    sample, count = model.sample, model.units.count
    if pilot.correlation.note == MISFIT_NOTE:
        yield f"Independence was used {MISFIT_NOTE}. Standard errors still allow for the correlation."
    elif feeds_on_its_misfit(pilot):
        yield (
            "The working correlation has driven the fitted means away from the responses, a sign of a poor model. "
            'The estimates are unreliable: use correlation="independence".'
        )
    if sample.cluster is not None and count < _FEW_UNITS:
        yield f"With only {count} clusters, standard errors, tests and the selection are unreliable."
    elif sample.cluster is not None and model.units.sizes.max() > len(sample.y) / 2:
        yield "One cluster has over half of the rows, so standard errors are unreliable."
    if sample.staying is not None:
        weights, visit = sample.staying.weights, np.unique(np.asarray(sample.time), return_inverse=True)[1]
        shares = np.where(weights > _LARGE_WEIGHT, weights / np.bincount(visit, weights)[visit], 0.0)
        if shares.max() > _LARGEST_SHARE:
            yield (
                f"One row has {shares.max():.0%} of its visit's weight for dropout: hardly any subject with such a "
                "history stayed, so the estimates and their errors are unreliable."
            )


def _meaning_of_weights(sample: Sample) -> str:
    if sample.counts is not None:
        return "frequencies"
    given = np.asarray(sample.weights) / (1.0 if sample.staying is None else sample.staying.weights)
    if sample.precisions is not None and np.allclose(sample.precisions, given, rtol=1e-12, atol=0):
        return "inverse variances"
    return "inverse chances of being sampled"


def _dropout(pilot: Pilot) -> str:
    model = pilot.model
    if not (count := int(left_early(model.clusters).sum())):
        return "no subject left early"
    words = f"{count:,} of {model.clusters.count:,} subjects left early; "
    follows = leaving_follows_residuals(residuals_of(model, pilot.equation.psi(pilot.state), pilot.trust))
    words += "leaving follows their earlier responses" if follows else "no sign that leaving follows earlier responses"
    if (staying := model.sample.staying) is not None:
        return f"{words}; rows weighted by their inverse chance of staying, at most {staying.weights.max():.3g}"
    # A covariance fitted by likelihood to Gaussian responses allows for such leaving, and so may given weights.
    if follows and pilot.correlation.deviance is None and pilot.correlation.note in (None, MISFIT_NOTE):
        return f'{words}, which can bias this fit: see dropout="ipw"'
    return words
