"""Where the table lies in a text file or a sheet: under titles, around empty rows, above notes and totals."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from pycit._base import warn
from pycit.cli.cells import is_number, single_spaced, tidy_column

HEAD_ROWS = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|mean|average|gesamt)\W*", re.IGNORECASE)


def find_header(rows: list[list[str]]) -> int:
    """Return the position of the row of names: the first that is as wide as the table."""
    filled = [sum(map(bool, row)) for row in rows]
    counts = sorted(filter(None, filled))
    if len(counts) < 2:
        raise ValueError("The file has no rows of data.")
    width = counts[len(counts) * 9 // 10]
    if width < 2:
        raise ValueError("The file has only one column. If it should have more, name the separator with --sep.")
    first = next(j for j, count in enumerate(filled) if count >= width)
    wordy = [j for j in range(first + 1) if filled[j] > 1 and not any(map(is_number, rows[j]))]
    # A header that leaves a column unnamed is narrower than its data.
    if wordy and filled[wordy[-1]] >= width / 2:
        return wordy[-1]
    numbers = [cell for cell in rows[first] if is_number(cell)]
    if not all(map(str.isdecimal, numbers)) or len(set(numbers)) < len(numbers):  # years can be names
        raise ValueError(f"The file has no row of column names: row {first + 1} already holds data.")
    return first


def finish_table(body: pd.DataFrame, names: list[str], decimal: str | None) -> pd.DataFrame:
    """Name the columns, read their cells, and leave out what is not data."""
    body = body.iloc[: _end_of_data(body)]
    columns = [tidy_column(column, decimal) for _, column in body.items()]
    empty = np.logical_and.reduce([column.isna().to_numpy() for column in columns])
    if empty.any():
        columns = [column[~empty] for column in columns]
    found = [(j, column) for j, column in enumerate(columns) if names[j] or column.notna().any()]
    if len(found) > 1 and not names[found[0][0]] and found[0][1].is_unique:
        del found[0]  # the row names that R and pandas write
    table = pd.concat([column for _, column in found], axis=1).reset_index(drop=True)
    return table.set_axis([single_spaced(names[j]) or f"column{j + 1}" for j, _ in found], axis=1)


def _end_of_data(body: pd.DataFrame) -> int:
    end = len(body)
    while end:
        cells = [cell for cell in body.iloc[end - 1].dropna().tolist() if str(cell).strip()]
        words = [cell.strip() for cell in cells if isinstance(cell, str) and not is_number(cell.strip())]
        if len(cells) > 1:
            total = next(filter(_TOTAL.fullmatch, words), None)
            if total is None or body.iloc[:end].isin([total]).to_numpy().sum() > 1:
                break
            warn(f"The row marked {total!r} at the end of the file was left out.")
        elif cells and not words:
            break
        end -= 1
    return end
