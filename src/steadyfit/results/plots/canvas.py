"""Where a plot is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from steadyfit.support.plotting import literal, panels


@dataclass
class Canvas:
    """The user's axes, or a figure that is made once the plot knows its size."""

    ax: Any = None
    standalone: bool = False
    axes: list[Axes] = field(default_factory=list)

    def panels(self, count: int, width: float, height: float) -> list[Axes]:
        self.axes = panels(count, self.ax, (width, height), self.standalone)
        return self.axes

    def panel(self, width: float = 6.0, height: float = 4.0) -> Axes:
        return self.panels(1, width, height)[0]


def add_legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str], beside: bool = False) -> None:
    """Above the axes or beside them, so that it hides no data."""
    place: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        if beside
        else {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "handletextpad": 0.4}
    )
    legend = axes.legend(handles, ["name"] * len(names), frameon=False, fontsize="small", **place)
    # Set afterwards, because a legend leaves out names that start with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(literal(name, 32))
