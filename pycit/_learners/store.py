"""Computing each nuisance fit once."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock, RLock
from typing import cast

from pycit._base import Array, T, setting

_MAX_CELLS = 10_000_000


class NuisanceStore:
    """Fits by key: one test's, or those of a screen or a graph search. A key names all that its fit depends on.

    The oldest fits go once their stated sizes pass a bound. A copy starts empty.
    """

    def __init__(self) -> None:
        self._fits: dict[Hashable, tuple[object, int]] = {}
        self._under_way: dict[Hashable, RLock] = {}
        self._cells = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return NuisanceStore, ()

    def get(self, key: Hashable, compute: Callable[[], T], cells: int = 0) -> T:
        with self._under_way.setdefault(key, RLock()):
            if (found := self._fits.get(key)) is not None:
                return cast(T, found[0])
            fit = compute()
            with self._lock:
                self._fits[key] = fit, cells
                self._cells += cells
                while self._cells > _MAX_CELLS:
                    self._under_way.pop(oldest := next(iter(self._fits)), None)
                    self._cells -= self._fits.pop(oldest)[1]
            return fit


_between_tests: ContextVar[NuisanceStore | None] = ContextVar("between_tests", default=None)


@contextmanager
def shared_fits(store: NuisanceStore | None = None) -> Iterator[None]:
    """Inside, an automatic regression of the same values on the same values is looked up, not repeated."""
    with setting(_between_tests, store or _between_tests.get() or NuisanceStore()):
        yield


def shared(compute: Callable[[], T], arrays: list[Array], settings: Hashable) -> T:
    """`compute()`, which depends on `arrays` and `settings` alone; the first array sets its size."""
    store = _between_tests.get()
    if store is None:
        return compute()
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.ravel().data)
    return store.get((digest.digest(), settings), compute, arrays[0].size)
