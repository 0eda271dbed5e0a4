"""How every kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from pycit._base import Array

F = TypeVar("F", bound=Callable[..., Any])

# Enough fast math to vectorise sums, while NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}

# Pieces allocate nothing, so they can do without reference counts, which would stall a hot loop.
_PIECE_OPTIONS: Any = {**_OPTIONS, "forceinline": True, "_nrt": False, "no_cfunc_wrapper": True}

# Numba's cache watches only a kernel's own file. These hold the code that other files compile in.
_SHARED_FILES = ("jit.py", "lanes.py", "bits.py", "proposals.py")
_SHARED_STAMP = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_FILES))


def kernel(function: F) -> F:
    """Compile on first use, free of the GIL, and cached on disk where a folder is writable."""
    function.__qualname__ += f"_{_SHARED_STAMP:08x}"  # names the cache file
    options = {**_OPTIONS, "nogil": True, "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(F, numba.njit(**options)(function))


def piece(function: F) -> F:
    """Mark a function that is compiled into the kernels that call it."""
    return cast(F, register_jitable(**_PIECE_OPTIONS)(function))


def piece_by_class(versions: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Make a piece whose body is chosen at compile time by the class of the named tuple it gets first."""

    def chosen(first: Any, *arguments: Any) -> Any:
        return versions[type(first)](first, *arguments)

    overload(chosen, jit_options=_PIECE_OPTIONS, strict=False)(lambda first, *_: versions[first.instance_class])
    return chosen


def plain(values: Any, dtype: Any) -> Array:
    """Give a contiguous, writable array, since any other kind would compile a kernel again."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.writeable else array.copy()
