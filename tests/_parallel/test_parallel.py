import io
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import pycit
from pycit._base import PycitWarning, collected_warnings, warn
from pycit._parallel import (
    check_n_jobs,
    coarse,
    fan_out,
    in_threads,
    passes_of,
    progress,
    single_threaded_blas,
    workers,
)

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def run_script(source):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", textwrap.dedent(source)], check=True, env=environment, timeout=120)


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def threads_used(n_jobs):
    return set(in_threads(lambda _: time.sleep(0.005) or threading.get_ident(), range(8), n_jobs))


@pytest.fixture
def two_cores(monkeypatch):
    """Two cores, and no workers yet."""
    fresh = workers.LocalWorkers()
    for module in (coarse, workers):
        monkeypatch.setattr(module, "local_workers", fresh)
    monkeypatch.setattr(coarse, "n_cores", lambda: 2)
    monkeypatch.setattr(joblib, "effective_n_jobs", lambda n_jobs: 2)
    return fresh


def stays_here(cost, n_items, *shared):
    return set(fan_out(lambda *_: os.getpid(), range(n_items), n_jobs=None, shared=shared, cost=cost)) == {os.getpid()}


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2", True])
def test_a_bad_n_jobs_is_refused(n_jobs):
    for call in (check_n_jobs, lambda n: in_threads(abs, [1], n), lambda n: fan_out(abs, [], n_jobs=n)):
        with pytest.raises((TypeError, ValueError), match="n_jobs must be"):
            call(n_jobs)


@pytest.mark.parametrize("n_jobs", [None, -1, 1, np.int64(3)])
def test_threads_keep_the_order_for_concurrent_callers(n_jobs):
    with ThreadPoolExecutor(4) as callers:
        results = callers.map(lambda k: in_threads(lambda i: i * k, range(500), n_jobs), range(1, 9))
    assert list(results) == [list(range(0, 500 * k, k)) for k in range(1, 9)]


def test_threads_run_side_by_side_but_not_inside_one_another():
    barrier = threading.Barrier(3, timeout=30)
    assert sorted(in_threads(lambda _: barrier.wait(), range(3), 3)) == [0, 1, 2]
    assert in_threads(lambda _: len(threads_used(None)), range(2), 2) == [1, 1]


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_one_core_is_the_default_inside_a_users_loop(backend):
    def count_threads():
        return len(set(in_threads(lambda _: time.sleep(0.005) or threading.get_ident(), range(8), None)))

    assert joblib.Parallel(2, backend=backend)([joblib.delayed(count_threads)()] * 2) == [1, 1]


@pytest.mark.parametrize(
    ("stop", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt)],
)
def test_an_error_or_ctrl_c_stops_the_remaining_items(stop, error, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    started = []

    def work(item):
        started.append(item)
        stop() if item == 5 else time.sleep(0.002)

    with pytest.raises(error):
        in_threads(work, range(5000), 2)
    assert len(started) < 2500


@needs_fork
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_does_not_wait_on_its_parents_pools():
    def use_both():
        barrier = threading.Barrier(2, timeout=30)
        assert sorted(in_threads(lambda _: barrier.wait(), range(2), 2)) == [0, 1]
        assert fan_out(abs, [-1, -2], n_jobs=2) == [1, 2]

    use_both()
    child = multiprocessing.get_context("fork").Process(target=use_both, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_blas_stays_limited_until_the_last_thread_leaves():
    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before = blas_threads()
        one, other = single_threaded_blas(), single_threaded_blas()
        first.submit(one.__enter__).result()
        second.submit(other.__enter__).result()
        with pytest.raises(ZeroDivisionError), single_threaded_blas(), single_threaded_blas():
            _ = 1 / 0
        first.submit(one.__exit__, None, None, None).result()
        assert blas_threads() <= {1}
        second.submit(other.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_a_library_loaded_later_is_limited_and_small_work_needs_no_joblib():
    run_script("""
        import sys
        from threadpoolctl import threadpool_info
        from pycit._parallel import fan_out, in_threads, single_threaded_blas
        counts = lambda _=None: {library["num_threads"] for library in threadpool_info()}
        assert fan_out(abs, range(1000), n_jobs=None, label="small", cost=1e-5) == in_threads(abs, range(1000), 1)
        assert not {"joblib", "tqdm"} & set(sys.modules)
        in_threads(abs, range(9), None)
        assert fan_out(lambda _: "sklearn" in sys.modules, range(2), n_jobs=2) == [False] * 2
        assert "sklearn" not in sys.modules
        before = counts()
        with single_threaded_blas():
            import scipy.linalg
            assert fan_out(counts, [0], n_jobs=1)[0] <= {1}
        assert counts() == before
    """)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fan_out_keeps_order_and_passes_on_warnings_and_errors(backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert fan_out(pow, range(20), n_jobs=None, shared=(2,)) == [i * i for i in range(20)]
        with pytest.warns(PycitWarning) as caught:
            fan_out(warn, "abc", n_jobs=None)
        assert [str(w.message) for w in caught if w.category is PycitWarning] == ["a", "b", "c"]
        with pytest.raises(ValueError, match="invalid literal"):
            fan_out(int, ["1", "x"], n_jobs=None)


def test_workers_use_one_core_each():
    def inspect(_, data):
        inner = fan_out(lambda _: (os.getpid(), threading.get_ident()), range(4), n_jobs=2)
        return (
            {library["num_threads"] for library in threadpool_info()},
            len(set(inner)),
            data.flags.writeable,
        )

    assert fan_out(inspect, range(2), n_jobs=2, shared=(np.zeros(200_000),)) == [({1}, 1, True)] * 2


def test_only_heavy_work_starts_workers_and_middling_work_then_uses_them(two_cores):
    assert stays_here(0.001, 50) and stays_here(0.2, 6)
    assert not stays_here(1.0, 10)
    assert stays_here(0.001, 50) and not stays_here(0.2, 6)
    joblib.externals.loky.get_reusable_executor(reuse=True).shutdown()
    assert stays_here(0.2, 6)


def test_repeated_middling_work_starts_workers_in_the_end(two_cores):
    calls = [stays_here(0.2, 6) for _ in range(8)]
    assert calls[0] and not calls[-1]


def test_work_that_cannot_be_pickled_stays_here_by_default(two_cores):
    assert stays_here(1.0, 10, threading.Lock())


def test_an_estimators_parameters_state_its_passes():
    forest = RandomForestRegressor(30)
    assert passes_of(forest) == passes_of(make_pipeline(forest)) == 30 < passes_of(GridSearchCV(forest, {}))
    assert passes_of(HistGradientBoostingRegressor(max_iter=70)) == 70
    assert passes_of(LogisticRegression(max_iter=1000)) == passes_of(object()) == 1


@pytest.mark.parametrize(("learner", "started"), [("auto", False), ("forest", True)])
def test_analyses_state_their_cost(two_cores, monkeypatch, learner, started):
    def refuse(*_):
        raise InterruptedError

    monkeypatch.setattr(coarse, "through_joblib", refuse)
    x, y, z = np.random.default_rng(0).normal(size=(3, 800))
    for analysis in (
        partial(pycit.compare, x, y, z),
        partial(pycit.by_group, x, y, z, by=np.arange(800) % 20),
        partial(pycit.simulate_size, x, y, z, n_sim=20),
    ):
        two_cores.saving_forgone = 0.0
        with pytest.raises(InterruptedError) if started else nullcontext():
            analysis(learner=learner, rng=0)


def test_the_cores_stay_within_the_quota_that_joblib_finds():
    run_script("""
        import os, threading, time
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"
        from pycit._parallel import fan_out, in_threads
        assert len(set(in_threads(lambda _: time.sleep(0.01) or threading.get_ident(), range(8), -1))) == 1
        assert fan_out(lambda _: os.getpid(), range(2), n_jobs=None, cost=100) == [os.getpid()] * 2
    """)


@pytest.mark.parametrize("backend", ["loky", "threading", "pycit's threads"])
def test_scikit_learns_configuration_reaches_workers_and_does_not_stay(backend):
    def read():
        def working_memory(_):
            time.sleep(0.005)
            return sklearn.get_config()["working_memory"]

        if backend == "pycit's threads":
            return set(in_threads(working_memory, range(8), 2))
        with joblib.parallel_config(backend=backend):
            return set(fan_out(working_memory, range(8), n_jobs=2))

    with sklearn.config_context(working_memory=7):
        assert read() == {7}
    assert read() == {sklearn.get_config()["working_memory"]}


def test_collecting_warnings_changes_nothing_in_the_process():
    def state(_=None):
        return warnings.showwarning, id(warnings.filters), list(warnings.filters)

    with warnings.catch_warnings(action="error"), sklearn.config_context(working_memory=7):
        before = state()
        with collected_warnings() as messages, joblib.parallel_config(backend="threading"):
            in_threads(warn, "ab", 2)
            fan_out(warn, "cd", n_jobs=2)
            assert [state(), *fan_out(state, range(2), n_jobs=2)] == [before] * 3
    assert sorted(messages) == list("abcd")


def test_collecting_warnings_leaves_other_threads_and_classes_alone():
    with pytest.warns() as shown, collected_warnings() as mine, ThreadPoolExecutor(1) as other:
        other.submit(warn, "theirs").result()
        warn("mine")
        warnings.warn("foreign", RuntimeWarning, stacklevel=1)
    assert mine == ["mine"] and [str(w.message) for w in shown] == ["theirs", "foreign"]


@pytest.mark.parametrize(("terminal", "seconds", "shown"), [(True, 2, True), (True, 0.01, False), (False, 2, False)])
def test_progress_shows_for_long_outer_work_in_a_terminal(monkeypatch, terminal, seconds, shown):
    stream, clock = io.StringIO(), [0.0]
    monkeypatch.setattr(progress, "perf_counter", lambda: clock[0])
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)

    def inner(item):
        clock[0] += seconds
        return item

    results = fan_out(lambda n: fan_out(inner, range(n), n_jobs=1, label="inner"), [2, 3, 1], n_jobs=1, label="outer")
    assert results == [[0, 1], [0, 1, 2], [0]]
    assert ("outer" in stream.getvalue()) == shown and "inner" not in stream.getvalue()
