"""What a screen is asked: its table, which columns are tested together, and which are only given."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Array, Data
from pycit._chunks import row_blocks
from pycit._data import as_frame, check_names
from pycit._data.blocks import NUMERIC_KINDS
from pycit._data.containers import is_a
from pycit._data.roles import Reader
from pycit._data.unlabeled import single_columns
from pycit.analysis.keywords import listed
from pycit.results.wording import row_label

if TYPE_CHECKING:
    from pandas import DataFrame

Groups = dict[Hashable, list[Hashable]]

_FORMULA_MARKS = frozenset("~+|(")
_NO_FORMULAS = (
    "screen takes names, not a formula or its terms: screen(data, 'y', ['a', 'b'], given=['c', 'd']). "
    "Add a transformed column to data, and give a category of numbers the categorical dtype."
)


class Source:
    """A table's or a matrix's columns, which are read only when they are asked for.

    `beside` holds values that came apart from a matrix, whose rows then go by their index.
    """

    def __init__(self, data: Data, *beside: Data) -> None:
        import pandas as pd

        if isinstance(data, str):
            raise TypeError(f"data must be a table, not {data!r}. {_NO_FORMULAS}")
        self._is_sparse = is_a(data, "scipy.sparse", "sparray") or is_a(data, "scipy.sparse", "spmatrix")
        if not (self._is_sparse or (isinstance(data, np.ndarray) and data.ndim == 2)):
            self._values = as_frame(data)
            self.names, self._index = self._values.columns.tolist(), self._values.index
        elif data.ndim != 2:
            raise ValueError(f"data must have two dimensions, but has shape {data.shape}.")
        else:
            indexes = [v.index for v in beside if isinstance(v, pd.Series | pd.DataFrame) and len(v) == data.shape[0]]
            self._index = indexes[0] if indexes else pd.RangeIndex(data.shape[0])
            self.names = [f"x{j}" for j in range(1, data.shape[1] + 1)]
            if self._is_sparse:
                self._values = data if data.format in ("csc", "csr") else data.tocsc()
            else:
                self._values = pd.DataFrame(data, self._index, self.names, copy=False)
        self.places = dict(zip(self.names, range(len(self.names)), strict=True))

    def __len__(self) -> int:
        return len(self._index)

    def names_in(self, value: Data, keyword: str) -> list[Hashable] | None:
        """The columns that a keyword's value names, which must exist; None if it holds values."""
        names = Reader(dict.fromkeys(self.names, range(len(self)))).names_in(value, keyword)
        if names:
            self.check(names, keyword)
        return names

    def check(self, names: list[Hashable], keyword: str) -> None:
        """Raise unless each name is that of one column."""
        for name in names:
            if isinstance(name, str) and name not in self.places and not _FORMULA_MARKS.isdisjoint(name):
                raise ValueError(f"{keyword}: there is no column {name!r}. {_NO_FORMULAS}")
        check_names(names, self.names, keyword)

    def frame(self, names: Iterable[Hashable]) -> "DataFrame":
        """These columns, in the table's order."""
        import pandas as pd

        names = list(names)
        check_names(names, self.names, "data")
        places = sorted({self.places[name] for name in names})
        if self._is_sparse:
            return pd.DataFrame(self._values[:, places].toarray(), self._index, [self.names[j] for j in places])
        return self._values.iloc[:, places]

    def column(self, name: Hashable) -> Data:
        place = self.places[name]
        return self._values[:, [place]].toarray()[:, 0] if self._is_sparse else self._values.iloc[:, place]

    def holds_numbers(self) -> Array:
        """For each column."""
        dtypes = [self._values.dtype] * len(self.names) if self._is_sparse else self._values.dtypes.tolist()
        return np.array([dtype.kind in NUMERIC_KINDS for dtype in dtypes], bool)

    def with_gaps(self, names: Iterable[Hashable]) -> list[Hashable]:
        """Those of these columns that have a missing value."""
        if self._is_sparse:
            entries = np.flatnonzero(np.isnan(self._values.data))
            by_rows = self._values.format == "csr"
            places = (
                self._values.indices[entries] if by_rows else self._values.indptr.searchsorted(entries, "right") - 1
            )
            gappy = np.bincount(places, minlength=len(self.names)) > 0
        else:
            tiles = row_blocks(len(self.names), len(self))
            gappy = np.concatenate([self._values.iloc[:, tile].isna().to_numpy().any(axis=0) for tile in tiles])
        return [name for name in names if gappy[self.places[name]]] if gappy.any() else []

    def numbers(self, places: Array) -> "Numbers":
        """The columns at these rising places: a view if they are a run of a dense table's."""
        run = places[-1] - places[0] + 1 == len(places)
        chosen = slice(int(places[0]), int(places[-1]) + 1) if run else places
        if self._is_sparse:
            return Numbers(self._values[:, chosen].tocsc())
        frame = self._values.iloc[:, chosen]
        first, *others = set(frame.dtypes)
        return Numbers((frame if isinstance(first, np.dtype) and not others else frame.astype(float)).to_numpy())


@dataclass(frozen=True)
class Numbers:
    """Some columns of a source, as a dense matrix or a sparse one by columns."""

    values: Data

    def __len__(self) -> int:
        return self.values.shape[1]

    def read(self) -> "Numbers":
        return self

    def block(self, columns: slice) -> Array:
        """A new array of floats, columns x rows."""
        cut = self.values[:, columns].T
        return np.array(cut, float, order="C") if isinstance(cut, np.ndarray) else cut.astype(float).toarray()


@dataclass(frozen=True)
class Part:
    """The same before they are read. It travels to a worker as its own columns alone."""

    source: Source
    places: Array

    def read(self) -> Numbers:
        return self.source.numbers(self.places)

    def __reduce__(self) -> tuple[type, tuple[Data]]:
        return Numbers, (self.read().values,)


def read_given(given: Data, source: Source) -> tuple[list[Hashable], dict[str, Data]]:
    """The names of the covariates, and the values of those that are not in the table."""
    if given is None or isinstance(given, Set | Iterator | range):
        given = listed(given)
    if (names := source.names_in(given, "given")) is not None:
        return names, {}
    reader = Reader(None)
    reader.read(source.frame([]).assign(row=0), "data")  # so that the rows must pair up
    values = {b.names[0]: b.to_pandas() for b in single_columns(reader.read(given, "given")[0])}
    if both := [name for name in values if name in source.places]:
        raise ValueError(f"given holds a column {both[0]!r}, and so does data. Give its name, not its values.")
    return list(values), values


def read_groups(features: Data, source: Source, roles: Mapping[Hashable, str]) -> Groups:
    """Return each row's name and its columns."""
    if features is None:
        groups: Groups = {name: [name] for name in source.names if name not in roles}
    else:
        groups = _named_groups(features, source)
    if not groups:
        raise ValueError("There are no features to test.")
    columns = [column for group in groups.values() for column in group]
    source.check(columns, "features")
    check_unused(columns, "features", roles)
    return groups


def _named_groups(features: Data, source: Source) -> Groups:
    pairs: list[tuple[Hashable, list[Data]]] = []
    for entry in [features] if isinstance(features, Mapping) else listed(features):
        if isinstance(entry, Mapping):
            pairs += [(name, listed(members)) for name, members in entry.items()]
        elif isinstance(entry, Hashable) and (entry in source.places or not isinstance(entry, Iterable)):
            pairs.append((entry, [entry]))
        else:
            pairs.append((" + ".join(sorted(map(str, listed(entry)))), listed(entry)))
    groups: Groups = {}
    for name, members in pairs:
        if name in groups or not members:
            raise ValueError(f"features: {row_label(name)!r} {'is listed twice' if members else 'has no columns'}.")
        if not all(isinstance(member, Hashable) for member in members):
            raise TypeError(f"features: the group {name!r} must be a flat list of column names.")
        groups[name] = sorted(set(members), key=str)
    return groups


def check_unused(columns: Iterable[Hashable], keyword: str, roles: Mapping[Hashable, str]) -> None:
    for column in columns:
        if column in roles:
            raise ValueError(f"{column!r} is in both {keyword} and {roles[column]}; keep it in one.")
