"""Matched sets, or a panel's units: a category of z with too many small levels to fit an effect for each."""

import numpy as np

from pycit._base import Array
from pycit._data import Columns

_LEAST_SETS, _SETS_SQUARED_AN_EVENT = 20, 4


def column_of_sets(z: Columns, events: float) -> int | None:
    """The category with most levels, if an effect for each would bias the score by much of its standard error."""
    count, column = max(((len(z.levels[j] or ()), j) for j in z.informative), default=(0, 0))
    return column if count >= _LEAST_SETS and count**2 > _SETS_SQUARED_AN_EVENT * events else None


class Sets:
    """Of rows that are sorted by their set's `labels`. Each array that it gives has an entry for every row."""

    def __init__(self, labels: Array) -> None:
        self.opens = np.diff(labels, prepend=-1) > 0
        self.starts, self.codes = np.flatnonzero(self.opens), self.opens.cumsum() - 1
        self.sizes = np.diff(self.starts, append=len(labels))[self.codes]

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=float)[self.codes]

    def means(self, columns: Array, weights: Array) -> Array:
        return self.sums(columns * weights[:, None]) / (self.sums(weights)[:, None] + 1e-300)

    def shares(self, logarithms: Array) -> Array:
        """exp(`logarithms`), over its sum in the set."""
        values = np.exp(logarithms - np.maximum.reduceat(logarithms, self.starts)[self.codes])
        return values / self.sums(values)
