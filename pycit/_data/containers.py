"""One column of any library, read into a block.

NumPy and pandas columns can hold any Python object, and are read directly. Narwhals reads every other library's.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pycit._base import Array
from pycit._data.blocks import EXACT_INTEGERS, NUMERIC_KINDS, Block, Categories, Label, coded, is_blank, plain_label

if TYPE_CHECKING:
    from narwhals.stable.v2 import Series

UserData: TypeAlias = Any  # a column, several columns or a table, in whatever the user keeps them
_WITHOUT_NARWHALS = ("builtins", "numpy", "pandas", "pycit")


def is_a(value: object, library: str, kind: str) -> bool:
    """Say whether `value` is a ``library.kind``, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def through_narwhals(value: UserData, kind: str) -> Any:
    """Return another library's object as narwhals' Series, DataFrame or LazyFrame, or None if it is no `kind`."""
    # A subclass lives in its author's module, so look at the classes that it derives from too.
    libraries = {parent.__module__.partition(".")[0] for parent in type(value).__mro__[:-1]}
    if isinstance(value, Mapping) or not libraries.isdisjoint(_WITHOUT_NARWHALS) or not libraries:
        return None
    import narwhals.stable.v2 as nw

    if is_a(value, "pyarrow", "Array"):
        value = sys.modules["pyarrow"].chunked_array([value])
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, getattr(nw, kind)) else None


def is_series(value: UserData) -> bool:
    """Say whether `value` is one column of a frame library."""
    return is_a(value, "pandas", "Series") or through_narwhals(value, "Series") is not None


def is_pandas_column(value: UserData) -> bool:
    """Say whether `value` is a pandas Series, Index or array."""
    return (
        is_a(value, "pandas", "Series")
        or is_a(value, "pandas", "Index")
        or is_a(value, "pandas.api.extensions", "ExtensionArray")
    )


def read_column(column: UserData, name: str) -> Block:
    """Read one column of any container."""
    if is_pandas_column(column):
        return _read_pandas(column, name)
    if (series := through_narwhals(column, "Series")) is not None:
        return _read_narwhals(series, name)
    values = as_array(column, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name!r} must be one column, but has shape {values.shape}.")
    if values.dtype.kind in NUMERIC_KINDS:
        return Block(values[:, None], (name,))
    if values.dtype.kind in "USMm":
        distinct, codes = np.unique(values, return_inverse=True)
        return coded(codes, list(distinct), name, declared=False)
    return _read_objects(values, name)


def as_array(values: UserData, name: str) -> Array:
    """Return an array in which no missing value has turned into text or a number, and no integer is rounded."""
    if type(values) is np.ndarray:
        return values
    if is_a(values, "numpy.ma", "MaskedArray"):
        return np.asarray(values.astype(float if values.dtype.kind in "bf" else object).filled(np.nan))
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"The rows of {name} have unequal lengths.") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" or may_be_rounded(array) else array


def may_be_rounded(values: Array) -> bool:
    """Say whether these are floats too large to tell neighbouring integers apart."""
    if values.dtype.kind != "f" or not values.size:
        return False
    return max(float(np.fmax.reduce(values, axis=None)), -float(np.fmin.reduce(values, axis=None))) >= EXACT_INTEGERS


def _read_pandas(column: UserData, name: str) -> Block:
    dtype = column.dtype
    if is_a(dtype, "pandas", "CategoricalDtype"):
        labels = dtype.categories.tolist()
        codes = sys.modules["pandas"].Categorical(column).codes
        return coded(codes, labels, name, True, _categories(labels, dtype.ordered))
    if is_a(getattr(dtype, "pyarrow_dtype", None), "pyarrow", "DictionaryType"):
        return read_column(sys.modules["pyarrow"].array(column), name)
    if dtype.kind in NUMERIC_KINDS:
        if isinstance(dtype, np.dtype):
            return Block(column.to_numpy()[:, None], (name,))
        values = column.to_numpy(float, na_value=np.nan)
        if not may_be_rounded(values):
            return Block(values[:, None], (name,))
    return _read_objects(column, name)


def _read_narwhals(series: Series[Any], name: str) -> Block:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_nested():
        raise _not_scalars(name)
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        if not series.null_count() and dtype not in (nw.Int128, nw.UInt128):
            return Block(series.to_numpy()[:, None], (name,))
        if not may_be_rounded(values := _with_nan(series)):
            return Block(values[:, None], (name,))
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        code_of: dict[Label, int] = {}
        codes = np.fromiter((code_of.setdefault(cell, len(code_of)) for cell in series.to_list()), np.intp)
        return _numbers_or_labels(codes, list(code_of), name)
    if dtype == nw.String:
        series = series.cast(nw.String)  # Arrow cannot filter its string views
    present = ~series.is_null()
    cells, codes = series.filter(present), np.full(len(series), -1)
    labels = cells.unique().to_list()
    if labels:
        codes[present.to_numpy()] = cells.replace_strict(labels, range(len(labels)), return_dtype=nw.Int64).to_numpy()
    if dtype == nw.String:
        return coded(codes, labels, name, declared=False)
    if dtype == nw.Categorical and series.implementation.is_polars():  # listed as first seen, which no user chose
        return coded(codes, labels, name, True, _categories(sorted(labels), ordered=False))
    own = _categories(series.cat.get_categories().to_list(), nw.is_ordered_categorical(series))
    return coded(codes, labels, name, True, own)


def _with_nan(series: Series[Any]) -> Array:
    import narwhals.stable.v2 as nw

    # Arrow refuses a cast that rounds, and NumPy has no type for the widest integers.
    wide = series.dtype in (nw.Int128, nw.UInt128)
    return np.asarray((series.cast(nw.Float64) if wide else series).to_numpy(), dtype=float)


def _categories(labels: Iterable[Label], ordered: bool | None) -> Categories:
    return Categories(tuple(dict.fromkeys(plain_label(label) for label in labels if label is not None)), bool(ordered))


def _read_objects(values: UserData, name: str) -> Block:
    import pandas as pd

    if values.dtype.kind == "c":
        raise TypeError(f"{name!r} holds complex numbers; give their real and imaginary parts as columns.")
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise _not_scalars(name) from None
    return _numbers_or_labels(codes, distinct.tolist(), name)


def _numbers_or_labels(codes: Array, cells: Sequence[Label], name: str) -> Block:
    """Read codes into distinct Python objects."""
    if not all(isinstance(cell, Real | Decimal | np.bool_) or is_blank(cell) for cell in cells):
        return coded(codes, cells, name, declared=False)
    numbers = np.array([np.nan if is_blank(cell) else float(cell) for cell in (*cells, np.nan)])
    rounded = may_be_rounded(numbers) and not all(isinstance(cell, float) or is_blank(cell) for cell in cells)
    return Block(numbers[codes][:, None], (name,), ids=coded(codes, cells, name, declared=True) if rounded else None)


def _not_scalars(name: str) -> TypeError:
    return TypeError(f"{name!r} must hold one number or label a row, not lists or the like.")
