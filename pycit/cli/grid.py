"""From the cells under a header, in a text file or a sheet, to a table: without empty rows, notes and summaries."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycit._base import Array, warn
from pycit.cli.cells import is_number, is_word, numbers_among
from pycit.cli.columns import assemble, read_cells
from pycit.cli.header import Header, Row
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Column, Selection
from pycit.cli.summaries import FOOTER_ROWS, RowLabel, Unclear, find_footer, find_subtotal

TAIL_ROWS = 100
_COLUMNS_COMPARED = 20  # more add time, and no certainty that a row is a summary
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Grid:
    """What is known of all columns, used or not. Rows are counted from the first under the header."""

    header: Header
    rows: Mapping[int, Row]  # the first and the last ones
    filled: Array  # for every row, whether it has any cell
    place: Callable[[int], str]  # where a row is in the file

    def end_of_data(self) -> int:
        """Return the number of rows above the notes, such as a source, that stand under the table."""
        for position in sorted(self.rows, reverse=True):
            if position < len(self.filled) and self.filled[position] and not self._is_note(self.rows[position]):
                return position + 1
        raise ValueError("The file has no rows of data.")

    def _is_note(self, row: Row) -> bool:
        cells = [cell for cell in row if cell]
        if len(cells) <= 1:
            return not any(map(is_number, cells))
        # A sentence that a separator has split, or a heading with its text.
        among_numbers = [row[j] for j in self.header.numeric if j < len(row) and row[j]]
        return bool(among_numbers) and all(map(is_word, among_numbers)) and len(cells) != self.header.n_named

    def label(self, position: int, body_end: int) -> RowLabel:
        """Say how far a row's first cells set it apart from the rows above `body_end`."""
        row = self.rows.get(position, [])
        body = [other for at, other in self.rows.items() if at < body_end and any(other)]
        for j, cell in enumerate(row):
            others = [other[j] if j < len(other) else "" for other in body]
            if not cell:
                if all(others):
                    return RowLabel.UNUSUAL
            elif is_word(cell) and cell not in others:
                if j in self.header.numeric and not any(map(is_word, others)):
                    return RowLabel.WORD_AMONG_NUMBERS
                ids = all(map(_DIGIT.search, others)) and not _DIGIT.search(cell)
                return RowLabel.UNUSUAL if ids or 2 * len(set(others)) <= len(others) else RowLabel.ORDINARY
            else:
                break
        return RowLabel.ORDINARY


def chosen_columns(header: Header, selection: Selection) -> list[Column]:
    """Return the columns to read. One without a name is called by its place."""
    return selection.choose(_all_names(header))


def finish_table(grid: Grid, columns: list[Column], cells: dict[int, pd.Series], options: ReadOptions) -> pd.DataFrame:
    """Read the cells of the chosen columns, by position, and leave out what is not data."""
    header, filled = grid.header, grid.filled[: grid.end_of_data()]
    cells = _first_rows(cells, len(filled))
    kept = filled & ~_repeats_header(header, cells)
    if not kept.all():
        cells = {j: column[kept] for j, column in cells.items()}
    numbers = [
        numbers_among(cells[j], options.decimal) for j in sorted(header.numeric & set(cells))[:_COLUMNS_COMPARED]
    ]
    end = _end_of_body(grid, [column for column in numbers if column is not None], next(iter(cells.values())).index)
    cells, typed = _first_rows(cells, end), options.selection.typed()
    first = next((j for j in range(len(header.names)) if header.names[j] or j not in cells or cells[j].count()), 0)

    def is_filler(column: Column) -> bool:
        """An unnamed column that is empty, or the row names that R and pandas write."""
        if header.names[column.position] or column.name in typed:
            return False
        return not cells[column.position].count() or (column.position == first and cells[first].is_unique)

    read = [(c, read_cells(cells[c.position], c, options, grid.place)) for c in columns if not is_filler(c)]
    return assemble(read, _all_names(header), options.selection)


def _first_rows(cells: dict[int, pd.Series], n: int) -> dict[int, pd.Series]:
    return {j: column.iloc[:n] if len(column) > n else column for j, column in cells.items()}


def _all_names(header: Header) -> list[str]:
    return [name or f"column{j + 1}" for j, name in enumerate(header.names)]


def _repeats_header(header: Header, cells: Mapping[int, pd.Series]) -> Array:
    """Mark the rows that hold the names again, as where files were joined."""
    named = {j: column for j, column in cells.items() if header.names[j]}
    if not named or any(column.dtype.kind != "O" for column in named.values()):
        return np.array(False)
    return np.logical_and.reduce([column.to_numpy() == header.names[j] for j, column in named.items()])


def _end_of_body(grid: Grid, numbers: list[Array], positions: pd.Index) -> int:
    """Return the number of rows above those that summarise them. Refuse a summary among the data."""
    n = len(positions)
    body_end = positions[n - min(FOOTER_ROWS, n // 2)] if n > 1 else 0
    try:
        end = find_footer(numbers, n, lambda row: grid.label(positions[row], body_end))
        subtotal = find_subtotal([column[:end] for column in numbers])
    except Unclear as unclear:
        subtotal = find_subtotal(numbers)
        if subtotal is None:
            raise ValueError(
                f"It is unclear whether {grid.place(positions[unclear.row])} is data or a summary of the rows "
                "above it. Remove it, or if it is data, move it higher up."
            ) from None
    if subtotal is not None:
        raise ValueError(
            f"The numbers on {grid.place(positions[subtotal])} are the sums or means of the rows next to it. "
            "Remove the subtotals from the file."
        )
    if end < n:
        start = grid.place(positions[end])
        which = f"The row on {start} is a summary" if end == n - 1 else f"The rows from {start} on are summaries"
        warn(f"{which} of the table, and {'was' if end == n - 1 else 'were'} left out.")
    return end
