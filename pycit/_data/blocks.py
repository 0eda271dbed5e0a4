"""Columns as NumPy arrays, whatever held them, before they are checked."""

from __future__ import annotations

import datetime
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pycit._base import Array

Label: TypeAlias = Any  # one value of a user's column
NUMERIC_KINDS = "biuf"
EXACT_INTEGERS = 2**53  # from here on, neighbouring integers share a float
_LEVELS_SHOWN = 8
_RANGE_PER_ROW = 4  # integers that span more are quicker to sort than to count
DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Categories(NamedTuple):
    """A categorical's labels as its container lists them, used or not."""

    labels: tuple[Label, ...]
    ordered: bool

    def places_of(self, labels: Sequence[Label]) -> Array:
        """Return the position of each of `labels` in this order."""
        place = {label_key(label): j for j, label in enumerate(self.labels)}
        return np.array([place[label_key(label)] for label in labels], np.intp)


class Block(NamedTuple):
    """Columns of numbers, NaN where missing; or one column of codes into sorted labels, -1 where missing."""

    values: Array  # always 2-D
    names: tuple[str, ...]
    labels: tuple[Label, ...] | None = None
    declared: bool = False  # the user said that this is a category
    categories: Categories | None = None
    ids: Block | None = None  # the same column as labels, if `values` are floats that round its integers
    censored: bool = False  # one column of times' ranks, negative where the time was censored
    lost: Array | None = None  # of a formula's term in all the table's rows: those with no earlier row to lag

    def take(self, rows: Array) -> Block:
        """Return the rows of a mask, with only the labels that they use."""
        values = self.values.compress(rows, axis=0)
        if self.labels is None:
            return self._replace(values=values, ids=None if self.ids is None else self.ids.take(rows), lost=None)
        return coded(values[:, 0], self.labels, self.names[0], self.declared, self.categories)

    def gaps(self) -> Array:
        """Return a mask of the cells that have no value."""
        return np.isnan(self.values) if self.labels is None else self.values < 0

    def missing(self) -> Array:
        """Return a mask of the gaps that missing cells cause, without those that a lag leaves at a unit's start."""
        return self.gaps() if self.lost is None else self.gaps() & ~self.lost[:, None]

    def as_category(self) -> Block:
        """Return a single column as a declared category."""
        if self.labels is not None:
            return self._replace(declared=True)
        if self.ids is not None:
            return self.ids._replace(names=self.names)
        distinct, codes = _distinct_numbers(self.values[:, 0])
        if distinct.dtype.kind != "f":
            return Block(codes[:, None], self.names[:1], tuple(distinct.tolist()), declared=True)
        return coded(codes, distinct.tolist(), self.names[0], declared=True)

    def as_nominal(self, levels: Sequence[Label] | None = None, reference: Label = None) -> Block:
        """Return a single column as a category with no order, listed as `levels` are but with `reference` first."""
        block = self.as_category()
        used = {label_key(label): label for label in block.labels or ()}
        listed = levels if levels is not None else block.categories.labels if block.categories else used.values()
        order = {label_key(label): label for label in map(plain_label, listed)}
        if unlisted := used.keys() - order.keys():
            raise ValueError(f"levels lacks {used[unlisted.pop()]!r}, which {self.names[0]!r} holds")
        if reference is not None:
            if (key := label_key(plain_label(reference))) not in used:
                shown = ", ".join(map(repr, list(used.values())[:_LEVELS_SHOWN]))
                raise ValueError(f"the reference {reference!r} is no level of {self.names[0]!r}, which has {shown}")
            order = {key: order[key]} | order
        return block._replace(categories=Categories(tuple(order.values()), ordered=False))

    def decoded(self) -> Array:
        """Return a single column's numbers or labels."""
        if self.labels is None:
            return self.values[:, 0] if self.ids is None else self.ids.decoded()
        return np.fromiter((*self.labels, None), dtype=object)[self.values[:, 0]]

    def to_pandas(self) -> Any:
        """Return a single column as an array or a pandas Categorical that is read as this block again."""
        if self.labels is None or not self.declared:
            return self.decoded()
        return as_categorical(self.values[:, 0], self.labels, self.categories or Categories(self.labels, False))


def _distinct_numbers(values: Array) -> tuple[Array, Array]:
    """As `np.unique` with its inverse, but with no sort for whole numbers in a small range, which become integers."""
    if values.dtype.kind == "f" and (np.abs(values) < EXACT_INTEGERS).all() and (np.rint(values) == values).all():
        values = values.astype(np.int64)
    if (
        values.dtype.kind != "i"
        or not len(values)
        or int(values.max()) - int(values.min()) > _RANGE_PER_ROW * len(values)
    ):
        return np.unique(values, return_inverse=True)
    offsets = values.astype(np.int64) - int(values.min())
    used = np.bincount(offsets) > 0
    return np.flatnonzero(used) + int(values.min()), (used.cumsum() - 1)[offsets]


def plain_label(label: Label) -> Label:
    """Return a label as it would be in any container: a Python scalar, with 2.0 as 2."""
    if isinstance(label, np.generic) and not isinstance(label, DATE_TYPES):
        label = label.item()
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return int(label) if isinstance(label, float) and label.is_integer() else label


def label_key(label: Label) -> Label:
    """Return what identifies a plain label. Unicode has two spellings of é, and they are one label."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def is_blank(label: Label) -> bool:
    """Say whether a label stands for a missing value."""
    return not label.strip() if isinstance(label, str | bytes) else label is None or bool(label != label)


def coded(
    codes: Array, labels: Sequence[Label], name: str, declared: bool, categories: Categories | None = None
) -> Block:
    """Return codes into `labels` recoded by the sorted labels in use, so that no container's own order shows."""
    used = np.zeros(len(labels) + 1, dtype=bool)
    used[codes] = True
    found = {j: plain_label(labels[j]) for j in np.flatnonzero(used[:-1]).tolist() if not is_blank(labels[j])}
    keys = list(map(label_key, found.values()))
    spelling = dict(zip(keys, found.values(), strict=True))
    try:
        order = sorted(spelling)
    except TypeError:  # numbers among text
        order = sorted(spelling, key=repr)
    code_of = {key: code for code, key in enumerate(order)}
    recode = np.full(len(labels) + 1, -1)
    recode[list(found)] = [code_of[key] for key in keys]
    return Block(recode[codes][:, None], (name,), tuple(spelling[key] for key in order), declared, categories)


def as_categorical(codes: Array, labels: Sequence[Label], categories: Categories) -> Any:
    """Return codes into `labels` as a pandas Categorical with these categories."""
    import pandas as pd

    recode = np.append(categories.places_of(labels), -1)
    return pd.Categorical.from_codes(recode[codes], list(categories.labels), categories.ordered)
