"""What the plots share. Each draws on the axes that it is given, or on a new figure, and returns them."""

import textwrap
from typing import TYPE_CHECKING

from pycit.results.escaping import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None", height: float = 4.2) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]


def ratio_axis(ax: "Axes") -> None:
    """Make the x axis logarithmic, with plain numbers at its ticks."""
    from matplotlib import ticker

    class Plain(ticker.LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return f"{x:g}" if super().__call__(x, pos) else ""

    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(Plain())
    ax.xaxis.set_minor_formatter(Plain(minor_thresholds=(2, 0.8)))


def label_axes(ax: "Axes", title: str, x: str, y: str = "") -> None:
    # Without parse_math=False, a name with dollar signs would be read as mathematics.
    ax.set_title(textwrap.fill(printable(title), 64, max_lines=3), parse_math=False, fontsize="medium")
    ax.set_xlabel(textwrap.fill(printable(x), 72, max_lines=2), parse_math=False)
    ax.set_ylabel(textwrap.fill(printable(y), 44, max_lines=2), parse_math=False)
