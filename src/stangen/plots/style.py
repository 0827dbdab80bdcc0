"""The look that all figures share. Nothing here touches pyplot or the user's rcParams."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from stangen.plots.fonts import add_fallback_fonts, warn_of_boxes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY = "#222222", "#999999"
PALETTE = (BLUE, ORANGE, GREEN, PINK, RED, SKY, INK, YELLOW)

LABEL_SIZE, TICK_SIZE = 9, 8
_DPI = 150


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot has never been imported."""

    _has_warned = False

    def draw(self, renderer: RendererBase) -> None:
        if (unwritable := add_fallback_fonts(self.findobj(Text))) and not self._has_warned:
            self._has_warned = True
            warn_of_boxes(unwritable)
        with warnings.catch_warnings():
            # One warning has named them all, with the remedy.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def colour(place: int) -> str:
    return PALETTE[place % len(PALETTE)]


def plain(text: object, *, width: int | None = None) -> str:
    """Text that matplotlib shows as typed, never as mathtext; wrapped at `width` characters."""
    lines = textwrap.wrap(str(text), width) if width else [str(text)]
    return "\n".join(lines).replace("$", r"\$")


def grid(
    panels: int,
    *,
    columns: int | None = None,
    size: tuple[float, float] | None = None,
    sharex: Any = False,
    sharey: Any = False,
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes in reading order. `size` is one panel's width and height in inches.

    >>> figure, axes = grid(5, columns=3, sharey=True)
    """
    columns = min(columns or _columns_for(panels), panels)
    rows = math.ceil(panels / columns)
    width, height = size or ((4.8, 3.3) if panels == 1 else (min(3.2, 9.0 / columns), 2.1))
    figure = NotebookFigure(
        (width * columns + 0.4, height * rows + 0.4), _DPI, facecolor="white", layout="constrained"
    )
    axes = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for place, panel in enumerate(axes):
        _tidy(panel)
        if place >= panels:
            panel.remove()
            axes[place - columns].tick_params(labelbottom=True)
    return figure, axes[:panels]


def _columns_for(panels: int) -> int:
    return panels if panels <= 3 else 2 if panels == 4 else 3 if panels <= 9 else 4


def _tidy(axes: Axes) -> None:
    axes.set_facecolor("white")
    axes.set_prop_cycle(color=PALETTE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=INK, linewidth=0.7)
    axes.tick_params(labelsize=TICK_SIZE, colors=INK, length=3, width=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set_fontsize(TICK_SIZE)


def label(axes: Axes, *, title: object = None, x: object = None, y: object = None) -> None:
    """Sets any of a panel's title and axis labels, as plain text."""
    if title is not None:
        axes.set_title(plain(title, width=34), fontsize=LABEL_SIZE, color=INK)
    if x is not None:
        axes.set_xlabel(plain(x, width=50), fontsize=LABEL_SIZE, color=INK)
    if y is not None:
        axes.set_ylabel(plain(y, width=34), fontsize=LABEL_SIZE, color=INK)


def name_ticks(axes: Axes, side: str, names: Iterable[object]) -> None:
    """Puts names at 0, 1, 2, ... along "x" or "y", as plain text."""
    texts = [plain(name) for name in names]
    (axes.xaxis if side == "x" else axes.yaxis).set_ticks(range(len(texts)), texts)
    if side == "x" and len(texts) * max(map(len, texts), default=0) > 30:
        for text in axes.get_xticklabels():
            text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def finish(figure: Figure, *notes: str, legend_title: object = None) -> Figure:
    """The figure with its legend above the panels, and any notes below them."""
    _legend(figure, legend_title)
    if text := " ".join(filter(None, notes)):
        wrapped = plain(text, width=int(figure.get_figwidth() * 16))
        figure.supxlabel(wrapped, fontsize=TICK_SIZE, color="#555555")
    return figure


def _legend(figure: Figure, title: object) -> None:
    """It has each label that was given to an artist, once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(plain(text), handle)
    if not entries:
        return
    fitting = int(figure.get_figwidth() / (0.55 + 0.065 * max(map(len, entries))))
    figure.legend(
        entries.values(),
        entries,
        loc="outside upper center",
        ncols=max(1, min(len(entries), fitting)),
        frameon=False,
        fontsize=TICK_SIZE,
        title=None if title is None else plain(title),
        title_fontsize=LABEL_SIZE,
        labelcolor=INK,
    )
