"""`lag` and `diff` in formulas: earlier rows of the same unit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data.blocks import Block
from pycit._data.containers import UserData, is_a, read_column
from pycit._data.formula import Term
from pycit._data.panels import sign_of_panel
from pycit._data.sampling import Sampling, codes_of
from pycit._data.tables import column_names, is_table

_ADVICE = "name the units with cluster=, or write I(x.groupby(unit).shift())"


class _Periods(NamedTuple):
    """The rows that have a unit and a time, sorted by these."""

    rows: Array
    units: Array
    periods: Array


def lag_functions(sampling: Sampling, table: UserData, terms: list[list[Term]]) -> dict[str, Callable[..., UserData]]:
    """Return the two functions, for the `terms` of a formula over all the rows of `table`."""

    @cache
    def periods_of(n: int) -> _Periods:
        periods = _periods(sampling, n)
        if not sampling.get("time") and is_table(table):
            _refuse_unnamed_units(periods, _all_columns(table, n), terms)
        return periods

    def lag(column: UserData, offset: int = 1) -> UserData:
        import pandas as pd

        if isinstance(offset, bool) or not isinstance(offset, Integral):
            raise TypeError(f"a lag must be a whole number, not {offset!r}")
        column, rows = pd.Series(column), _earlier_rows(periods_of(len(column)), len(column), int(offset))
        return column.iloc[np.maximum(rows, 0)].set_axis(column.index).where(rows >= 0)

    def diff(column: UserData, offset: int = 1) -> UserData:
        numbers = np.asarray(column, dtype=float)
        return numbers - lag(numbers, offset)

    return {"lag": lag, "diff": diff}


def _units(sampling: Sampling, n: int) -> Array:
    """Return each row's cluster, or -1. A survey numbers its clusters within strata."""
    clusters = sampling.get("cluster", [])
    if len(clusters) > 1:
        raise ValueError(f"either of two cluster columns may be the unit; {_ADVICE}")
    if not clusters:
        return np.zeros(n, np.intp)
    units = codes_of(clusters[0], "cluster")
    if "strata" not in sampling:
        return units
    strata = codes_of(sampling["strata"][0], "strata")
    cells = np.unique(strata * n + units, return_inverse=True)[1]
    return np.where((strata < 0) | (units < 0), -1, cells)


def _periods(sampling: Sampling, n: int) -> _Periods:
    units = _units(sampling, n)
    times = codes_of(sampling["time"][0], "time") if sampling.get("time") else np.arange(n)
    known = np.flatnonzero((units >= 0) & (times >= 0))
    rows = known[np.lexsort((times[known], units[known]))]
    steps = np.diff(times[rows])[np.diff(units[rows]) == 0]
    if not steps.all():
        raise ValueError(f"several rows of one unit have the same time; {_ADVICE}")
    # Where each unit has dates of its own, as visits do, the period before is its visit before.
    on_one_calendar = sampling.get("time") and np.count_nonzero(steps == 1) > len(steps) / 2
    return _Periods(rows, units[rows], times[rows] if on_one_calendar else np.arange(len(rows)))


def _earlier_rows(periods: _Periods, n: int, offset: int) -> Array:
    """Return the row so many periods before each, or -1. A unit that lacks a period has no lag across it."""
    keys = periods.units * (2 * n + abs(offset)) + periods.periods
    places = np.minimum(np.searchsorted(keys, keys - offset), len(keys) - 1)
    rows = np.full(n, -1)
    rows[periods.rows] = np.where(keys[places] == keys - offset, periods.rows[places], -1)
    return rows


def _all_columns(table: UserData, n: int) -> list[Block]:
    """Return the columns that can be read, in the formula or not, and the levels of a pandas index."""
    columns = {str(name): table[name] for name in column_names(table)}
    if is_a(table, "pandas", "DataFrame"):
        levels = map(table.index.get_level_values, range(table.index.nlevels))
        columns |= {str(level.name): level for level in levels if level.name is not None}
    blocks = []
    for name, column in columns.items():
        with suppress(TypeError, ValueError):
            blocks.append(read_column(column, name))
    return [block for block in blocks if len(block.values) == n]


def _refuse_unnamed_units(periods: _Periods, columns: list[Block], terms: list[list[Term]]) -> None:
    labelled = {block.names[0] for block in columns if block.labels is not None}
    factors = [factor for part in terms for term in part for factor in term]
    categories = {factor.text for factor in factors if factor.kind == "category" or factor.text in labelled}
    has_lags = (np.diff(periods.units) == 0).any()
    if has_lags and (sign := sign_of_panel(columns, categories, periods.rows, periods.units)):
        raise ValueError(
            f"{sign}, so the row above may be another unit's. In a panel, {_ADVICE}. "
            "If the rows are one series, give their order with time="
        )
