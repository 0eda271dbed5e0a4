"""Holding the numerical libraries to one thread each."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from threadpoolctl import LibController, ThreadpoolController

from pycit._parallel.context import after_fork


class _ThreadState(threading.local):
    """What one thread has done to the libraries' thread counts."""

    def __init__(self) -> None:
        self.depth = 0
        self.limited: Sequence[LibController] = ()
        self.openmp_counts: dict[str, tuple[LibController, int]] = {}


class _ProcessState:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.libraries: Sequence[LibController] = ()
        self.n_modules = 0
        self.blas_counts: dict[str, tuple[LibController, int]] = {}
        self.forget_other_threads()

    def forget_other_threads(self) -> None:
        self.lock = threading.RLock()
        self.blas_users = int(_thread.depth > 0)


_thread = _ThreadState()
_process = _ProcessState()
after_fork(_process.forget_other_threads)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, so that the order of a sum never depends on the cores.

    Entering again, which is nearly free, also limits any library imported since.
    """
    try:
        with _process.lock:
            _process.blas_users += _thread.depth == 0
            _thread.depth += 1
            _limit_libraries()
        yield
    finally:
        with _process.lock:
            _thread.depth -= 1
            if _thread.depth == 0:
                _thread.limited = ()
                _restore(_thread.openmp_counts)
                _process.blas_users -= 1
                if _process.blas_users == 0:
                    _restore(_process.blas_counts)


def _limit_libraries() -> None:
    # The search takes milliseconds, and a new library arrives only with a new module.
    if _process.n_modules != len(sys.modules):
        _process.libraries = ThreadpoolController().lib_controllers
        _process.n_modules = len(sys.modules)
    if _thread.limited is _process.libraries:
        return
    _thread.limited = _process.libraries
    for library in _process.libraries:
        if (count := library.get_num_threads() or 1) > 1:
            # OpenMP keeps a count for each thread, BLAS one for the process.
            per_thread = "openmp" in (library.user_api, getattr(library, "threading_layer", None))
            counts = _thread.openmp_counts if per_thread else _process.blas_counts
            counts.setdefault(library.filepath, (library, count))
            _set_threads(library, 1)


def _restore(counts: dict[str, tuple[LibController, int]]) -> None:
    while counts:
        _set_threads(*counts.popitem()[1])


def _set_threads(library: LibController, count: int) -> None:
    # Recent threadpoolctl obeys only the first thread that asks, and ours leave in any order.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)
