"""Blocks of work that release the GIL, on one pool of threads."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from pycit._base import T
from pycit._parallel.blas import single_threaded_blas
from pycit._parallel.context import after_fork, in_worker, must_be_serial, n_cores
from pycit._parallel.sklearn_config import configured, current_config

Item = TypeVar("Item")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(32, n_cores()), thread_name_prefix="pycit")


after_fork(_pool.cache_clear)


def in_threads(function: Callable[[Item], T], items: Iterable[Item], n_jobs: int | None) -> list[T]:
    """Return ``function(item)`` for each item, in order. `function` should release the GIL.

    An error or Ctrl-C stops every thread at the end of its current item.
    """
    items = list(items)
    if must_be_serial(n_jobs, len(items)):
        return [function(item) for item in items]
    results: dict[int, T] = {}
    waiting, config = deque(enumerate(items)), current_config()

    def work() -> None:
        in_worker.set(True)
        try:
            with single_threaded_blas(), configured(config):
                while True:
                    try:
                        index, item = waiting.popleft()
                    except IndexError:
                        return
                    results[index] = function(item)
        finally:
            waiting.clear()

    n_threads = min(n_cores() if n_jobs is None or n_jobs == -1 else n_jobs, len(items))
    helpers = []
    try:
        for _ in range(n_threads - 1):
            helpers.append(_pool().submit(copy_context().run, work))
        # The caller works too, so it never waits for a pool that other callers keep busy.
        copy_context().run(work)
    finally:
        waiting.clear()
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return [results[index] for index in range(len(items))]
