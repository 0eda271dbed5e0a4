"""The plots of simulated size and power."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import binom

from pycit._base import Array
from pycit.results.axes import axes_or_new, label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_size(
    pvalues: Array, alpha: float, rate: float, interval: tuple[float, float], title: str, ax: "Axes | None"
) -> "Axes":
    """The p-values' distribution function, on square-root axes so that the usual levels have room."""
    ax = axes_or_new(ax, height=4.8)
    pvalues = np.sort(pvalues[~np.isnan(pvalues)])
    n, levels = len(pvalues), np.linspace(0, 1, 400) ** 2
    band = [binom.ppf(share, n, levels) / n for share in (0.025, 0.975)]
    ax.fill_between(levels, band[0], band[1], color="0.88", linewidth=0, label="95% band of an exact test")
    ax.plot(levels, levels, color="0.6", linewidth=0.8)
    shares = np.r_[np.arange(n + 1) / n, 1]
    ax.step(np.r_[0, pvalues, 1], shares, where="post", color="C0", clip_on=False, label=f"{n:,} simulated nulls")
    low, high = interval
    errors = [[rate - low], [high - rate]]
    label = f"{rate:.1%} rejected at {alpha:g}"
    ax.errorbar(alpha, rate, errors, fmt="o", color="C3", clip_on=False, zorder=3, label=label)
    roots = (lambda share: np.sign(share) * np.sqrt(np.abs(share)), lambda root: root * np.abs(root))
    ax.set_xscale("function", functions=roots)
    ax.set_yscale("function", functions=roots)
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    names = [f"{tick:g}" for tick in ticks]
    ax.set(xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks, xticklabels=names, yticklabels=names)
    label_axes(ax, title, "Level", "Share of p-values at or under the level")
    return ax


def plot_power(
    effects: Array, power: Array, intervals: Array, alpha: float, method: str, unit: str, ax: "Axes | None"
) -> "Axes":
    """The power at each effect with its interval, and a line at the level."""
    ax = axes_or_new(ax)
    errors = np.abs(intervals.T - power)
    ax.errorbar(effects, power, errors, fmt="o-", capsize=3, label=method)
    ax.axhline(alpha, color="0.6", linewidth=0.8, linestyle="--", zorder=0)
    ax.set_ylim(-0.02, 1.02)
    label_axes(ax, "Simulated power", f"Effect: {unit}", f"Share rejected at {alpha:g}")
    return ax
