"""The contour plot of an effect's bound under an omitted confounder."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pycit.results.axes import axes_or_new, label_axes
from pycit.results.confounding import largest_bias, robustness_value
from pycit.results.effect import Effect
from pycit.results.wording import format_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_SIZE = 120
_LARGEST_SHARE_X = 0.98  # the bias has no bound at 1
_COLORS = ("C0", "C2", "C1", "C4", "C5", "C6", "C8", "C9")  # C3 is the contours'


def plot_bounds(
    effect: Effect,
    alpha: float,
    benchmarks: Mapping[str, Sequence[tuple[float, float, float]]],
    names: tuple[str, str],
    ax: "Axes | None",
) -> "Axes":
    """`benchmarks` holds each covariate's (multiple, share of x, share of y), and `names` are those of x and y."""
    ax, size = axes_or_new(ax, height=5.8), abs(effect.estimate)
    reach = max(1.6 * robustness_value(effect, size), 0.05)
    shares = np.array([(reach, reach), *(1.2 * np.array(mark[1:]) for marks in benchmarks.values() for mark in marks)])
    tops = np.minimum(shares.max(axis=0), [_LARGEST_SHARE_X, 1.0])
    grid = np.meshgrid(*(top * np.linspace(0, 1, _GRID_SIZE) ** 2 for top in tops))
    bias = largest_bias(effect, *grid)
    bound = effect.estimate - math.copysign(1, effect.estimate) * bias
    contours = ax.contour(*grid, bound, 8, colors="0.75", linewidths=0.8, linestyles="solid")
    ax.clabel(contours, fontsize="small", colors="0.4")
    low, high = effect.conf_int(alpha)
    for distance, style, label in (
        (size, "solid", "the estimate reaches zero"),
        (max(low, -high), "dashed", f"the {format_level(alpha)} interval reaches zero"),
    ):
        if 0 < distance < bias.max():
            ax.contour(*grid, bias, [distance], colors="C3", linestyles=style)
            ax.plot([], [], color="C3", linestyle=style, label=label)
    for k, (name, marks) in enumerate(benchmarks.items()):
        multiples, share_x, share_y = zip(*sorted(marks), strict=True)
        label = f"{', '.join(f'{multiple:g}' for multiple in multiples)} x {name}"
        ax.plot(share_x, share_y, "D:", color=_COLORS[k % len(_COLORS)], clip_on=False, label=label)
    labels = (f"Share of the residual variance of {name}" for name in names)
    label_axes(ax, f"The effect of {effect.name}, at worst, given an omitted confounder", *labels)
    return ax
