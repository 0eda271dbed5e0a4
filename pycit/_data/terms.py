"""Computing a formula's terms: what looks at other rows or at gaps from all rows, the rest from the complete ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from operator import is_
from typing import Any

import numpy as np

from pycit._base import Array
from pycit._data.blocks import Block, label_key
from pycit._data.censored import surv
from pycit._data.checks import MAX_LEVELS, check_category, complete_rows
from pycit._data.containers import is_a, may_be_rounded, read_column
from pycit._data.expressions import Code, Input, parse_code
from pycit._data.formula import Factor, Term, variables_of

Functions = Mapping[str, Callable[..., Any]]


def inputs_of(terms: list[Term], columns: list[Block], lags: Functions) -> list[Block]:
    """Return the columns in which a row must be complete, given those of `variables_of` with all their rows."""
    table: dict[Input, Block] = dict(zip(variables_of(terms), columns, strict=True))
    return [_column(key, table, lags) for key in _inputs(terms)]


def evaluate_terms(terms: list[Term], inputs: list[Block]) -> list[Block]:
    """Return the blocks of the terms, from the complete rows of `inputs_of`.

    A category, or an interaction of categories, stays one column.
    """
    known = dict(zip(_inputs(terms), inputs, strict=True))
    blocks: dict[tuple[str, ...], Block] = {}
    for term in terms:
        block = reduce(_interact, (_evaluate(factor, known) for factor in term))
        if block.declared or block.names not in blocks:  # C(a) spans a, so it takes a's place
            blocks[block.names] = block
    return list(blocks.values())


def read_term(text: str, available: list[Any], lookup: Callable[[list[Any]], list[Block]]) -> Block:
    """Return whole-column code, such as ``Surv(days, died)``, in all the rows."""
    code = parse_code(text, available)
    return _column(code.inputs[0], dict(zip(code.columns(), lookup(list(code.columns())), strict=True)), {})


def _inputs(terms: list[Term]) -> list[Input]:
    factors = [factor for term in terms for factor in term]
    return list(dict.fromkeys(key for f in factors for key in (f.code.inputs if f.code else f.variables)))


def _column(key: Input, table: Mapping[Input, Block], lags: Functions) -> Block:
    """Return an input in all rows of the table, with gaps where it has no value."""
    if not isinstance(key, Code):
        return table[key]
    inputs = [_column(inner, table, lags) for inner in key.inputs]
    if key.whole:
        block = _still_a_category(_compute(key, inputs, lags), inputs[0])
        # The gaps that remain once the inputs have none are those of rows with no earlier row.
        filled = list(map(_filled_in, inputs))
        if_complete = block if all(map(is_, filled, inputs)) else _compute(key, filled, lags)
        lost = block.gaps()[:, 0] & if_complete.gaps()[:, 0]
    else:
        kept = complete_rows(inputs)[0]
        block = _spread(_defined(key, [column.take(kept) for column in inputs]), kept)
        lost = np.logical_or.reduce([column.gaps() & ~column.missing() for column in inputs])[:, 0]
    if len(block.names) > 1:
        raise ValueError(f"The term {key.text!r} must give one value a row.")
    return block._replace(lost=lost if lost.any() else None)


def _filled_in(block: Block) -> Block:
    """Return a column with other rows' values in place of its missing ones, but not of those lost to lags."""
    gaps, missing = block.gaps()[:, 0], block.missing()[:, 0]
    if gaps.all() or not missing.any():
        return block
    values = block.values.copy()
    values[missing, 0] = np.resize(values[~gaps], np.count_nonzero(missing))
    return block._replace(values=values, ids=None)


def _spread(block: Block, kept: Array) -> Block:
    """Put gaps back in the rows that were not kept."""
    values = np.full((len(kept), len(block.names)), np.nan if block.labels is None else -1)
    values[kept] = block.values
    return block._replace(values=values, ids=None if block.ids is None else _spread(block.ids, kept))


def _still_a_category(block: Block, source: Block) -> Block:
    """Return a category that was lagged or filled in as a category, though its labels be numbers."""
    if source.labels is None or not source.declared or block.values.dtype == bool or len(block.names) > 1:
        return block
    category = block.as_category()
    new = set(map(label_key, category.labels or ())) - set(map(label_key, source.labels))
    return block if len(new) > 1 else category._replace(categories=None if new else source.categories)


def _evaluate(factor: Factor, known: Mapping[Input, Block]) -> Block:
    if factor.code is None:
        block = known[factor.variables[0]]
        if factor.kind != "category":
            return block
        return block.as_nominal() if block.categories and block.categories.ordered else block.as_category()
    if not factor.code.inputs:
        raise ValueError(f"The term {factor.text!r} uses no column.")
    return _defined(factor.code, [known[key] for key in factor.code.inputs])


def _defined(code: Code, inputs: list[Block]) -> Block:
    """Compute code from complete rows, where it must have a value in each."""
    if code.source == "_0":
        return inputs[0]._replace(names=(code.text,))
    block = _compute(code, inputs, {})
    undefined = block.gaps() | np.isinf(block.values)
    if undefined.any():
        count = np.count_nonzero(undefined.any(axis=1))
        raise ValueError(f"The term {code.text!r} is undefined or infinite in {count:,} of the rows.")
    return block


def _compute(code: Code, inputs: list[Block], lags: Functions) -> Block:
    value, declared = _run(code, inputs, lags)
    if isinstance(value, Block):
        return value._replace(names=(code.text,)) if value.censored or not code.source.startswith("C(_0,") else value
    if isinstance(value, dict):  # a spline's basis
        value = np.column_stack([column for key, column in value.items() if not str(key).startswith("__")])
    if np.ndim(value) == 0 or len(value) != len(inputs[0].values):
        raise ValueError(f"The term {code.text!r} must give one value a row.")
    if np.ndim(value) == 2 and np.shape(value)[1] > 1:
        values = np.asarray(value, dtype=float)
        return Block(values, tuple(f"{code.text}[{j + 1}]" for j in range(values.shape[1])))
    if is_a(getattr(value, "dtype", None), "pandas", "CategoricalDtype") and not declared:
        value = value.astype(object)  # only an ordered input makes one, and edu.map(scores) is numbers
    block = read_column(value, code.text)
    return block.as_category() if declared and not np.isinf(block.values).any() else block


def _run(code: Code, inputs: list[Block], lags: Functions) -> tuple[Any, bool]:
    """Evaluate code that sees its own columns and formulaic's transforms, and none of our names."""
    from formulaic import ModelSpec
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.sentinels import UNSET
    from formulaic.utils.stateful_transforms import stateful_eval

    columns = {f"_{j}": _series(block, code.compares_order) for j, block in enumerate(inputs)}

    def category(data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True) -> Block:
        """Formulaic's C, which would keep the reference inside an encoder that is never run."""
        own = [block for block, column in zip(inputs, columns.values(), strict=True) if column is data]
        block = own[0] if own else read_column(getattr(data, "__wrapped__", data), code.text)
        reference = getattr(contrasts, "base", UNSET)
        return (
            block
            if np.isinf(block.values).any()
            else block.as_nominal(levels, None if reference is UNSET else reference)
        )

    names = {**TRANSFORMS, **lags, **columns, "Surv": surv} | ({"C": category} if code.source.startswith("C(") else {})
    try:
        with np.errstate(all="ignore"):  # undefined values get an error of their own
            value = stateful_eval(code.source, names, {}, {}, ModelSpec(formula=[]))
    except Exception as error:
        advice = ". A category is written C(name), and NumPy's functions as np.name." * isinstance(error, NameError)
        raise ValueError(f"The term {code.text!r} cannot be computed: {error}{advice}") from error
    kind = getattr(getattr(value, "__formulaic_metadata__", None), "kind", None)
    return getattr(value, "__wrapped__", value), getattr(kind, "value", None) == "categorical"


def _series(block: Block, with_order: bool) -> Any:
    """Return a column for code: numbers as floats, which cannot overflow, unless floats would merge ids."""
    import pandas as pd

    if with_order and block.categories and block.categories.ordered:
        return pd.Series(block.to_pandas(), name=block.names[0])
    values = block.decoded()
    if block.labels is None and values.dtype != bool:
        floats = block.values[:, 0].astype(float)
        merged = may_be_rounded(floats) and pd.Series(floats).nunique() < pd.Series(values).nunique()
        values = values.astype(object) if merged else floats
    return pd.Series(values, name=block.names[0], copy=True)


def _interact(left: Block, right: Block) -> Block:
    for block in (left, right):
        if block.censored:
            raise ValueError(f"{block.names[0]!r} holds censored times, which cannot be part of an interaction.")
        check_category(block, MAX_LEVELS if left.labels is None or right.labels is None else np.inf)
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
