"""What the plots share. Each draws on the axes that it is given, or on a new figure, and returns them."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.escaping import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# In inches.
_WIDTH, _AXES_WIDTH, _MOST_HEIGHT = 6.8, 6.0, 100
_SMALL_CHARACTER, _SMALL_LINE = 0.075, 0.13
# In characters a line.
_TITLE, _X_LABEL, _Y_LABEL, _ROW_LABEL, _LEGEND, _LEGEND_KEY = 64, 72, 44, 40, 88, 8
# In points.
_TITLE_PAD, _LEGEND_LINE = 6, 14


def axes_or_new(ax: "Axes | None", height: float = 4.2, width: float = _WIDTH) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=(width, min(height, _MOST_HEIGHT)), layout="constrained")[1]


def row_axes(ax: "Axes | None", names: Sequence[str]) -> "Axes":
    """Axes with a row for each name, from the top. A new figure grows with the names, so the data keeps its room."""
    labels = [wrapped(name, _ROW_LABEL, 3) for name in names]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    row_height = 0.09 + _SMALL_LINE * max(label.count("\n") + 1 for label in labels)
    ax = axes_or_new(ax, 2.0 + row_height * len(labels), max(_WIDTH, _AXES_WIDTH + _SMALL_CHARACTER * longest))
    ax.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    return ax


def drawable(values: Array, is_ratio: bool) -> Array:
    """The values, with NaN for those that have no place on the axis."""
    return np.where(np.isfinite(values) & (values > 0 if is_ratio else True), values, np.nan)


def draw_intervals(ax: "Axes", intervals: Array, colors: Array, is_ratio: bool) -> None:
    """Each row's interval (rows x 2), which runs to the edge where it is unbounded, and a line at no effect."""
    if is_ratio:
        _ratio_axis(ax)
    ax.axvline(int(is_ratio), color="0.6", linewidth=0.8, zorder=0)
    rows = np.flatnonzero(~np.isnan(intervals).any(axis=1))
    ends = drawable(intervals[rows], is_ratio).ravel()
    ax.update_datalim(np.column_stack([ends, np.zeros(len(ends))]), updatey=False)
    ax.autoscale_view(scaley=False)
    edges = ax.set_xlim(ax.get_xlim()) if np.isnan(ends).any() else (-math.inf, math.inf)
    low, high = np.clip(intervals[rows], *edges).T
    ax.hlines(rows, low, high, colors=list(colors[rows]))


def _ratio_axis(ax: "Axes") -> None:
    """Make the x axis logarithmic, with plain numbers at its ticks."""
    from matplotlib import ticker

    class Plain(ticker.LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return f"{x:g}" if super().__call__(x, pos) else ""

    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(Plain())
    ax.xaxis.set_minor_formatter(Plain(minor_thresholds=(2, 0.8)))


def wrapped(text: str, width: int, most_lines: int = 2) -> str:
    """Break the text into lines. Of one that is too long, the start and the end are kept."""
    text = printable(text)
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = ["..." + text[3 - width :]]
    return "\n".join(lines)


def label_axes(ax: "Axes", title: str, x: str, y: str = "") -> None:
    """Write the title and the labels, and the legend of whatever has a label, above the data."""
    # Without parse_math=False, a name with dollar signs would be read as mathematics.
    pad = _TITLE_PAD + _LEGEND_LINE * _legend_above(ax)
    ax.set_title(wrapped(title, _TITLE, 4), parse_math=False, fontsize="medium", pad=pad)
    ax.set_xlabel(wrapped(x, _X_LABEL), parse_math=False)
    ax.set_ylabel(wrapped(y, _Y_LABEL, 3), parse_math=False)


def _legend_above(ax: "Axes") -> int:
    """Return its number of lines."""
    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return 0
    labels = [wrapped(label, _LEGEND - _LEGEND_KEY, 1) for label in labels]
    n_columns = _LEGEND // (max(map(len, labels)) + _LEGEND_KEY)
    # In older matplotlib, a label that starts with an underscore is left out.
    legend = ax.legend(
        handles,
        [" " + label for label in labels],
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=n_columns,
        fontsize="small",
        frameon=False,
        borderaxespad=0,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return math.ceil(len(labels) / n_columns)
