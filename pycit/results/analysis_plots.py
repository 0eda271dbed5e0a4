"""The plots of several tests, one a row."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.axes import axes_or_new, label_axes, ratio_axis
from pycit.results.row import Row, short_label
from pycit.results.wording import capitalised, format_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROOM_FOR_A_LEGEND = 22  # points
_SMALLEST_PVALUE = 1e-300


def plot_effects(
    rows: Sequence[Row], title: str, alpha: float, adjusted: bool, ax: "Axes | None", *, standardized: bool
) -> "Axes":
    """Each row's estimate and interval. An unbounded interval is dotted."""
    units = np.array([row.spread_of_x for row in rows]) if standardized else 1
    estimate, low, high = (_column(rows, key) * units for key in ("estimate", "ci_low", "ci_high"))
    effects = [row.result.effect for row in rows if row.result and row.result.effect]
    is_ratio = any(effect.is_ratio for effect in effects)
    ax = _plot_rows(
        rows,
        np.where(np.isfinite(estimate) & (estimate > 0 if is_ratio else True), estimate, np.nan),
        alpha,
        adjusted,
        ax,
    )
    if is_ratio:
        ratio_axis(ax)
    ax.axvline(int(is_ratio), color="0.6", linewidth=0.8, zorder=0)
    places, colors = np.arange(len(rows)), np.where(_column(rows, "rejected"), "C3", "C0")
    bounded = np.isfinite(low) & np.isfinite(high) & (low > 0 if is_ratio else True)
    ax.hlines(places[bounded], low[bounded], high[bounded], colors=list(colors[bounded]))
    for place in places[~bounded & ~np.isnan(low)]:
        ax.axhline(place, color=colors[place], linestyle=":")
    shown = "Slope for one sd of x given z" if standardized else "Estimate"
    if is_ratio:
        shown = capitalised(next(effect for effect in effects if effect.is_ratio).estimand.partition(":")[0])
    _label(ax, title, f"{shown}, with {'unadjusted ' if adjusted else ''}{format_level(alpha)} interval")
    return ax


def plot_pvalues(rows: Sequence[Row], title: str, alpha: float, adjusted: bool, ax: "Axes | None") -> "Axes":
    """Each row's p-value on the scale of -log10(p), with a line at the level."""
    pvalues = _column(rows, "pvalue_adjusted" if adjusted else "pvalue")
    ax = _plot_rows(rows, -np.log10(np.maximum(pvalues, _SMALLEST_PVALUE)), alpha, adjusted, ax)
    ax.axvline(-math.log10(alpha), color="0.6", linewidth=0.8, linestyle="--", zorder=0)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    _label(ax, title, f"-log10 of the {'adjusted ' if adjusted else ''}p-value")
    return ax


def plot_quantiles(pvalues: Array, title: str, ax: "Axes | None") -> "Axes":
    """The p-values against the quantiles of the uniform law, within its pointwise 95% band, both as -log10."""
    from scipy.special import betaincinv

    ax, n = axes_or_new(ax), len(pvalues)
    ranks = np.unique(np.geomspace(1, n, 100).round())
    band = [-np.log10(betaincinv(ranks, n + 1 - ranks, share)) for share in (0.025, 0.975)]
    ax.fill_between(-np.log10(ranks / (n + 1)), *band, color="0.9", label="95% band, if no row has an effect")
    expected = -np.log10(np.arange(1, n + 1) / (n + 1))
    ax.plot([0, expected[0]], [0, expected[0]], color="0.6", linewidth=0.8)
    ax.plot(expected, -np.log10(np.maximum(np.sort(pvalues), _SMALLEST_PVALUE)), ".", rasterized=True)
    _legend_above(ax)
    _label(ax, title, "-log10 of the expected p-value", "-log10 of the p-value")
    return ax


def _column(rows: Sequence[Row], key: str) -> Array:
    return np.array([row.numbers[key] for row in rows])


def _plot_rows(rows: Sequence[Row], values: Array, alpha: float, adjusted: bool, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax, height=min(1.8 + 0.22 * len(rows), 100))
    places, present, rejected = np.arange(len(rows)), ~np.isnan(values), _column(rows, "rejected")
    rejection = f"{'adjusted ' if adjusted else ''}p \N{LESS-THAN OR EQUAL TO} {alpha:g}"
    for chosen, color, face, label in (
        (present & rejected, "C3", "C3", rejection),
        (present & ~rejected, "C0", "white", "not rejected"),
    ):
        if chosen.any():
            ax.plot(values[chosen], places[chosen], "o", color=color, mfc=face, label=label, zorder=3)
    labels = []
    for row, shown in zip(rows, present, strict=True):
        label = short_label(row.name)
        reason = "not tested" if row.result is None else "rejected; " * row.rejected + "no estimate"
        labels.append(label if shown else f"{label} ({reason})")
    ax.set_yticks(places, labels, parse_math=False, fontsize="small")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    _legend_above(ax)
    return ax


def _legend_above(ax: "Axes") -> None:
    """Outside the axes, where it hides no row."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, fontsize="small", frameon=False, borderaxespad=0)


def _label(ax: "Axes", title: str, x: str, y: str = "") -> None:
    label_axes(ax, title, x, y)
    ax.set_title(ax.get_title(), parse_math=False, fontsize="medium", pad=_ROOM_FOR_A_LEGEND)
