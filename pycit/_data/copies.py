"""Finding constant columns and copies, in any units, in time linear in the columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pycit._base import Array

CONSTANT = -1
_EPS = float(np.finfo(float).eps)
_CONSTANT_RANGE = 4 * _EPS  # of a column's magnitude: 0.1 + 0.2 beside 0.3 is no variation
_ROUNDING = 64 * _EPS  # of a column's magnitude: covers a copy saved with 15 digits
_MAX_NOISE = 1e-4  # of a column's range
_PROBE_ROWS = 32


def _weights(n: int) -> Array:
    """Return patternless weights that sum to 0, and to 1 in absolute value."""
    weights = np.sin(np.arange(1.0, n + 1) ** 2)
    weights -= weights.mean()
    return weights / np.abs(weights).sum()


_PROBE_WEIGHTS = _weights(_PROBE_ROWS)
# Multiples of the golden ratio are evenly spread, and in step with no period of the rows.
_PROBE_PLACES = (np.arange(_PROBE_ROWS) * (5**0.5 - 1) / 2) % 1


def find_originals(matrices: Sequence[Array], n_levels: Sequence[int]) -> list[int]:
    """For each column of the matrices side by side, return the first column it equals, or CONSTANT.

    Numbers are equal up to a shift and a scale, and categories up to their labels. `n_levels` is 0 for a
    number. A few rows clear most columns; only the rest are read in full.
    """
    originals = list(range(len(n_levels)))
    rows = (_PROBE_PLACES * len(matrices[0])).astype(np.intp)
    suspects = _suspects(np.concatenate([matrix.take(rows, axis=0) for matrix in matrices], axis=1))
    sizes = Counter(n_levels) if any(n_levels) else {}
    if not suspects and not sizes:
        return originals
    columns = [column for matrix in matrices for column in matrix.T]
    _match_numbers(columns, [j for j in suspects if n_levels[j] <= 2], originals)
    partitions: dict[bytes, int] = {}
    for j, count in enumerate(n_levels):
        if count > 2 and sizes[count] > 1:
            originals[j] = partitions.setdefault(_partition(columns[j], count), j)
    return originals


def _to_unit_range(values: Array) -> tuple[Array, Array, Array]:
    """Return the columns mapped onto [0, 1], their rounding noise on that scale, and which are constant."""
    low, high = values.min(axis=0), values.max(axis=0)
    magnitude, width = np.maximum(high, -low), high - low
    constant = width <= _CONSTANT_RANGE * magnitude
    width = np.where(constant, np.inf, width)
    return (values - low) / width, np.minimum(_ROUNDING * magnitude / width, _MAX_NOISE), constant


def _suspects(probe: Array) -> list[int]:
    """Return the columns that are constant or alike in these rows."""
    unit, noise, suspect = _to_unit_range(probe)
    keys = np.abs(_PROBE_WEIGHTS @ unit)
    order = keys.argsort()
    keys = keys[order]
    close = keys[1:] - keys[:-1] <= 2 * noise.max()
    if close.any():
        suspect[order[1:][close]] = suspect[order[:-1][close]] = True
    return suspect.nonzero()[0].tolist()


def _match_numbers(columns: list[Array], suspects: list[int], originals: list[int]) -> None:
    if not suspects:
        return
    weights = _weights(len(columns[0]))
    keys, noises = np.full(len(columns), np.inf), np.zeros(len(columns))
    for j in suspects:
        unit, noise, constant = _to_unit_range(np.ascontiguousarray(columns[j]))
        if constant:
            originals[j] = CONSTANT
            continue
        key = abs(weights @ unit)
        for k in np.flatnonzero(np.abs(keys - key) <= noises + noise).tolist():
            other = _to_unit_range(columns[k])[0]
            if min(np.abs(unit - other).max(), np.abs(unit + other - 1).max()) <= noises[k] + noise:
                originals[j] = k
                break
        else:
            keys[j], noises[j] = key, noise


def _partition(column: Array, n_levels: int) -> bytes:
    """Return a category's codes renumbered in order of first appearance."""
    codes = column.astype(np.intp)
    first = np.full(n_levels, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first.argsort().argsort().astype(np.int16)[codes].tobytes()
