"""Refuse visits and clusters that the chosen correlation, or the model of dropout, cannot describe."""

from steadyfit.data import Prepared
from steadyfit.errors import InputError
from steadyfit.methods.series import FEWEST_TIMES
from steadyfit.parts.correlations.clusters import Clusters
from steadyfit.parts.correlations.dropout import is_scheduled
from steadyfit.parts.correlations.structures import STRUCTURES, repeated_visit

_SHORTEST_SERIES = 8


def check_study(prepared: Prepared, correlation: str, dropout: str | None) -> None:
    sample, structure = prepared.sample, STRUCTURES.get(correlation)
    if sample.cluster is not None and sample.cluster[-1] == 0:
        raise InputError(f"All rows are in one cluster of {sample.cluster_name!r}. Errors need at least two.")
    if sample.time is None:
        if structure is not None and structure.needs_time:
            raise InputError(f'correlation="{correlation}" needs time=, the column that orders each subject\'s visits.')
        return
    clusters = Clusters.of(len(sample.y), sample.subject, sample.time)
    repeat = repeated_visit(clusters)
    if sample.is_series and len(clusters.times) < (_SHORTEST_SERIES if repeat is None else FEWEST_TIMES):
        raise InputError(
            f"Without subject=, the rows are one series, and {len(clusters.times)} distinct times are too few for "
            "that. If they are the visits of several subjects, name their column in subject=."
        )
    if repeat is not None and (dropout or (structure is not None and not structure.allows_repeats)):
        model = "model of dropout" if dropout else f"{correlation} correlation"
        other = "" if dropout else f', or use correlation="{"ar1_noise" if sample.is_series else "exchangeable"}"'
        raise InputError(
            f"Duplicate visit: {prepared.describe_visit(repeat)} has more than one row, which the {model} "
            f"cannot describe. Average those rows{other}."
        )
    if dropout and sample.n_rows > len(sample.y):
        raise InputError("Frequency weights repeat a subject's visit, which the model of dropout cannot describe.")
    if dropout and not is_scheduled(clusters):
        raise InputError(
            f'dropout="ipw" needs planned visits that subjects share, but there are {len(clusters.times):,} distinct '
            "times. Give the visit's number as time=. The exact time can stay in the formula."
        )
    if structure is not None:
        structure.check(clusters)
