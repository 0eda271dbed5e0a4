"""Sending work through joblib's backends: processes, threads or Dask."""

import sys
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from pycit._base import warn
from pycit._parallel.blas import single_threaded_blas
from pycit._parallel.collecting import collected_warnings
from pycit._parallel.context import active_backend, after_fork, in_worker, setting

_WORKER_LIFETIME = 300.0  # seconds; joblib stops workers that idle for longer


class LocalWorkers:
    """What is known of joblib's worker processes, and of the time that they would save."""

    def __init__(self) -> None:
        self.inherited_joblib = False
        self.forget()

    def forget(self) -> None:
        self.n_workers = 0
        self.workers_expire = 0.0
        self.seconds_forgone = 0.0
        self.seconds_an_item: dict[tuple[str, int], float] = {}

    def disown(self) -> None:
        self.forget()
        self.inherited_joblib = "joblib" in sys.modules


local_workers = LocalWorkers()
after_fork(local_workers.disown)


class Job:
    """A function and its shared arguments, in one piece that Dask does not look into."""

    def __init__(self, function: Callable[..., Any], shared: tuple[Any, ...]) -> None:
        self.function, self.shared = function, shared

    def run(self, item: Any) -> Any:
        with single_threaded_blas():
            return self.function(item, *self.shared)

    def __call__(self) -> "Job":
        """As a Dask task, put the job on the cluster."""
        return self


class _Task:
    """One item. Joblib would scatter a large bare one, and Dask cannot rebuild what was scattered."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def __call__(self, job: Job) -> tuple[Any, list[str]]:
        with setting(in_worker, True), collected_warnings() as messages:
            return job.run(self.item), messages


def backend_is_configured() -> bool:
    backend, n_jobs = active_backend()
    return backend is not None and (n_jobs is not None or type(backend).__name__ != "LokyBackend")


def through_joblib(job: Job, items: list[Any], n_jobs: int | None) -> Iterator[Any]:
    import joblib

    backend, configured_n_jobs = active_backend()
    options: dict[str, Any] = {"n_jobs": n_jobs or configured_n_jobs or -1}
    sent: Any = job
    local = type(backend).__name__ == "LokyBackend"
    if local and local_workers.inherited_joblib:
        options["backend"] = "threading"  # a forked child would wait for ever on its parent's workers
    elif local:
        # Shrinking the pool, or changing its environment, would discard warm workers.
        wanted = max(len(items), local_workers.n_workers)
        options["n_jobs"] = local_workers.n_workers = min(joblib.effective_n_jobs(options["n_jobs"]), wanted)
        options["backend"] = type(backend)(nesting_level=backend.nesting_level, inner_max_num_threads=1)
        options["mmap_mode"] = "c"  # kernels would compile again for read-only arrays
        local_workers.workers_expire = 0.0
    elif type(backend).__name__ == "DaskDistributedBackend":
        sent = _put_on_cluster(job, backend.client)
    if backend.supports_return_generator:
        options["return_as"] = "generator"
    for result, messages in joblib.Parallel(**options)((_Task(item), (sent,), {}) for item in items):
        for message in messages:
            warn(message)
        yield result
    if local:
        local_workers.workers_expire = perf_counter() + _WORKER_LIFETIME
        local_workers.seconds_forgone = 0.0


def _put_on_cluster(job: Job, client: Any) -> Any:
    """Send the job once, as a task: unlike scattered data, it outlives the worker that holds it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        return client.submit(job, pure=False)
