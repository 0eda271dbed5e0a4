"""The plots of several tests, one a row."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.axes import axes_or_new, draw_intervals, drawable, label_axes, row_axes
from pycit.results.row import Row
from pycit.results.wording import SMALLEST_PVALUE, estimand_name, format_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_effects(
    rows: Sequence[Row], title: str, alpha: float, adjusted: bool, ax: "Axes | None", *, standardized: bool
) -> "Axes":
    """Each row's estimate and interval."""
    numbers = np.column_stack([_column(rows, key) for key in ("estimate", "ci_low", "ci_high")])
    ratios = [row.effect for row in rows if row.effect and row.effect.is_ratio]
    shown = estimand_name(ratios[0].estimand) if ratios else "Estimate"
    if standardized:
        shown, numbers = "Slope for one sd of x given z", numbers * [[row.spread_of_x] for row in rows]
    ax = _plot_rows(rows, drawable(numbers[:, 0], bool(ratios)), alpha, adjusted, ax)
    draw_intervals(ax, numbers[:, 1:], np.where(_column(rows, "rejected"), "C3", "C0"), bool(ratios))
    label_axes(ax, title, f"{shown}, with {'unadjusted ' if adjusted else ''}{format_level(alpha)} interval")
    return ax


def plot_pvalues(rows: Sequence[Row], title: str, alpha: float, adjusted: bool, ax: "Axes | None") -> "Axes":
    """Each row's p-value on the scale of -log10(p), with a line at the level."""
    pvalues = _column(rows, "pvalue_adjusted" if adjusted else "pvalue")
    ax = _plot_rows(rows, -np.log10(np.maximum(pvalues, SMALLEST_PVALUE)), alpha, adjusted, ax)
    ax.axvline(-math.log10(alpha), color="0.6", linewidth=0.8, linestyle="--", zorder=0)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    label_axes(ax, title, f"-log10 of the {'adjusted ' if adjusted else ''}p-value")
    return ax


def plot_quantiles(pvalues: Array, title: str, ax: "Axes | None") -> "Axes":
    """The p-values against the quantiles of the uniform law, within its pointwise 95% band, both as -log10."""
    from scipy.special import betaincinv

    ax, n = axes_or_new(ax), len(pvalues)
    ranks = np.unique(np.geomspace(1, n, 100).round())
    band = [-np.log10(betaincinv(ranks, n + 1 - ranks, share)) for share in (0.025, 0.975)]
    ax.fill_between(-np.log10(ranks / (n + 1)), *band, color="0.9", label="95% band, if every null hypothesis holds")
    expected = -np.log10(np.arange(1, n + 1) / (n + 1))
    ax.plot([0, expected[0]], [0, expected[0]], color="0.6", linewidth=0.8)
    ax.plot(expected, -np.log10(np.maximum(np.sort(pvalues), SMALLEST_PVALUE)), ".", rasterized=True)
    label_axes(ax, title, "-log10 of the expected p-value", "-log10 of the p-value")
    return ax


def _column(rows: Sequence[Row], key: str) -> Array:
    return np.array([row.numbers[key] for row in rows])


def _plot_rows(rows: Sequence[Row], values: Array, alpha: float, adjusted: bool, ax: "Axes | None") -> "Axes":
    """A point for each row's value, or beside its name the reason why it has none."""
    places, present, rejected = np.arange(len(rows)), ~np.isnan(values), _column(rows, "rejected")
    reasons = ("not tested" if row.result is None else "rejected; " * row.rejected + "no estimate" for row in rows)
    names = [row.label + f" ({why})" * (not shown) for row, why, shown in zip(rows, reasons, present, strict=True)]
    ax = row_axes(ax, names)
    rejection = f"{'adjusted ' if adjusted else ''}p \N{LESS-THAN OR EQUAL TO} {alpha:g}"
    for chosen, color, face, label in (
        (present & rejected, "C3", "C3", rejection),
        (present & ~rejected, "C0", "white", "not rejected"),
    ):
        if chosen.any():
            ax.plot(values[chosen], places[chosen], "o", color=color, mfc=face, label=label, zorder=3)
    return ax
