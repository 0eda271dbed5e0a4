"""Cells as people type them: decimal commas, grouped thousands, currencies and marks for a missing value."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pycit._data.blocks import plain_label

# Missing in any column. "None" is not among them, since it is a common level of a treatment.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
MISSING += ["#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!"]  # as Excel's errors are in a workbook
_MISSING_NUMBER = {*map(str.lower, MISSING), "none", "n.a.", ".", "..", "-", "--", "\u2013", "\u2014", "?"}
_TRUTH = {"true": 1.0, "false": 0.0}
_CURRENCIES = "$€£¥"
_PLAIN = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:inf)")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_DIGITS = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_DECORATED = re.compile(rf"(\(?)([+-]?) ?[{_CURRENCIES}]? ?(.*?) ?[{_CURRENCIES}%]?(-?)(\)?)", re.DOTALL)


def single_spaced(text: str) -> str:
    """Return text without outer spaces, and with any other white space as one plain space."""
    return " ".join(text.split())


def _bare(cell: str) -> str:
    """Return a cell without its currency or percent sign, and an accountant's (5) or 5- as -5."""
    if cell[-1:].isdigit() and cell[:1].isdigit() and cell.isascii():
        return cell
    match = _DECORATED.fullmatch(cell.translate(_PLAIN))
    if match is None or bool(match[1]) != bool(match[5]):
        return cell
    return ("-" if match[1] else "") + match[4] + match[2] + match[3]


def _marks(cell: str) -> list[str]:
    """Return the decimal marks under which a cell is a number."""
    bare = _bare(cell)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(_marks(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that the cells prove, or None if they prove neither or both. 1,234 proves nothing."""
    proven = {marks[0] for marks in map(_marks, cells) if len(marks) == 1}
    return proven.pop() if len(proven) == 1 else None


def tidy_column(column: pd.Series, decimal: str | None) -> pd.Series:
    """Return a column of text as numbers if it clearly holds them, and otherwise as trimmed labels."""
    if column.dtype.kind != "O":
        return column
    codes, distinct = pd.factorize(column)
    cells = [single_spaced(cell) if isinstance(cell, str) else cell for cell in distinct.tolist()]
    numbers = _as_numbers(cells, decimal)
    if numbers is not None:
        return pd.Series(np.array([*numbers, np.nan])[codes], column.index)
    labels = [cell if isinstance(cell, str) else str(plain_label(cell)) for cell in cells]
    if labels == distinct.tolist():
        return column
    return pd.Series(np.array([*(None if s in MISSING else s for s in labels), None])[codes], column.index)


def _as_numbers(cells: list[Any], decimal: str | None) -> list[float] | None:
    bare: dict[str, str] = {}
    for cell in cells:
        if not isinstance(cell, str):
            if not isinstance(cell, int | float):
                return None
        elif cell.lower() not in _MISSING_NUMBER and cell.lower() not in _TRUTH:
            bare[cell] = _bare(cell)
            if not any(pattern.fullmatch(bare[cell]) for pattern in _NUMBER.values()):
                return None
    if len(set(_CURRENCIES).intersection("".join(bare))) > 1:
        return None
    marks = [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, bare.values()))]
    if len(marks) == 2 and any("," in text or "." in text for text in bare.values()):
        marks = [decimal] if decimal else []
    if not marks:
        return None
    value = {cell: float(text.translate(_DIGITS[marks[0]])) for cell, text in bare.items()}
    value |= {cell: number / 100 for cell, number in value.items() if "%" in cell}
    return [
        value.get(cell, _TRUTH.get(cell.lower(), np.nan)) if isinstance(cell, str) else float(cell) for cell in cells
    ]
