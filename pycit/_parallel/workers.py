"""Sending work through joblib's backends: processes, threads or Dask."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Generic

from pycit._base import T, collected_warnings, setting, warn
from pycit._parallel.blas import single_threaded_blas
from pycit._parallel.context import active_backend, after_fork, in_worker
from pycit._parallel.sklearn_config import Config, configured, current_config

if TYPE_CHECKING:
    from distributed import Client, Future


class LocalWorkers:
    """What is known of joblib's worker processes, and of what they would have saved since they last ran."""

    def __init__(self) -> None:
        self.inherited_joblib = False
        self.n_workers = 0
        self.saving_forgone = 0.0

    def are_running(self) -> bool:
        """Whether those that pycit started are still there. Joblib stops them after five idle minutes."""
        from multiprocessing import active_children

        return self.n_workers > 0 and any(child.name.startswith("LokyProcess") for child in active_children())

    def disown(self) -> None:
        self.inherited_joblib, self.n_workers, self.saving_forgone = "joblib" in sys.modules, 0, 0.0


local_workers = LocalWorkers()
after_fork(local_workers.disown)


class Job(Generic[T]):
    """A function and its shared arguments, in one piece that Dask does not look into."""

    def __init__(self, function: Callable[..., T], shared: tuple[object, ...]) -> None:
        self.function, self.shared = function, shared

    def run(self, item: object) -> T:
        with single_threaded_blas():
            return self.function(item, *self.shared)

    def __call__(self) -> "Job[T]":
        """As a Dask task, put the job on the cluster."""
        return self


class _Task:
    """One item. Joblib would scatter a large bare one, and Dask cannot rebuild what was scattered."""

    def __init__(self, item: object, config: Config | None) -> None:
        self.item, self.config = item, config

    def __call__(self, job: Job[T]) -> tuple[T, list[str]]:
        with setting(in_worker, True), configured(self.config), collected_warnings() as messages:
            return job.run(self.item), messages


def backend_is_configured() -> bool:
    backend, n_jobs = active_backend()
    return backend is not None and (n_jobs is not None or type(backend).__name__ != "LokyBackend")


def through_joblib(job: Job[T], items: list[object], n_jobs: int | None) -> Iterator[T]:
    import joblib

    backend, configured_n_jobs = joblib.parallel.get_active_backend()
    options: dict[str, object] = {"n_jobs": n_jobs or configured_n_jobs or -1}
    sent: Job[T] | Future = job
    local = type(backend).__name__ == "LokyBackend"
    if local and local_workers.inherited_joblib:
        options["backend"] = "threading"  # a forked child would wait for ever on its parent's workers
    elif local:
        # Shrinking the pool, or changing its environment, would discard warm workers.
        wanted = max(len(items), local_workers.n_workers)
        options["n_jobs"] = local_workers.n_workers = min(joblib.effective_n_jobs(options["n_jobs"]), wanted)
        options["backend"] = type(backend)(nesting_level=backend.nesting_level, inner_max_num_threads=1)
        options["mmap_mode"] = "c"  # kernels would compile again for read-only arrays
        local_workers.saving_forgone = 0.0
    elif type(backend).__name__ == "DaskDistributedBackend":
        sent = _put_on_cluster(job, backend.client)
    if backend.supports_return_generator:
        options["return_as"] = "generator"
    config = current_config()
    for result, messages in joblib.Parallel(**options)((_Task(item, config), (sent,), {}) for item in items):
        for message in messages:
            warn(message)
        yield result


def _put_on_cluster(job: Job[T], client: "Client") -> "Future":
    """Send the job once, as a task: unlike scattered data, it outlives the worker that holds it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        return client.submit(job, pure=False)
