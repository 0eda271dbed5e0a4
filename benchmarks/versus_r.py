"""Time gcm_test against R's GeneralisedCovarianceMeasure::gcm.test, each on one thread.

Needs Rscript on the PATH, with that package installed; rpy2 is not used.

    python benchmarks/versus_r.py [--rows 1000] [--columns 5] [--repeats 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pycit.r_compat import gcm_test

TARGETS = {"kernel.ridge": 50, "gam": 3}

R_SCRIPT = """
arguments <- commandArgs(TRUE)
suppressPackageStartupMessages(library(GeneralisedCovarianceMeasure))
data <- unname(as.matrix(read.table(arguments[1])))
best <- Inf
for (i in seq_len(as.integer(arguments[3]))) {
  spent <- system.time(result <- gcm.test(data[, 1], data[, 2], data[, -(1:2)], regr.method = arguments[2]))
  best <- min(best, spent[["user.self"]] + spent[["sys.self"]])
}
cat("\\n", sprintf("%.17g", c(best, result$test.statistic)))
"""


def time_r(data: np.ndarray, method: str, repeats: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "data.txt")
        script.write_text(R_SCRIPT)
        np.savetxt(table, data)
        done = subprocess.run(
            ["Rscript", script, table, method, str(repeats)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    seconds, statistic = map(float, done.stdout.split()[-2:])
    return seconds, statistic


def time_pycit(data: np.ndarray, method: str, repeats: int) -> tuple[float, float]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = gcm_test(data[:, 0], data[:, 1], data[:, 2:], regr_method=method)
        times.append(time.process_time() - start)
    return min(times), result.statistic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3, help="the least CPU time of these is reported")
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    z = rng.normal(size=(options.rows, options.columns))
    signal = np.column_stack([np.sin(2 * z[:, 0]) + z[:, -1], np.cos(z[:, 0]) + z[:, -1] ** 2])
    data = np.column_stack([signal + rng.normal(size=signal.shape), z])

    print("| regression | R (s) | pycit (s) | ratio | target | difference in the statistic |")
    print("| --- | --- | --- | --- | --- | --- |")
    for method, target in TARGETS.items():
        r_seconds, r_statistic = time_r(data, method, options.repeats)
        seconds, statistic = time_pycit(data, method, options.repeats)
        print(
            f"| {method} | {r_seconds:.2f} | {seconds:.3f} | {r_seconds / seconds:.1f} | {target} "
            f"| {abs(statistic - r_statistic):.0e} |"
        )


if __name__ == "__main__":
    main()
