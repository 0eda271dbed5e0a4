"""False discovery rate, power and time of the default screen, beside hidimstat's D0CRT if it is installed.

By default each data set has 1,000 rows and 50 standard normal features with correlation 0.6^|i - j|. Ten of
them, drawn at random, enter the mean of y, each through one of five non-linear curves. Every
method's p-values go through Benjamini-Hochberg at 0.10. Times are processor seconds on one core.

    python benchmarks/screen_fdr.py [--data-sets 100] [--rows 1000] [--features 50] [--strength 0.2] [--alone]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from statsmodels.stats.multitest import multipletests
from threadpoolctl import threadpool_limits

import pycit
from pycit._base import Array

N_ACTIVE, CORRELATION, LEVEL = 10, 0.6, 0.10
CURVES: list[Callable[[Array], Array]] = [
    lambda x: np.tanh(2 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.sin(1.5 * x),
    lambda x: x + 0.5 * x**2,
    lambda x: np.exp(0.7 * x),
]


def simulate(seed: int, strength: float, n_rows: int, n_features: int) -> tuple[Array, Array, Array]:
    """Return the features, y, and a mask of the active features. Each effect has sd `strength`."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_rows, n_features))
    for j in range(1, n_features):
        features[:, j] = CORRELATION * features[:, j - 1] + np.sqrt(1 - CORRELATION**2) * features[:, j]
    active = rng.choice(n_features, N_ACTIVE, replace=False)
    effects = np.column_stack([CURVES[k % len(CURVES)](features[:, j]) for k, j in enumerate(active)])
    y = effects @ (strength * rng.choice([-1, 1], N_ACTIVE) / effects.std(axis=0)) + rng.normal(size=n_rows)
    return features, y, np.isin(np.arange(n_features), active)


def with_pycit(features: Array, y: Array, seed: int) -> Array:
    return pycit.screen(features, y, alpha=LEVEL, rng=seed, n_jobs=1).to_frame()["rejected"].to_numpy()


def with_d0crt(features: Array, y: Array, seed: int, **settings: float) -> Array:
    from hidimstat import D0CRT
    from sklearn.linear_model import LassoCV

    test = D0CRT(LassoCV(alphas=10), n_jobs=1, random_state=seed, **settings)
    with warnings.catch_warnings(action="ignore"):
        test.fit_importance(features, y)
    return multipletests(test.pvalues_, LEVEL, "fdr_bh")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-sets", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument("--alone", action="store_true", help="leave out D0CRT")
    parser.add_argument("--strength", type=float, default=0.2, help="sd of each effect; the noise has sd 1")
    arguments = parser.parse_args()

    methods = {"pycit.screen": with_pycit}
    if find_spec("hidimstat") and not arguments.alone:
        methods["D0CRT, default screening"] = with_d0crt
        methods["D0CRT, every feature"] = partial(with_d0crt, screening_threshold=100)
    elif not arguments.alone:
        print("hidimstat is not installed, so D0CRT is left out.")
    print(f"{arguments.data_sets} data sets, nominal FDR {LEVEL}; standard errors in brackets")
    print(f"{'':26}{'FDR':>15}{'power':>15}{'median seconds':>16}")
    for name, select in methods.items():
        select(*simulate(arguments.data_sets, arguments.strength, 300, 30)[:2], 0)  # imports and compiled kernels
        rates, seconds = [], []
        for seed in range(arguments.data_sets):
            features, y, active = simulate(seed, arguments.strength, arguments.rows, arguments.features)
            start = time.process_time()
            found = select(features, y, seed)
            seconds.append(time.process_time() - start)
            rates.append((np.sum(found & ~active) / max(found.sum(), 1), found[active].mean()))
        means, errors = np.mean(rates, axis=0), np.std(rates, axis=0) / np.sqrt(max(len(rates) - 1, 1))
        cells = "".join(f"{mean:7.3f} ({error:.3f})" for mean, error in zip(means, errors, strict=True))
        print(f"{name:26}{cells}{np.median(seconds):16.3f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
