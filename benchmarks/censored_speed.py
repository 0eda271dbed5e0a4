"""Time and peak memory of one test on censored times with ten covariates.

python benchmarks/censored_speed.py [gcm|omnibus] [ROWS] [LOG_HAZARD_RATIO]
"""

import resource
import sys
import time

import numpy as np

import pycit


def draw(n, effect):
    r = np.random.default_rng(0)
    z = r.normal(size=(n, 10))
    f = np.abs(z[:, 0]) + 0.5 * z[:, 1] * z[:, 2]
    x = f + r.normal(size=n)
    event, end = r.weibull(1.5, n) * np.exp(-(f + effect * x) / 1.5), r.exponential(1.2, n)
    return x, np.rec.fromarrays([event <= end, np.minimum(event, end)], names=["event", "time"]), z


def main(test="gcm", n=1_000_000, effect=0.3):
    getattr(pycit, test)(*draw(2000, float(effect)))  # compiles the kernels
    data = draw(int(n), float(effect))
    start, cpu = time.perf_counter(), time.process_time()
    result = getattr(pycit, test)(*data, rng=0)
    seconds = f"{time.perf_counter() - start:.1f} s, {time.process_time() - cpu:.1f} s of CPU"
    print(f"{seconds}, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB; p = {result.pvalue:.3g}")
    if result.effect:
        print(f"log hazard ratio {result.effect.coefficient:.4f} ({result.std_error:.4f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
