"""Plots along the grid of lambdas: the terms' sizes, and the criterion that chose among them."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from steadyfit.results.plots.canvas import Canvas, add_legend
from steadyfit.results.record import Record
from steadyfit.support.plotting import BLUE, GREY, VERMILION, line_style

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_NAMED = 12


def lacks_path(fit: "Fit") -> str | None:
    if fit.description.penalty is None:
        return "this model has no penalty, so no lambda was tuned"
    if len(fit._record.path_lambdas) < 2:
        return "only one lambda was fitted"
    return None


def _lambda_axis(axes: Axes, record: Record) -> Artist:
    """Lambda falls to the right, so the model grows in reading order. Returns the mark of the chosen one."""
    lambdas = record.path_lambdas
    # The whole grid shows even if no term ever enters.
    axes.update_datalim(np.column_stack((lambdas, lambdas)), updatey=False)
    if lambdas.min() > 0:
        axes.set_xscale("log")
        if lambdas.max() < 300 * lambdas.min():
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_xscale("symlog", linthresh=lambdas[lambdas > 0].min())
    axes.xaxis.set_inverted(True)
    axes.set_xlabel("Penalty strength λ")
    return axes.axvline(lambdas[record.path_chosen], color=GREY, linewidth=1, linestyle="--", zorder=1)


def draw_path(fit: "Fit", canvas: Canvas) -> None:
    record, axes = fit._record, canvas.panel(6.5)
    lambdas, sizes, terms = record.path_lambdas, record.path_sizes, list(record.structure)[1:]
    at_choice = sizes[record.path_chosen]
    order = np.lexsort((-sizes.max(axis=0), -at_choice))
    # Among many terms, only the selected deserve a name.
    count = len(order) if len(order) <= _MOST_NAMED else min(np.count_nonzero(at_choice), _MOST_NAMED)
    handles: list[Artist] = []
    names = [terms[record.path_terms[column]] for column in order[:count]]
    for place, column in enumerate(order[:count]):
        handles += axes.plot(lambdas, sizes[:, column], linewidth=1.6, **line_style(place))
    if rest := [np.column_stack((lambdas, sizes[:, column])) for column in order[count:]]:
        others = LineCollection(rest, colors="#BBBBBB", linewidths=0.7, zorder=1, rasterized=len(rest) > 500)
        handles.append(axes.add_collection(others))
        names.append(f"{len(rest)} other terms")
    handles.append(_lambda_axis(axes, record))
    axes.autoscale_view()
    axes.set_ylabel("Size of standardized coefficients")
    add_legend(axes, handles, [*names, f"Chosen λ = {record.lam:.3g}"], beside=True)


def draw_tuning(fit: "Fit", canvas: Canvas) -> None:
    record, axes = fit._record, canvas.panel()
    lambdas, chosen = record.path_lambdas, record.path_chosen
    scores = np.where(np.isfinite(record.path_criterion), record.path_criterion, np.nan)
    axes.plot(lambdas, scores, "o-", color=BLUE, markersize=3, linewidth=1.2)
    best = axes.plot(lambdas[chosen], scores[chosen], "D", color=VERMILION, markersize=7)
    _lambda_axis(axes, record)
    axes.set_ylabel(f"{fit.description.criterion} (lower is better)")
    add_legend(axes, best, [f"Chosen λ = {record.lam:.3g}"])
    # The score of the empty model is often so large that it would flatten the minimum out of sight.
    excess = scores[~np.isnan(scores)] - scores[chosen]
    if len(excess) and 0 < 6 * (typical := np.quantile(excess, 0.75)) < excess.max():
        ceiling = scores[chosen] + 2 * typical
        axes.set_ylim(np.nanmin(scores) - 0.1 * typical, ceiling)
        beyond = lambdas[scores > ceiling]
        marks = axes.plot(beyond, np.full(len(beyond), ceiling), "^", color=BLUE, markersize=4, clip_on=False)
        add_legend(axes, best + marks, [f"Chosen λ = {record.lam:.3g}", "Above the axis"])
