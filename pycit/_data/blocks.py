"""Columns as they arrive, freed of their container but not yet checked."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pycit._base import Array

NUMERIC_KINDS = "biuf"
_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Block(NamedTuple):
    """Columns of numbers, NaN where missing; or one column of codes into sorted labels, -1 where missing."""

    values: Array  # always 2-D
    names: tuple[str, ...]
    labels: tuple[Any, ...] | None = None
    declared: bool = False  # the user said that this is a category

    def take(self, rows: Array) -> Block:
        """Return the rows of a mask, with only the labels that they use."""
        values = self.values.compress(rows, axis=0)
        if self.labels is None:
            return self._replace(values=values)
        return _coded(values[:, 0], self.labels, self.names[0], self.declared)

    def as_category(self) -> Block:
        """Return a single column as a declared category."""
        if self.labels is not None:
            return self._replace(declared=True)
        distinct, codes = np.unique(self.values[:, 0], return_inverse=True)
        return _coded(codes, distinct.tolist(), self.names[0], declared=True)

    def decoded(self) -> Array:
        """Return a single column's numbers or labels."""
        if self.labels is None:
            return self.values[:, 0]
        return np.fromiter((*self.labels, None), dtype=object)[self.values[:, 0]]

    def holds_dates(self) -> bool:
        """Say whether the labels are dates, times or durations."""
        return bool(self.labels) and isinstance((self.labels or ())[0], _DATES)


def is_a(value: object, library: str, kind: str) -> bool:
    """Say whether `value` is a ``library.kind``, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def plain_label(label: Any) -> Any:
    """Return a label as it would be in any container: a Python scalar, with 2.0 as 2."""
    if isinstance(label, np.generic) and not isinstance(label, _DATES):
        label = label.item()
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return int(label) if isinstance(label, float) and label.is_integer() else label


def read_column(column: Any, name: str) -> Block:
    """Read one column of any container."""
    if is_a(column, "polars", "Series"):
        return _read_polars(column, name)
    if any(is_a(column, "pandas", kind) for kind in ("Series", "Index", "Categorical")):
        return _read_pandas(column, name)
    values = as_array(column, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name!r} must be one column, but has shape {values.shape}.")
    if values.dtype.kind in NUMERIC_KINDS:
        return Block(values[:, None], (name,))
    if values.dtype.kind in "USMm":
        distinct, codes = np.unique(values, return_inverse=True)
        return _coded(codes, list(distinct), name, declared=False)
    return _read_objects(values, name)


def as_array(values: Any, name: str) -> Array:
    """Return an array in which no missing value has turned into text or into a masked-out number."""
    if type(values) is np.ndarray:
        return values
    if is_a(values, "numpy.ma", "MaskedArray"):
        return np.asarray(values.astype(float if values.dtype.kind in NUMERIC_KINDS else object).filled(np.nan))
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"The rows of {name} have unequal lengths.") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def _read_pandas(column: Any, name: str) -> Block:
    dtype = column.dtype
    if is_a(dtype, "pandas", "CategoricalDtype"):
        categorical = getattr(column, "array", column)
        return _coded(categorical.codes, categorical.categories.tolist(), name, declared=True)
    if dtype.kind not in NUMERIC_KINDS:
        return _read_objects(column, name)
    values = column.to_numpy() if isinstance(dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)
    return Block(values[:, None], (name,))


def _read_polars(column: Any, name: str) -> Block:
    import polars as pl

    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        labels = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1)
        return _coded(codes.to_numpy(), labels.to_list(), name, declared=column.dtype != pl.String)
    if column.dtype == pl.Decimal or (column.dtype == pl.Boolean and column.has_nulls()):
        column = column.cast(pl.Float64)
    return read_column(column.to_numpy(), name)


def _read_objects(values: Any, name: str) -> Block:
    import pandas as pd

    if values.dtype.kind == "c":
        raise TypeError(f"{name!r} holds complex numbers; give their real and imaginary parts as columns.")
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise TypeError(f"{name!r} must hold one number or label a row, not lists or the like.") from None
    labels = distinct.tolist()
    if all(isinstance(label, Real | Decimal | np.bool_) or _is_blank(label) for label in labels):
        numbers = np.array([np.nan if _is_blank(label) else float(label) for label in (*labels, np.nan)])
        return Block(numbers[codes][:, None], (name,))
    return _coded(codes, labels, name, declared=False)


def _is_blank(label: Any) -> bool:
    return not label.strip() if isinstance(label, str | bytes) else bool(label != label)


def _coded(codes: Array, labels: Sequence[Any], name: str, declared: bool) -> Block:
    """Recode by the sorted labels in use, so that no container's own order shows."""
    used = np.zeros(len(labels) + 1, dtype=bool)
    used[codes] = True
    found = {j: plain_label(labels[j]) for j in np.flatnonzero(used[:-1]).tolist() if not _is_blank(labels[j])}
    try:
        order = sorted(found, key=found.__getitem__)
    except TypeError:  # numbers among text
        order = sorted(found, key=lambda j: repr(found[j]))
    recode = np.full(len(labels) + 1, -1)
    recode[order] = np.arange(len(order))
    return Block(recode[codes][:, None], (name,), tuple(found[j] for j in order), declared)
