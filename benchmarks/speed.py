"""Time whole public calls beside their baselines, and print the ratios.

python benchmarks/speed.py [peers defaults startup learner rows shapes]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import pycit
from pycit.methods import TESTS

RNG = np.random.default_rng(0)


def seconds(call, budget=0.5):
    """The median wall time after one warm-up, or that one call's if it is slow."""
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[0] > 2:
            return times[0]
    return float(np.median(times[1:]))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(value):
    return f"{1e3 * value:,.{2 if value < 0.01 else 0}f} ms"


def x_mean(z):
    return z[:, 0] ** 2


def confounded(n, width):
    z = RNG.standard_normal((n, width))
    return x_mean(z) + RNG.standard_normal(n), np.sin(z[:, 0]) + z[:, -1] + RNG.standard_normal(n), z


def comparisons():
    """(label, pycit's call, the baseline)."""
    law = pycit.conditional.Gaussian(mean=x_mean, scale=1)
    for name, n_test, n_draws in [("cpt", 2000, 999), ("cpt", 200, 100), ("crt", 2000, 999)]:
        data, test = confounded(800 + n_test, 10), np.arange(800 + n_test) >= 800
        ours = partial(TESTS[name], *data, learner="linear", x_model=law, test_size=test, n_resamples=n_draws)
        theirs = partial(getattr(baselines, name), *data, test, x_mean, n_draws, RNG)
        yield f"`{name}`, {n_test:,} test rows, {n_draws} draws", ours, theirs
    rx, ry = RNG.standard_normal((2, 2000))

    def resit(n_jobs, rng):
        return pycit.resit_from_residuals(rx, ry, n_resamples=9999, rng=rng)

    yield (
        "`resit_from_residuals`, 2,000 rows, 9,999 draws",
        resit,
        partial(baselines.resit, rx, ry, 9999, RNG),
    )
    for n, width in [(1000, 5), (10_000, 20)]:
        data, test = confounded(n, width), np.arange(n) < n // 10
        ours = partial(pycit.coinp, *data, learner="linear", permutation="marginal", test_size=test)
        yield f"`coinp`, {n:,} x {width}, 999 refits", ours, partial(baselines.coinp, *data, test, 999, RNG)
    data, test = confounded(1000, 30), np.arange(1000) >= 800
    ours = partial(pycit.rbpt2, *data, learner="linear", h_learner="quadratic_ridge", test_size=test)
    yield "`rbpt2`, kernel ridge, 800 x 30", ours, partial(baselines.rbpt2, *data, test)
    data = confounded(500, 5)
    yield (
        "default `gcm`, 500 x 5, against forests",
        partial(pycit.gcm, *data),
        partial(baselines.forest_gcm, *data),
    )

    def rcit():
        from causallearn.utils.cit import CIT

        return CIT(np.column_stack(data), "rcit")(0, 1, range(2, 7))

    yield "default `gcm`, against causal-learn's RCIT", partial(pycit.gcm, *data), rcit


def peers():
    row("call", "baseline", "all cores", "ratio", "one core", "ratio")
    for label, ours, theirs in comparisons():
        with threadpool_limits(1):
            single = seconds(theirs)
        base = min(single, seconds(theirs))  # BLAS's threads slow some baselines down
        times = [seconds(partial(ours, n_jobs=jobs, rng=0)) for jobs in (None, 1)]
        row(label, ms(base), *(cell for t in times for cell in (ms(t), f"{base / t:.1f}x")))


def defaults():
    """Summed over fresh data sets, since the default learner's work depends on what it finds."""
    sets = [confounded(500, 5) for _ in range(10)]
    times = {name: seconds(lambda t=test: [t(*data, rng=0) for data in sets]) / 10 for name, test in TESTS.items()}
    row("default test, 500 x 5", "time", "against `gcm`")
    for name, value in times.items():
        row(f"`{name}`", ms(value), f"{value / times['gcm']:.1f}x")


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment, capture_output=True)


def startup():
    first_call = "import numpy, pycit; pycit.cpt(*numpy.random.default_rng(0).normal(size=(3, 300)), rng=0)"
    row("new process", "time")
    row("`import statsmodels.api`", ms(seconds(partial(python, "import statsmodels.api"), 3)))
    row("import and a first `cpt`", ms(seconds(partial(python, first_call), 3)))
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        python(first_call, NUMBA_CACHE_DIR=empty)
        row("the same, compiling", ms(time.perf_counter() - start))


class TimedForest(RandomForestRegressor):
    spent = 0.0

    def _timed(self, method, *args):
        start = time.perf_counter()
        result = method(*args)
        TimedForest.spent += time.perf_counter() - start
        return result

    def fit(self, x, y):
        return self._timed(super().fit, x, y)

    def predict(self, x):
        return self._timed(super().predict, x)


def learner():
    data, forest = confounded(1000, 5), TimedForest(50)
    calls = {
        "gcm": {"x_model": forest},
        "rbpt": {},
        "cpt": {},
        "coinp": {"n_resamples": 19},
    }
    row("with a forest, 1,000 x 5", "one core", "pycit's share", "two cores' gain")
    for name, options in calls.items():
        call = partial(TESTS[name], *data, learner=forest, rng=0, **options)
        call(n_jobs=2)
        both = seconds(partial(call, n_jobs=2))
        call(n_jobs=1)
        TimedForest.spent, start = 0.0, time.perf_counter()
        call(n_jobs=1)
        one = time.perf_counter() - start
        row(f"`{name}`", ms(one), f"{one / TimedForest.spent - 1:.1%}", f"{one / both:.2f}x")


def scale_one(name):
    sizes = [confounded(n, 10) for n in (10_000, 100_000, 1_000_000)]
    times = [seconds(partial(TESTS[name], *data, rng=0), 0.3) for data in sizes]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    steps = f"{times[1] / times[0]:.1f}x, {times[2] / times[1]:.1f}x"
    row(f"`{name}`", *map(ms, times), steps, f"{peak:.2f} GB")


def rows():
    row("default test, 10 z columns", "10,000 rows", "100,000", "1,000,000", "steps", "peak memory")
    for name in TESTS:
        code = f"import speed; speed.scale_one({name!r})"
        print(python(code, PYTHONPATH=str(Path(__file__).parent)).stdout.decode(), end="", flush=True)


def shapes():
    x, y, z = confounded(2000, 10)
    cases = {f"{width} z columns": confounded(2000, width) for width in (1, 10, 100, 1000)}
    cases["binary x"] = x > 1, y, z
    cases["x of 10 levels"] = np.array(list("abcdefghij"))[np.clip(x + 3, 0, 9).astype(int)], y, z
    cases["5 x columns"] = x[:, None] + RNG.standard_normal((2000, 5)), y, z
    names = ["gcm", "rbpt", "cpt", "coinp"]
    row("2,000 rows", *(f"`{name}`" for name in names))
    for label, data in cases.items():
        row(label, *(ms(seconds(partial(TESTS[name], *data, rng=0), 0.2)) for name in names))
    frame = pd.DataFrame(np.column_stack([x, y, z]), columns=["x", "y", *(f"z{j}" for j in range(10))])
    row(
        "a formula",
        *(ms(seconds(partial(TESTS[name], "y ~ x | .", data=frame, rng=0), 0.2)) for name in names),
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := f"{folder}/data.csv", index=False)
        command = [sys.executable, "-m", "pycit", "test", path, "y ~ x | .", "--method"]
        run = partial(subprocess.run, check=True, capture_output=True)
        row("the command line", *(ms(seconds(partial(run, [*command, name]))) for name in names))


def main():
    parts = {part.__name__: part for part in (peers, defaults, startup, learner, rows, shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
