"""How every kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import ArrayLike, DTypeLike

from pycit._base import Array, T
from pycit._kernels.numba_internals import (
    LOOSE_SIGNATURE,
    NO_C_WRAPPER,
    NO_REFERENCE_COUNTS,
    JitOptions,
    class_of,
    rename_cache_file,
)

F = TypeVar("F", bound=Callable[..., object])

# Enough fast math to vectorise sums, while NaN and infinity keep their meaning.
_OPTIONS: JitOptions = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy", **NO_C_WRAPPER}

_INLINED_OPTIONS: JitOptions = {**_OPTIONS, "forceinline": True, **NO_REFERENCE_COUNTS}

# Numba's cache watches only a kernel's own file, but a kernel compiles in code from others of this folder.
_FOLDER_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: F) -> F:
    """Compile on first use, free of the GIL, and cached on disk where a folder is writable."""
    rename_cache_file(function, f"_{_FOLDER_STAMP:08x}")
    options = {**_OPTIONS, "nogil": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(F, numba.njit(**options)(function))


def inlined(function: F) -> F:
    """Mark a function that is compiled into the kernels that call it. It must allocate nothing."""
    return cast(F, register_jitable(**_INLINED_OPTIONS)(function))


def inlined_by_class(versions: dict[type, Callable[..., T]]) -> Callable[..., T]:
    """Make an inlined function whose body is chosen at compile time by the class of the named tuple it gets first."""

    def chosen(first: object, *arguments: object) -> T:
        return versions[type(first)](first, *arguments)

    overload(chosen, jit_options=_INLINED_OPTIONS, **LOOSE_SIGNATURE)(lambda first, *_: versions[class_of(first)])
    return chosen


def plain(values: ArrayLike, dtype: DTypeLike | None) -> Array:
    """Give a contiguous, writable array, since any other kind would compile a kernel again."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.writeable else array.copy()
