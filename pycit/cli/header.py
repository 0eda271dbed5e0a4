"""Where the names stand in a text file or a sheet: under titles, over two rows, above a row of units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pycit._base import warn
from pycit._data.numerals import unit_of
from pycit.cli.cells import is_missing, is_number, is_word, tidy_text
from pycit.cli.selection import Selection, folded

HEAD_ROWS = 200
_MOST_SUBHEADINGS = 3
_CELLS_READ, _FEWEST_ROWS_READ = 5000, 20  # to tell numbers from text; a wide table takes fewer rows
Row: TypeAlias = list[str]


class Header(NamedTuple):
    """The names of a table's columns, of which some may be empty."""

    names: list[str]
    end: int  # the number of rows above the data
    numeric: frozenset[int]  # the columns that are mostly numbers in the first rows

    @property
    def n_named(self) -> int:
        """The number of columns up to the last that has a name."""
        return max((j + 1 for j, name in enumerate(self.names) if name), default=0)


def find_header(rows: list[Row], selection: Selection, place: Callable[[int], str]) -> Header:
    """Find the names among the first rows. `place` says where a row is in the file."""
    lengths, widest = list(map(len, rows)), max(map(len, rows), default=0)
    rows = [row + [""] * (widest - len(row)) for row in rows]
    top, last = _heading_rows(rows, selection, place)
    main = max(range(last, top - 1, -1), key=lambda j: (selection.count_in(rows[j]), len(set(rows[j]) - {""})))
    numeric = _numeric_columns(rows[last + 1 :])
    end = main + 1
    while end <= last + _MOST_SUBHEADINGS and end + 1 < len(rows) and _is_subheading(rows, end, numeric):
        end += 1
    below = rows[main + 1 : end]
    names = _names(rows[top:main], rows[main], below, selection)
    if skipped := [j for j, row in enumerate(below, main + 1) if any(row) and not set(names) & set(row) - {""}]:
        warn(f"The text under the header, on {' and '.join(map(place, skipped))}, is no data and was left out.")
    if not any(map(any, rows[end:])) and len(rows) < HEAD_ROWS:
        raise ValueError("The file has no rows of data.")
    width = max(lengths[top:end])
    return Header(names[:width], end, frozenset(j for j in numeric if j < width))


def _heading_rows(rows: list[Row], selection: Selection, place: Callable[[int], str]) -> tuple[int, int]:
    """Return the first and last of the rows of words that end at, or just above, the first row of full width."""
    filled = [sum(map(bool, row)) for row in rows]
    counts = sorted(filter(None, filled))
    if len(counts) < 2:
        raise ValueError("The file has no rows of data.")
    width = counts[len(counts) * 9 // 10]  # the upper decile, since a few rows may have notes beside them
    if width < 2:
        raise ValueError("The file has only one column. If it should have more, name the separator with --sep.")
    first = next(j for j, count in enumerate(filled) if count >= width)
    # A name may read as a number, as "inf" for inflation does, but a row with the names that were typed is no data.
    wordy = [
        j
        for j in range(first + 1)
        if filled[j] > 1 and (selection.count_in(rows[j]) > 1 or not any(map(is_number, rows[j])))
    ]
    if wordy:
        top = last = wordy[-1]
        while top - 1 in wordy:
            top -= 1
        # A header that leaves a column unnamed is narrower than its data.
        if sum(map(any, zip(*rows[top : last + 1], strict=True))) >= width / 2:
            return top, last
    numbers = [cell for cell in rows[first] if is_number(cell)]
    if not all(map(str.isdecimal, numbers)) or len(set(numbers)) < len(numbers):  # years can be names
        raise ValueError(f"The file has no row of column names: {place(first)} already holds data.")
    return first, first


def _numeric_columns(rows: list[Row]) -> list[int]:
    """Return the columns in which at least half of the cells are numbers, perhaps with a unit."""
    numeric, rows = [], [row for row in rows if any(row)]
    n_read = max(_CELLS_READ // len(rows[0]), _FEWEST_ROWS_READ) if rows else 0
    for j, cells in enumerate(zip(*rows[:n_read], strict=True)):
        counts = Counter(unit_of(cell) is not None for cell in cells if not is_missing(cell))
        if counts[True] and counts[True] >= counts[False]:
            numeric.append(j)
    return numeric


def _is_subheading(rows: list[Row], at: int, numeric: list[int]) -> bool:
    """Say whether a row has words where the table has numbers, and nothing that the rows below it have."""
    row = rows[at]
    cells = [row[j] for j in numeric if not is_missing(row[j])]
    if not cells or not all(is_word(cell) and unit_of(cell) is None for cell in cells):
        return False
    later = rows[at + _MOST_SUBHEADINGS :]
    return not any(cell == other[j] for other in later for j, cell in enumerate(row) if not is_missing(cell))


def _names(above: list[Row], main: Row, below: list[Row], selection: Selection) -> list[str]:
    """Name each column by the main row, or by another where the main row has a gap or a cell merged over columns."""
    elsewhere = set(map(folded, selection.typed())) - set(map(folded, main))
    counts, names, groups, group = Counter(main), [], [], ""
    for j, cell in enumerate(main):
        lower = [row[j] for row in below if row[j]]
        spans_next = any(row[j] and any(row[j + 1 : j + 2]) and not main[j + 1] for row in below)
        merged = not cell or counts[cell] > 1 or spans_next
        # An unnamed first column holds row names, and a title above it is not its name.
        upper = [row[j] for row in reversed(above) if row[j] and (j or any(row[2:]))]
        typed = [name for name in (*lower, *upper) if folded(name) in elsewhere and not selection.count_in([cell])]
        names.append(tidy_text(next(filter(None, [*typed, *(lower if merged else ()), cell, *upper]), "")))
        groups.append(group := (above[-1] if above else main)[j] or group)
    counts = Counter(names)
    # "mean" under "before" and under "after" becomes "before mean" and "after mean".
    return [
        tidy_text(f"{group} {name}") if name and counts[name] > 1 and group != name else name
        for name, group in zip(names, groups, strict=True)
    ]
