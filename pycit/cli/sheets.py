"""The table in a workbook."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from pycit._data.blocks import plain_label
from pycit.cli.cells import decimal_mark
from pycit.cli.grid import TAIL_ROWS, Grid, chosen_columns, finish_table
from pycit.cli.header import HEAD_ROWS, find_header
from pycit.cli.libraries import reading
from pycit.cli.options import ReadOptions


def read_workbook(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read the workbook's one table, or that of the sheet that is named."""
    with reading("Excel", "python-calamine"):
        # As objects, so that the text 1.10 stays text.
        sheets = pd.read_excel(path, None, header=None, engine="calamine", dtype=object, na_filter=False)
    sheet = _choose_sheet(sheets, options.sheet).to_numpy(object, na_value="")
    head = [[str(plain_label(cell)).strip() for cell in row] for row in sheet[:HEAD_ROWS]]
    header = find_header(head, options.selection, lambda j: f"row {j + 1}")
    body = sheet[header.end :]
    filled = pd.Series([any(str(cell).strip() for cell in row) for row in body], dtype=bool).to_numpy()
    rows = {j: [str(plain_label(cell)).strip() for cell in body[j]] for j in filled.nonzero()[0][-TAIL_ROWS:].tolist()}
    grid = Grid(header, dict(enumerate(head[header.end :])) | rows, filled, lambda j: f"row {header.end + j + 1}")
    decimal = options.decimal or decimal_mark(cell for cell in body[:HEAD_ROWS].flat if isinstance(cell, str))
    columns = chosen_columns(header, options.selection)
    cells = {c.position: pd.Series(body[:, c.position], dtype=object) for c in columns}
    cells = {j: column.mask(column == "") for j, column in cells.items()}
    return finish_table(grid, columns, cells, options._replace(decimal=decimal))


def _choose_sheet(sheets: dict[str, pd.DataFrame], sheet: str | None) -> pd.DataFrame:
    if sheet is None:
        found = [name for name, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)[:1]
    else:
        found = [name for name in sheets if name.casefold() == sheet.casefold()]
    if len(found) != 1:
        problem = "The workbook has several tables" if sheet is None else f"There is no sheet {sheet!r}"
        raise ValueError(f"{problem}; choose with --sheet among {', '.join(map(repr, found or sheets))}.")
    return sheets[found[0]]
