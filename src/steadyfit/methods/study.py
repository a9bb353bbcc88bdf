"""What a summary says about how the rows were collected."""

import numpy as np

from steadyfit.data.sample import Sample
from steadyfit.model.pilot import Pilot


def study_facts(pilot: Pilot, weights: str | None) -> dict[str, str]:
    """Lines of the summary, by label. `weights` is the name of that column."""
    facts = {} if weights is None else {"Weights": f"{weights}, as {_meaning_of_weights(pilot.model.sample)}"}
    if (note := pilot.correlation.note) is not None:
        facts["Independence"] = f"used {note}"
    return facts


def _meaning_of_weights(sample: Sample) -> str:
    meaning = "inverse chances of being sampled"
    if sample.counts is not None:
        meaning = "frequencies"
    elif sample.precisions is not None and np.array_equal(sample.precisions, np.asarray(sample.weights)):
        meaning = "inverse variances"
    return meaning
