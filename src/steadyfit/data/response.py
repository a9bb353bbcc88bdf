"""The response as numbers, checked against what its family can model."""

import numpy as np

from steadyfit.data.formulas.nodes import Categorical, Events, Factor, Level, Variable
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.matrices.factors import is_categorical, ordered_levels, reference_position
from steadyfit.data.tables.columns import show
from steadyfit.errors import InputError, listing
from steadyfit.parts.families import Family, is_whole
from steadyfit.support.arrays import Floats

Labels = tuple[Level, Level]  # The non-event and the event.


def counts_events(response: Factor, trials: str | None, family: Family) -> bool:
    """Whether the response is events out of trials."""
    paired = isinstance(response.node, Events)
    if paired and trials is not None:
        raise InputError(f"{response.name} already gives the trials. Leave out the option trials.")
    if (paired or trials is not None) and not family.takes_trials:
        subject = response.name if paired else "The option trials"
        raise InputError(f'{subject} does not apply to the {family.name} family. Use family="binomial".')
    return paired or trials is not None


def events_and_trials(response: Factor, column: str | None, rows: Rows) -> tuple[Floats, Floats]:
    if isinstance(response.node, Events):
        events, failures = (rows.values(Factor("", response.name, node, ())) for node in response.node.arguments)
        trials = events + failures
    else:
        events, trials = _numbers(response, rows), rows.numbers(str(column), "The trials must be numbers.")
    if (invalid := ~(is_whole(events) & is_whole(trials)) | (events < 0) | (events > trials)).any():
        first = invalid.argmax()
        raise InputError(
            f"Events are a whole number from 0 to the number of trials, but {response.name!r} has "
            f"{show(events[first])} of {show(trials[first])} in {rows.describe(first)}. For a proportion, "
            'give its trials as the weights, with weight_type="precision".'
        )
    return events, trials


def learn_labels(response: Factor, rows: Rows) -> Labels | None:
    """None if the response holds proportions."""
    if not is_categorical(response, rows.learned.kinds):
        y = _numbers(response, rows) if rows.learned.kinds[response.columns[0]] == "number" else np.zeros(1)
        if ((y > 0) & (y < 1)).any() and not (len(np.unique(y)) == 2 and (y.min() < 0 or y.max() > 1)):
            return None
    labels = ordered_levels(response, rows)
    if len(labels) == 1:
        raise _constant(response, labels[0])
    if len(labels) > 2:
        codes = rows.codes(rows.categories(response), labels)
        rarest = int(np.bincount(codes).argmin())
        raise InputError(
            f"A binary response has two values, but {response.name!r} has {len(labels)}: "
            f"{listing(map(show, labels))}. The rarest, {show(labels[rarest])!r}, is in "
            f"{rows.describe((codes == rarest).argmax())}. Recode it, or choose another family. "
            "For a count of events, name the column of trials in the option trials."
        )
    is_reversed = labels == (1, 0) or reference_position(response, labels) == 1
    return (labels[1], labels[0]) if is_reversed else (labels[0], labels[1])


def response_values(response: Factor, trials: str | None, family: Family, labels: Labels | None, rows: Rows) -> Floats:
    """Events come as their share of the trials: NaN where there are none."""
    if labels is not None:
        return rows.codes(rows.categories(response), labels).astype(float)
    if counts_events(response, trials, family):
        with np.errstate(invalid="ignore"):
            y = np.divide(*events_and_trials(response, trials, rows))
    else:
        y = _numbers(response, rows)
    if (invalid := family.invalid(y)).any():
        first = invalid.argmax()
        raise InputError(
            f"{family.requirement}, but {response.name!r} is {show(y[first])} in {rows.describe(first)}.{family.advice}"
        )
    if rows.training and y.min() == y.max():
        raise _constant(response, y[0])
    return y


def _numbers(response: Factor, rows: Rows) -> Floats:
    need = "The response must be numbers, or two labels with family='binomial'."
    if isinstance(response.node, Categorical):
        raise InputError(f"{response.name} is categorical. {need}")
    if not isinstance(response.node, Variable):
        return rows.values(response)
    if rows.learned.kinds[response.node.name] in ("date", "zoned date"):
        raise InputError(f"The response {response.name!r} holds dates. Use the time since a start instead.")
    return rows.numbers(response.node.name, need)


def _constant(response: Factor, value: object) -> InputError:
    return InputError(
        f"The response {response.name!r} is constant: it is {show(value)} in every row used, "
        "so there is nothing to explain."
    )
