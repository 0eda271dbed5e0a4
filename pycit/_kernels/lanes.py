"""Short vectors as Numba values, for loops that the compiler would not vectorise well unaided.

They are LLVM's generic vectors, which it maps to whatever registers the CPU has. Operators act lane by
lane, and a scalar operand takes the type of the lanes. Offsets count elements of a contiguous array and
are not checked.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, register_model, type_callable
from numpy.typing import DTypeLike

from pycit._base import Array
from pycit._kernels.numba_internals import Emitter, Lowering, Signature, VectorModel, lowering

WIDTH = 16
_INDEX = ir.IntType(32)

_Typed = tuple[Signature, Lowering]


class Vector(ABC):
    """A value of type `Lanes`, as a kernel's annotations name it."""

    @abstractmethod
    def _operator(self, other: "Vector | float | np.number", /) -> "Vector": ...

    __add__ = __sub__ = __mul__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __lt__ = __gt__ = _operator


def _intrinsic(typer: Callable[..., _Typed]) -> Callable[..., Vector]:
    """Callers pass values for the types that `typer` takes, and leave out its first argument."""
    return cast(Callable[..., Vector], intrinsic(typer))


class Lanes(types.Type):
    """The Numba type of `count` numbers."""

    def __init__(self, dtype: types.Type, count: int = WIDTH) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")

    @property
    def bitwidth(self) -> int:
        """Of one lane, which must hold a number."""
        return cast(types.Float, self.dtype).bitwidth


register_model(Lanes)(VectorModel)


def aligned(size: int, dtype: DTypeLike) -> Array:
    """Allocate an array that starts on a cache line, so that no load straddles two."""
    spare = np.empty(size + WIDTH, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + size]


def _broadcast(code: Emitter, value: ir.Value, given: types.Type, kind: Lanes) -> ir.Value:
    if isinstance(given, Lanes):
        return value
    vector = code.llvm_type(kind)(ir.Undefined)
    first = code.builder.insert_element(vector, code.cast(value, given, kind.dtype), _INDEX(0))
    return code.builder.shuffle_vector(first, vector, ir.VectorType(_INDEX, kind.count)(None))


def _define(symbol: Callable[..., object], on_integers: str, on_floats: str = "", compare: str = "") -> None:
    """Give lanes an operator, from the names of the LLVM builder's methods."""

    def result(left: types.Type, right: types.Type) -> Lanes | None:
        if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)):
            return Lanes(types.boolean, left.count) if compare else left
        return None

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        kind, other = signature.args
        emit = getattr(code.builder, on_floats if isinstance(kind.dtype, types.Float) else on_integers)
        operands = values[0], _broadcast(code, values[1], other, kind)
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
def load(typing: object, array: types.Array, offset: types.Integer) -> _Typed:
    """Read WIDTH consecutive elements."""

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        vector = code.llvm_type(signature.return_type)
        address = code.builder.bitcast(code.address(array, *values), vector.as_pointer())
        return code.builder.load(address, align=1, typ=vector)

    return Lanes(array.dtype)(array, types.intp), lower


@_intrinsic
def store(typing: object, array: types.Array, offset: types.Integer, value: types.Type) -> _Typed:
    """Write lanes, or WIDTH copies of a scalar, to consecutive elements."""

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> None:
        vector = _broadcast(code, values[2], value, Lanes(array.dtype))
        address = code.address(array, *values[:2])
        code.builder.store(vector, code.builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(array, types.intp, value), lower


@_intrinsic
def gather(typing: object, array: types.Array, offset: types.Integer, indexes: Lanes) -> _Typed:
    """Read the element at `offset` plus each lane's index."""

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        base = code.address(array, *values[:2])
        found = code.llvm_type(signature.return_type)(ir.Undefined)
        for lane in map(_INDEX, range(indexes.count)):
            index = code.builder.zext(code.builder.extract_element(values[2], lane), code.llvm_type(types.intp))
            found = code.builder.insert_element(found, code.builder.load(code.builder.gep(base, [index])), lane)
        return found

    return Lanes(array.dtype, indexes.count)(array, types.intp, indexes), lower


@_intrinsic
def where(typing: object, mask: Lanes, chosen: Lanes, other: types.Type) -> _Typed:
    """Take `chosen` in the lanes where `mask` holds, and `other` (which may be a scalar) elsewhere."""

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        return code.builder.select(*values[:2], _broadcast(code, values[2], other, chosen))

    return chosen(mask, chosen, other), lower


@_intrinsic
def view(typing: object, value: Lanes, dtype: types.NumberClass) -> _Typed:
    """Read the same bits as another type."""
    kind = Lanes(dtype.dtype, value.count * value.bitwidth // dtype.dtype.bitwidth)

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        return code.builder.bitcast(values[0], code.llvm_type(kind))

    return kind(value, dtype), lower


@_intrinsic
def convert(typing: object, value: Lanes, dtype: types.NumberClass) -> _Typed:
    """Convert as C does: between floats, between floats and signed integers, or to a narrower integer."""
    source, target = value.dtype, dtype.dtype
    kind = Lanes(target, value.count)
    if not isinstance(source, types.Float):
        method = "sitofp" if isinstance(target, types.Float) else "trunc"
    elif isinstance(target, types.Float):
        method = "fpext" if target.bitwidth > source.bitwidth else "fptrunc"
    else:
        method = "fptosi"

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        return getattr(code.builder, method)(values[0], code.llvm_type(kind))

    return kind(value, dtype), lower


@_intrinsic
def sqrt(typing: object, value: Lanes) -> _Typed:
    """Take each lane's square root."""

    @lowering
    def lower(code: Emitter, signature: Signature, *values: ir.Value) -> ir.Value:
        vector, name = values[0].type, f"llvm.sqrt.v{value.count}f{value.bitwidth}"
        function = code.declare(name, ir.FunctionType(vector, [vector]))
        return code.builder.call(function, values)

    return value(value), lower
