"""An order of the rows that owes nothing to the order in which they came."""

from collections.abc import Iterator

import numpy as np

from pycit._base import Array
from pycit._data import Columns, Sample


def canonical_order(sample: Sample) -> Array:
    """Sort by as many columns as it takes to tell the rows apart, then shuffle in a fixed way.

    Folds, subsamples and permutations all go by position. The shuffle is for estimators that split by position.
    """
    keys = _keys(sample)
    first = next(keys)
    order = np.argsort(first)
    groups = np.append(0, (np.diff(first[order]) > 0).cumsum())
    while groups[-1] < len(order) - 1 and (key := next(keys, None)) is not None:
        repeats = np.diff(groups) == 0
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        order[tied] = order[tied][np.lexsort((key[order[tied]], groups[tied]))]
        groups = np.append(0, (~repeats | (np.diff(key[order]) > 0)).cumsum())
    return np.random.default_rng(0).permutation(order)


def _keys(sample: Sample) -> Iterator[Array]:
    """Numbers come before labels, whose order is arbitrary; and x and y before z, which may hold useless columns."""
    for labelled in (False, True):
        yield from _by_shape([sample.x, sample.y], labelled)
        yield from _by_shape([sample.z], labelled)
    yield from sample.design.arrays.values()


def _by_shape(roles: list[Columns], labelled: bool) -> list[Array]:
    """The columns in an order that depends on neither their places nor their units; finer columns first."""
    columns = [
        np.ascontiguousarray(role.values[:, j])
        for role in roles
        for j in role.informative
        if (len(role.levels[j] or ()) > 2) == labelled
    ]

    def shape(column: Array) -> tuple[float, float]:
        unit = (column - column.min()) / np.ptp(column)
        return int(np.count_nonzero((unit == 0) | (unit == 1))), unit.mean()

    return sorted(columns, key=shape) if len(columns) > 1 else columns
