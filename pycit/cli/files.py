"""Reading a data file of any supported kind into a pandas frame."""

from __future__ import annotations

import gzip
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from pycit.cli.cells import MISSING, decimal_mark
from pycit.cli.delimited import read_delimited
from pycit.cli.layout import HEAD_ROWS, find_header, finish_table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = (".rdata", ".rda", ".sav", ".sas7bdat", ".json", ".feather", ".zip", ".bz2", ".xz", ".pkl")


def read_table(
    file: str,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a file by its extension. Anything else, and ``-`` for standard input, is delimited text."""
    suffix = Path(file).suffix.lower()
    if suffix in _UNREAD:
        raise ValueError(f"{suffix} files are not read; save the table as CSV, Parquet, Excel, Stata or .rds.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"--sheet is for Excel workbooks, and {file} is not one.")
    with _open(file) as stream:
        if suffix in _WORKBOOKS:
            with _reading(file, "Excel", "python-calamine"):
                sheets = pd.read_excel(
                    stream, None, header=None, engine="calamine", na_values=MISSING, keep_default_na=False
                )
            return _sheet_table(_choose_sheet(sheets, sheet), decimal)
        if suffix in (".parquet", ".pq"):
            with _reading(file, "Parquet", "pyarrow"):
                table = pd.read_parquet(stream, engine="pyarrow")
            return table.reset_index([name for name in table.index.names if name and name not in table])
        if suffix == ".dta":
            with _reading(file, "Stata", "pandas"):
                table = pd.read_stata(stream)
            return table.apply(_undeclare_partly_labelled)
        if suffix == ".rds":
            with _reading(file, "R", "rdata"):
                import rdata

                table = rdata.read_rds(stream)
            if not isinstance(table, pd.DataFrame):
                raise ValueError(f"{file} holds no data frame; save one with saveRDS(as.data.frame(...)).")
            return table.rename(columns=str).reset_index(drop=True)
        try:
            with io.TextIOWrapper(stream, encoding) as text:
                return read_delimited(text, sep, decimal)
        except UnicodeError:
            raise ValueError(
                f"{file} is not {encoding.removesuffix('-sig')} text. Name its encoding, such as "
                "--encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16."
            ) from None
        except EOFError:
            raise ValueError(f"{file} is cut short.") from None


def _open(file: str) -> Any:
    """Return a stream of bytes that can be read twice."""
    if file == "-":
        return io.BytesIO(sys.stdin.buffer.read())
    if file.lower().endswith(".gz"):
        return gzip.open(file)
    return open(file, "rb") if Path(file).is_file() else io.BytesIO(Path(file).read_bytes())


@contextmanager
def _reading(file: str, kind: str, package: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # remarks on R classes and cell styles
            yield
    except ImportError:
        raise ImportError(f"Reading {kind} files needs {package}: install pycit with its 'files' extra.") from None
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise ValueError(f"{file} cannot be read as {kind} data: {error}") from error


def _choose_sheet(sheets: dict[str, pd.DataFrame], sheet: str | None) -> pd.DataFrame:
    if sheet is None:
        found = [name for name, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)[:1]
    else:
        found = [name for name in sheets if name.casefold() == sheet.casefold()]
    if len(found) != 1:
        problem = "The workbook has several tables" if sheet is None else f"There is no sheet {sheet!r}"
        raise ValueError(f"{problem}; choose with --sheet among {', '.join(map(repr, found or sheets))}.")
    return sheets[found[0]]


def _sheet_table(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    head = cells.head(HEAD_ROWS).to_numpy(object, na_value="").tolist()
    rows = [[str(cell).strip() for cell in row] for row in head]
    at = find_header(rows)
    decimal = decimal or decimal_mark(cell for row in head[at + 1 :] for cell in row if isinstance(cell, str))
    names = [name.removesuffix(".0") for name in rows[at]]  # a year as a name arrives as a float
    return finish_table(cells.iloc[at + 1 :].infer_objects(), names, decimal)


def _undeclare_partly_labelled(column: pd.Series) -> pd.Series:
    """An age with 99 labelled "refused" is no category, though it is read as one."""
    if column.dtype == "category" and not all(isinstance(label, str) for label in column.cat.categories):
        return column.astype(object)
    return column
