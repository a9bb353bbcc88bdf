"""A horizontal axis for a variable of any kind, and the marks that show where its rows lie."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from steadyfit.results.answers.wording import level_text
from steadyfit.support.arrays import Ints
from steadyfit.support.plotting import BLACK, literal

_MOST_LEVEL_LABELS = 20
_RUG_PLACES = 400


def level_axis(axes: Axes, name: object, levels: pd.Series) -> Ints:
    """Label the axis, and return the levels' positions on it."""
    x, step = np.arange(len(levels)), -(-len(levels) // _MOST_LEVEL_LABELS)
    labels = [literal(level_text(value), 20) for value in levels.iloc[::step]]
    room = 8.5 * axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len("  ".join(labels)) > room else {}
    axes.set_xticks(x[::step], labels, **slant)
    axes.set(xlim=(-0.5, len(levels) - 0.5), xlabel=literal(name, 36))
    return x


def value_axis(axes: Axes, name: object, values: pd.Series) -> Any:
    """The same for numbers, dates and durations."""
    axes.set_xlabel(literal(name, 36) + " (days)" * isinstance(values.iloc[0], pd.Timedelta))
    if isinstance(values.iloc[0], pd.Timestamp):
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axes.locator_params(axis="x", nbins=6)
    return _positions(values)


def _positions(values: pd.Series) -> Any:
    if isinstance(values.iloc[0], pd.Timedelta):
        return (pd.to_timedelta(values) / pd.Timedelta(days=1)).to_numpy()
    if isinstance(values.iloc[0], pd.Timestamp):
        # Clock times in the variable's own zone.
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    return values.to_numpy(float)


def add_rug(axes: Axes, values: pd.Series) -> None:
    """A tick at each value, taller where more rows share a place. A lone row always shows."""
    x = _positions(values)
    x = dates.date2num(x) if x.dtype.kind == "M" else x
    places = np.round((x - x.min()) / (np.ptp(x) or 1.0) * _RUG_PLACES)
    _, first, counts = np.unique(places, return_index=True, return_counts=True)
    heights, limits = 0.015 + 0.045 * counts / max(counts.max(), 10), axes.get_xlim()
    rug = axes.vlines(x[first], 0, heights, transform=axes.get_xaxis_transform(), color=BLACK, alpha=0.6, linewidth=0.8)
    rug.set_gid("rug")
    axes.set_xlim(limits)
