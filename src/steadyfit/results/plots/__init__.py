"""The plots of a fit, by name."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.figure import Figure

from steadyfit.errors import InputError, choose, suggest
from steadyfit.results.plots import answers, coefficients, rows, selection
from steadyfit.results.plots.canvas import Canvas
from steadyfit.support.plotting import finish

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit


class Kind(NamedTuple):
    draw: Callable[..., None]
    obstacle: Callable[["Fit"], str | None]  # Why a fit has no such plot, if it has none.


KINDS = {
    "curves": Kind(coefficients.draw_curves, coefficients.lacks_curves),
    "estimates": Kind(coefficients.draw_estimates, lambda fit: None),
    "means": Kind(answers.draw_means, lambda fit: None),
    "effect": Kind(answers.draw_effect, lambda fit: None),
    "path": Kind(selection.draw_path, selection.lacks_path),
    "tuning": Kind(selection.draw_tuning, selection.lacks_path),
    "weights": Kind(rows.draw_weights, rows.lacks_rows),
    "subjects": Kind(rows.draw_subjects, rows.lacks_subjects),
    "outliers": Kind(rows.draw_outliers, rows.lacks_distances),
    "fitted": Kind(rows.draw_fitted, rows.lacks_rows),
}


def plot(fit: "Fit", kind: str | None = None, *, ax: Any = None, **options: Any) -> Figure:
    """Draw on `ax`, or on a new figure. "curves" and "estimates" take `terms` and `level`."""
    if kind is None:
        kind = "estimates" if coefficients.lacks_curves(fit) else "curves"
    return draw(fit, kind, Canvas(ax), **options)


def draw(fit: "Fit", kind: str, canvas: Canvas, /, **options: Any) -> Figure:
    chosen = choose("plot kind", kind, KINDS)
    if obstacle := chosen.obstacle(fit):
        raise InputError(f"The {kind!r} plot does not apply: {obstacle}.")
    known = ["ax", *list(inspect.signature(chosen.draw).parameters)[2:]]
    for name in options:
        if name not in known:
            raise InputError(f"The option {name!r} does not apply to the {kind!r} plot. {suggest(name, known)}")
    chosen.draw(fit, canvas, **options)
    return finish(canvas.axes)
