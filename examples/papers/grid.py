"""The RBPT paper's 1,200 simulation cells (Figures 2 to 4, 7 and 8)."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import pycit
from papers.runner import run
from papers.shared_ridge import SharedRidge
from pycit.conditional import Gaussian
from pycit.datasets import quadratic_confounding

ALPHA, N_RESAMPLES, REPETITIONS, BLOCK = 0.1, 100, 480, 8
HELD_OUT = np.arange(1000) >= 800
DZS, GAMMAS, UNLABELED = [20, 30, 40], [0, 0.005, 0.01, 0.015, 0.02], [0, 50, 100, 500, 1000]
TESTS = ["stfr", "resit", "gcm", "crt", "cpt", "rbpt", "rbpt2"]
SETS = {
    "type1_reg": ({"dz": DZS, "gamma": GAMMAS}, ["stfr", "resit", "gcm", "rbpt", "rbpt2"]),
    "type1_sim": ({"dz": DZS, "gamma": GAMMAS, "theta": range(5)}, ["crt", "cpt", "rbpt"]),
    "type1_semisup": ({"dz": [40], "gamma": GAMMAS, "unlabeled": UNLABELED}, ["rbpt2"]),
    "power": ({"dz": [30], "c": [0, 0.1, 0.2, 0.3, 0.4]}, TESTS),
}
DESIGN = ["draw", "skew", "c", "gamma"]
CELL = ["dz", *DESIGN, "theta", "unlabeled"]


def rejection_rates(args: argparse.Namespace) -> pd.DataFrame:
    """One row for each test in each cell."""
    wanted = cells().query("test in @args.tests")
    tasks = [
        (test, dz, first, min(first + BLOCK, args.repetitions), args.h_learner if test == "rbpt2" else None)
        for first in range(0, args.repetitions, BLOCK)
        for test, dz in wanted.groupby(["test", "dz"]).groups
    ]
    blocks = run(_rejections, tasks, args, "Figures 2-4, 7, 8")
    minutes = blocks.groupby("test").cpu_seconds.sum() / 60 * REPETITIONS / args.repetitions
    print(f"CPU-minutes at {REPETITIONS} repetitions: {minutes.sum():.1f}", minutes.round(1).to_dict())
    rates = blocks.groupby(["test", *CELL]).rejections.sum() / args.repetitions
    return wanted.join(rates.rename("rate"), on=["test", *CELL]).assign(repetitions=args.repetitions)


def beside_published(rates: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Add the authors' rate, and the distance from it in standard errors of the difference."""
    published = pd.read_csv(folder / "rejection_rates.csv").melt(["set", *CELL], TESTS, "test", "published")
    both = rates.merge(published, on=["set", *CELL, "test"], how="left", validate="1:1")
    pooled = (both.rate * both.repetitions + both.published * REPETITIONS) / (both.repetitions + REPETITIONS)
    error = np.sqrt(pooled * (1 - pooled) * (1 / both.repetitions + 1 / REPETITIONS))
    return both.assign(distance=((both.rate - both.published) / error).mask(error == 0, 0))


def agreement(both: pd.DataFrame) -> pd.DataFrame:
    groups = pd.concat([both, both.assign(test="all")]).groupby("test", sort=False)
    return groups.agg(
        rates=("distance", "size"),
        within_3_se=("distance", lambda distance: (distance.abs() <= 3).mean()),
        largest=("distance", lambda distance: distance.abs().max()),
        ours=("rate", "mean"),
        published=("published", "mean"),
    )


@cache
def cells() -> pd.DataFrame:
    parts = []
    for name, (varied, tests) in SETS.items():
        axes = dict.fromkeys(CELL, (0,)) | {"draw": range(5), "skew": [0, 3], "test": tests} | varied
        parts.append(pd.DataFrame(product(*axes.values()), columns=list(axes)).assign(set=name))
    return pd.concat(parts, ignore_index=True)


@cache
def coefficients() -> dict[tuple[int, int], np.ndarray]:
    """The authors' (a, b) by draw and dz, from their seed."""
    rng = np.random.RandomState(42)
    return {(draw, dz): rng.standard_normal((2, dz))[::-1] for draw in range(5) for dz in DZS}


def _rejections(test: str, dz: int, first: int, stop: int, h_learner: str | None) -> pd.DataFrame:
    """Count a test's rejections in all its cells. As in the paper, the cells share their random numbers."""
    distinct = cells().query("test == @test and dz == @dz")[["test", *CELL]].drop_duplicates()
    # The order lets successive cells share a data set, and RBPT2's the factorised z.
    distinct = distinct.sort_values(["unlabeled", *DESIGN])
    second_model = SharedRidge() if h_learner == "authors" else h_learner
    method, rows = _as_published(test, second_model), list(distinct.itertuples())
    rejections = np.zeros(len(rows), int)
    for repetition in range(first, stop):
        data = cache(partial(_draw, dz, repetition))
        for index, cell in enumerate(rows):
            options = {}
            if test in ("crt", "cpt", "rbpt"):
                b = coefficients()[cell.draw, dz][1]
                options["x_model"] = Gaussian(mean=partial(_shifted_mean, b, cell.theta), scale=1)
            if cell.unlabeled:
                x, _, z = data(cell.draw, stream=1)
                options["unlabeled"] = x[: cell.unlabeled], z[: cell.unlabeled]
            sample = data(cell.draw, cell.skew, cell.c, cell.gamma)
            rejections[index] += method(*sample, rng=repetition, **options).pvalue <= ALPHA
    return distinct.assign(rejections=rejections)


def _as_published(test: str, h_learner: object) -> Callable:
    # The authors' script, unlike their text, gives CRT and CPT absolute loss and RESIT one side.
    resampled = {"n_resamples": N_RESAMPLES}
    options = {
        "stfr": {"noise_scale": 0},
        "resit": resampled | {"x_model": "linear", "studentize": False, "alternative": "greater"},
        "gcm": {"x_model": "linear"},
        "crt": resampled | {"loss": "absolute", "statistic": "loss"},
        "cpt": resampled | {"loss": "absolute", "statistic": "loss"},
        "rbpt": {},
        "rbpt2": {"h_learner": h_learner},
    }
    return partial(getattr(pycit, test), learner="linear", test_size=HELD_OUT, n_jobs=1, **options[test])


def _draw(
    dz: int, repetition: int, draw: int, skew: float = 0, c: float = 0, gamma: float = 0, stream: int = 0
) -> pycit.datasets.Dataset:
    rng = np.random.default_rng([dz, repetition, stream])
    return quadratic_confounding(len(HELD_OUT), *coefficients()[draw, dz], c=c, gamma=gamma, skew=skew, rng=rng)


def _shifted_mean(b: np.ndarray, theta: float, z: np.ndarray) -> np.ndarray:
    return (z @ b) ** 2 + theta
