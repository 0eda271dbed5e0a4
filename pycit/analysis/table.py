"""One table, read once for the many questions that a screen, a graph or a search puts to it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pycit._base import Data, Options
from pycit._data import Sample, as_frame, as_sample
from pycit._data.blocks import NUMERIC_KINDS, Block
from pycit._data.checks import check_category, complete_rows, warn_of_spellings
from pycit._data.containers import read_column
from pycit._data.roles import Reader
from pycit.analysis.keywords import declared_design

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Table:
    """`reading` holds the keywords of `as_sample`, which may name columns of `frame`."""

    frame: "DataFrame"
    reading: Options

    @classmethod
    def of(cls, data: Data, reading: Options) -> "Table":
        table = cls(as_frame(data), reading)
        table.blocks([])  # a design's misspelt column is an error now, not in every row
        return table

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[Hashable]:
        return self.frame.columns.tolist()

    @property
    def design(self) -> Options:
        return declared_design(self.reading)

    @property
    def design_columns(self) -> dict[Hashable, str]:
        """The columns that the design's keywords name, each with its keyword."""
        reader = Reader(self.frame)
        return {name: key for key, value in self.design.items() for name in reader.names_in(value, key) or ()}

    def encoded(self, names: Iterable[Hashable]) -> "Table":
        """Only these columns and the design's, with text turned into codes. A faulty column stays as it is."""
        wanted = {*names, *self.design_columns} or set(self.names[:1])  # a list of values is known by its length
        frame = self.frame.loc[:, [name in wanted for name in self.names]].copy(deep=False)
        for place, dtype in enumerate(frame.dtypes):
            if dtype.kind not in NUMERIC_KINDS and (codes := _encoded(frame.iloc[:, place])) is not None:
                frame.isetitem(place, codes)
        return replace(self, frame=frame)

    def blocks(self, names: list[Hashable], *values: Data) -> list[Block]:
        """These columns, those that `values` name or hold, and the design's."""
        reader = Reader(self.frame)
        others = [*(("y", value) for value in values), *self.design.items()]
        return reader.lookup(names, "data") + [block for role, value in others for block in reader.read(value, role)[0]]

    def sample(self, x: Data, y: Data, z: Data) -> Sample:
        """The input of one test. Each role lists columns' names, or holds values."""
        return as_sample(x, y, z, self.frame, **self.reading)


def _encoded(column: Data) -> Data:
    try:
        block = read_column(column, str(column.name))
        if block.labels is None:
            return block.to_pandas()
        check_category(block.take(complete_rows([block])[0]))
    except (ValueError, TypeError):
        return None
    warn_of_spellings(block)
    return None if block.declared else block.as_category().to_pandas()
