"""Text that spells a number, and columns of text that are mostly numbers."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pycit._base import warn
from pycit._data.blocks import Block, Label

_FEW_LEVELS = 10  # up to here, numbers alone may have been made text on purpose
_FEW_AMOUNTS = 4  # up to here, amounts name the arms of a trial: placebo, 10 mg, 20 mg
_LABELS_READ = 2000
_NUMERAL = re.compile(
    r"[\s(<>≤≥=~+\-\u2212]*(?P<before>[^\d\s.,+\-\u2212]{1,3}\.?\s?)??[+\-\u2212]?"
    r"[.,]?\d(?:[\d.,'\u2019]|\s(?=\d))*(?:[eE][+-]?\d+)?"
    r"(?P<after>\s?[^\d\s.,)+\-\u2212][^\s)]{0,11})?[\s)-]*"
)
_BOUND = re.compile(r"\s*[<>≤≥=~]")
_CODE = re.compile(r"(?P<zero>0)?\d+(?P<letter>[A-Z])?")
_CURRENCY_CODE = re.compile(r"[A-Z]{3}\s|(?i:kr|rs|fr|rp)\.?\s?")


class NumbersAsText(ValueError):
    """A column is mostly numbers, and `cell` is the first that is none; None if all are."""

    def __init__(self, message: str, column: str = "", cell: Label = None) -> None:
        super().__init__(message)
        self.column, self.cell = column, cell


def is_currency(text: str) -> bool:
    """Say whether what stands before a number names money, as in ``₹120`` or ``CHF 120``, and not ``site 12``."""
    return any(unicodedata.category(sign) == "Sc" for sign in text) or bool(_CURRENCY_CODE.fullmatch(text))


def unit_of(label: Label) -> str | None:
    """Return the unit of a number or a bound, empty if it has none, or None if the label is no such thing."""
    match = _NUMERAL.fullmatch(str(label))
    if match is None or (match["before"] and not is_currency(match["before"])):
        return None
    return ((match["before"] or "") + (match["after"] or "")).strip()


def _are_codes(labels: Sequence[Label]) -> bool:
    """Say whether labels are codes such as 01, 02 and 2A: no amount has both leading zeros and letters."""
    found = [_CODE.fullmatch(str(label)) for label in labels]
    return all(found) and all(any(match[part] for match in filter(None, found)) for part in ("zero", "letter"))


def how_to_declare(name: str) -> str:
    """Return the sentence that says how to have a column read as a category, whatever it looks like."""
    return f"If it is a category, write C({name if name.isidentifier() else f'`{name}`'}) in a formula."


def check_numerals(block: Block) -> None:
    """Refuse text that is mostly numbers in one unit, by its labels or by its rows."""
    labels, name, codes = block.labels or (), block.names[0], block.values[:, 0]
    advice = how_to_declare(name)
    step = len(labels) // _LABELS_READ + 1
    units = [unit_of(label) for label in labels[::step]]
    unit, count = max(Counter(u for u in units if u is not None).items(), key=lambda item: item[1], default=("", 0))
    if count <= (_FEW_AMOUNTS if unit else 1) or len(labels) <= 2:
        return
    codes = codes[codes >= 0]
    rows = np.bincount(codes, minlength=len(labels))[::step]
    if 2 * count <= len(units) and 2 * rows[[other == unit for other in units]].sum() <= rows.sum():
        return
    if not unit and _are_codes(labels):
        return
    odd = np.array([unit_of(label) != unit or bool(_BOUND.match(str(label))) for label in labels])
    if odd.any():
        cell = labels[codes[odd[codes].argmax()]]
        raise NumbersAsText(
            f"{name!r} holds numbers stored as text, and {cell!r}, which is no number{' in ' + unit if unit else ''}. "
            f"Replace such cells, and convert it to numbers. {advice}",
            name,
            cell,
        )
    found = f"{name!r} holds numbers stored as text, such as {labels[0]!r}"
    if len(labels) > _FEW_LEVELS:
        raise NumbersAsText(f"{found}. Convert it to numbers. {advice}", name)
    warn(f"{found}, and is read as a category. If they are amounts, convert it to numbers. {advice}")
