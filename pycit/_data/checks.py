"""Missing values, and columns that cannot be what they seem."""

from __future__ import annotations

import re

import numpy as np

from pycit._base import Array, warn
from pycit._data.blocks import Block

MIN_ROWS = 20
MAX_LEVELS = 1000
CLUSTER_ADVICE = "pass cluster= to a test that takes it, such as gcm or rbpt"
_FEW_LEVELS = 10  # up to here a category is a fair reading even of labels that look like numbers
_LABELS_READ = 200
_NUMBER = re.compile(r"[\s$€£(<>+\-\u2212]*[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?[\s%$€£)-]*")
_DATE = re.compile(r"\s*(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/. ])(?:\d\d?|[A-Za-z]{3})\2\d{2,4})(?:[ T].*)?")


def complete_rows(blocks: list[Block]) -> tuple[Array, list[str]]:
    """Return a mask of the rows with no missing value, and the columns that have one. Refuse inf."""
    kept = np.ones(len(blocks[0].values), dtype=bool)
    gappy: list[str] = []
    for values, names, labels, _ in blocks:
        if labels is None and values.dtype.kind != "f":
            continue
        present = np.isfinite(values) if labels is None else values >= 0
        if present.all():
            continue
        complete = present.all(axis=1)
        infinite = np.isinf(values[~complete]).any(axis=0)
        if infinite.any():
            raise ValueError(
                f"{names[infinite.argmax()]!r} holds infinite values. Transform it, or set them to NaN "
                "to drop those rows."
            )
        kept &= complete
        gappy += [names[j] for j in np.flatnonzero(~present[~complete].all(axis=0))]
    return kept, list(dict.fromkeys(gappy))


def quoted(names: list[str], shown: int = 5) -> str:
    """List a few names for a message."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more


def check_category(block: Block) -> None:
    """Refuse a column of labels that is really a date, a number or an id, or has too many levels."""
    if block.labels is None:
        return
    name, count, rows = block.names[0], len(block.labels), len(block.values)
    insist = f"If it is a category, write C({name if name.isidentifier() else f'`{name}`'}) in a formula."
    if not block.declared:
        text = [str(label) for label in block.labels[:: count // _LABELS_READ + 1]]
        if block.holds_dates() or all(map(_DATE.fullmatch, text)):
            raise ValueError(
                f"{name!r} holds dates or times. Turn it into a number, such as days since the first, "
                f"or leave it out. {insist}"
            )
        numbers = list(filter(_NUMBER.fullmatch, text))
        if count > _FEW_LEVELS and len(numbers) > len(text) / 2:
            odd = next((label for label in block.labels if not _NUMBER.fullmatch(str(label))), None)
            example = f"such as {numbers[0]!r}" if odd is None else f"and {odd!r}, which is no number"
            raise ValueError(f"{name!r} holds numbers stored as text, {example}. Convert it to numbers. {insist}")
    if count == rows or (count > rows / 2 and not block.declared):
        raise ValueError(
            f"{name!r} has {count:,} labels in {rows:,} rows, so it looks like an id. Leave it out. "
            f"If it marks rows that belong together, {CLUSTER_ADVICE}."
        )
    if count > MAX_LEVELS:
        raise ValueError(
            f"{name!r} has {count:,} levels, and the limit is {MAX_LEVELS:,}. Merge rare levels. "
            f"If it marks rows that belong together, leave it out and {CLUSTER_ADVICE}."
        )


def warn_of_spellings(block: Block) -> None:
    """Warn of labels that differ only in letter case or spaces. They stay apart: Aa and AA are genotypes."""
    if block.labels is None or block.declared:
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
