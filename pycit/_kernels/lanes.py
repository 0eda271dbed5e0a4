"""Short vectors as Numba values, for loops that the compiler would not vectorise well unaided.

They are LLVM's generic vectors, which it maps to whatever registers the CPU has. Operators act lane by
lane, and a scalar operand takes the type of the lanes. Offsets count elements of a contiguous array and
are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pycit._base import Array

WIDTH = 16
_INDEX = ir.IntType(32)

# Callers leave out an intrinsic's first argument, which Numba's annotations do not know.
_intrinsic: Any = intrinsic


class Lanes(types.Type):
    """The Numba type of `count` numbers."""

    def __init__(self, dtype: Any, count: int = WIDTH) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def aligned(size: int, dtype: Any) -> Array:
    """Allocate an array that starts on a cache line, so that no load straddles two."""
    spare = np.empty(size + WIDTH, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + size]


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    vector = context.get_value_type(kind)(ir.Undefined)
    first = builder.insert_element(vector, context.cast(builder, value, given, kind.dtype), _INDEX(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INDEX, kind.count)(None))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _define(symbol: Callable[..., Any], on_integers: str, on_floats: str = "", compare: str = "") -> None:
    """Give lanes an operator, from the names of the LLVM builder's methods."""

    def result(left: Any, right: Any) -> Lanes | None:
        if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)):
            return Lanes(types.boolean, left.count) if compare else left
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, other = signature.args
        emit = getattr(builder, on_floats if isinstance(kind.dtype, types.Float) else on_integers)
        operands = values[0], _spread(context, builder, values[1], other, kind)
        return emit(compare, *operands) if compare else emit(*operands)

    type_callable(symbol)(lambda context: result)
    lower_builtin(symbol, Lanes, types.Any)(lower)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
_define(operator.lt, "icmp_signed", "fcmp_ordered", "<")
_define(operator.gt, "icmp_signed", "fcmp_ordered", ">")


@_intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read WIDTH consecutive elements."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, array, *values), vector.as_pointer())
        return builder.load(address, align=1, typ=vector)

    return Lanes(array.dtype)(array, types.intp), lower


@_intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write lanes, or WIDTH copies of a scalar, to consecutive elements."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _spread(context, builder, values[2], value, Lanes(array.dtype))
        address = _address(context, builder, array, *values[:2])
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(array, types.intp, value), lower


@_intrinsic
def gather(typing: Any, array: Any, offset: Any, indexes: Any) -> Any:
    """Read the element at `offset` plus each lane's index."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = _address(context, builder, array, *values[:2])
        found = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(_INDEX, range(indexes.count)):
            index = builder.zext(builder.extract_element(values[2], lane), cgutils.intp_t)
            found = builder.insert_element(found, builder.load(builder.gep(base, [index])), lane)
        return found

    return Lanes(array.dtype, indexes.count)(array, types.intp, indexes), lower


@_intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` (which may be a scalar) elsewhere."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values[:2], _spread(context, builder, values[2], other, chosen))

    return chosen(mask, chosen, other), lower


@_intrinsic
def view(typing: Any, value: Any, dtype: Any) -> Any:
    """Read the same bits as another type."""
    kind = Lanes(dtype.dtype, value.count * value.dtype.bitwidth // dtype.dtype.bitwidth)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(value, dtype), lower


@_intrinsic
def convert(typing: Any, value: Any, dtype: Any) -> Any:
    """Convert as C does: between floats, between floats and signed integers, or to a narrower integer."""
    source, target = value.dtype, dtype.dtype
    kind = Lanes(target, value.count)
    if not isinstance(source, types.Float):
        method = "sitofp" if isinstance(target, types.Float) else "trunc"
    elif isinstance(target, types.Float):
        method = "fpext" if target.bitwidth > source.bitwidth else "fptrunc"
    else:
        method = "fptosi"

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, method)(values[0], context.get_value_type(kind))

    return kind(value, dtype), lower


@_intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """Take each lane's square root."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, name = values[0].type, f"llvm.sqrt.v{value.count}f{value.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
        return builder.call(function, values)

    return value(value), lower
