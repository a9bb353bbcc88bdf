"""Plots of what the fit made of each row and subject."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from steadyfit.results.answers.carriers import unit_columns
from steadyfit.results.plots.canvas import Canvas, add_legend
from steadyfit.support.arrays import Flags, Floats
from steadyfit.support.display import label_text
from steadyfit.support.plotting import BLACK, BLUE, GREY, ORANGE, VERMILION, literal, thinned

if TYPE_CHECKING:
    from steadyfit.results.fit import Fit

_MOST_NAMED = 5
# Beyond this, vector files get slow to open.
_MOST_VECTOR_POINTS = 3000


def lacks_rows(fit: "Fit") -> str | None:
    return None if fit.has_rows else "a saved model holds no training rows. Fit it again"


def lacks_subjects(fit: "Fit") -> str | None:
    if not unit_columns(fit._record):
        return 'this model has no subjects. Fit it with subject=, or use plot("weights")'
    return lacks_rows(fit)


def lacks_distances(fit: "Fit") -> str | None:
    if fit.has_rows and not (fit.diagnostics()["distance"] > 0).any():
        return 'this model has no continuous covariate to measure distance in. Use plot("fitted")'
    return lacks_rows(fit)


def _fitted_rows(fit: "Fit") -> pd.DataFrame:
    rows = fit.diagnostics()
    rows["position"] = np.arange(len(rows))
    return rows[rows["fitted"].notna()]


def _scatter(axes: Axes, x: Floats, y: Floats, where: Flags, **style: Any) -> None:
    """A sample of many points, which always has those at the edges."""
    x, y = x[where], y[where]
    if not len(x):
        return
    shown = np.union1d(thinned(len(x)), [x.argmin(), x.argmax(), y.argmin(), y.argmax()])
    if len(shown) < len(x):
        style["label"] += " (a sample)"
    crowded = len(shown) > _MOST_VECTOR_POINTS
    size = 2 if crowded else 4.5
    axes.plot(x[shown], y[shown], linestyle="", markersize=size, markeredgewidth=0, rasterized=crowded, **style)


def _scatter_rows(axes: Axes, rows: pd.DataFrame, x: Floats, y: Floats) -> None:
    """Each kind of row is thinned apart from the others, so that rare outliers all stay."""
    flagged = rows["outlier"].to_numpy()
    lowered = ~flagged & (rows["weight"] * rows["leverage_weight"] < 1).to_numpy()
    _scatter(axes, x, y, ~flagged & ~lowered, marker="o", color=BLUE, alpha=0.5, label="Full weight")
    _scatter(axes, x, y, lowered, marker="s", color=ORANGE, alpha=0.8, label="Downweighted")
    _scatter(axes, x, y, flagged, marker="D", color=VERMILION, label="Outlier")


def _name_points(axes: Axes, labels: pd.Index, x: Floats, y: Floats, priority: Floats) -> None:
    """Label the few points of highest positive priority, but none on top of another."""
    axes.autoscale_view()
    to_share = axes.transData + axes.transAxes.inverted()
    taken: list[Floats] = []
    for point in np.argsort(-priority, kind="stable")[:_MOST_NAMED]:
        spot = to_share.transform((x[point], y[point]))
        if priority[point] > 0 and not any((np.abs(spot - other) < (0.1, 0.05)).all() for other in taken):
            taken.append(spot)
            side = -1 if spot[0] > 0.85 else 1
            axes.annotate(
                literal(label_text(labels[point]), 20),
                (x[point], y[point]),
                xytext=(4 * side, 3),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                fontsize="x-small",
            )


def _outlier_sizes(rows: pd.DataFrame) -> Floats:
    return (rows["standardized_residual"].abs() * rows["outlier"]).to_numpy()


def _label(axes: Axes, x_name: str, y_name: str) -> None:
    axes.set(xlabel=x_name, ylabel=y_name)
    add_legend(axes, *axes.get_legend_handles_labels())


def draw_weights(fit: "Fit", canvas: Canvas) -> None:
    rows, axes = _fitted_rows(fit), canvas.panel(6.5, 3.5)
    x, y = rows["position"].to_numpy(), (rows["weight"] * rows["leverage_weight"]).to_numpy()
    _scatter_rows(axes, rows, x, y)
    axes.set_ylim(-0.05, 1.05 * max(1, y.max()))
    _name_points(axes, rows.index, x, y, _outlier_sizes(rows))
    _label(axes, "Position of the row in the data", "Weight in the fit")


def draw_subjects(fit: "Fit", canvas: Canvas) -> None:
    subjects, axes = fit.influence(), canvas.panel()
    x, y = subjects["mean_weight"].to_numpy(), subjects["cooks_distance"].fillna(0).to_numpy()
    _scatter(axes, x, y, np.ones(len(x), dtype=bool), marker="o", color=BLUE, alpha=0.7, label="Subject")
    axes.set_xlim(-0.05, 1.05 * max(1, x.max()))
    for priority in (y, (1 - x) * (x <= 0.5)):
        _name_points(axes, subjects.index, x, y, priority)
    name = literal(", ".join(unit_columns(fit._record)), 30)
    axes.set(xlabel=f"Mean weight of the rows, by {name}", ylabel="Cook's distance")


def draw_outliers(fit: "Fit", canvas: Canvas) -> None:
    rows, axes = _fitted_rows(fit), canvas.panel()
    x, y = rows["distance"].to_numpy(), rows["standardized_residual"].to_numpy()
    _scatter_rows(axes, rows, x, y)
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
    # A gross error would otherwise squeeze every other row into a line.
    if np.abs(y).max() > 30:
        axes.set_yscale("symlog", linthresh=4, linscale=1.5)
    if x.max() > 10 * np.median(x) + 10:
        axes.set_xscale("symlog", linthresh=4, linscale=1.5)
    far = x * (rows["leverage_weight"] < 0.5).to_numpy()
    _name_points(axes, rows.index, x, y, np.maximum(_outlier_sizes(rows), far))
    _label(axes, "Robust distance of the covariates", "Standardized residual")


def draw_fitted(fit: "Fit", canvas: Canvas) -> None:
    rows, axes = _fitted_rows(fit), canvas.panel(5.0, 4.5)
    x, y = rows["fitted"].to_numpy(), (rows["fitted"] + rows["residual"]).to_numpy()
    _scatter_rows(axes, rows, x, y)
    ends = [x.min(), x.max()]
    axes.plot(ends, ends, color=GREY, linewidth=1, linestyle="--")
    name = literal(fit.encoding.response_name, 30)
    if fit.encoding.labels is None:
        names = f"Fitted {name}", f"Observed {name}"
    else:
        # Zeros and ones show little, so add the share of events among rows with like probabilities.
        bins = np.digitize(x, np.quantile(x, np.linspace(0, 1, 11)[1:-1]))
        shares = pd.DataFrame({"x": x, "y": y}).groupby(bins).mean()
        axes.plot(shares["x"], shares["y"], "o-", color=BLACK, markersize=4, linewidth=1, label="Share of events")
        names = f"Fitted probability that {name} is {literal(fit.encoding.labels[1], 16)}", "Observed"
    _name_points(axes, rows.index, x, y, _outlier_sizes(rows))
    _label(axes, *names)
