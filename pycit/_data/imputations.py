"""Multiple imputations: several completed copies of one table."""

from __future__ import annotations

from pycit._data.checks import quoted
from pycit._data.containers import UserData, is_a
from pycit._data.tables import column_names, is_table


def imputations_in(data: UserData) -> list[UserData] | None:
    """Return the tables, checked to have the same rows and columns, if `data` is a list of tables."""
    if not isinstance(data, list | tuple) or not data or not all(map(_is_whole_table, data)):
        return None
    first, names = data[0], column_names(data[0])
    for number, table in enumerate(data[1:], 2):
        fault = f"data is a list of imputations, but frames 1 and {number} differ in their"
        if odd := set(names).symmetric_difference(column_names(table)):
            raise ValueError(f"{fault} columns: {quoted(sorted(map(str, odd)))}.")
        if names and (lengths := [len(t[names[0]]) for t in (first, table)])[0] != lengths[1]:
            raise ValueError(f"{fault} rows: they have {lengths[0]:,} and {lengths[1]:,}.")
        if all(is_a(t, "pandas", "DataFrame") for t in (first, table)) and not first.index.equals(table.index):
            raise ValueError(
                f"{fault} rows: the indexes are not equal. If the rows do pair up, use reset_index(drop=True)."
            )
    return list(data)


def _is_whole_table(item: UserData) -> bool:
    """Say whether an item is a table, and not one row of a list of records."""
    return is_table(item) and not (isinstance(item, dict) and any(map(_is_cell, item.values())))


def _is_cell(value: UserData) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")
