"""Extra rows without y, coded as the labelled rows are."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pycit._data.blocks import Block, label_key
from pycit._data.containers import UserData, may_be_rounded, read_column
from pycit._data.roles import Reader
from pycit._data.tables import check_names, column_names, is_table


def read_unlabeled(unlabeled: UserData, x: list[Block], z: list[Block]) -> list[list[Block]]:
    """Return the unlabeled x and z, with one block for each column of the labelled ones."""
    roles = [list(single_columns(x)), list(single_columns(z))]
    if is_table(unlabeled):
        found = _by_name(Reader(None), unlabeled, roles[0] + roles[1], "unlabeled")
    elif isinstance(unlabeled, tuple | list) and len(unlabeled) == 2:
        reader, found = Reader(None), []
        for given, wanted, keyword in zip(unlabeled, roles, ("unlabeled x", "unlabeled z"), strict=True):
            blocks, named = reader.read(given, keyword)
            columns = list(single_columns(blocks))
            if named and is_table(given):
                columns = _by_name(reader, given, wanted, keyword)
            if len(columns) != len(wanted):
                raise ValueError(f"{keyword} must have {len(wanted)} column(s), but has {len(columns)}.")
            found += columns
    else:
        raise TypeError("unlabeled must be a frame with the columns of x and z, or a pair (x, z).")
    return [found[: len(roles[0])], found[len(roles[0]) :]]


def single_columns(blocks: list[Block]) -> Iterator[Block]:
    """Split blocks into one for each column."""
    for block in blocks:
        for j, name in enumerate(block.names):
            yield block._replace(values=block.values[:, j : j + 1], names=(name,))


def _by_name(reader: Reader, table: UserData, wanted: list[Block], keyword: str) -> list[Block]:
    keys = column_names(table)
    names = [block.names[0] for block in wanted]
    check_names(names, map(str, keys), keyword)
    key_of = {str(key): key for key in keys}
    return [reader.read({name: table[key_of[name]]}, keyword)[0][0] for name in names]


def coded_like(block: Block, labelled: Block) -> Block:
    """Return a column in the codes of the labelled rows. A label that those lack counts as missing."""
    if labelled.labels is None:
        if block.labels is not None:
            block = read_column(block.decoded(), labelled.names[0])._replace(lost=block.lost)
        if block.labels is not None:
            raise ValueError(f"unlabeled: {labelled.names[0]!r} holds labels, but numbers in the other rows.")
        return labelled._replace(values=block.values, ids=block.ids, lost=block.lost)
    lost, block = block.lost, block.as_category()
    code_of = {label_key(label): code for code, label in enumerate(labelled.labels)}
    recode = np.array([*(code_of.get(label_key(label), -1) for label in block.labels or ()), -1])
    return labelled._replace(values=recode[block.values], lost=lost)


def stacked(labelled: Block, unlabeled: Block) -> Block:
    """Return one column's labelled rows above its unlabeled ones, which are coded alike."""
    if labelled.labels is None:  # NumPy would join integers and floats as floats
        parts = [part.decoded() for part in (labelled, unlabeled)]
        if any(part.dtype == object or may_be_rounded(part.astype(float)) for part in parts):
            return read_column(np.concatenate(parts, dtype=object), labelled.names[0])
    return labelled._replace(values=np.concatenate((labelled.values, unlabeled.values)))
