"""What a summary says about how the rows were collected."""

import numpy as np

from steadyfit.model.pilot import Pilot


def study_facts(pilot: Pilot, weights: str | None) -> dict[str, str]:
    """Lines of the summary, by label. `weights` is the name of that column."""
    sample = pilot.model.sample
    if weights is None:
        return {}
    meaning = "inverse chances of being sampled"
    if sample.counts is not None:
        meaning = "frequencies"
    elif sample.precisions is not None and np.array_equal(sample.precisions, np.asarray(sample.weights)):
        meaning = "inverse variances"
    return {"Weights": f"{weights}, as {meaning}"}
