"""The plot of the strongest part of `omnibus`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pycit._base import Array
from pycit.results.axes import axes_or_new, label_axes, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_BINS, _MOST_BINS = 4, 40
_CHARACTERS_ACROSS, _NARROWEST_LEVEL, _TURNED_LEVEL = 66, 11, 24


class BinnedMeans(NamedTuple):
    """A `response` whose mean changes `along` x; differently in the `upper` group of rows, if there are `groups`."""

    along: Array
    response: Array
    weights: Array | None
    upper: Array | None
    x_label: str
    y_label: str
    x_levels: tuple[str, ...]
    groups: tuple[str, ...]
    independent: bool


def plot_binned_means(binned_means: BinnedMeans, title: str, ax: "Axes | None") -> "Axes":
    """Means in bins of x, with two standard errors where the rows are independent."""
    ax, n = axes_or_new(ax), len(binned_means.along)
    weights = np.ones(n) if binned_means.weights is None else binned_means.weights
    groups = [np.ones(n, bool)] if binned_means.upper is None else [~binned_means.upper, binned_means.upper]
    bins = binned_means.along.astype(np.intp) if binned_means.x_levels else _bins(binned_means.along, n // len(groups))
    for k, rows in enumerate(groups):
        _, codes, counts = np.unique(bins[rows], return_inverse=True, return_counts=True)
        shares, response = weights[rows] / np.bincount(codes, weights[rows])[codes], binned_means.response[rows]
        places, means = np.bincount(codes, shares * binned_means.along[rows]), np.bincount(codes, shares * response)
        errors = np.sqrt(np.bincount(codes, shares * (response - means[codes]) ** 2) / np.maximum(counts - 1, 1))
        offset = 0.1 * (k - (len(groups) - 1) / 2) * bool(binned_means.x_levels)
        ax.errorbar(
            places + offset,
            means,
            2 * errors if binned_means.independent else None,
            fmt="o" if binned_means.x_levels else "o-",
            color=f"C{3 * k}",
            elinewidth=1,
            # A label that starts with an underscore would be left out of the legend.
            label=" " + binned_means.groups[k] if binned_means.groups else None,
        )
    ax.axhline(float(np.average(binned_means.response, weights=weights)), color="0.6", linewidth=0.8, zorder=0)
    if levels := binned_means.x_levels:
        room = _CHARACTERS_ACROSS // len(levels)
        turned = room < min(_NARROWEST_LEVEL, max(map(len, levels)) + 1)
        labels = [wrapped(level, _TURNED_LEVEL, 1) if turned else wrapped(level, room, 3) for level in levels]
        ax.set_xticks(range(len(levels)), labels, rotation=90 * turned, parse_math=False, fontsize="small")
        ax.set_xlim(-0.5, len(levels) - 0.5)
    label_axes(
        ax, title, binned_means.x_label, binned_means.y_label + ", with 2 standard errors" * binned_means.independent
    )
    return ax


def _bins(values: Array, rows: int) -> Array:
    """Of about equal counts; a few distinct values get one each."""
    count = int(np.clip(round(1.25 * rows ** (1 / 3)), _FEWEST_BINS, _MOST_BINS))
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return codes
    # A common value, such as zero, takes one bin and leaves the others to the rest.
    counts = np.minimum(counts, max(1, (len(values) - counts.max()) // (count - 1)))
    return ((counts.cumsum() - counts / 2) * count // counts.sum()).astype(np.intp)[codes]
