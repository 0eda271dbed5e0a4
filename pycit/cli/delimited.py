"""CSV and TSV as people save them. The first lines give the layout, and pandas reads the rest."""

from __future__ import annotations

import csv
import warnings
from itertools import islice
from typing import TextIO

import pandas as pd

from pycit._base import warn
from pycit.cli.cells import MISSING, decimal_mark, is_number
from pycit.cli.layout import HEAD_ROWS, find_header, finish_table

_SEPARATORS = "\t;|,"
_NO_MARK = "\x01"  # as pandas' decimal mark, leaves every number with a mark as text, to be judged by column


def read_delimited(text: TextIO, sep: str | None, decimal: str | None) -> pd.DataFrame:
    """Read seekable text, finding the separator, the header and the decimal mark unless they are given."""
    lines = list(islice(text, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise ValueError("The file is not plain text. If it is UTF-16, say so with --encoding utf-16-le.")
    sep = sep or _separator(lines)
    rows = _split(lines, sep)
    at = find_header(rows)
    names = _names(rows, at, sep)
    decimal = decimal or decimal_mark(cell for row in rows[at + 1 :] for cell in row)
    text.seek(0)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            body = pd.read_csv(
                text,
                sep=sep,
                decimal="." if sep == "," and decimal is None else decimal or _NO_MARK,
                header=None,
                names=range(len(names)),
                skiprows=at + 1,
                skipinitialspace=True,
                na_values=MISSING,
                keep_default_na=False,
            )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise ValueError(f"{cause}. Look there for a stray quote, or an unquoted {sep!r} in a cell.") from None
    if names[-1] and body.iloc[:, -1].hasnans and _count(text, at + 1, sep) != body.size - len(body):
        _warn_of_short_lines(text, at + 1, sep, len(names))
    return finish_table(body, names, decimal)


def _split(lines: list[str], sep: str) -> list[list[str]]:
    try:
        return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=sep, skipinitialspace=True)]
    except csv.Error as error:
        raise ValueError(f"The file is not a table: {error}. Look for a stray quote.") from None


def _separator(lines: list[str]) -> str:
    """Choose, of the separators that split most lines, the one that frees the most numbers."""

    def merit(sep: str) -> tuple[int, int]:
        rows = [row for row in _split(lines, sep) if any(row)]
        split = sum(len(row) > 1 for row in rows)
        numbers = sum(is_number(cell) for row in rows[-20:] for cell in row)
        return (numbers, split) if 2 * split > len(rows) else (-1, 0)

    best = max(_SEPARATORS, key=merit)
    return best if merit(best)[1] else " "


def _names(rows: list[list[str]], at: int, sep: str) -> list[str]:
    """Return a name, perhaps empty, for each field of the rows under the header."""
    header, body = rows[at], [row for row in rows[at + 1 :] if any(row)]
    overlong = [row for row in body if any(row[len(header) :])]
    if not overlong:
        return header + [""] * (max(map(len, rows[at:])) - len(header))
    if all(len(row) == len(header) + 1 for row in body) and len({row[0] for row in body}) == len(body):
        return ["", *header]  # R's write.table gives its row names no heading
    raise ValueError(
        f"Line {rows.index(overlong[0]) + 1} has {len(overlong[0])} fields but the header has {len(header)}. "
        f"Quote the cells that hold {sep!r}, or name another separator with --sep."
    )


def _count(text: TextIO, skipped: int, sep: str) -> int:
    """Count the separators under the header, which is far quicker than looking at each line."""
    text.seek(0)
    above = sum(line.count(sep) for line in islice(text, skipped))
    text.seek(0)
    return sum(piece.count(sep) for piece in iter(lambda: text.read(1 << 20), "")) - above


def _warn_of_short_lines(text: TextIO, skipped: int, sep: str, width: int) -> None:
    """pandas pads a short line at its end, which is wrong if the lost field came earlier."""
    text.seek(0)
    for number, line in enumerate(islice(text, skipped, None), skipped + 1):
        if line.count(sep) < width - 1 and line.count('"') % 2 == 0:
            cells = _split([line], sep)[0]
            if sum(map(bool, cells)) > 1 and any(map(is_number, cells)):
                warn(f"Line {number} has {len(cells)} of {width} fields; the last ones were taken as missing.")
                return
