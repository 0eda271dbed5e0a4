"""Which rows the search reads."""

from collections.abc import Sequence

import numpy as np

from pycit._base import Array
from pycit._data import Columns
from pycit._learners.absorption import Effects

# Past this many rows the search reads a subsample. It grows faster than the square root of the rows, so
# that what the search misses keeps shrinking against the standard error. The fit uses every row.
_SEARCH_ALL_ROWS = 3000
_SEARCH_GROWTH = 0.55
_ROWS_A_LEVEL = 40  # of the largest category, whose interactions need that many to show
_ROWS_AN_EFFECT = 8  # of the other absorbed categories, so that some variation is left within their levels
_KEY_OFFSET = 100.0  # keeps the square from being flat near zero
_GOLDEN_RATIO = 0.6180339887498949


def rows_to_search(z: Columns, targets: Array, repetition: float, absorbed: Sequence[Effects]) -> Array | None:
    """Rows in no particular order, or None for all of them. Each stands for `repetition` rows like it.

    The levels of the largest `absorbed` category are taken whole.
    """
    n = len(z)
    size = max(n / repetition, min(n, 20))
    if size > _SEARCH_ALL_ROWS:
        size = _SEARCH_ALL_ROWS * (size / _SEARCH_ALL_ROWS) ** _SEARCH_GROWTH
        needed = [_ROWS_AN_EFFECT * effect.size for effect in absorbed[1:]]
        size = max([size, *(needed if absorbed else (_ROWS_A_LEVEL * z.dense_widths).tolist())])
    elif size > 0.95 * n and n <= _SEARCH_ALL_ROWS:
        return None
    draws = _uniform_by_value([z.select(z.informative).values, targets])
    if absorbed:
        codes = absorbed[0].at(z)[0]
        draws = np.bincount(codes, draws)[codes] % 1
    rows = np.flatnonzero(draws <= max(size / n, np.partition(draws, 19)[19] if size < 100 else 0))
    return rows[np.argsort(draws[rows])]


def _uniform_by_value(matrices: list[Array]) -> Array:
    """A uniform number for each row, from its values alone.

    So the subsample owes nothing to units or to the order of rows and columns, and the loss of one row
    leaves the rest of it as it was.
    """
    units = [matrix - matrix.min(axis=0) for matrix in matrices]
    widths = np.concatenate([unit.max(axis=0) for unit in units]) + 1e-300
    means = np.concatenate([np.ones(len(unit)) @ unit for unit in units]) / widths
    weights = 500 * (2 + np.sin(np.argsort(np.argsort(means)) + 1.0)) / widths
    parts = np.split(weights, np.cumsum([unit.shape[1] for unit in units])[:-1])
    # Not a matrix product, whose rounding depends on where a row stands.
    keys = np.sum([np.einsum("nj,j->n", unit, part) for unit, part in zip(units, parts, strict=True)], axis=0)
    # Squared, since a linear key would pick rows by a cycle in z whose phase follows the target.
    draws, ordered = np.square(keys + _KEY_OFFSET), np.sort(keys)
    if (tied := np.diff(ordered) < 1e-9).any():
        # Equal rows are spread evenly, so that each value has its share of the subsample.
        positions = np.arange(len(ordered))
        firsts = np.maximum.accumulate(np.where(np.append(False, tied), 0, positions))
        draws[np.argsort(keys)] = np.square(ordered[firsts] + _KEY_OFFSET) + (positions - firsts) * _GOLDEN_RATIO
    return draws % 1
