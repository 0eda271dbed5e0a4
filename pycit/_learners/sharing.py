"""Computing identical automatic regressions once."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any, TypeVar

from pycit._base import Array

T = TypeVar("T")

_MAX_CELLS = 10_000_000


class FitCache:
    """The most recent fits, up to a bound on the rows that they hold. A copy starts empty."""

    def __init__(self) -> None:
        self._fits: dict[Hashable, tuple[Any, int]] = {}
        self._cells = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return FitCache, ()

    def get(self, key: Hashable, cells: int, compute: Callable[[], T]) -> T:
        if (found := self._fits.get(key)) is not None:
            return found[0]
        fit = compute()
        with self._lock:
            if key not in self._fits:
                self._fits[key] = fit, cells
                self._cells += cells
            while self._cells > _MAX_CELLS:
                self._cells -= self._fits.pop(next(iter(self._fits)))[1]
        return fit


_active: ContextVar[FitCache | None] = ContextVar("fit_cache", default=None)


@contextmanager
def shared_fits(cache: FitCache | None = None) -> Iterator[None]:
    """Inside, an automatic regression of the same values on the same values is looked up, not repeated."""
    token = _active.set(cache or _active.get() or FitCache())
    try:
        yield
    finally:
        _active.reset(token)


def shared(compute: Callable[[], T], arrays: list[Array], settings: Hashable) -> T:
    """`compute()`, which depends on `arrays` and `settings` alone; the first array sets its size."""
    cache = _active.get()
    if cache is None:
        return compute()
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.ravel().data)
    return cache.get((digest.digest(), settings), arrays[0].size, compute)
