"""Figures 1 and 6: a right model class and a wrong training algorithm."""

import argparse

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LassoCV, LinearRegression

import pycit
from papers.runner import run
from pycit.datasets import linear_confounding

N_ROWS, TEST_SETS, BLOCK = 250, 500, 10
ALPHA = {"gcm": 0.1, "stfr": 0.01}
LEARNERS = {"gcm": ["lasso", "minimum norm"], "stfr": ["lasso", "principal components"]}
BETAS = {
    "gcm": (np.repeat([20, 0], [5, 495]), np.repeat([0, 20], [495, 5])),
    "stfr": (np.repeat([1, 0], [30, 270]),) * 2,
}


def sizes(args: argparse.Namespace) -> pd.DataFrame:
    """One row for each test, learner and training set: its false-positive rate over fresh test sets."""
    starts = range(0, args.training_sets, BLOCK)
    tasks = [(test, first, min(first + BLOCK, args.training_sets)) for first in starts for test in ALPHA]
    return run(_sizes, tasks, args, "Figures 1, 6")


def _sizes(test: str, first: int, stop: int) -> pd.DataFrame:
    fits = {}
    for seed in range(first, stop):
        x, y, z = linear_confounding(N_ROWS, *BETAS[test], rng=seed)
        problems = [(z, x) if test == "gcm" else (np.column_stack([x, z]), y), (z, y)]
        for learner in LEARNERS[test]:
            fits[learner, seed] = [_fit(learner, *problem) for problem in problems]
        if test == "stfr":
            # The authors' notebook fits on the columns (z, x) and predicts from (x, z).
            (intercept, slopes), reduced = fits["principal components", seed]
            fits["the same, authors' column order", seed] = [(intercept, np.roll(slopes, -1)), reduced]

    rejections = dict.fromkeys(fits, 0)
    rng = np.random.default_rng([first, 1])
    for _ in range(TEST_SETS):
        x, y, z = linear_confounding(N_ROWS, *BETAS[test], rng=rng)
        features = z if test == "gcm" else np.column_stack([x, z])
        for key, ((intercept_1, slopes_1), (intercept_2, slopes_2)) in fits.items():
            g1, g2 = intercept_1 + features @ slopes_1, intercept_2 + z @ slopes_2
            if test == "gcm":
                result = pycit.gcm_from_residuals(x - g1, y - g2)
            else:
                # STFR's score (y - g2)^2 - (y - g1)^2, factored: the test then needs no refit.
                result = pycit.gcm_from_residuals(g1 - g2, 2 * y - g1 - g2, alternative="greater")
            rejections[key] += result.pvalue <= ALPHA[test]
    rows = [(test, *key, count / TEST_SETS) for key, count in rejections.items()]
    return pd.DataFrame(rows, columns=["test", "learner", "training_set", "rate"])


def _fit(learner: str, features: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """The intercept and the slopes."""
    if learner == "minimum norm":
        return 0.0, np.linalg.lstsq(features, target)[0]
    if learner == "lasso":
        lasso = LassoCV(cv=5).fit(features, target)
        return lasso.intercept_, lasso.coef_
    components = PCA(10, svd_solver="full").fit(features)
    regression = LinearRegression().fit(components.transform(features), target)
    slopes = regression.coef_ @ components.components_
    return regression.intercept_ - components.mean_ @ slopes, slopes
