"""One look for all the figures."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

matplotlib.rcParams.update({"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False})


def new_figure(rows: int, columns: int, *, width: float, **sharing: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((width * columns, 2.3 * rows + 0.9), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def level_line(ax: Axes, level: float) -> None:
    ax.axhline(level, color="black", linestyle=":", linewidth=1)


def save(figure: Figure, path: Path, *, legend: bool = False) -> None:
    if legend:
        lines = [line for ax in figure.axes for line in ax.lines if not line.get_label().startswith("_")]
        # Curves first, then the marker for published values.
        named = {line.get_label(): line for line in sorted(lines, key=lambda line: line.get_marker() != "None")}
        figure.legend(named.values(), named, loc="outside lower center", ncols=9, frameon=False, columnspacing=1)
    figure.savefig(path, dpi=90)
    print(f"Drew {path}")
