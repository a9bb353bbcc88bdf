"""The scatter-plot matrix: points below the diagonal, histograms on it, correlations above."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from steadyfit.support.arrays import Floats, Ints
from steadyfit.support.plotting import BLUE, GREY, PALETTE, finish, font_families, literal, new_figure, thinned

_PANEL_INCHES = 1.35
_MOST_POINTS = 5_000


def scatter_matrix(
    values: pd.DataFrame,
    correlations: pd.DataFrame,
    groups: dict[str, Ints],
    index: str | None,
    title: str,
    note: str,
) -> Figure:
    count, numbers = values.shape[1], values.to_numpy()
    side = max(5.0, _PANEL_INCHES * count)
    figure = new_figure(side, side + 0.6)
    grid = figure.subplots(count, count, squeeze=False)
    colours = to_rgba_array([BLUE]).repeat(len(numbers), axis=0)
    # Beyond the palette, colours could not be told apart.
    if 1 < len(groups) <= len(PALETTE):
        for rows, colour in zip(groups.values(), PALETTE, strict=False):
            colours[rows] = to_rgba_array(colour)
        _add_legend(figure, list(groups), index)
    # Shuffled, so that in sorted data the last group does not cover the others.
    drawn = np.random.default_rng(0).permutation(thinned(len(numbers), _MOST_POINTS))
    if len(drawn) < len(numbers):
        title += f", {len(drawn)} drawn"

    for (row, column), axes in np.ndenumerate(grid):
        if row < column:
            _show_correlation(axes, correlations.iat[row, column])
            continue
        if row == column:
            axes.hist(numbers[:, column], bins=15, color=GREY, edgecolor="white", linewidth=0.3)
        else:
            x, y = numbers[drawn, column], numbers[drawn, row]
            axes.scatter(x, y, s=7, c=colours[drawn], alpha=0.65, linewidths=0, rasterized=len(drawn) > 1000)
            axes.set_ylim(_limits(numbers[:, row]))
        axes.set_xlim(_limits(numbers[:, column]))
        _label(axes, row, column, list(values.columns))
    figure.align_labels()
    heading = "\n".join(literal(line, 90) for line in (title, note) if line)
    figure.suptitle(heading, fontsize=11, fontfamily=font_families(), usetex=False)
    return finish(grid.flat)


def _limits(values: Floats) -> tuple[float, float]:
    margin = 0.06 * np.ptp(values) or max(0.5, 0.01 * abs(values[0]))
    return values.min() - margin, values.max() + margin


def _show_correlation(axes: Axes, correlation: float) -> None:
    known = not np.isnan(correlation)
    # The pale middle of the scale, so that the number stays readable.
    axes.set(xticks=[], yticks=[], facecolor=colormaps["RdBu"](0.5 + 0.25 * correlation) if known else "white")
    axes.spines[:].set_visible(False)
    text = f"{correlation:.2f}".replace("-", "−") if known else "constant"
    axes.text(0.5, 0.5, text, ha="center", va="center", fontsize=11, transform=axes.transAxes)


def _label(axes: Axes, row: int, column: int, names: list[str]) -> None:
    is_last_row = row == len(names) - 1
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 3, 4, 5, 10]))
    axes.tick_params(labelsize=8, labelbottom=is_last_row, labelleft=column == 0)
    axes.xaxis.get_offset_text().set(visible=is_last_row, fontsize=8)
    axes.yaxis.get_offset_text().set(visible=column == 0, fontsize=8)
    if row == column:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    if is_last_row:
        axes.tick_params("x", labelrotation=45)
        axes.set_xlabel(literal(names[column], 18), fontsize=9)
    if column == 0:
        axes.set_ylabel(literal(names[row], 18), fontsize=9)


def _add_legend(figure: Figure, labels: list[str], index: str | None) -> None:
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in PALETTE[: len(labels)]]
    legend = figure.legend(
        marks,
        [literal(label) for label in labels],
        title=literal(index),
        loc="outside lower center",
        ncols=min(len(labels), max(1, int(10 * figure.get_figwidth() / (8 + max(map(len, labels)))))),
        frameon=False,
    )
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(fontfamily=font_families(), usetex=False)
