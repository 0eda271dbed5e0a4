"""CSV and TSV as people save them. The first lines give the layout, and pandas reads the columns that are used."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pycit._base import Array, warn
from pycit.cli.cells import MISSING, decimal_mark, is_number, is_word
from pycit.cli.grid import TAIL_ROWS, Grid, chosen_columns, finish_table
from pycit.cli.header import HEAD_ROWS, Header, Row, find_header
from pycit.cli.options import ReadOptions
from pycit.cli.records import Records, scan

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'"[^"]*"')
_NO_MARK = "\x01"  # as pandas' decimal mark, leaves every number with a mark as text, to be judged by column
_CHARACTERS_READ = 2000  # of each line, to find the separator
_ROWS_COUNTED = 20  # those in which each separator's numbers are counted
_WIDE = 500  # columns from which a short table is read faster twice than with pandas' options by column
_LONGEST_CELL = 2**31 - 1


class _Numbers(NamedTuple):
    """The columns that pandas may read as numbers, and how they are written."""

    positions: frozenset[int] = frozenset()
    mark: str = "."
    missing: Sequence[str] = ()


def read_delimited(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read UTF-8 text, finding the separator, the header and the decimal mark unless they are given."""
    csv.field_size_limit(_LONGEST_CELL)
    with path.open(encoding="utf-8", newline="") as text:
        lines = list(islice(text, HEAD_ROWS))
    if at := next((j for j, line in enumerate(lines, 1) if "\0" in line), None):
        raise ValueError(
            f"The file is not plain text: line {at} has a NUL byte. Remove it, or if the file is UTF-16 or UTF-32, "
            "name its encoding with --encoding."
        )
    offsets = [0, *accumulate(len(line.encode()) for line in lines)]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    sep = options.sep or _separator([line[:_CHARACTERS_READ] for line in lines])
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    numbered = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    rows, ends = [row for row, _ in numbered], [0, *(end for _, end in numbered)]
    try:
        header = find_header(_with_row_names(rows), options.selection, lambda j: f"line {ends[j] + 1}")
    except ValueError:
        if any(line.count('"') % 2 for line in lines):  # the likelier cause
            _Body(path, 0, 1, sep, Header(_split(lines[0], sep), 0, frozenset()))
        raise
    body = _Body(path, offsets[ends[header.end]], ends[header.end] + 1, sep, header)
    head = rows[header.end :]
    decimal = options.decimal or decimal_mark(cell for row in head for cell in row)
    grid = Grid(header, dict(enumerate(head)) | body.tail, body.filled, body.place)
    columns = chosen_columns(header, options.selection)
    plain = header.numeric.intersection(c.position for c in columns if not c.as_labels)
    numbers = _Numbers(plain, decimal or ("." if sep == "," else _NO_MARK), [*MISSING, *(options.na_values or ())])
    cells = body.read([c.position for c in columns], grid.end_of_data(), numbers)
    # Whatever is not plainly numbers is read again as text, so that 01 stays 01.
    cells |= body.read([j for j in plain if cells[j].dtype.kind not in "if"], grid.end_of_data(), _Numbers())
    return finish_table(grid, columns, cells, options._replace(decimal=decimal))


def _split(line: str, sep: str) -> Row:
    rows = csv.reader(io.StringIO(line, newline=""), delimiter=sep, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _separator(lines: list[str]) -> str:
    """Choose, of the separators that split most lines, the one that gives the most cells that are numbers."""
    unquoted = [_QUOTED.sub("", line) for line in lines]

    def score(sep: str) -> tuple[int, int]:
        rows = [row for row in (_split(line, sep) for line in lines) if any(row)]
        split = sum(sep in line for line in unquoted)
        numbers = sum(is_number(cell) for row in rows[-_ROWS_COUNTED:] for cell in row)
        return (numbers, split) if 2 * split > len(rows) else (-1, 0)

    best = max(_SEPARATORS, key=score)
    return best if score(best)[1] else " "


def _with_row_names(rows: list[Row]) -> list[Row]:
    """R's write.table gives its row names no heading, not even an empty one."""
    body = [row for row in rows[1:] if any(row)]
    one_longer = all(len(row) == len(rows[0]) + 1 for row in body) and any(row[-1] for row in body)
    if one_longer and len({row[0] for row in body}) == len(body) and all(map(is_word, rows[0])):
        return [["", *rows[0]], *rows[1:]]
    return rows


class _Body:
    """The records under the header, each checked for stray quotes and separators."""

    def __init__(self, path: Path, offset: int, first_line: int, sep: str, header: Header) -> None:
        self._path, self._offset, self._first_line, self._sep, self._header = path, offset, first_line, sep, header
        self._breaks: list[tuple[Array, Array]] = []  # the records that span lines, and their further lines
        self._warned, self._padded = False, sep == " "
        last: deque[tuple[int, Records]] = deque(maxlen=2)  # the very last block may be short
        filled, start = [np.empty(0, bool)], 0
        with self._opened() as stream:
            for records in scan(stream, sep):
                if records.n_breaks.any() or (records.n_fields != len(header.names)).any():
                    self._check(records, start)
                filled.append(records.last_filled > 0)
                self._padded |= records.padded_quotes
                if filled[-1].any():
                    last.append((start, records))
                start += len(records.ends)
        self.filled = np.concatenate(filled)
        self.tail = {
            start + j: _split(records.source(j), sep)
            for start, records in last
            for j in np.flatnonzero(records.last_filled)[-TAIL_ROWS:].tolist()
        }

    def place(self, position: int) -> str:
        """Say where a record begins."""
        extra = sum(int(breaks[spanning < position].sum()) for spanning, breaks in self._breaks)
        return f"line {self._first_line + position + extra}"

    def read(self, positions: list[int], n_rows: int, numbers: _Numbers) -> dict[int, pd.Series]:
        """Return some columns, as text unless they are among `numbers`."""
        if not positions:
            return {}
        texts = [j for j in positions if j not in numbers.positions]
        if texts and len(positions) - len(texts) > max(_WIDE, n_rows):
            plain = [j for j in positions if j in numbers.positions]
            return self.read(plain, n_rows, numbers) | self.read(texts, n_rows, numbers)
        by_column = {str(j): numbers.missing if j in numbers.positions else [""] for j in positions}
        width = len(self._header.names)
        with self._opened() as stream, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                io.BufferedReader(_Headed(self._sep.join(map(str, range(width))) + "\n", stream)),
                sep=self._sep,
                usecols=positions,
                index_col=False,
                nrows=n_rows,
                skip_blank_lines=False,
                skipinitialspace=self._padded,  # which halves pandas' speed
                dtype={str(j): object for j in texts} or None,
                decimal=numbers.mark,
                na_values=by_column if texts else numbers.missing,
                keep_default_na=False,
                encoding_errors="backslashreplace",  # a stray byte in a column that is not used spoils nothing
            )
        return {int(str(name)): column for name, column in table.items()}

    def _opened(self) -> io.BufferedReader:
        stream = self._path.open("rb")
        stream.seek(self._offset)
        return stream

    def _check(self, records: Records, start: int) -> None:
        if len(spanning := np.flatnonzero(records.n_breaks)):
            self._breaks.append((start + spanning, records.n_breaks[spanning]))
        width = len(self._header.names)
        for j in spanning.tolist():
            if not records.n_fields[j] or self._swallows_rows(records.source(j)):
                closes = f"closes {records.n_breaks[j]} line(s) later" if records.n_fields[j] else "never closes"
                raise ValueError(
                    f"A stray quote on {self.place(start + j)} {closes}, which makes one cell of the rows between. "
                    "Remove it, or double it and put the cell in quotes."
                )
        if not self._header.end:  # only the quotes were in question
            return
        for j in np.flatnonzero(records.last_filled > width).tolist():
            if self._is_data(records.source(j)):
                raise ValueError(
                    f"There are {records.n_fields[j]} fields on {self.place(start + j)}, but the header has {width}. "
                    f"Quote the cells that hold {self._sep!r}, or name another separator with --sep."
                )
        # pandas pads a short line at its end, which is wrong if the lost field came earlier.
        named = self._header.n_named
        short = np.flatnonzero((records.n_fields < named) & (records.last_filled > 1))
        for j in () if self._warned else short.tolist():
            if self._is_data(records.source(j)):
                warn(
                    f"There are {records.n_fields[j]} of {named} fields on {self.place(start + j)}; "
                    "the last ones were taken as missing."
                )
                self._warned = True
                break

    def _is_data(self, source: str) -> bool:
        """Say whether a line is a row, and not a note: it has a number, if the table has any."""
        return not self._header.numeric or any(map(is_number, _split(source, self._sep)))

    def _swallows_rows(self, source: str) -> bool:
        """Say whether a line within quotes is a row of the table, and not the rest of a note."""
        first, *others = ([cell.strip(' "') for cell in line.split(self._sep)] for line in source.splitlines())
        numeric, width = self._header.numeric, self._header.n_named
        return len(first) >= width and any(
            len(cells) >= width and 2 * sum(is_number(cells[j]) for j in numeric if j < len(cells)) >= len(numeric)
            for cells in others
        )


class _Headed(io.RawIOBase):
    """A stream under a header of our own. With `names=` instead, pandas refuses a run of lines that are all short."""

    def __init__(self, header: str, stream: io.BufferedReader) -> None:
        self._header, self._stream = io.BytesIO(header.encode()), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        return self._header.readinto(buffer) or self._stream.readinto(buffer)
