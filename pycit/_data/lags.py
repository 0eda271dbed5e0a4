"""`lag` and `diff` in formulas: earlier rows of the same unit."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral

import numpy as np

from pycit._base import Array
from pycit._data.containers import UserData
from pycit._data.sampling import Sampling, codes_of


def lag_functions(sampling: Sampling) -> dict[str, Callable[..., UserData]]:
    """Return the two functions, for columns that have all the table's rows."""

    def lag(column: UserData, offset: int = 1) -> UserData:
        import pandas as pd

        if isinstance(offset, bool) or not isinstance(offset, Integral):
            raise TypeError(f"a lag must be a whole number, not {offset!r}")
        column, rows = pd.Series(column), _earlier_rows(sampling, len(column), int(offset))
        return column.iloc[np.maximum(rows, 0)].set_axis(column.index).where(rows >= 0)

    def diff(column: UserData, offset: int = 1) -> UserData:
        numbers = np.asarray(column, dtype=float)
        return numbers - lag(numbers, offset)

    return {"lag": lag, "diff": diff}


def _earlier_rows(sampling: Sampling, n: int, offset: int) -> Array:
    """Return the row so many periods before each, or -1. A unit that lacks a period has no lag across it."""
    clusters = sampling.get("cluster", [])
    units = codes_of(clusters[0], "cluster") if len(clusters) == 1 else np.zeros(n, np.intp)
    times = codes_of(sampling["time"][0], "time") if sampling.get("time") else np.arange(n)
    known = np.flatnonzero((units >= 0) & (times >= 0))
    order = known[np.lexsort((times[known], units[known]))]
    steps = np.diff(times[order])[np.diff(units[order]) == 0]
    if not steps.all():
        raise ValueError("several rows of one unit have the same time; name the units with cluster=")
    # Where each unit has dates of its own, as visits do, the period before is its visit before.
    on_one_calendar = sampling.get("time") and np.count_nonzero(steps == 1) > len(steps) / 2
    keys = units[order] * (2 * n + abs(offset)) + (times[order] if on_one_calendar else np.arange(len(order)))
    places = np.minimum(np.searchsorted(keys, keys - offset), len(keys) - 1)
    rows = np.full(n, -1)
    rows[order] = np.where(keys[places] == keys - offset, order[places], -1)
    return rows
