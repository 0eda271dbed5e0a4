"""Plots. Each draws on the axes that it is given, or on a new figure, and returns them."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.analysis import Analysis
from pycit.results.escaping import printable
from pycit.results.result import Result
from pycit.results.wording import format_level, format_number, format_pvalue, list_names, row_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000


def axes_or_new(ax: "Axes | None", height: float = 4.2) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]


def label_axes(ax: "Axes", title: str, x: str, y: str = "") -> None:
    # Without parse_math=False, a name with dollar signs would be read as mathematics.
    ax.set_title(textwrap.fill(printable(title), 64, max_lines=3), parse_math=False, fontsize="medium")
    ax.set_xlabel(textwrap.fill(printable(x), 72, max_lines=2), parse_math=False)
    ax.set_ylabel(textwrap.fill(printable(y), 44, max_lines=2), parse_math=False)


def plot_null(result: Result, ax: "Axes | None") -> "Axes":
    """The statistic's distribution under the null, and its observed value."""
    draws, observed = result.null_distribution, result.statistic
    if draws is None and result.reference_law is None:
        raise ValueError(f"This {result.method} result has no null distribution to plot.")
    ax = axes_or_new(ax)
    if draws is not None:
        draws = draws[np.isfinite(draws)]
        ax.hist(draws, _bins(draws).tolist(), density=True, color="C0", alpha=0.5, label=result.reference)
    elif result.reference_law is not None:
        grid, density = _density(*result.reference_law)
        ax.fill_between(grid, density, color="C0", alpha=0.5, linewidth=0, label=result.reference)
    label = f"observed {format_number(observed)}, p-value {format_pvalue(result.pvalue)}"
    ax.axvline(observed if math.isfinite(observed) else np.nan, color="C3", linewidth=2, label=label)
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.legend(loc="upper center", framealpha=0.9)
    label_axes(ax, f"{result.method}: {result.null_hypothesis}?", result.statistic_name, "Density under the null")
    return ax


def _bins(draws: Array) -> Array:
    low, high = (float(draws.min()), float(draws.max())) if len(draws) else (0.0, 0.0)
    # Draws that tie, or differ only by rounding, still need a bar of some width.
    margin = 0.0 if high - low > 1e-9 * abs(high) else 0.01 * (abs(high) or 1.0)
    return np.linspace(low - margin, high + margin, 2 + min(60, math.isqrt(len(draws))))


def _density(family: str, df: float) -> tuple[Array, Array]:
    from scipy import stats

    law = stats.chi2(df) if family == "chi2" else stats.norm() if math.isinf(df) else stats.t(df)
    # The chi-square density on one degree of freedom has no finite peak.
    lowest = 0.1 if family == "chi2" and df < 2 else 1e-4
    grid = np.linspace(
        max(law.ppf(lowest), -10), law.ppf(1 - 1e-4) if family == "chi2" else min(law.isf(1e-4), 10), 400
    )
    return grid, law.pdf(grid)


def plot_residuals(result: Result, ax: "Axes | None") -> "Axes":
    """The residuals of y against those of x; of several columns, the most correlated pair."""
    if result.residuals is None:
        raise ValueError(f"A {result.method} result has no residuals; gcm and resit keep theirs.")
    rx, ry = (columns.reshape(len(columns), -1) for columns in result.residuals)
    strength = np.abs(_unit_columns(rx).T @ _unit_columns(ry))
    i, j = map(int, np.unravel_index(strength.argmax(), strength.shape))
    x, y = rx[:, i], ry[:, j]
    ax = axes_or_new(ax)
    if len(x) > _MOST_POINTS:
        ax.hexbin(x, y, gridsize=60, bins="log", mincnt=1, cmap="Blues", linewidths=0)
    else:
        ax.scatter(x, y, s=12, alpha=min(0.7, max(0.1, 15 / math.sqrt(len(x)))), color="C0", linewidths=0)
    ax.axhline(0, color="0.6", linewidth=0.8)
    if x.var() > 0:
        slope = np.mean((x - x.mean()) * y) / x.var()
        ends = np.array([x.min(), x.max()])
        label = f"least squares, slope {format_number(slope)}"
        ax.plot(ends, y.mean() + slope * (ends - x.mean()), color="C3", label=label)
        ax.legend(loc="upper left" if slope > 0 else "upper right")
    title = f"{result.method}: {result.null_hypothesis}?"
    label_axes(ax, title, _residual_label(result.x_names, i, rx), _residual_label(result.y_names, j, ry))
    return ax


def _unit_columns(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _residual_label(names: Sequence[str], index: int, columns: Array) -> str:
    if len(names) == columns.shape[1]:
        return f"Residual of {names[index]}"
    return f"Residual {index + 1} of {columns.shape[1]} of {list_names(names, 3)}"


def plot_effects(analysis: Analysis, columns: dict[str, Array], standardized: bool, ax: "Axes | None") -> "Axes":
    """Each row's estimate and interval. An unbounded interval is dotted."""
    units = np.array([_spread_of_x(analysis.results.get(name)) for name in analysis]) if standardized else 1
    estimate, low, high = (columns[key] * units for key in ("estimate", "ci_low", "ci_high"))
    ax = _plot_rows(analysis, estimate, columns["rejected"], ax)
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    rows, colors = np.arange(len(analysis)), np.where(columns["rejected"], "C3", "C0")
    bounded = np.isfinite(low)
    ax.hlines(rows[bounded], low[bounded], high[bounded], colors=list(colors[bounded]))
    for row in rows[np.isinf(low)]:
        ax.axhline(row, color=colors[row], linestyle=":")
    shown = "Slope for one sd of x given z" if standardized else "Estimate"
    interval = f"{'unadjusted ' if analysis.adjust else ''}{format_level(analysis.alpha)} interval"
    label_axes(ax, analysis.title, f"{shown}, with {interval}")
    return ax


def _spread_of_x(result: Result | None) -> float:
    if result is None or result.effect is None:
        return math.nan
    if result.residuals is None:
        raise ValueError(f"kind='standardized' needs slopes, and {result.method} estimates none; use gcm.")
    return float(result.residuals[0].std())


def plot_pvalues(analysis: Analysis, columns: dict[str, Array], ax: "Axes | None") -> "Axes":
    """Each row's p-value on the scale of -log10(p), with a line at the level."""
    pvalues = columns["pvalue_adjusted" if analysis.adjust else "pvalue"]
    ax = _plot_rows(analysis, -np.log10(np.maximum(pvalues, 1e-300)), columns["rejected"], ax)
    ax.axvline(-math.log10(analysis.alpha), color="0.6", linewidth=0.8, linestyle="--", zorder=0)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    label_axes(ax, analysis.title, f"-log10 of the {'adjusted ' if analysis.adjust else ''}p-value")
    return ax


def _plot_rows(analysis: Analysis, values: Array, rejected: Array, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax, height=min(1.8 + 0.22 * len(analysis), 100))
    rows, present = np.arange(len(analysis)), ~np.isnan(values)
    rejection = f"{'adjusted ' if analysis.adjust else ''}p \N{LESS-THAN OR EQUAL TO} {analysis.alpha:g}"
    for chosen, color, face, label in (
        (present & rejected, "C3", "C3", rejection),
        (present & ~rejected, "C0", "white", "not rejected"),
    ):
        if chosen.any():
            ax.plot(values[chosen], rows[chosen], "o", color=color, mfc=face, label=label, zorder=3)
    labels = []
    for name, shown, marked in zip(analysis.names, present, rejected, strict=True):
        label = printable(row_label(name))
        label = label if len(label) <= 40 else f"{label[:24]}...{label[-13:]}"
        reason = "not tested" if name in analysis.refusals else "rejected; " * int(marked) + "no estimate"
        labels.append(label if shown else f"{label} ({reason})")
    ax.set_yticks(rows, labels, parse_math=False, fontsize="small")
    ax.set_ylim(len(analysis) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.legend(fontsize="small")
    return ax
