"""The response as numbers, checked against what its family can model."""

import numpy as np

from steadyfit.data.formulas.nodes import Categorical, Factor, Level, Variable
from steadyfit.data.matrices.evaluation import Rows
from steadyfit.data.matrices.factors import ordered_levels, reference_position
from steadyfit.data.tables.columns import show
from steadyfit.errors import InputError, listing
from steadyfit.support.arrays import Floats

RESPONSE_KINDS = {kind: kind for kind in ("numeric", "binary", "count")}


def learn_labels(response: Factor, rows: Rows) -> tuple[Level, Level]:
    """The non-event and the event of a binary response."""
    labels = ordered_levels(response, rows)
    if len(labels) == 1:
        raise _constant(response, labels[0])
    if len(labels) > 2:
        codes = rows.codes(rows.categories(response), labels)
        rarest = int(np.bincount(codes).argmin())
        raise InputError(
            f"A binary response has two values, but {response.name!r} has {len(labels)}: "
            f"{listing(map(show, labels))}. The rarest, {show(labels[rarest])!r}, is in "
            f"{rows.describe((codes == rarest).argmax())}. Recode it, or choose another family."
        )
    is_reversed = labels == (1, 0) or reference_position(response, labels) == 1
    return (labels[1], labels[0]) if is_reversed else (labels[0], labels[1])


def response_values(response: Factor, kind: str, labels: tuple[Level, Level] | None, rows: Rows) -> Floats:
    if labels is not None:
        return rows.codes(rows.categories(response), labels).astype(float)
    need = "The response must be numbers, or two labels with family='binomial'."
    if isinstance(response.node, Categorical):
        raise InputError(f"{response.name} is categorical. {need}")
    if isinstance(response.node, Variable):
        if rows.learned.kinds[response.node.name] in ("date", "zoned date"):
            raise InputError(f"The response {response.name!r} holds dates. Use the time since a start instead.")
        y = rows.numbers(response.node.name, need)
    else:
        y = rows.values(response)
    if kind == "count" and (invalid := (y < 0) | (y != np.round(y))).any():
        first = invalid.argmax()
        raise InputError(
            f"A count is a whole number and not negative, but {response.name!r} is {show(y[first])} in "
            f"{rows.describe(first)}. For a rate, model the count with log exposure as the offset."
        )
    if rows.training and y.min() == y.max():
        raise _constant(response, y[0])
    return y


def _constant(response: Factor, value: object) -> InputError:
    return InputError(
        f"The response {response.name!r} is constant: it is {show(value)} in every row used, "
        "so there is nothing to explain."
    )
