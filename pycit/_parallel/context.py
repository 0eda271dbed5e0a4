"""Where this call runs, and so how many cores it may use."""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from joblib.parallel import ParallelBackendBase

in_worker = ContextVar("in_worker", default=False)


def after_fork(reset: Callable[[], None]) -> None:
    """Call `reset` in every forked child, where the parent's threads are gone, and its locks and pools useless."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def n_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return _within_quota(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _within_quota(n_visible: int) -> int:
    # Importing joblib takes longer than a small test, so only work that is worth several cores gets here.
    import joblib

    return min(n_visible, joblib.cpu_count())


def check_n_jobs(n_jobs: object) -> int | None:
    """Return `n_jobs` if it is None, -1 or a positive integer."""
    if n_jobs is None:
        return None
    message = "n_jobs must be a positive integer, -1 (all cores) or None (automatic); got {!r}."
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(message.format(n_jobs))
    if int(n_jobs) < 1 and n_jobs != -1:
        raise ValueError(message.format(n_jobs))
    return int(n_jobs)


def active_backend() -> tuple["ParallelBackendBase | None", int | None]:
    """Return joblib's backend and its n_jobs. Nobody can have set them without importing joblib."""
    lookup = getattr(sys.modules.get("joblib.parallel"), "get_active_backend", None)
    return lookup() if lookup else (None, None)


def in_outer_loop() -> bool:
    """Whether this is a worker of pycit, multiprocessing, joblib or Dask."""
    parent_process = getattr(sys.modules.get("multiprocessing"), "parent_process", None)
    dask_thread = getattr(sys.modules.get("distributed.utils"), "thread_state", None)
    return (
        in_worker.get()
        or (parent_process is not None and parent_process() is not None)
        or hasattr(dask_thread, "execution_state")
        or bool(getattr(active_backend()[0], "nesting_level", 0))
    )


def must_be_serial(n_jobs: int | None, n_items: int) -> bool:
    n_jobs = check_n_jobs(n_jobs)
    return n_jobs == 1 or n_items < 2 or (in_outer_loop() if n_jobs is None else in_worker.get())
