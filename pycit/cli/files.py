"""Reading the columns that a question uses, from a file of any supported kind, into a pandas frame."""

from __future__ import annotations

import tempfile
from pathlib import Path

import pandas as pd

from pycit.cli.options import ReadOptions
from pycit.cli.rds import read_rds
from pycit.cli.sheets import read_workbook
from pycit.cli.streams import as_utf8, encoding_of, first_lines, unpacked
from pycit.cli.typed_files import READSTAT, read_parquet, read_statistical

_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys(READSTAT, read_statistical),
    ".rds": read_rds,
}
_UNREAD = (".rdata", ".rda", ".json", ".feather", ".pkl", ".sas7bcat")


def read_table(file: str, options: ReadOptions) -> pd.DataFrame:
    """Read a file by its extension. Anything else, and ``-`` for standard input, is delimited text."""
    with tempfile.TemporaryDirectory(prefix="pycit-") as folder:
        path = unpacked(file, Path(folder))
        suffix = path.suffix.lower()
        if suffix in _UNREAD:
            raise ValueError(f"{suffix} files are not read; save the table as CSV, Parquet, Excel, Stata or .rds.")
        read = _READERS.get(suffix)
        if options.sheet is not None and read is not read_workbook:
            raise ValueError(f"--sheet is for Excel workbooks, and {file} is not one.")
        return read(path, options) if read else _read_text(file, path, options, Path(folder))


def _read_text(file: str, path: Path, options: ReadOptions, scratch: Path) -> pd.DataFrame:
    from pycit.cli.delimited import read_delimited  # which imports Numba

    encoding = options.encoding or encoding_of(first_lines(path))
    try:
        return read_delimited(as_utf8(path, encoding, scratch), options)
    except UnicodeError:
        raise ValueError(
            f"{file} is not {options.encoding or 'UTF-8, UTF-16 or Windows-1252'} text. "
            "Name its encoding, as in --encoding cp1250 or --encoding shift_jis."
        ) from None
    except ValueError as error:
        if encoding == "cp1252":  # most other code pages pass for this one, with the wrong letters
            raise ValueError(f"{error} The file was read as Windows-1252; --encoding names another.") from None
        raise
