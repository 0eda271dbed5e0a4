"""The COINP paper's simulation: four settings, three learners, and the tests that it compares."""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pycit
from papers.runner import run
from pycit.datasets import coinp_setting

ALPHA, BLOCK = 0.05, 5
SETTINGS, BETAS = [1, 2, 3, 4], [0, 0.01, 0.1, 0.6]
LEARNERS = {
    "linear": LinearRegression(),
    "forest": RandomForestRegressor(10, min_samples_leaf=5, max_samples=0.5),
    "network": make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(8,), solver="lbfgs", max_iter=50)),
}
# The closed form makes least squares cheap; the others refit for each permutation.
PERMUTATIONS = {"linear": 99, "forest": 19, "network": 19}


def pvalues(args: argparse.Namespace) -> pd.DataFrame:
    """One row for each test on each data set."""
    tasks = []
    for learner in args.learners:
        runs, sizes = (args.runs, args.n) if learner == "linear" else (args.refit_runs, args.refit_n)
        permutations = args.permutations or PERMUTATIONS[learner]
        for first, n, setting in product(range(0, runs, BLOCK), sizes, SETTINGS):
            tasks.append((learner, permutations, n, setting, first, min(first + BLOCK, runs)))
    return run(_pvalues, tasks, args, "COINP")


def _pvalues(learner: str, permutations: int, n: int, setting: int, first: int, stop: int) -> pd.DataFrame:
    common = {
        "learner": "linear" if learner == "linear" else LEARNERS[learner],
        "test_size": np.arange(n) < n // 10,
        "n_jobs": 1,
    }
    coinp = partial(pycit.coinp, n_resamples=permutations, **common)
    tests = {
        "COINP": partial(coinp, permutation="marginal"),
        "COINP, no refit": partial(coinp, permutation="marginal", refit=False),
        "CPI, refit": partial(_refitted_cpi, estimator=LEARNERS[learner], held_out=common["test_size"]),
        "CPI, no refit": partial(pycit.cpi, sampler="marginal", **common),
        "CPI, knockoff": partial(pycit.cpi, sampler="knockoff", **common),
    }
    rows = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for seed, beta in product(range(first, stop), BETAS):
            data = coinp_setting(n, setting, beta=beta, rng=np.random.default_rng([n, setting, seed]))
            rows += [(name, beta, seed, test(*data, rng=seed).pvalue) for name, test in tests.items()]
    frame = pd.DataFrame(rows, columns=["test", "beta", "seed", "pvalue"])
    return frame.assign(learner=learner, n=n, setting=setting)


def _refitted_cpi(*data: np.ndarray, estimator: object, held_out: np.ndarray, rng: int) -> object:
    """The paper's own variant of CPI: a paired t test against one model refitted on a permuted x."""
    (x, y, z), generator = data, np.random.default_rng(rng)
    permuted, losses = x.copy(), []
    for part in (held_out, ~held_out):
        permuted[part] = generator.permutation(x[part])
    for features in (np.column_stack([permuted, z]), np.column_stack([x, z])):
        model = clone(estimator)
        seeds = {name: generator.integers(2**32) for name in model.get_params() if "random_state" in name}
        model.set_params(**seeds).fit(features[~held_out], y[~held_out])
        losses.append((y[held_out] - model.predict(features[held_out])) ** 2)
    return stats.ttest_rel(*losses, alternative="greater")
