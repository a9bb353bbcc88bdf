"""Weighted sums of the rows of `table()`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from steadyfit.errors import InputError, require_between, suggest
from steadyfit.parts.links import Identity, Log
from steadyfit.results.answers.limits import Answers
from steadyfit.results.answers.sources import Averaging, Refitted, Source, Stored
from steadyfit.results.tables import require_ratios
from steadyfit.support.arrays import Floats

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit


def contrast_table(fit: "Fit", asked: Any, covariance: str, level: float, exponentiate: bool) -> pd.DataFrame:
    record, several = fit._record, isinstance(asked, list | tuple) and len(asked) > 0
    contrasts = list(asked) if several else [asked]
    places = {name: place for place, name in enumerate(record.names)}
    weights = np.array([_weights(contrast, places) for contrast in contrasts])
    if exponentiate:
        require_ratios(record)
    terms = np.unique(record.layout.term[weights.any(axis=0)])
    inference = fit._limited_to([record.encoding.terms[term].name for term in terms[terms >= 0]])._under("any")
    source: Source = Stored(record, inference)
    if fit.has_rows and inference.source != "double":
        source = Refitted(fit._joint_fits.holding(terms))
    gradients = Averaging(record, inference.centres).gradients(weights)
    unknown = np.union1d(source.redundant, np.flatnonzero(np.isnan(inference.coef)))
    undetermined = np.abs(weights[:, unknown]).sum(axis=1) > 0
    undetermined |= ~weights[:, source.slots].any(axis=1)  # Such as functions that a smooth curve does not use.
    link = Log() if exponentiate else Identity()
    answers = Answers.of(source, gradients @ np.nan_to_num(source.coef), gradients, link, covariance, undetermined)
    table = pd.DataFrame(answers.columns(level), index=[_label(dict(contrast)) for contrast in contrasts])
    if not several:
        return table
    known = not np.isnan(answers.root).any()
    statistic, p_value = source.test(gradients[_independent(weights)], covariance) if known else (np.nan, np.nan)
    return pd.concat([table, pd.DataFrame({"statistic": statistic, "p_value": p_value}, index=["joint"])])


def _weights(contrast: Any, places: dict[str, int]) -> Floats:
    if not isinstance(contrast, Mapping | pd.Series):
        raise InputError(
            'A contrast is a dict of weights by row of table(), such as {"a": 1, "b": -1}, or a list of them.'
        )
    weights = np.zeros(len(places))
    for name, weight in contrast.items():
        if name not in places:
            raise InputError(f"table() has no row {name!r}. {suggest(name, places)}")
        require_between(f"The weight of {name!r}", weight, -np.inf)
        weights[places[str(name)]] = weight
    if not weights.any():
        raise InputError("A contrast needs a weight that is not zero.")
    return weights


def _label(contrast: dict[str, float]) -> str:
    parts = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
        for name, weight in contrast.items()
        if weight
    ]
    return " ".join(parts).removeprefix("+ ")


def _independent(weights: Floats) -> list[int]:
    """The rows that earlier ones do not imply."""
    weights = weights[:, weights.any(axis=0)]
    weights = weights / np.abs(weights).max(axis=0)
    rows: list[int] = []
    for row in range(len(weights)):
        if np.linalg.matrix_rank(weights[[*rows, row]]) > len(rows):
            rows.append(row)
    return rows
