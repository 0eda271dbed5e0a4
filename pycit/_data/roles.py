"""Finding the columns that x, y, z and cluster refer to."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, KeysView, Mapping
from typing import Any

import numpy as np

from pycit._data.blocks import NUMERIC_KINDS, Block
from pycit._data.censored import is_surv_call, read_survival_array
from pycit._data.columns import Columns
from pycit._data.containers import UserData, as_array, is_a, is_pandas_column, is_series, may_be_rounded, read_column
from pycit._data.expressions import parse_code
from pycit._data.tables import Alignment, check_names, column_names, is_table
from pycit._data.terms import read_term

_SMALL_FRAME = 250_000  # cells: below this a second copy costs less than fetching each column


class Reader:
    """Reads roles, given as names in `data` or as values, and checks that their rows pair up."""

    def __init__(self, data: UserData, keyword: str = "data") -> None:
        self.data = data
        self.available = [] if data is None else column_names(data, keyword)
        self._alignment = Alignment()
        if is_a(data, "pandas", "DataFrame"):
            self._alignment.add(keyword, len(data), data)

    def names_in(self, given: UserData, role: str) -> list[Any] | None:
        """Return the column names that `given` lists, or None if it holds values."""
        if self.data is None:
            if isinstance(given, str):
                raise TypeError(f"{role}={given!r} names columns, so their table must be given as data=.")
            return None
        if self._is_term(given):
            return list(parse_code(given, self.available).columns())
        if isinstance(given, str | int | np.integer):
            return [given]
        listed = isinstance(given, list | tuple | KeysView) or is_a(given, "pandas", "Index")
        if listed or (isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "UO"):
            if not all(isinstance(name, Hashable) for name in given):
                return None
            if not self.available or len(given) != len(self.data[self.available[0]]):
                return list(dict.fromkeys(given))
            if len(set(given)) == len(given) and set(given) <= set(self.available):  # else one value a row
                return list(given)
        return None

    def _is_term(self, given: UserData) -> bool:
        return is_surv_call(given) and given not in self.available

    def lookup(self, names: list[Any], keyword: str) -> list[Block]:
        """Read the named columns of `data`, one block each."""
        check_names(names, self.available, keyword)
        return [self._column(self.data[name], str(name), repr(name)) for name in names]

    def read(self, given: UserData, role: str) -> tuple[list[Block], bool]:
        """Return a role's blocks, and whether their names are the user's own."""
        if given is None:
            return [], False
        names = self.names_in(given, role)
        if names and self._is_term(given):
            return [read_term(given, self.available, lambda used: self.lookup(used, role))], True
        if names is not None:
            return self.lookup(names, role), True
        if role == "y" and (times := read_survival_array(given)) is not None:
            self._alignment.add(role, len(given), given)
            return [times], True
        if isinstance(given, Columns):
            self._alignment.add(role, len(given), given)
            return list(blocks_of(given)), given.named
        if is_table(given):
            return self._table(given, role)
        if is_series(given):
            return [self._column(given, _own_name(given) or role, role)], bool(_own_name(given))
        if isinstance(given, list | tuple) and (given or role == "z") and all(map(is_series, given)):
            blocks = [self.read(series, f"{role}{j + 1}")[0][0] for j, series in enumerate(given)]
            return blocks, any(map(_own_name, given))
        if is_pandas_column(given):
            return [self._column(given, role, role)], False
        return self._array(given, role), False

    def _column(self, column: UserData, name: str, described: str) -> Block:
        block = read_column(column, name)
        self._alignment.add(described, len(block.values), column)
        return block

    def _table(self, table: UserData, role: str) -> tuple[list[Block], bool]:
        keys = column_names(table)
        check_names(keys, keys, role)
        named = not all(isinstance(key, int) for key in keys)
        names = tuple(map(str, keys)) if named else _default_names(role, len(keys))
        if keys and is_a(table, "pandas", "DataFrame") and table.size < _SMALL_FRAME:
            plain = all(isinstance(kind, np.dtype) and kind.kind in NUMERIC_KINDS for kind in set(table.dtypes))
            if plain and not may_be_rounded(values := table.to_numpy(float)):
                self._alignment.add(role, len(table), table)
                return [Block(values, names)], named
        described = [f"{role}[{key!r}]" if isinstance(table, Mapping) else role for key in keys]
        return list(map(self._column, (table[key] for key in keys), names, described)), named

    def _array(self, given: UserData, role: str) -> list[Block]:
        values = as_array(given, role)
        if values.ndim == 0:
            raise TypeError(f"{role} must be an array, a Series or a frame, not {type(given).__name__}.")
        if values.ndim > 2:
            raise ValueError(f"{role} must have one or two dimensions, but has shape {values.shape}.")
        self._alignment.add(role, len(values), values)
        if values.ndim == 1:
            values = values[:, None]
        names = _default_names(role, values.shape[1])
        if values.dtype.kind in NUMERIC_KINDS:
            return [Block(values, names)] if names else []
        return list(map(read_column, values.T, names))


def blocks_of(columns: Columns) -> Iterable[Block]:
    """Turn checked columns back into blocks."""
    if columns.names and not any(columns.levels):
        yield Block(columns.values, columns.names, censored=columns.censored)
        return
    for j, (name, levels) in enumerate(zip(columns.names, columns.levels, strict=True)):
        values = columns.values[:, j : j + 1]
        if levels is None:
            yield Block(values, (name,))
        else:
            own = columns.categories[j] if columns.categories else None
            yield Block(values.astype(np.intp), (name,), levels, True, own).take(np.ones(len(values), dtype=bool))


def _own_name(series: UserData) -> str:
    name = getattr(series, "name", None)
    return name if isinstance(name, str) else ""


def _default_names(role: str, width: int) -> tuple[str, ...]:
    return (role,) if width == 1 else tuple([f"{role}{j}" for j in range(1, width + 1)])
