"""A linear smoother's predictions for rows, or whole units, that it is fitted without, in closed form."""

from collections.abc import Iterator

import numpy as np

from pycit._base import Array, Rows
from pycit._chunks import row_tiles
from pycit._kernels.jit import plain
from pycit._kernels.units import leave_units_out

_LEAST_SLACK = 0.01  # of one minus a leverage


def slack_of(leverage: Array) -> Array:
    """What a residual is divided by. Past a leverage of a half, leaving a row out is extrapolation: go part way."""
    slack = np.maximum(1 - leverage, _LEAST_SLACK)
    return np.maximum(slack, np.sqrt(slack / 2))


def whole_units(units: Array | None, n: int, size: int) -> Iterator[Rows]:
    """Chunks of about `size` rows, in which each unit's rows follow each other."""
    if units is None:
        yield from row_tiles(n, size)
        return
    order = np.argsort(units, kind="stable")
    starts = _starts(units[order])
    ends = np.unique(starts[np.searchsorted(starts, np.arange(size, n, size))])
    yield from np.split(order, ends[ends < n])


def without_own_unit(residuals: Array, whitened: Array, units: Array) -> Array:
    """From in-sample `residuals` (targets x rows), in a chunk of `whole_units` with hat matrix W'W."""
    result = np.array(residuals, order="C")
    leave_units_out(plain(whitened.T, float), _starts(units), result)
    return result


def _starts(sorted_units: Array) -> Array:
    return np.flatnonzero(np.concatenate([[True], sorted_units[1:] != sorted_units[:-1], [True]]))
