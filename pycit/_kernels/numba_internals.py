"""Everything that pycit uses of Numba beyond its documented interface. Any release may change these."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature as Signature
from numba.extending import models

JitOptions = Any  # Numba's annotations list only the documented ones

# Nothing calls a kernel through a C pointer, and the wrapper takes time to compile.
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
# Reference counts would stall a hot loop. Code without them cannot allocate.
NO_REFERENCE_COUNTS = {"_nrt": False}
# Lets an overload's typing function take *arguments, and its bodies name them.
LOOSE_SIGNATURE: JitOptions = {"strict": False}


def rename_cache_file(function: Callable[..., object], suffix: str) -> None:
    """Numba names a function's cache file after its qualified name."""
    function.__qualname__ += suffix


def class_of(named_tuple: types.Type) -> type:
    return named_tuple.instance_class  # type: ignore[attr-defined]


class VectorModel(models.PrimitiveModel):
    """Represents a Numba type that has a `dtype` and a `count` as an LLVM vector."""

    def __init__(self, manager: DataModelManager, kind: types.Type) -> None:
        element = manager.lookup(kind.dtype).get_value_type()  # type: ignore[attr-defined]
        super().__init__(manager, kind, ir.VectorType(element, kind.count))  # type: ignore[attr-defined]


class Emitter(NamedTuple):
    """LLVM's builder, which is public, and what code generation needs of Numba's target context."""

    context: BaseContext
    builder: ir.IRBuilder

    def llvm_type(self, kind: types.Type) -> ir.Type:
        return self.context.get_value_type(kind)

    def cast(self, value: ir.Value, source: types.Type, target: types.Type) -> ir.Value:
        return self.context.cast(self.builder, value, source, target)

    def address(self, kind: types.Array, array: ir.Value, offset: ir.Value) -> ir.Value:
        """A pointer to the element at `offset` in a contiguous array."""
        return self.builder.gep(self.context.make_array(kind)(self.context, self.builder, array).data, [offset])

    def declare(self, name: str, signature: ir.FunctionType) -> ir.Function:
        return cgutils.get_or_insert_function(self.builder.module, signature, name)


Lowering = Callable[[BaseContext, ir.IRBuilder, Signature, tuple[ir.Value, ...]], ir.Value | None]


def lowering(emit: Callable[..., ir.Value | None]) -> Lowering:
    """Turn ``emit(emitter, signature, *arguments)`` into the function by which Numba generates a call's code."""
    return lambda context, builder, signature, values: emit(Emitter(context, builder), signature, *values)
