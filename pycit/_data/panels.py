"""Recognising a panel whose units were not named, in which the row above may belong to another unit."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from pycit._base import Array
from pycit._data.blocks import NUMERIC_KINDS, Block
from pycit._data.checks import looks_like_dates

_FIRST_YEAR, _LAST_YEAR = 1500, 2200
_SEASONS = (2, 4, 12, 24, 52, 53, 365, 366)  # the rows of one year, or of one day, in a single series
_MIN_UNITS = 15  # a category with fewer levels may mark the regimes of a single series
_RISING = 0.95  # the share of a unit's rows in which its time must rise; the others allow for missing times


def sign_of_panel(columns: Sequence[Block], categories: Collection[str], rows: Array, clusters: Array) -> str | None:
    """Say what shows that the `rows` of a cluster, in this order, run through several units; or return None.

    Periods may lie within units, or units within periods. Seasons within years are a series, and so is a rising date.
    """
    steps = [_Steps(block, rows, clusters) for block in columns]
    if any(column.is_calendar and (column.changes > 0).all() for column in steps):
        return None
    for outer in steps:
        if not outer.is_contiguous or outer.holds_seasons():
            continue
        for inner in steps:
            if inner.restarts_at(outer.changes != 0):
                return f"{inner.name!r} starts again in each {outer.name!r}"
        if outer.name in categories and outer.n_values >= _MIN_UNITS and not outer.is_calendar:
            return f"the rows of each {outer.name!r} stand together"
    for column in steps:
        if column.is_calendar and np.median(column.changes) == 1 and column.restarts_at(column.changes < 0):
            return f"{column.name!r} starts again"
    return None


class _Steps:
    """How the rank of a column's value changes from each row to the next of the same cluster."""

    def __init__(self, block: Block, rows: Array, clusters: Array) -> None:
        distinct, first_rows, ranks = np.unique(block.values[rows, 0], return_index=True, return_inverse=True)
        self.name, self.n_values = block.names[0], len(distinct)
        self.is_calendar = looks_like_dates(block) or _are_years(np.asarray(block.labels or distinct))
        within = np.diff(clusters) == 0
        self.changes = np.diff(ranks)[within]
        self._orders = [self.changes]
        if 2 * len(distinct) <= len(rows):  # the names of states or of waves recur, but not in sorted order
            self._orders.append(np.diff(first_rows[ranks])[within])

        cells = clusters * len(distinct) + ranks
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        self._run_lengths = np.diff(starts, append=len(rows))
        self.is_contiguous = 0 < np.mean(self.changes != 0) < 0.5 and len(np.unique(cells[starts])) == len(starts)

    def holds_seasons(self) -> bool:
        """Say whether the runs of one value are as long as the years, months or days of a series."""
        longest = self._run_lengths.max()
        return (self.is_calendar and longest in _SEASONS) or (longest == 31 and 30 in self._run_lengths)

    def restarts_at(self, ends: Array) -> bool:
        """Say whether the column falls at most of the steps that `ends` marks, and rises at the others."""
        return bool(ends.any()) and any(
            np.mean(changes[ends] < 0) > 0.5 and np.mean(changes[~ends] > 0) > _RISING for changes in self._orders
        )


def _are_years(values: Array) -> bool:
    if values.dtype.kind not in NUMERIC_KINDS:
        return False
    values = values[np.isfinite(values)]
    return bool(len(values) and ((values >= _FIRST_YEAR) & (values <= _LAST_YEAR) & (values % 1 == 0)).all())
