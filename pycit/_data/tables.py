"""Tables of any library, and the names of their columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pycit._data.containers import UserData, is_a, is_pandas_column, read_column, through_narwhals

if TYPE_CHECKING:
    from pandas import DataFrame

_NAMES_SHOWN = 8


def is_table(data: UserData) -> bool:
    """Say whether `data` holds columns by name."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, Mapping):
        return not hasattr(data, "nnz")  # one of SciPy's sparse matrices is a dict
    return is_a(data, "pandas", "DataFrame") or through_narwhals(data, "DataFrame") is not None


def column_names(data: UserData, keyword: str = "data") -> list[Any]:
    """Return the names by which ``data[name]`` gives a column."""
    if not is_table(data):
        hint = "" if through_narwhals(data, "LazyFrame") is None else "; it is lazy, so collect() or compute() it first"
        raise TypeError(
            f"{keyword} must be a pandas, polars or Arrow table or a dict of columns, not {type(data).__name__}{hint}."
        )
    if isinstance(data, np.ndarray):
        return list(data.dtype.names or ())
    if is_a(data, "pandas", "DataFrame"):
        return data.columns.tolist()
    return list(data) if isinstance(data, Mapping) else through_narwhals(data, "DataFrame").columns


def check_names(names: Iterable[Hashable], available: Iterable[Hashable], keyword: str) -> None:
    """Raise ValueError, with the nearest name, unless each of `names` is once among `available`."""
    available = list(available)
    known = set(available)
    for name in names:
        if name not in known:
            raise ValueError(f"{keyword}: there is no column {name!r}. {_suggestion(str(name), available)}")
        if len(known) < len(available) and available.count(name) > 1:
            raise ValueError(f"{keyword}: {available.count(name)} columns are named {name!r}; rename them.")


def _suggestion(name: str, available: list[Hashable]) -> str:
    from difflib import get_close_matches

    folded = {str(other).casefold(): other for other in available}
    if nearest := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    more = f" and {len(available) - _NAMES_SHOWN} more" if len(available) > _NAMES_SHOWN else ""
    return f"The columns are {', '.join(map(repr, available[:_NAMES_SHOWN])) or 'none'}{more}."


class Alignment:
    """Refuses columns whose rows cannot be paired: unequal lengths, or differing pandas indexes."""

    def __init__(self) -> None:
        self._first: tuple[str, int] | None = None
        self._indexed: tuple[str, Any] | None = None

    def add(self, name: str, length: int, container: UserData) -> None:
        """Check one more column or table against those seen."""
        self._first = first, expected = self._first or (name, length)
        if length != expected:
            raise ValueError(f"{first} has {expected:,} rows but {name} has {length:,}; they must be equal.")
        if is_a(container, "pandas", "Series") or is_a(container, "pandas", "DataFrame"):
            self._indexed = first, index = self._indexed or (name, container.index)
            if not index.equals(container.index):
                raise ValueError(
                    f"The indexes of {first} and {name} differ. Align them, or pass .to_numpy() "
                    "to pair the rows by position."
                )


def as_frame(data: UserData) -> DataFrame:
    """Return any table as a pandas frame from which `as_sample` reads the same; a pandas frame as it is."""
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    alignment, columns, index = Alignment(), {}, None
    for name in column_names(data):
        column = data[name]
        alignment.add(repr(name), len(column), column)
        if isinstance(column, pd.Series):
            columns[name], index = column.array, column.index
        elif is_pandas_column(column):
            columns[name] = column
        elif (series := through_narwhals(column, "Series")) is not None and series.dtype.is_nested():
            columns[name] = np.fromiter(series.to_list(), dtype=object)  # an error only if it is used
        else:
            columns[name] = read_column(column, str(name)).to_pandas()
    return pd.DataFrame(columns, index=index, copy=False)
