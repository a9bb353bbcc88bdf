"""The robust answer beside the classical one, as a table and in words."""

import numpy as np
import pandas as pd

from steadyfit.data.sample import Sample
from steadyfit.design.layout import Layout
from steadyfit.errors import listing
from steadyfit.inference.sensitivity import Sensitivity
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.display import counted, number

_MOST_NAMED = 3
# Rejected rows share a trait if chance alone would show one this clear, in any column, this rarely.
_CHANCE = 0.01
_MOST_ROWS = 20_000


def sensitivity_table(names: tuple[str, ...], found: Sensitivity) -> pd.DataFrame:
    columns = {"robust": found.robust, "classical": found.classical, "difference": found.robust - found.classical}
    return pd.DataFrame(columns | {"p_value": found.p_value}, index=[names[slot] for slot in found.slots], copy=True)


def disagreement(
    sample: Sample, layout: Layout, names: list[str], found: Sensitivity, rejected: Flags, residuals: Floats
) -> str:
    def answer(place: int) -> str:
        if layout.function[slot := found.slots[place]]:
            return f"the curve of {names[layout.covariate[slot]]} has another shape with them"
        robust, classical = number(found.robust[place], 3), number(found.classical[place], 3)
        return f"{names[slot]} is {robust} without them and {classical} with them"

    places = np.searchsorted(found.slots, found.material)
    answers = list(dict.fromkeys(map(answer, places[np.argsort(found.p_value[places], kind="stable")])))[:_MOST_NAMED]
    traits = _side(residuals[rejected]) + _traits(sample, rejected)
    common = f" What they have in common: {'; '.join(traits)}." if traits else ""
    total = round(rejected.sum() if sample.counts is None else sample.counts[rejected].sum())
    return (
        f"The answer depends on the {counted(total, 'rejected row')}: {'; '.join(answers)}.{common} "
        'If they are no errors, use loss="squared". See sensitivity() and diagnostics().'
    )


def _side(residuals: Floats) -> list[str]:
    above = np.mean(residuals > 0)
    share, side = (above, "above") if above > 0.5 else (1 - above, "below")
    return [f"{share:.0%} lie {side} the fit"] if share >= 0.9 else []


def _traits(sample: Sample, rejected: Flags) -> list[str]:
    """The columns whose ranks set the rejected rows apart most."""
    from scipy import special

    names, columns = list(sample.column_names), list(sample.x.T)
    if sample.index is not None:
        names, columns = [*names, str(sample.index_name)], [*columns, sample.index]
    step = -(-len(rejected) // _MOST_ROWS)
    rows = np.union1d(np.flatnonzero(rejected)[:_MOST_ROWS], np.arange(0, len(rejected), step))
    if not columns or rejected[rows].all():
        return []
    ranks = pd.DataFrame(np.array([column[rows] for column in columns]).T).rank().to_numpy()
    ranks, marks = ranks - ranks.mean(axis=0), rejected[rows] - rejected[rows].mean()
    scores = marks @ ranks / np.maximum(ranks.std(axis=0) * np.linalg.norm(marks), 1e-300)
    clear = np.flatnonzero(2 * special.ndtr(-np.abs(scores)) * len(scores) < _CHANCE)
    traits, clearest = [], clear[np.argsort(-np.abs(scores[clear]), kind="stable")][:_MOST_NAMED]
    for place in clearest:
        name, values = names[place], columns[place]
        low, high = values.min(), values.max()
        if place >= len(sample.column_names):
            traits.append(_along_index(sample, rejected, scores[place]))
        elif ((values == low) | (values == high)).all():
            value = high if scores[place] > 0 else low
            shares = [np.mean(values[group] == value) for group in (rejected, ~rejected)]
            traits.append(f"{name} is {value:g} in {shares[0]:.0%} of them and in {shares[1]:.0%} of the others")
        else:
            middles = [number(float(np.median(values[group])), 3) for group in (rejected, ~rejected)]
            traits.append(f"their median {name} is {middles[0]}, and the others' {middles[1]}")
    return traits


def _along_index(sample: Sample, rejected: Flags, score: float) -> str:
    assert sample.index is not None
    if sample.index_levels is None:
        return f"their {sample.index_name} is {'high' if score > 0 else 'low'}"
    tally = np.bincount(sample.index[rejected].astype(int))
    level = listing([sample.index_levels[tally.argmax()]])
    return f"{sample.index_name} is {level} in {tally.max() / tally.sum():.0%} of them"
