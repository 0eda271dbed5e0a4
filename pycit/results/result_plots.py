"""The plots of one test."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.axes import axes_or_new, label_axes, ratio_axis
from pycit.results.effect import Effect
from pycit.results.escaping import printable
from pycit.results.wording import capitalised, format_number, format_pvalue, list_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000


def plot_null(
    observed: float,
    pvalue: float,
    draws: Array | None,
    law: tuple[str, float] | None,
    ax: "Axes | None",
    *,
    title: str,
    statistic_name: str,
    reference: str,
) -> "Axes":
    """The statistic's distribution under the null, from `draws` or a closed-form `law`, and its observed value."""
    ax = axes_or_new(ax)
    if draws is not None:
        draws = draws[np.isfinite(draws)]
        ax.hist(draws, _bins(draws).tolist(), density=True, color="C0", alpha=0.5, label=reference)
    elif law is not None:
        grid, density = _density(*law)
        ax.fill_between(grid, density, color="C0", alpha=0.5, linewidth=0, label=reference)
    label = f"observed {format_number(observed)}, p-value {format_pvalue(pvalue)}"
    ax.axvline(observed if math.isfinite(observed) else np.nan, color="C3", linewidth=2, label=label)
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.legend(loc="upper center", framealpha=0.9)
    label_axes(ax, title, statistic_name, "Density under the null")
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


def plot_effects(effects: Sequence[Effect], title: str, ax: "Axes | None") -> "Axes":
    """Each estimate with its 95% interval, which runs to the edge where it is unbounded."""
    ax = axes_or_new(ax, height=min(1.8 + 0.3 * len(effects), 100))
    places, is_ratio = np.arange(len(effects)), effects[0].is_ratio
    numbers = np.array([(effect.estimate, *effect.conf_int()) for effect in effects])
    shown = np.where(np.isfinite(numbers) & (numbers > 0 if is_ratio else True), numbers, np.nan)
    if is_ratio:
        ratio_axis(ax)
    ax.axvline(int(is_ratio), color="0.6", linewidth=0.8, zorder=0)
    ax.plot(shown[:, 0], places, "o", color="C0")
    ax.plot(shown[:, 1:].T.ravel(), np.tile(places, 2), "|", color="C0")
    edges = ax.set_xlim(ax.get_xlim())
    ax.hlines(places, *np.clip(numbers[:, 1:], *edges).T, color="C0")
    labels = [textwrap.fill(printable(effect.name), 32, max_lines=2) for effect in effects]
    ax.set_yticks(places, labels, parse_math=False, fontsize="small")
    ax.set_ylim(len(effects) - 0.4, -0.6)
    label_axes(ax, title, f"{capitalised(effects[0].estimand.partition(':')[0])}, with 95% interval")
    return ax


def plot_residuals(
    residuals: tuple[Array, Array], x_names: Sequence[str], y_names: Sequence[str], title: str, ax: "Axes | None"
) -> "Axes":
    """The residuals of y against those of x; of several columns, the most correlated pair."""
    rx, ry = (columns.reshape(len(columns), -1) for columns in residuals)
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
    label_axes(ax, title, _residual_label(x_names, i, rx), _residual_label(y_names, j, ry))
    return ax


def _unit_columns(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _residual_label(names: Sequence[str], index: int, columns: Array) -> str:
    if len(names) == columns.shape[1]:
        return f"Residual of {names[index]}"
    return f"Residual {index + 1} of {columns.shape[1]} of {list_names(names, 3)}"
