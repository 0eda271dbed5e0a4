"""A file's column as numbers or as labels, and never as a category by accident."""

from __future__ import annotations

import datetime
import re
import shlex
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pycit._base import Array, collected_warnings, warn
from pycit._data.blocks import EXACT_INTEGERS, Block, Label, coded, plain_label
from pycit._data.containers import read_column
from pycit._data.numerals import NumbersAsText, check_numerals, how_to_declare
from pycit.cli.cells import MISSING, as_numbers, distinct_cells, is_missing, is_number
from pycit.cli.dates import as_dates
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Column, Selection

Place = Callable[[int], str]  # says where a row is in the file
_TWO_CAPITALS = re.compile("[A-Z]{2}")


def read_cells(cells: pd.Series, column: Column, options: ReadOptions, place: Place) -> pd.Series:
    """Return a column of a text file or a sheet as numbers if it clearly holds them, and otherwise as labels."""
    if cells.dtype.kind != "O":
        return _without_codes(cells, options)
    codes, distinct = distinct_cells(cells)
    declared = set(options.na_values or ())
    distinct = ["" if str(plain_label(cell)) in declared else cell for cell in distinct]
    numbers = as_numbers(distinct, options.decimal, units=not column.as_labels)
    if numbers is not None and not (column.as_labels and _merges(distinct, numbers, column.name)):
        exact = any(isinstance(number, int) and abs(number) >= EXACT_INTEGERS for number in numbers)
        return _without_codes(_decoded(codes, [*numbers, np.nan], object if exact else float, cells), options)
    missing = {""} if options.na_values is not None else set(MISSING)
    if "NA" in missing and "NA" in distinct and all(_TWO_CAPITALS.fullmatch(str(c)) for c in distinct if c != ""):
        warn(f"In {column.name!r}, NA was read as missing. If it is a code like the others, pass --na-values ''.")
    labels = [None if cell in missing else _as_label(cell) for cell in distinct]
    if column.as_times:
        dates = as_dates(labels, column.name, lambda j: place(cells.index[(codes == j).argmax()]))
        if dates is not None:
            return pd.Series(np.append(dates, np.datetime64("NaT"))[codes], cells.index)
    if not column.as_labels:
        suspects = [None if is_missing(str(label)) else label for label in labels]  # "?" would be a gap among numbers
        _refuse_unclear_numbers(suspects, column.name)
        _refuse_stray_cell(coded(codes, suspects, column.name, declared=False), lambda row: place(cells.index[row]))
    return _decoded(codes, [*labels, None], object, cells)


def read_typed(values: pd.Series, column: Column, options: ReadOptions) -> pd.Series:
    """Return a column whose type the file states. Text stays text, unless it holds times or cells of --na-values."""
    if pd.api.types.infer_dtype(values) != "string":
        return _without_codes(values, options)

    def place(row: int) -> str:
        return f"row {row + 1}"

    if column.as_times or values.isin(options.na_values or ()).any():
        return read_cells(values.astype(object), column, options, place)
    if not column.as_labels:
        _refuse_stray_cell(read_column(values, column.name), place)
    return values


def assemble(read: Sequence[tuple[Column, pd.Series]], header: Sequence[str], selection: Selection) -> pd.DataFrame:
    """Return the table. A column that a formula only takes out, as in ``. - id``, is there but empty."""
    named = [(column.name, _numbered(values)) for column, values in read]
    n_rows = len(named[0][1]) if named else 0
    unread = selection.typed().intersection(selection.spelled(header)) - {name for name, _ in named}
    named += [(name, pd.Series(np.zeros(n_rows, bool))) for name in sorted(unread)]
    table = pd.DataFrame({j: values for j, (_, values) in enumerate(named)}, copy=False)
    table.columns = pd.Index([name for name, _ in named])
    return table


def _numbered(values: pd.Series) -> pd.Series | Array:
    """Return a column without its place in the file. Plain numbers go bare, which in a wide table is much faster."""
    is_plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "if"
    return values.to_numpy() if is_plain else values.reset_index(drop=True)


def _decoded(codes: Array, values: Sequence[Label], dtype: type, like: pd.Series) -> pd.Series:
    return pd.Series(np.array(values, dtype)[codes], like.index, dtype, copy=False)


def _as_label(cell: Label) -> Label:
    return cell if isinstance(cell, str | datetime.date) else str(plain_label(cell))


def _without_codes(values: pd.Series, options: ReadOptions) -> pd.Series:
    """Blank the values that --na-values names, as -99 names -99.0."""
    if not options.na_values:
        return values
    numbers = [number for text in options.na_values for number in as_numbers([text], options.decimal or ".") or ()]
    marked = values.isin([*options.na_values, *numbers])
    return values.mask(marked) if marked.any() else values


def _merges(cells: Sequence[Label], numbers: Sequence[float], name: str) -> bool:
    """Say, with a warning, whether two labels are one number, as the ids 1.1 and 1.10 are."""
    first: dict[float, str] = {}
    for label, number in zip(map(str, map(plain_label, cells)), numbers, strict=True):
        if number == number and first.setdefault(number, label).lower() != label.lower():
            warn(f"In {name!r}, {first[number]!r} and {label!r} are kept apart, though they are one number.")
            return True
    return False


def _refuse_unclear_numbers(labels: Sequence[Label], name: str) -> None:
    """Refuse numbers that are not all written alike, with the first cell of each of two ways of writing them."""
    cells = [str(label) for label in labels if label is not None]
    if len(cells) <= 2 or not all(map(is_number, cells)):
        return
    forms: dict[str, str] = {}
    for cell in cells:
        forms.setdefault(re.sub(r"[\d+-]", "", cell), cell)
    examples = ", ".join([repr(cell) for form, cell in forms.items() if form][:2])
    raise ValueError(
        f"{name!r} holds numbers whose decimal mark or currency is unclear, such as {examples}. "
        f"Write them alike, or name the mark with --decimal. {how_to_declare(name)}"
    )


def _refuse_stray_cell(block: Block, place: Place) -> None:
    """Refuse text that is mostly numbers, with the place of the first cell that is none and the flag that helps."""
    name, codes, labels = block.names[0], block.values[:, 0], block.labels or ()
    try:
        with collected_warnings():  # the test gives them, and speaks of the column's other faults
            check_numerals(block)
    except NumbersAsText as error:
        if error.cell is not None:
            row = int((codes == labels.index(error.cell)).argmax())
            raise ValueError(
                f"{name!r} is mostly numbers, but has {error.cell!r} on {place(row)}. If that marks a missing value, "
                f"pass --na-values {shlex.quote(str(error.cell))}; otherwise correct it. {how_to_declare(name)}"
            ) from None
