"""Cells as people type them: decimal commas, grouped thousands, currencies, units and marks for a missing value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pycit._base import Array
from pycit._data.blocks import Label, label_key
from pycit._data.numerals import is_currency

# Missing in any column. "None" is not among them, since it is a common level of a treatment.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
MISSING += ["#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!"]  # as Excel's errors are in a workbook
_MISSING_NUMBER = {*map(str.lower, MISSING), "none", "n.a.", ".", "..", "-", "--", "\u2013", "\u2014", "?"}
_MOST_DIGITS = 300  # of a whole number that a float can still hold
_TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = str.maketrans("\u2212\u00a0\u202f\u2019\uff0e\uff0c\uff0d", "-  '.,-")
_ONES = str.maketrans("23456789", "1" * 8)
_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:inf)")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_DIGITS = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_DECORATED = re.compile(
    r"(?P<open>\(?)(?P<sign>[+-]?) ?(?P<before>[^\d\s.,+()-]{1,3}\.?(?: |(?=[\d+-])))??"
    r"(?P<number>[+-]?[.,]?\d(?:[\d.,']| (?=\d))*(?:[eE][+-]?\d+)?)"
    r" ?(?P<after>[^\d\s.,+()-][^\s()]{0,11}?)?(?P<minus>-?)(?P<close>\)?)"
)
_CODE_LETTER = re.compile(r".*\d[A-Za-z]")  # 2A is a code, and 2 A a current


def tidy_text(text: str) -> str:
    """Return text without outer spaces, with any other white space as one plain space, and in one Unicode form."""
    return label_key(" ".join(text.split()))


def _bare(cell: str) -> tuple[str, str]:
    """Return a cell's number, with an accountant's (5) or 5- as -5, and its currency or unit."""
    if cell[-1:].isdigit() and cell[:1].isdigit() and cell.isascii() and " " not in cell:
        return cell, ""
    cell = cell.translate(_PLAIN)
    match = _DECORATED.fullmatch(cell)
    if match is None or bool(match["open"]) != bool(match["close"]) or _CODE_LETTER.fullmatch(cell):
        return cell, ""
    if match["before"] and not is_currency(match["before"]):
        return cell, ""
    sign = ("-" if match["open"] else "") + match["minus"] + match["sign"]
    return sign + match["number"], (match["before"] or "").strip() + (match["after"] or "")


def _is_sign(unit: str) -> bool:
    """Say whether a unit is one that a spreadsheet adds to a number, and so may be missing from other cells."""
    return unit in ("", "%") or (is_currency(unit) and not unit.isalpha())


def _marks(cell: str) -> list[str]:
    """Return the decimal marks under which a cell is a number or an amount."""
    bare = _bare(cell)[0]
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark. One with a unit, such as 24h, may be a name."""
    return bool(_marks(cell)) and _is_sign(_bare(cell)[1])


def is_missing(cell: str) -> bool:
    """Say whether a cell would be a missing value among numbers."""
    return cell.lower() in _MISSING_NUMBER


def is_word(cell: str) -> bool:
    """Say whether a cell is text, and no number or missing value."""
    return not is_missing(cell) and not _marks(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that the cells prove, or None if they prove neither or both. 1,234 proves nothing."""
    shapes = {cell.translate(_ONES) for cell in cells}  # far fewer than the cells
    proven = {marks[0] for marks in map(_marks, shapes) if len(marks) == 1}
    return proven.pop() if len(proven) == 1 else None


def distinct_cells(column: pd.Series) -> tuple[Array, list[Label]]:
    """Return codes, -1 where a cell is empty, into the column's distinct cells with their text tidied."""
    codes, distinct = pd.factorize(column)
    spellings: dict[str, str] = {}

    def spelled(cell: str) -> str:
        """Return the first spelling of a label that a spreadsheet's autocorrection has changed in some cells."""
        return spellings.setdefault(cell if cell.isascii() else cell.translate(_TYPED), cell)

    return codes, [spelled(tidy_text(cell)) if isinstance(cell, str) else cell for cell in distinct.tolist()]


def numbers_among(column: pd.Series, decimal: str | None) -> Array | None:
    """Return a column's numbers with NaN for its words, or None if they can be read in two ways."""
    if column.dtype.kind != "O":
        return column.to_numpy()
    codes, cells = distinct_cells(column)
    readable = [isinstance(cell, int | float) or (isinstance(cell, str) and not is_word(cell)) for cell in cells]
    numbers = as_numbers([cell if ok else "" for cell, ok in zip(cells, readable, strict=True)], decimal)
    return None if numbers is None else np.array([*numbers, np.nan], float)[codes]


def as_numbers(cells: Sequence[Label], decimal: str | None, units: bool = True) -> list[float] | None:
    """Return the cells as numbers, with whole ones exact, or None unless all of them clearly are numbers.

    With `units`, amounts in one unit, such as 120 mg, are numbers too.
    """
    bare: dict[str, tuple[str, str]] = {}
    for cell in cells:
        if not isinstance(cell, str):
            if not isinstance(cell, int | float):
                return None
        elif not is_missing(cell) and cell.lower() not in _TRUTH:
            bare[cell] = _bare(cell)
            if not any(pattern.fullmatch(bare[cell][0]) for pattern in _NUMBER.values()):
                return None
    texts = [text for text, _ in bare.values()]
    found = {unit for text, unit in bare.values() if unit or text.strip("0.,")}  # zero needs no unit
    found |= {"" for cell in cells if not isinstance(cell, str) and cell}  # a sheet's own numbers
    if len(found - {""}) > 1 or not (all(map(_is_sign, found)) or (units and len(found) == 1)):
        return None
    marks = [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, texts))]
    if len(marks) == 2 and any("," in text or "." in text for text in texts):
        marks = [decimal] if decimal else []
    if not marks:
        return None
    value = {cell: _value(text.translate(_DIGITS[marks[0]]), unit) for cell, (text, unit) in bare.items()}
    return [value.get(cell, _TRUTH.get(cell.lower(), np.nan)) if isinstance(cell, str) else cell for cell in cells]


def _value(digits: str, unit: str) -> float:
    if unit == "%":
        return float(digits) / 100
    return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < _MOST_DIGITS else float(digits)
