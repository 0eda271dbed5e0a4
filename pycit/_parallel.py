"""Using several cores: threads for kernels, joblib for coarse work, and one BLAS thread inside both."""

import os
import pickle
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from importlib.util import find_spec
from numbers import Integral
from time import perf_counter
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pycit._base import PycitWarning, warn

T = TypeVar("T")

# Seconds. Work goes to other processes only if that saves more than it costs.
_DISPATCH_COST = 0.06
_START_COST = 2.0
_WORKER_LIFETIME = 300.0  # joblib stops workers that idle for longer
_PROGRESS_DELAY = 1.0

_in_worker = ContextVar("in_worker", default=False)
_in_labelled_loop = ContextVar("in_labelled_loop", default=False)
_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


class _ThreadState(threading.local):
    """What one thread has done to the libraries' thread counts."""

    def __init__(self) -> None:
        self.depth = 0
        self.limited: Sequence[Any] = ()
        self.openmp_counts: dict[str, tuple[Any, int]] = {}


class _ProcessState:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.libraries: Sequence[Any] = ()
        self.n_modules = 0
        self.blas_counts: dict[str, tuple[Any, int]] = {}
        self.warning_filters = ExitStack()
        self.inherited_joblib = False
        self.start_afresh()

    def start_afresh(self) -> None:
        self.lock = threading.RLock()
        self.pool = ThreadPoolExecutor(max(32, _cores()), thread_name_prefix="pycit")
        self.blas_users = int(_thread.depth > 0)
        self.collectors: set[int] = set()
        self.n_workers = 0
        self.workers_expire = 0.0
        self.seconds_forgone = 0.0
        self.seconds_an_item: dict[tuple[str, int], float] = {}

    def after_fork(self) -> None:
        # The parent's threads are gone, and with them the use of its locks and pools.
        self.start_afresh()
        self.inherited_joblib = "joblib" in sys.modules


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_thread = _ThreadState()
_process = _ProcessState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


def check_n_jobs(n_jobs: Any) -> int | None:
    """Return `n_jobs` if it is None, -1 or a positive integer."""
    if n_jobs is None:
        return None
    message = "n_jobs must be a positive integer, -1 (all cores) or None (automatic); got {!r}."
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(message.format(n_jobs))
    if int(n_jobs) < 1 and n_jobs != -1:
        raise ValueError(message.format(n_jobs))
    return int(n_jobs)


def _active_backend() -> tuple[Any, int | None]:
    """Return joblib's backend and its n_jobs. Nobody can have set them without importing joblib."""
    lookup = getattr(sys.modules.get("joblib.parallel"), "get_active_backend", None)
    return lookup() if lookup else (None, None)


def _in_outer_loop() -> bool:
    """Whether this is a worker of pycit, multiprocessing, joblib or Dask."""
    parent_process = getattr(sys.modules.get("multiprocessing"), "parent_process", None)
    dask_thread = getattr(sys.modules.get("distributed.utils"), "thread_state", None)
    return (
        _in_worker.get()
        or (parent_process is not None and parent_process() is not None)
        or hasattr(dask_thread, "execution_state")
        or bool(getattr(_active_backend()[0], "nesting_level", 0))
    )


def _must_be_serial(n_jobs: int | None, n_items: int) -> bool:
    n_jobs = check_n_jobs(n_jobs)
    return n_jobs == 1 or n_items < 2 or (_in_outer_loop() if n_jobs is None else _in_worker.get())


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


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


def _restore(counts: dict[str, tuple[Any, int]]) -> None:
    while counts:
        _set_threads(*counts.popitem()[1])


def _set_threads(library: Any, count: int) -> None:
    # Recent threadpoolctl obeys only the first thread that asks, and ours leave in any order.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's PycitWarnings in a list, and leave other threads' to be shown."""
    messages: list[str] = []
    with _process.lock:
        # catch_warnings acts on the whole process: the first thread in opens it, the last out closes it.
        if not _process.collectors:
            _process.warning_filters.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", PycitWarning)
            warnings.showwarning = _collecting(warnings.showwarning)
        _process.collectors.add(id(messages))
    try:
        with _setting(_collector, messages):
            yield messages
    finally:
        with _process.lock:
            _process.collectors.discard(id(messages))
            if not _process.collectors:
                _process.warning_filters.close()


def _collecting(show: Callable[..., None]) -> Callable[..., None]:
    def collect_or_show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        messages = _collector.get()
        if messages is not None and issubclass(category, PycitWarning):
            messages.append(str(message))
        else:
            show(message, category, *where)

    return collect_or_show


def in_threads(function: Callable[[Any], T], items: Iterable[Any], n_jobs: int | None) -> list[T]:
    """Return ``function(item)`` for each item, in order. `function` should release the GIL.

    An error or Ctrl-C stops every thread at the end of its current item.
    """
    items = list(items)
    if _must_be_serial(n_jobs, len(items)):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def work() -> None:
        _in_worker.set(True)
        try:
            with single_threaded_blas():
                while True:
                    try:
                        index, item = waiting.popleft()
                    except IndexError:
                        return
                    results[index] = function(item)
        finally:
            waiting.clear()

    n_threads = min(_cores() if n_jobs is None or n_jobs == -1 else n_jobs, len(items))
    helpers = []
    try:
        for _ in range(n_threads - 1):
            helpers.append(_process.pool.submit(copy_context().run, work))
        # The caller works too, so it never waits for a pool that other callers keep busy.
        copy_context().run(work)
    finally:
        waiting.clear()
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return results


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
    job = _Job(function, tuple(shared))
    if _must_be_serial(n_jobs, len(items)):
        results: Iterator[T] = (job.run(item) for item in items)
    elif n_jobs is None and not _backend_is_configured():
        results = _where_it_pays(job, items)
    else:
        results = _through_joblib(job, items, n_jobs)
    if label is None or _in_labelled_loop.get() or not _someone_is_watching() or _in_outer_loop():
        return list(results)
    with _setting(_in_labelled_loop, True):
        return _with_progress(results, len(items), label)


class _Job:
    """A function and its shared arguments, in one piece that Dask does not look into."""

    def __init__(self, function: Callable[..., Any], shared: tuple[Any, ...]) -> None:
        self.function, self.shared = function, shared

    def run(self, item: Any) -> Any:
        with single_threaded_blas():
            return self.function(item, *self.shared)

    def __call__(self) -> "_Job":
        """As a Dask task, put the job on the cluster."""
        return self


class _Task:
    """One item. Joblib would scatter a large bare one, and Dask cannot rebuild what was scattered."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def __call__(self, job: _Job) -> tuple[Any, list[str]]:
        with _setting(_in_worker, True), collected_warnings() as messages:
            return job.run(self.item), messages


def _backend_is_configured() -> bool:
    backend, n_jobs = _active_backend()
    return backend is not None and (n_jobs is not None or type(backend).__name__ != "LokyBackend")


def _where_it_pays(job: _Job, items: list[Any]) -> Iterator[Any]:
    """Work here, and hand the rest to worker processes once that would save time."""
    key = (getattr(getattr(job.function, "func", job.function), "__qualname__", ""), len(items))
    warm = perf_counter() < _process.workers_expire
    # With workers at hand, the last such call stands in for timing the first item.
    pace = _process.seconds_an_item.get(key, 0.0) if warm else 0.0
    times: list[float] = []
    while len(times) < len(items):
        saving = _saving(pace, len(items) - len(times))
        # Starting workers also pays once enough calls have each been too short to justify it.
        if saving > _DISPATCH_COST and (warm or saving + _process.seconds_forgone > _START_COST):
            break
        start = perf_counter()
        result = job.run(items[len(times)])
        times.append(perf_counter() - start)
        # The first items may include imports and compilation, which say nothing of the rest.
        pace = min(times[-2:]) if warm or len(times) > 1 else 0.0
        yield result
    else:
        _process.seconds_an_item[key] = pace
        _process.seconds_forgone += max(0.0, _saving(pace, len(items)) - _DISPATCH_COST)
        return
    done, start = len(times), perf_counter()
    try:
        for result in _through_joblib(job, items[done:], None):
            done += 1
            yield result
    except (pickle.PicklingError, BrokenExecutor):
        # Nobody asked for processes, so a learner that cannot travel is no error.
        yield from map(job.run, items[done:])
    rounds = -(-(len(items) - len(times)) // _cores())
    _process.seconds_an_item[key] = max(0.0, perf_counter() - start - _DISPATCH_COST) / rounds


def _saving(seconds_an_item: float, n_items: int) -> float:
    return seconds_an_item * (n_items + n_items // -_cores())


def _through_joblib(job: _Job, items: list[Any], n_jobs: int | None) -> Iterator[Any]:
    import joblib

    backend, configured_n_jobs = _active_backend()
    options: dict[str, Any] = {"n_jobs": n_jobs or configured_n_jobs or -1}
    sent: Any = job
    local = type(backend).__name__ == "LokyBackend"
    if local and _process.inherited_joblib:
        options["backend"] = "threading"  # a forked child would wait for ever on its parent's workers
    elif local:
        # Shrinking the pool, or changing its environment, would discard warm workers.
        wanted = max(len(items), _process.n_workers)
        options["n_jobs"] = _process.n_workers = min(joblib.effective_n_jobs(options["n_jobs"]), wanted)
        options["backend"] = type(backend)(nesting_level=backend.nesting_level, inner_max_num_threads=1)
        options["mmap_mode"] = "c"  # kernels would compile again for read-only arrays
        _process.workers_expire = 0.0
    elif type(backend).__name__ == "DaskDistributedBackend":
        sent = _put_on_cluster(job, backend.client)
    if backend.supports_return_generator:
        options["return_as"] = "generator"
    for result, messages in joblib.Parallel(**options)((_Task(item), (sent,), {}) for item in items):
        for message in messages:
            warn(message)
        yield result
    if local:
        _process.workers_expire = perf_counter() + _WORKER_LIFETIME
        _process.seconds_forgone = 0.0


def _put_on_cluster(job: _Job, client: Any) -> Any:
    """Send the job once, as a task: unlike scattered data, it outlives the worker that holds it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        return client.submit(job, pure=False)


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
