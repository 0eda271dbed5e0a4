"""The plots of one test."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit.results.axes import axes_or_new, draw_intervals, drawable, label_axes, row_axes
from pycit.results.effect import Effect
from pycit.results.wording import estimand_name, format_number, format_pvalue, list_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
_MOST_BINS = 60
_TAIL = 1e-4  # of a density, left out on each side
_FARTHEST_T = 10.0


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
    ax.set_ylim(bottom=0)
    label_axes(ax, title, statistic_name, "Density under the null")
    return ax


def _bins(draws: Array) -> Array:
    low, high = (float(draws.min()), float(draws.max())) if len(draws) else (0.0, 0.0)
    # Draws that tie, or differ only by rounding, still need a bar of some width.
    margin = 0.0 if high - low > 1e-9 * abs(high) else 0.01 * (abs(high) or 1.0)
    return np.linspace(low - margin, high + margin, 2 + min(_MOST_BINS, math.isqrt(len(draws))))


def _density(family: str, df: float) -> tuple[Array, Array]:
    from scipy import stats

    if family == "chi2":
        law = stats.chi2(df)
        # On one degree of freedom the density has no finite peak.
        grid = np.linspace(law.ppf(0.1 if df < 2 else _TAIL), law.isf(_TAIL), 400)
    else:
        law = stats.norm() if math.isinf(df) else stats.t(df)
        grid = np.linspace(-1, 1, 400) * min(law.isf(_TAIL), _FARTHEST_T)
    return grid, law.pdf(grid)


def plot_effects(effects: Sequence[Effect], title: str, ax: "Axes | None") -> "Axes":
    """Each estimate with its 95% interval."""
    ax, is_ratio = row_axes(ax, [effect.name for effect in effects]), effects[0].is_ratio
    numbers = np.array([(effect.estimate, *effect.conf_int()) for effect in effects])
    ax.plot(drawable(numbers[:, 0], is_ratio), range(len(effects)), "o", color="C0")
    draw_intervals(ax, numbers[:, 1:], np.full(len(effects), "C0"), is_ratio)
    label_axes(ax, title, f"{estimand_name(effects[0].estimand)}, with 95% interval")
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
