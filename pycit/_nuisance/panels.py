"""Whether a category in z names the units of a panel, whose rows stay dependent once each unit's mean is removed."""

from collections.abc import Iterator

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._designs.jackknife import compact, means_by, totals_by
from pycit._designs.summands import products
from pycit._nuisance.serial import each_given_the_other, excess_variance, is_autocorrelated

_LEAST_UNITS, _LEAST_PERIODS = 15, 3  # with two periods, a unit's own effect leaves one residual
_PERIODS_A_ROW = 10  # of the longest unit; a column with more values is a measurement, not a date
_ENOUGH_ROWS = 50_000  # to see any dependence that matters
_BOTH_ARE_CORRELATED = 1.5  # standard errors; weak evidence will do, as needless clusters cost little power
_SCATTERED = 1.0  # standard errors
_SHORT = 20  # rows a unit


def panel_units(z: Columns, rx: Array, ry: Array) -> int | None:
    """The column, trying those with most levels first."""
    for j, rows, units, order in _candidates(z):
        sides = rx[rows], ry[rows]
        series = [_forward_deviations(units[order], side[order]) for side in sides]
        if is_autocorrelated(*series) and excess_variance(*each_given_the_other(*series), _BOTH_ARE_CORRELATED):
            return j
        # Slopes that differ by level scatter too, and a test should find those. So this needs a panel's shape.
        if _is_short_and_balanced(units) and _correlations_scatter(units, *sides):
            return j
    return None


def suggests_panel(z: Columns, ry: Array) -> bool:
    """Whether `panel_units` is worth asking, for each of many x."""
    return any(
        _is_short_and_balanced(units) or is_autocorrelated(_forward_deviations(units[order], ry[rows][order]))
        for _, rows, units, order in _candidates(z)
    )


def _candidates(z: Columns) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each with the rows of its first levels, as many as are needed; those rows' units; and their order in time."""
    counts = {j: len(levels or ()) for j, levels in enumerate(z.levels)}
    for j in sorted(counts, key=lambda j: -counts[j]):
        if _LEAST_UNITS <= counts[j] <= len(z) / _LEAST_PERIODS:
            rows = np.flatnonzero(z.values[:, j] <= max(_LEAST_UNITS, counts[j] * _ENOUGH_ROWS / len(z)))
            units = compact(z.values[rows, j].astype(np.intp))
            yield j, rows, units, _in_time(z.values[rows], units)


def _is_short_and_balanced(units: Array) -> bool:
    sizes = np.bincount(units)
    return bool(np.median(sizes) == sizes.max() < _SHORT)


def _in_time(z: Array, units: Array) -> Array:
    """The rows unit by unit: by a column whose values the units share and none repeats, or else as they came."""
    largest = z[units == np.bincount(units).argmax()]
    for k in np.flatnonzero(np.diff(np.sort(largest, axis=0), axis=0).all(axis=0)):
        if len(np.unique(z[:, k])) <= _PERIODS_A_ROW * len(largest):
            order = np.lexsort((z[:, k], units))
            if ((np.diff(units[order]) != 0) | (np.diff(z[order, k]) != 0)).all():
                return order
    return np.argsort(units, kind="stable")


def _forward_deviations(units: Array, values: Array) -> Array:
    """Each row less the mean of the m later rows of its unit, times sqrt(m / (m + 1)); `units` are in order.

    Unlike deviations from the unit's mean, these are uncorrelated if the rows are (Arellano and Bover 1995).
    """
    last = np.bincount(units).cumsum()[units] - 1
    later, totals = (last - np.arange(len(units)))[:, None], values.cumsum(axis=0)
    return (values - (totals[last] - totals) / np.maximum(later, 1)) * np.sqrt(later / (later + 1))


def _correlations_scatter(units: Array, rx: Array, ry: Array) -> bool:
    """Whether the correlations within units vary by more than 1 / (rows - 1), as they would under permutation.

    This needs no order of the rows.
    """
    sizes, within = np.bincount(units), [side - means_by(units, side) for side in (rx, ry)]
    within = [side / (side.std(axis=0) + 1e-300) for side in within]
    x_squares, y_squares = (np.bincount(units, np.einsum("nk,nk->n", side, side)) for side in within)
    used = (sizes >= _LEAST_PERIODS) & (np.minimum(x_squares, y_squares) > 1e-9)
    if np.count_nonzero(used) < _LEAST_UNITS:
        return False
    scales, df = np.sqrt(x_squares * y_squares)[used], sizes[used] - 1
    totals = totals_by(units, products(*within))[used]
    deviations = totals / scales[:, None] - totals.sum(axis=0) / scales.sum()
    excess = scales * ((deviations**2).sum(axis=1) * df - 1)
    return bool(excess.sum() > _SCATTERED * np.linalg.norm(excess))
