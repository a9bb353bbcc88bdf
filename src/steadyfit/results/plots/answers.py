"""Plots of `Fit.means` and `Fit.effect`."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from steadyfit.errors import InputError
from steadyfit.results.answers.questions import REFERENCE, Question
from steadyfit.results.answers.wording import level_text, mean_name, measure_name, sentence_case
from steadyfit.results.plots.axis import add_rug, level_axis, value_axis
from steadyfit.results.plots.canvas import Canvas, add_legend
from steadyfit.support.plotting import GREY, line_style, literal

if TYPE_CHECKING:
    from steadyfit.results.answers.averages import Setting
    from steadyfit.results.answers.limits import Answers
    from steadyfit.results.fit import Fit

_MARKERS = "osD^v"


def draw_means(
    fit: "Fit",
    canvas: Canvas,
    variable: Any = None,
    by: Any = None,
    at: Any = None,
    data: Any = None,
    covariance: str = "corrected",
    level: float = 0.95,
) -> None:
    question = _question(fit, variable, by, at, data)
    axes = _draw(canvas, question, *question.means(covariance), level)
    axes.set_ylabel(_label(mean_name(fit._record), level))


def draw_effect(
    fit: "Fit",
    canvas: Canvas,
    variable: Any = None,
    by: Any = None,
    at: Any = None,
    measure: str = "difference",
    levels: Any = None,
    data: Any = None,
    covariance: str = "corrected",
    level: float = 0.95,
) -> None:
    question = _question(fit, variable, by, at, data)
    settings, answers = question.effects(measure, levels, covariance)
    axes = _draw(canvas, question, settings, answers, level)
    axes.axhline(float(measure != "difference"), color=GREY, linewidth=0.8, linestyle=":", zorder=1)
    axes.set_ylabel(_label(measure_name(fit._record, measure), level))
    reference = settings[0].get(REFERENCE)
    against = ", per unit" if reference is None else f", against {level_text(reference)}"
    axes.set_title(literal(f"Effect of {question.variable}{against}", 60), fontsize="medium")


def _label(name: str, level: float) -> str:
    return f"{literal(sentence_case(name), 44)}\n({100 * level:g}% interval)"


def _question(fit: "Fit", variable: Any, by: Any, at: Any, data: Any) -> Question:
    if variable is None:
        raise InputError("This plot needs variable=, the column to set.")
    return Question(fit, variable, by, at, data, dense=True)


def _draw(canvas: Canvas, question: Question, settings: list["Setting"], answers: "Answers", level: float) -> Axes:
    """A number goes along the axis if one varies, and each combination of the other variables is a series."""
    axes, results, labels = canvas.panel(), pd.DataFrame(answers.columns(level)), pd.DataFrame(settings)
    varied = [name for name in labels if labels[name].nunique() > 1]
    numbers = [name for name in varied if not question.is_categorical(name)]
    along = max(numbers, key=lambda name: labels[name].nunique(), default=(varied or [question.variable])[-1])
    if along not in labels:
        labels[along] = "average slope"
    series = [name for name in varied if name != along]
    groups = list(labels.groupby(series, sort=False)) if series else [((), labels)]
    handles: list[Artist] = []
    for place, (_, own) in enumerate(groups):
        rows, style = results.loc[own.index], line_style(place)
        if numbers:
            x = value_axis(axes, along, own[along])
            axes.fill_between(x, rows["ci_low"], rows["ci_high"], color=style["color"], alpha=0.18, linewidth=0)
            handles += axes.plot(x, rows["estimate"], linewidth=1.8, **style)
        else:
            x = level_axis(axes, along, own[along]) + (place - (len(groups) - 1) / 2) * min(0.15, 0.7 / len(groups))
            axes.vlines(x, rows["ci_low"], rows["ci_high"], color=style["color"], linewidth=1.8)
            handles += axes.plot(x, rows["estimate"], _MARKERS[place % len(_MARKERS)], color=style["color"])
    if numbers:
        add_rug(axes, question.population.frame[along])
    if series:
        names = [", ".join(f"{n} = {level_text(v)}" for n, v in zip(series, key, strict=True)) for key, _ in groups]
        add_legend(axes, handles, names, beside=True)
    return axes
