"""What every plot shares: colours, literal text, fonts and figures. Nothing here changes rcParams."""

import contextlib
import io
import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from steadyfit.errors import InputError
from steadyfit.support.arrays import Ints
from steadyfit.support.display import printable, width_of

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = PALETTE
GREY = "#777777"
_MOST_LINES = 4

_CHINESE_FAMILIES = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Microsoft YaHei",
    "Hiragino Sans GB",
    "SimHei",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Noto Sans CJK JP",
    "Arial Unicode MS",
)
_CHINESE_FILES = ("notosanscjk", "notosanssc", "sourcehansans", "msyh", "simhei", "wqy")


def literal(text: object, limit: int = 48) -> str:
    """A user's text as a label: `$` starts no mathematics, and it is wrapped into lines of `limit` columns."""
    lines = [""]
    # A line breaks after a space or a sign that joins words, or else anywhere.
    for word in re.findall(r"[^ _:,]*[ _:,]+|[^ _:,]+", printable(text)):
        for piece in word if width_of(word) > limit else [word]:
            if lines[-1] and width_of(lines[-1] + piece.rstrip()) > limit:
                lines.append("")
            lines[-1] += piece
    return ("\n".join(lines[:_MOST_LINES]) + "…" * (len(lines) > _MOST_LINES)).replace("$", r"\$")


def font_families() -> list[str]:
    """The user's font, then an installed one for the Chinese characters that it lacks."""
    return [*matplotlib.rcParams["font.family"], *_chinese_family()]


@cache
def _chinese_family() -> tuple[str, ...]:
    def first_known() -> tuple[str, ...]:
        known = set(font_manager.get_font_names())
        return tuple(family for family in _CHINESE_FAMILIES if family in known)[:1]

    if not first_known():
        # Matplotlib's list of fonts is cached on disk, and misses those installed since.
        for file in font_manager.findSystemFonts():
            if Path(file).name.lower().startswith(_CHINESE_FILES):
                with contextlib.suppress(OSError, RuntimeError):
                    font_manager.fontManager.addfont(file)
    return first_known()


class StandaloneFigure(Figure):
    """A figure that pyplot does not hold, so it needs no display or closing, and a notebook shows it once."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            adopt: Any = lambda *_, **__: self  # noqa: E731
            pyplot.figure(FigureClass=adopt)
        pyplot.show()


def new_figure(width: float = 6.0, height: float = 4.0, standalone: bool = False) -> Figure:
    """An empty figure, sized in inches. A script that has imported pyplot can use `plt.show()` on it."""
    pyplot = None if standalone else sys.modules.get("matplotlib.pyplot")
    # A notebook would show pyplot's figure twice: as the cell's value, and again when the cell ends.
    in_notebook = "ipykernel" in sys.modules
    make = StandaloneFigure if pyplot is None or in_notebook else pyplot.figure
    return make(figsize=(width, height), layout="constrained")


def panels(
    count: int = 1, ax: Any = None, size: tuple[float, float] = (6.0, 4.0), standalone: bool = False
) -> list[Axes]:
    """`count` axes: the user's own, or a new grid of up to three columns, each panel `size` inches."""
    if ax is not None:
        given = list(np.ravel(np.asarray(ax, dtype=object)))
        if not all(isinstance(axes, Axes) for axes in given):
            raise InputError(f"ax must be a matplotlib Axes or a list of them, not a {type(ax).__name__}.")
        if len(given) < count:
            raise InputError(f"This plot has {count} panel(s), but ax has {len(given)}. Pass one Axes for each.")
        return given[:count]
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(size[0] * columns, size[1] * rows, standalone)
    made = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return made


def finish(all_axes: Iterable[Axes]) -> Figure:
    """Call last: gives these axes' texts a font with Chinese if they need one, and returns their figure."""
    for axes in all_axes:
        for text in axes.findobj(Text):
            text.set_usetex(False)
            if any(width_of(character) > 1 for character in text.get_text()):
                text.set_fontfamily(font_families())
    figure: Any = axes.figure
    # A subfigure's `figure` is the whole one.
    return figure.figure


def thinned(count: int, limit: int = 20_000) -> Ints:
    """The sorted positions of at most `limit` of `count` points, the same on every call."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


def line_style(place: int) -> dict[str, Any]:
    """A colour and a dash pattern for each of several lines, which then differ in black and white too."""
    dashes = ("-", "--", "-.", ":")
    return {"color": PALETTE[place % len(PALETTE)], "linestyle": dashes[place % len(dashes)]}
