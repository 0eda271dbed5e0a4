"""The checked columns of one role: x, y or z."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array
from pycit._data.blocks import Categories, as_categorical, plain_label

if TYPE_CHECKING:
    from pandas import DataFrame

Levels = tuple[object, ...] | None


def take_rows(values: Array, rows: Array | slice) -> Array:
    """Return ``values[rows]`` in C order; `take` is several times quicker than indexing."""
    if isinstance(rows, slice):
        return np.ascontiguousarray(values[rows])
    rows = np.asarray(rows)
    return values.compress(rows, axis=0) if rows.dtype == bool else values.take(rows, axis=0)


@dataclass(frozen=True)
class Columns:
    """Finite numbers in the user's units, with a factor as one column of codes 0..K-1.

    `values` may be the caller's own array, so nothing may write to it.
    """

    values: Array
    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    informative: tuple[int, ...]  # neither constant nor a copy of an earlier column, judged on all rows
    named: bool  # the names are the user's own
    copies: tuple[tuple[int, int], ...] = ()  # (copy, original): informative where the original is not selected
    categories: tuple[Categories | None, ...] = ()  # of each column that came as a categorical; empty if none did
    censored: bool = False  # one column of times' ranks, negative where the time was censored

    def __len__(self) -> int:
        return len(self.values)

    def with_values(self, values: Array) -> Columns:
        """Return the same columns holding other rows."""
        values = np.ascontiguousarray(values, dtype=np.float64)
        if values.ndim == 1:
            values = values[:, None]
        described = self.names, self.levels, self.informative, self.named, self.copies, self.categories, self.censored
        return Columns(values, *described)

    def take(self, rows: Array | slice) -> Columns:
        """Return the rows picked by positions, a mask or a slice."""
        return self.with_values(take_rows(self.values, rows))

    def select(self, column_indexes: Iterable[int]) -> Columns:
        """Return the columns at these positions, in this order."""
        picked = [int(j) for j in column_indexes]
        if picked == list(range(len(self.names))):
            return self
        original = {j: j for j in self.informative} | dict(self.copies)
        first: dict[int, int] = {}
        pairs = [(k, first.setdefault(original[j], k)) for k, j in enumerate(picked) if j in original]
        return Columns(
            self.values.take(picked, axis=1),
            tuple(self.names[j] for j in picked),
            tuple(self.levels[j] for j in picked),
            tuple(first.values()),
            self.named,
            tuple(pair for pair in pairs if pair[0] != pair[1]),
            tuple(self.categories[j] for j in picked) if self.categories else (),
        )

    def beside(self, other: Columns) -> Columns:
        """Return these columns followed by `other`'s, which are taken not to copy them."""
        if not other.names:
            return self
        if not self.names:
            return other
        width = len(self.names)
        return Columns(
            np.concatenate((self.values, other.values), axis=1),
            self.names + other.names,
            self.levels + other.levels,
            self.informative + tuple(width + j for j in other.informative),
            self.named or other.named,
            self.copies + tuple((width + j, width + k) for j, k in other.copies),
            self._own_categories() + other._own_categories() if self.categories or other.categories else (),
        )

    def above(self, other: Columns) -> Columns:
        """Return these rows followed by `other`'s, which are coded alike."""
        return self.with_values(np.concatenate((self.values, other.values)))

    def dense(self) -> Array:
        """Return the values with each factor as dummies for all levels but its first."""
        if not any(self.levels):
            return self.values
        widths = self.dense_widths
        starts = np.cumsum(widths) - widths
        dense = np.zeros((len(self), widths.sum()))
        for column, start, levels in zip(self.values.T, starts, self.levels, strict=True):
            if levels is None:
                dense[:, start] = column
            else:
                rows = np.flatnonzero(column)
                dense[rows, column[rows].astype(np.intp) + (start - 1)] = 1.0
        return dense

    @property
    def dense_widths(self) -> Array:
        """How many of the columns of `dense` each column gives."""
        return np.array([len(levels) - 1 if levels else 1 for levels in self.levels], np.intp)

    @property
    def dense_width(self) -> int:
        return sum(len(levels) - 1 if levels else 1 for levels in self.levels)

    @property
    def dense_names(self) -> tuple[str, ...]:
        """The names of the columns of `dense`, such as ``region[north]``."""
        names: list[str] = []
        for name, levels in zip(self.names, self.levels, strict=True):
            names += [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
        return tuple(names)

    def frame(self, dummies: bool, own_codes: bool = False) -> DataFrame:
        """Return a pandas frame by name, with factors as dummies or as categoricals of their labels.

        With `own_codes`, a column that came as a categorical has its own categories, in their order, used or not.
        """
        import pandas as pd

        if dummies or not any(self.levels):
            return pd.DataFrame(self.dense(), columns=list(self.dense_names), copy=True)
        columns = dict(zip(self.names, self.values.T, strict=True))
        for name, levels, own in zip(self.names, self.levels, self._own_categories(), strict=True):
            if levels:
                categories = own if own and own_codes else Categories(levels, ordered=False)
                columns[name] = as_categorical(columns[name].astype(np.intp), levels, categories)
        return pd.DataFrame(columns)

    def _own_categories(self) -> tuple[Categories | None, ...]:
        return self.categories or (None,) * len(self.names)

    def in_own_order(self) -> Columns:
        """Return each categorical with its levels in its own order; three or more ordered levels become 0, 1, ..."""
        if not self.categories:
            return self
        values, levels = self.values.copy(), list(self.levels)
        for j, (labels, own) in enumerate(zip(self.levels, self.categories, strict=True)):
            if labels and own:
                codes = own.places_of(labels)
                if own.ordered and len(labels) > 2:
                    levels[j] = None
                else:
                    levels[j], codes = tuple(labels[k] for k in codes.argsort()), codes.argsort().argsort()
                values[:, j] = codes[values[:, j].astype(np.intp)]
        return replace(self, values=values, levels=tuple(levels))

    def order_of(self, column: int) -> tuple[object, ...] | None:
        """Return the levels of an ordered categorical that is held as their places."""
        own = self._own_categories()[column]
        return own.labels if own and self.levels[column] is None else None

    def as_factor(self) -> Columns:
        """Return a single column with its distinct values as levels."""
        if self.levels[0] is not None:
            return self
        distinct, codes = np.unique(self.values[:, 0], return_inverse=True)
        return replace(self.with_values(codes), levels=(tuple(map(plain_label, distinct.tolist())),))
