"""Coarse work: whether it stays in this process, or goes through joblib."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor

from pycit._base import T
from pycit._parallel.context import must_be_serial, n_cores
from pycit._parallel.progress import gather
from pycit._parallel.workers import Job, backend_is_configured, local_workers, through_joblib

# In the units of `cost.py`, and rounded up so that doubtful work stays in this process.
_DISPATCH_COST = 0.15
_START_COST = 3.0


def fan_out(
    function: Callable[..., T],
    items: Iterable[object],
    *,
    n_jobs: int | None,
    shared: Sequence[object] = (),
    label: str | None = None,
    cost: float = 0.0,
    done: list[T] | None = None,
) -> list[T]:
    """Return ``function(item, *shared)`` for each item, in order, through joblib's active backend.

    With ``n_jobs=None`` and no backend configured, the work stays in this process unless the `cost` of one
    item, from `fit_cost`, shows that workers would pay. `label` names a progress bar for long work.
    Results go into the empty list `done` as they come, so that an interrupted caller still has them.
    """
    items = list(items)
    job = Job(function, tuple(shared))
    results: Iterator[T] = (job.run(item) for item in items)
    if not must_be_serial(n_jobs, len(items)):
        if n_jobs is not None or backend_is_configured():
            results = through_joblib(job, items, n_jobs)
        elif _workers_pay(cost, len(items)):
            results = _on_workers_if_picklable(job, items)
    done = [] if done is None else done
    gather(results, len(items), label, done)
    return done


def _workers_pay(cost: float, n_items: int) -> bool:
    if cost * n_items <= _DISPATCH_COST:  # settled without counting the cores, which imports joblib
        return False
    rounds = -(-n_items // n_cores())
    saving = cost * (n_items - rounds) - _DISPATCH_COST
    if saving <= 0:
        return False
    # Starting workers also pays once enough calls have each been too short to justify it.
    local_workers.saving_forgone += saving
    return local_workers.are_running() or local_workers.saving_forgone > _START_COST


def _on_workers_if_picklable(job: Job[T], items: list[object]) -> Iterator[T]:
    done = 0
    try:
        for result in through_joblib(job, items, None):
            done += 1
            yield result
    except (pickle.PicklingError, BrokenExecutor):
        # Nobody asked for processes, so a learner that cannot travel is no error.
        yield from map(job.run, items[done:])
