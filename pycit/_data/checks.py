"""Missing values, and columns that cannot be what they seem."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from pycit._base import Array, warn
from pycit._data.blocks import DATE_TYPES, Block
from pycit._data.numerals import check_numerals, how_to_declare

MIN_ROWS = 20
MIN_EVENTS = 5
MAX_LEVELS = 1000  # of a category that is held as dummies
CLUSTER_ADVICE = "pass cluster= to a test that takes it, such as gcm or rbpt"
_LABELS_READ = _ROWS_READ = 200
_NAMES_SHOWN = 5
_LARGE_LOSS = 0.2  # of the rows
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


def incomplete_rows(blocks: Sequence[Block]) -> Array:
    """Return a mask of the rows with a missing value. The rows that a lag cannot reach have none."""
    return np.logical_or.reduce([block.missing().any(axis=1) for block in blocks])


def describe_gaps(blocks: Sequence[Block]) -> str:
    """Name the columns that have missing values: those with most first, and how many where there are several."""
    counts = {
        name: int(n) for block in blocks for name, n in zip(block.names, block.missing().sum(axis=0), strict=True) if n
    }
    names = sorted(counts, key=lambda name: -counts[name])
    shown = ", ".join(f"{counts[name]:,}" for name in names[:_NAMES_SHOWN])
    return f"{quoted(names)} ({shown} rows)" if len(names) > 1 else quoted(names)


def imputation_advice(n_lost: int, n: int) -> str:
    """Return the sentence that ends a warning of dropped rows, where they are many."""
    if n_lost <= _LARGE_LOSS * n:
        return ""
    return (
        f" That is {n_lost / n:.0%} of the rows. To keep them, make multiple imputations, and pass the list of "
        "completed frames as data= to gcm or omnibus."
    )


def check_censored(x: Sequence[Block], y: Sequence[Block], z: Sequence[Block]) -> None:
    """Refuse censored times anywhere but alone in y, and too few events."""
    for block in (*x, *z, *(y if len(y) > 1 else ())):
        if block.censored:
            raise ValueError(f"{block.names[0]!r} holds censored times, which can only be y, with nothing beside them.")
    if y[0].censored and (count := np.count_nonzero(y[0].values > 0)) < MIN_EVENTS:
        raise ValueError(f"{y[0].names[0]!r} has {count} event(s) in the rows used; at least {MIN_EVENTS} are needed.")


def _within_range(values: Array) -> bool:
    return not values.size or -_LARGEST <= float(values.min()) <= float(values.max()) <= _LARGEST


def check_magnitudes(values: Array, names: Sequence[str]) -> None:
    """Refuse a column of finite numbers that is too large or too small to compute with."""
    # One ordinary number shows that a column is not too small.
    suspects = np.flatnonzero(np.abs(values[:_ROWS_READ]).max(axis=0) < _SMALLEST).tolist()
    for j in suspects if _within_range(values) else range(len(names)):
        size = np.abs(values[:, j]).max()
        if size and not _SMALLEST <= size <= _LARGEST:
            raise ValueError(
                f"{names[j]!r} holds numbers of size {size:.0e}, and a column's largest must lie between "
                f"{_SMALLEST:g} and {_LARGEST:g}. Give it in other units."
            )


def quoted(names: list[str], shown: int = _NAMES_SHOWN) -> str:
    """List a few names for a message."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more


def looks_like_dates(block: Block) -> bool:
    """Say whether the labels are dates, times or durations, or text that spells dates."""
    if not (labels := block.labels):
        return False
    text = map(str, labels[:: len(labels) // _LABELS_READ + 1])
    return isinstance(labels[0], DATE_TYPES) or all(map(_DATE.fullmatch, text))


def check_category(block: Block, most_levels: float = np.inf) -> None:
    """Refuse a column of labels that is really a date, a number or an id, or has too many levels."""
    if block.labels is None:
        return
    name, count, rows = block.names[0], len(block.labels), len(block.values)
    if not block.declared:
        if looks_like_dates(block):
            raise Uninformative(
                f"{name!r} holds dates or times. Turn it into a number, such as days since the first, "
                f"or leave it out. {how_to_declare(name)}"
            )
        check_numerals(block)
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
