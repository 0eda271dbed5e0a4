"""Computing a formula's terms from complete rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from pycit._base import Array
from pycit._data.blocks import Block, read_column
from pycit._data.checks import check_category
from pycit._data.formula import Factor, Term


def evaluate_terms(terms: list[Term], variables: Mapping[Any, Block]) -> list[Block]:
    """Return the blocks of the terms. A category, or an interaction of categories, stays one column."""
    blocks: dict[tuple[str, ...], Block] = {}
    for term in terms:
        block = reduce(_interact, (_evaluate(factor, variables) for factor in term))
        if block.declared or block.names not in blocks:  # C(a) spans a, so it takes a's place
            blocks[block.names] = block
    return list(blocks.values())


def _evaluate(factor: Factor, variables: Mapping[Any, Block]) -> Block:
    if factor.kind != "code":
        block = variables[factor.variables[0]]
        return block.as_category() if factor.kind == "category" else block
    value, declared = _run(factor, variables)
    if isinstance(value, dict):  # a spline's basis
        value = np.column_stack([column for key, column in value.items() if not str(key).startswith("__")])
    if np.ndim(value) == 2 and np.shape(value)[1] > 1:
        values = np.asarray(value, dtype=float)
        block = Block(values, tuple(f"{factor.text}[{j + 1}]" for j in range(values.shape[1])))
    else:
        block = read_column(value, factor.text)
    if len(block.values) != len(next(iter(variables.values())).values):
        raise ValueError(f"The term {factor.text!r} must give one value a row.")
    defined = np.isfinite(block.values) if block.labels is None else block.values >= 0
    if not defined.all():
        count = np.count_nonzero(~defined.all(axis=1))
        raise ValueError(f"The term {factor.text!r} is undefined or infinite in {count:,} of the rows.")
    return block.as_category() if declared else block


def _run(factor: Factor, variables: Mapping[Any, Block]) -> tuple[Any, bool]:
    """Evaluate code that sees its own columns and formulaic's transforms, and none of our names."""
    import pandas as pd
    from formulaic import ModelSpec
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.stateful_transforms import stateful_eval

    columns = {name: pd.Series(_widened(variables[name].decoded())) for name in factor.variables}
    names = {**TRANSFORMS, **columns, "Q": columns.__getitem__}
    try:
        with np.errstate(all="ignore"):  # undefined values get an error of their own
            value = stateful_eval(factor.text, names, {}, {}, ModelSpec(formula=[]))
    except Exception as error:
        raise ValueError(f"The term {factor.text!r} cannot be computed: {error}") from error
    kind = getattr(getattr(value, "__formulaic_metadata__", None), "kind", None)
    return getattr(value, "__wrapped__", value), getattr(kind, "value", None) == "categorical"


def _widened(values: Array) -> Array:
    """Return a copy in which a product of small integers cannot overflow."""
    return values.astype(float) if values.dtype.kind in "iuf" else values.copy()


def _interact(left: Block, right: Block) -> Block:
    for block in (left, right):
        check_category(block)
    if left.labels is not None and right.labels is not None:
        width = len(right.labels)
        cells, codes = np.unique(left.values[:, 0] * width + right.values[:, 0], return_inverse=True)
        labels = tuple(f"{left.labels[cell // width]}:{right.labels[cell % width]}" for cell in cells)
        return Block(codes[:, None], (f"{left.names[0]}:{right.names[0]}",), labels, declared=True)
    left, right = _indicators(left), _indicators(right)
    values = np.multiply(left.values[:, :, None], right.values[:, None, :], dtype=float)
    names = tuple(f"{first}:{second}" for first in left.names for second in right.names)
    return Block(values.reshape(len(values), -1), names)


def _indicators(block: Block) -> Block:
    if block.labels is None:
        return block
    names = tuple(f"{block.names[0]}[{label}]" for label in block.labels)
    return Block(block.values == np.arange(len(names)), names)
