"""Missing values, and columns that cannot be what they seem."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from pycit._base import Array, warn
from pycit._data.blocks import Block
from pycit._data.numerals import check_numerals

MIN_ROWS = 20
MAX_LEVELS = 1000  # of a category that is held as dummies
CLUSTER_ADVICE = "pass cluster= to a test that takes it, such as gcm or rbpt"
_LABELS_READ = 200
_SMALLEST, _LARGEST = 1e-60, 1e60  # variances of products take fourth powers, which must stay within a float's range
_DATE = re.compile(r"\s*(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/. ])(?:\d\d?|[A-Za-z]{3})\2\d{2,4})(?:[ T].*)?")


class Uninformative(ValueError):
    """A column says nothing that a test could condition on: it is constant, an id or a date."""


class DroppedRows(str):
    """The warning that incomplete rows were dropped, which an analysis gives once for all its tests."""


def complete_rows(blocks: list[Block]) -> tuple[Array, list[str]]:
    """Return a mask of the rows with no missing value, and the columns that have one. Refuse inf."""
    kept = np.ones(len(blocks[0].values), dtype=bool)
    gappy: list[str] = []
    for block in blocks:
        values = block.values
        if block.labels is None and (values.dtype.kind != "f" or np.isfinite(values).all()):
            continue
        gaps = block.gaps()
        if block.labels is None and (infinite := np.isinf(values).any(axis=0)).any():
            raise ValueError(
                f"{block.names[infinite.argmax()]!r} holds infinite values. Transform it, or set them to NaN "
                "to drop those rows."
            )
        if gaps.any():
            kept &= ~gaps.any(axis=1)
            gappy += [block.names[j] for j in np.flatnonzero(gaps.any(axis=0))]
    return kept, list(dict.fromkeys(gappy))


def _within_range(values: Array) -> bool:
    return not values.size or -_LARGEST <= float(values.min()) <= float(values.max()) <= _LARGEST


def check_magnitudes(values: Array, names: Sequence[str]) -> None:
    """Refuse a column of finite numbers that is too large or too small to compute with."""
    # One ordinary number shows that a column is not too small.
    suspects = np.flatnonzero(np.abs(values[:_LABELS_READ]).max(axis=0) < _SMALLEST).tolist()
    for j in suspects if _within_range(values) else range(len(names)):
        size = np.abs(values[:, j]).max()
        if size and not _SMALLEST <= size <= _LARGEST:
            raise ValueError(
                f"{names[j]!r} holds numbers of size {size:.0e}, and a column's largest must lie between "
                f"{_SMALLEST:g} and {_LARGEST:g}. Give it in other units."
            )


def quoted(names: list[str], shown: int = 5) -> str:
    """List a few names for a message."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more


def check_category(block: Block, most_levels: float = np.inf) -> None:
    """Refuse a column of labels that is really a date, a number or an id, or has too many levels."""
    if block.labels is None:
        return
    name, count, rows = block.names[0], len(block.labels), len(block.values)
    insist = f"If it is a category, write C({name if name.isidentifier() else f'`{name}`'}) in a formula."
    if not block.declared:
        text = [str(label) for label in block.labels[:: count // _LABELS_READ + 1]]
        if block.holds_dates() or all(map(_DATE.fullmatch, text)):
            raise Uninformative(
                f"{name!r} holds dates or times. Turn it into a number, such as days since the first, "
                f"or leave it out. {insist}"
            )
        check_numerals(block, insist)
    if count == rows or (count > rows / 2 and not block.declared):
        raise Uninformative(
            f"{name!r} has {count:,} labels in {rows:,} rows, so it looks like an id. Leave it out. "
            f"If it marks rows that belong together, {CLUSTER_ADVICE}."
        )
    if count > most_levels:
        raise ValueError(
            f"{name!r} has {count:,} levels, and outside z the limit is {most_levels:,}. Merge rare levels. "
            f"If it marks rows that belong together, leave it out and {CLUSTER_ADVICE}."
        )


def warn_of_spellings(block: Block) -> None:
    """Warn of labels that differ only in letter case or spaces. They stay apart: Aa and AA are genotypes."""
    if block.labels is None or block.declared or len(block.labels) > MAX_LEVELS:
        return
    seen: dict[str, object] = {}
    for label in block.labels:
        first = seen.setdefault(str(label).strip().casefold(), label)
        if first is not label:
            warn(
                f"{block.names[0]!r} has the labels {first!r} and {label!r}, which count as two levels. "
                "Spell them alike, or mark the column with C() if they do differ."
            )
            return
