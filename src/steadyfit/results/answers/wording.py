"""What a mean and a ratio are called for this response."""

import numpy as np

from steadyfit.data.tables.columns import show
from steadyfit.parts.links import ComplementaryLogLog, Log, Logit
from steadyfit.results.record import Record


def level_text(value: object, digits: int = 12) -> str:
    """A variable's value, as its owner would write it."""
    return show(float(f"{value:.{digits}g}") if isinstance(value, float) else value)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def is_chance(record: Record) -> bool:
    return record.family.bounds == (0.0, 1.0)


def mean_name(record: Record) -> str:
    name, labels = record.encoding.response_name, record.encoding.labels
    if labels is not None:
        return f"chance that {name} is {level_text(labels[1])}"
    if is_chance(record):
        return f"mean share of {name}"
    return f"mean {name}" if record.description.models_centre else f"quantile of {name}"


def measure_name(record: Record, measure: str) -> str:
    if measure == "odds_ratio":
        return "odds ratio"
    if is_chance(record):
        return f"risk {measure}"
    return f"{measure} of {'means' if record.description.models_centre else 'quantiles'}"


def ratio_name(record: Record) -> str | None:
    """What the exponential of a coefficient is, if it is a ratio."""
    family = record.family
    if family.link != Log():
        return {Logit(): "odds ratio", ComplementaryLogLog(): "hazard ratio"}.get(family.link)
    counts = family.bounds == (0.0, np.inf) and not family.invalid(np.zeros(1))[0]
    # Amounts that are not whole are rates only if they have an exposure.
    if counts and (family.unit_dispersion or record.encoding.roles.offset is not None):
        return "rate ratio"
    return measure_name(record, "ratio")
