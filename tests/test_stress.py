"""Crowded processes, a read-only install, Ctrl-C, and each stated limit from both sides."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pycit
from pycit.methods import TESTS

X, Y, Z = np.random.default_rng(0).normal(size=(3, 2400))
WIDE = np.random.default_rng(1).normal(size=(40, 2001))
LINEAR = {"learner": "linear", "x_model": "linear"}
PATIENCE = 120  # seconds; only a hang reaches it

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def pvalue(name):
    return TESTS[name](X[:300], Y[:300], Z[:300], rng=0, n_jobs=2).pvalue


def test_all_tests_at_once_on_shared_arrays():
    expected = [pvalue(name) for name in TESTS]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pvalue, [*TESTS] * 3)) == expected * 3


@posix
def test_a_fork_while_other_threads_are_testing():
    names, done = ["gcm", "rbpt", "cpt"], threading.Event()
    expected = [pvalue(name) for name in names]

    def keep_testing(name):
        while not done.is_set():
            pvalue(name)

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(3) as threads:
        running = [threads.submit(keep_testing, name) for name in names]
        try:
            for _ in range(5):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    assert pool.map_async(pvalue, names).get(PATIENCE) == expected
        finally:
            done.set()
    assert [future.exception() for future in running] == [None] * 3


def start_gcm(folder, **environment):
    code = "import pycit, numpy as np; x, y, z = np.random.default_rng(0).normal(size=(3, 2400))[:, :300]\n"
    code += "print(pycit.__file__, pycit.gcm(x, y, z, rng=0).pvalue, sep='\\n')"
    inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-W", "error", "-c", code]
    return subprocess.Popen(command, cwd=folder, env=inherited | environment, stdout=subprocess.PIPE, text=True)


def finish_gcm(process):
    lines = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert process.returncode == 0
    assert float(lines[1]) == pytest.approx(pvalue("gcm"), rel=1e-9)
    return Path(lines[0])


def test_two_processes_fill_one_cache_at_once(tmp_path):
    for process in [start_gcm(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]:
        finish_gcm(process)
    assert list(tmp_path.rglob("*.nbi"))
    finish_gcm(start_gcm(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)))


@posix
def test_nowhere_to_write_a_cache(tmp_path):
    package = tmp_path / "pycit"
    shutil.copytree(Path(pycit.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in each folder's place stops root too, whom permissions do not.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    process = start_gcm(tmp_path, HOME=os.devnull, XDG_CACHE_HOME=os.devnull, PYTHONPATH=str(tmp_path))
    assert finish_gcm(process).parent.samefile(package)
    assert not list(tmp_path.rglob("*.nbi"))


@posix
@pytest.mark.parametrize("name", ["coinp", "cpt", "crt", "kgcm", "resit"])
def test_ctrl_c_stops_the_most_resamples_and_leaves_pycit_usable(name):
    expected = pvalue(name)
    TESTS[name](X, Y, Z, n_resamples=19)  # so that the interrupt does not land in the compiler
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            TESTS[name](X, Y, Z, n_resamples=10_000_000, n_jobs=2)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert pvalue(name) == expected


def small(test=pycit.gcm, n=40, **options):
    return test(X[:n], Y[:n], Z[:n], rng=0, **options)


def rare(count, others):
    return pd.Categorical(np.where(np.arange(60) < count, others, np.arange(60) % others))


# The call, the last value that it takes, the first that it refuses, and what the refusal says.
LIMITS = {
    "test rows": (lambda k: small(test_size=np.arange(40) < k), 5, 4, "at least 5"),
    "training rows": (lambda k: small(test_size=np.arange(40) >= k), 5, 4, "at least 5"),
    "rows of one of two classes": (lambda k: pycit.gcm(rare(k, 1), Y[:60], Z[:60]), 5, 4, "at least 5"),
    "rows of a class, by folds": (lambda k: pycit.gcm(rare(k, 1), Y[:60], Z[:60], n_folds=8), 8, 7, "at least 8"),
    "pairs": (lambda k: pycit.gcm(WIDE[:, :k], Y[:40], Z[:40], n_resamples=19, **LINEAR), 2000, 2001, "2,000"),
    "clusters": (lambda k: small(cluster=np.arange(40) % k), 5, 4, "at least 5"),
    "n_resamples": (lambda k: small(pycit.resit, 20, n_resamples=k), 10**7, 10**7 + 1, "10,000,000"),
    "n_steps": (lambda k: small(pycit.cpt, n_steps=k, n_resamples=19), 10_000, 10_001, "10,000"),
    "n_folds": (lambda k: small(n=1200, n_folds=k, **LINEAR), 1000, 1001, "1,000"),
    "linear columns": (lambda k: pycit.gcm(X[:40], Y[:40], WIDE[:, :k], in_sample=True, **LINEAR), 38, 39, "39"),
}


@pytest.mark.parametrize(("call", "allowed", "refused", "message"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_where_the_manual_says(call, allowed, refused, message):
    assert 0 < call(allowed).pvalue <= 1
    with pytest.raises(ValueError, match=message):
        call(refused)


@pytest.mark.parametrize("name", TESTS)
def test_the_fewest_rows_do_and_too_many_repeats_do_not(name):
    assert 0 < small(TESTS[name], 20).pvalue <= 1
    with pytest.raises(ValueError, match="at most 10,000"):
        small(TESTS[name], n_repeats=10_001)


@pytest.mark.parametrize("name", TESTS)
def test_the_smallest_pvalue(name):
    resamples = signature(TESTS[name]).parameters.get("n_resamples") and name != "gcm"
    options = {"n_resamples": 19} if resamples else {}
    x = np.sign(X) + Z / 100
    found = TESTS[name](x, x + Y / 100, np.roll(Z, 1), rng=0, **options).pvalue
    assert found == 1 / 20 if resamples else 1e-300 <= found < 1e-20
