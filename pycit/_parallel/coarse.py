"""Coarse work: whether it stays in this process, and its progress bar."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextvars import ContextVar
from importlib.util import find_spec
from time import perf_counter
from typing import Any

from pycit._base import T
from pycit._parallel.context import in_outer_loop, must_be_serial, n_cores, setting
from pycit._parallel.workers import Job, backend_is_configured, local_workers, through_joblib

# Seconds. Work goes to other processes only if that saves more than it costs.
_DISPATCH_COST = 0.06
_START_COST = 2.0
_PROGRESS_DELAY = 1.0

_in_labelled_loop = ContextVar("in_labelled_loop", default=False)


def fan_out(
    function: Callable[..., T],
    items: Iterable[Any],
    *,
    n_jobs: int | None,
    shared: Sequence[Any] = (),
    label: str | None = None,
) -> list[T]:
    """Return ``function(item, *shared)`` for each item, in order, through joblib's active backend.

    With ``n_jobs=None`` and no backend configured, the work stays in this process unless its pace
    shows that workers would pay. `label` names a progress bar for long work.
    """
    items = list(items)
    job = Job(function, tuple(shared))
    if must_be_serial(n_jobs, len(items)):
        results: Iterator[T] = (job.run(item) for item in items)
    elif n_jobs is None and not backend_is_configured():
        results = _where_it_pays(job, items)
    else:
        results = through_joblib(job, items, n_jobs)
    if label is None or _in_labelled_loop.get() or not _someone_is_watching() or in_outer_loop():
        return list(results)
    with setting(_in_labelled_loop, True):
        return _with_progress(results, len(items), label)


def _where_it_pays(job: Job, items: list[Any]) -> Iterator[Any]:
    """Work here, and hand the rest to worker processes once that would save time."""
    key = (getattr(getattr(job.function, "func", job.function), "__qualname__", ""), len(items))
    warm = perf_counter() < local_workers.workers_expire
    # With workers at hand, the last such call stands in for timing the first item.
    pace = local_workers.seconds_an_item.get(key, 0.0) if warm else 0.0
    times: list[float] = []
    while len(times) < len(items):
        saving = _saving(pace, len(items) - len(times))
        # Starting workers also pays once enough calls have each been too short to justify it.
        if saving > _DISPATCH_COST and (warm or saving + local_workers.seconds_forgone > _START_COST):
            break
        start = perf_counter()
        result = job.run(items[len(times)])
        times.append(perf_counter() - start)
        # The first items may include imports and compilation, which say nothing of the rest.
        pace = min(times[-2:]) if warm or len(times) > 1 else 0.0
        yield result
    else:
        local_workers.seconds_an_item[key] = pace
        local_workers.seconds_forgone += max(0.0, _saving(pace, len(items)) - _DISPATCH_COST)
        return
    done, start = len(times), perf_counter()
    try:
        for result in through_joblib(job, items[done:], None):
            done += 1
            yield result
    except (pickle.PicklingError, BrokenExecutor):
        # Nobody asked for processes, so a learner that cannot travel is no error.
        yield from map(job.run, items[done:])
    rounds = -(-(len(items) - len(times)) // n_cores())
    local_workers.seconds_an_item[key] = max(0.0, perf_counter() - start - _DISPATCH_COST) / rounds


def _saving(seconds_an_item: float, n_items: int) -> float:
    return seconds_an_item * (n_items + n_items // -n_cores())


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _with_progress(results: Iterator[T], total: int, label: str) -> list[T]:
    done, start = [], perf_counter()
    for result in results:
        done.append(result)
        if len(done) < total and perf_counter() - start > _PROGRESS_DELAY:
            if find_spec("ipywidgets"):
                from tqdm.auto import tqdm
            else:
                from tqdm import tqdm  # tqdm.auto complains in a notebook without widgets
            done.extend(tqdm(results, desc=label, total=total, initial=len(done), leave=False))
    return done
