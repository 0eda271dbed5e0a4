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
        for roles in ([sample.x, sample.y], [sample.z]):
            yield from _by_shape(_columns(roles, labelled), _columns([sample.x, sample.y], False))
    yield from sample.design.arrays.values()


def _columns(roles: list[Columns], labelled: bool) -> list[Array]:
    return [
        role.values[:, j] for role in roles for j in role.informative if (len(role.levels[j] or ()) > 2) == labelled
    ]


def _by_shape(columns: list[Array], others: list[Array]) -> list[Array]:
    """The columns in an order that depends on neither their places nor their units; finer columns first.

    Flags that are true equally often are told apart by their products with the `others`.
    """
    columns = [np.ascontiguousarray(column) for column in columns]
    if len(columns) < 2:
        return columns
    beside = sum((_unit(column) for column in others), np.zeros(len(columns[0]))) ** 2

    def shape(column: Array) -> tuple[float, ...]:
        unit = _unit(column)
        return int(np.count_nonzero((unit == 0) | (unit == 1))), round(unit.mean(), 12), float(unit @ beside)

    return sorted(columns, key=shape)


def _unit(column: Array) -> Array:
    return (column - column.min()) / np.ptp(column)
