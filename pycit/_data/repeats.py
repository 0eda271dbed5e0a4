"""Noticing rows that are repeated measurements of one unit."""

from __future__ import annotations

import numpy as np

from pycit._base import Array
from pycit._data.columns import Columns

_MIN_UNITS = 10
_MAX_DISTINCT = 0.75  # of the rows; above it, few rows repeat
_SAMPLED_ROWS = 4096
_MAX_DISAGREEMENT = 0.25  # of what chance would give; rounding merges a few units
_ALIKE_GAPS = 1.5  # neighbouring gaps between sorted values are alike within this ratio
_GRID_SHARE = 0.45  # of such pairs that are alike; between continuous draws, (1.5 - 1) / (1.5 + 1) = 0.2
_VALUES_READ = 100


def repeated_units(x: Columns, z: Columns) -> tuple[Array, str] | None:
    """Return the units' codes and the column's name, if a continuous column repeats, and x and z's numbers with it.

    Categories in z are left out, since they may tell a unit's rows apart (an insurer within a ZIP code).
    """
    pairs = [(x, j) for j in x.informative] + [(z, j) for j in z.informative if z.levels[j] is None]
    step = len(x) // _SAMPLED_ROWS + 1
    for role, j in pairs:
        column = role.values[:, j]
        if role.levels[j] is not None or (step > 1 and len(np.unique(column[::step])) < _MIN_UNITS):
            continue
        ordered = np.sort(column)
        changes = ordered[1:] != ordered[:-1]
        if np.count_nonzero(changes) > _MAX_DISTINCT * len(column):
            return None
        starts = np.flatnonzero(np.concatenate(([True], changes, [True])))
        distinct = ordered[starts[:-1]]
        # Most values must repeat: a heap at zero or at a cap is no cluster.
        if len(distinct) < _MIN_UNITS or np.mean(np.diff(starts) > 1) < 0.5 or _on_a_grid(distinct):
            continue
        if len(pairs) == 1 and _are_round(distinct):  # doses or heaped answers, and nothing repeats with them
            return None
        unit = np.searchsorted(distinct, column)
        together = all(_constant_within(other.values[:, k], unit, len(distinct)) for other, k in pairs)
        return (unit, role.names[j]) if together else None
    return None


def _on_a_grid(distinct: Array) -> bool:
    """Say whether values are counted or rounded, perhaps then transformed, so that neighbouring gaps are alike."""
    gaps = np.diff(distinct)
    return bool(np.mean((gaps[1:] < _ALIKE_GAPS * gaps[:-1]) & (gaps[:-1] < _ALIKE_GAPS * gaps[1:])) > _GRID_SHARE)


def _are_round(distinct: Array) -> bool:
    """Say whether most values have at most three significant digits."""
    return bool(np.mean([float(f"{value:.3g}") == value for value in distinct[:_VALUES_READ].tolist()]) > 0.5)


def _constant_within(column: Array, unit: Array, n_units: int) -> bool:
    """Say whether a column varies within units far less than it would by chance."""
    one_value = np.empty(n_units)
    one_value[unit] = column
    differing = np.count_nonzero(column != one_value[unit])
    return bool(differing <= _MAX_DISAGREEMENT * np.count_nonzero(column != np.median(column)))
