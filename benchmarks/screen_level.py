"""The false-positive rate of a screen that shares its fits, on features that are confounded with y.

Each table has eight null features. Each is a function of causes of its own, plus noise, and y holds the same eight
functions. `--single` also runs `gcm` alone on each of them. Idle columns make up the width.

    python benchmarks/screen_level.py [--tables 40] [--rows 600] [--idle 20] [--single] [--designs square rare ...]
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

import pycit
from pycit._base import Array

N_NULL = 8
Rng = np.random.Generator
# Two causes, and their common effect on a feature and on y.
SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda a, b: a + b,
    "square": lambda a, b: a**2,
    "sine": lambda a, b: np.sin(3 * a),
    "product": lambda a, b: a * b,
    "corner": lambda a, b: 1.0 * ((a > 0.3) & (b > -0.3)),
    "index": lambda a, b: np.cos(a + b),
    "category": lambda a, b: np.sin(7 * np.floor(2 * a.clip(-2, 1.9))),
    "slope by category": lambda a, b: np.sin(7 * np.floor(a.clip(-2, 1.9))) * b,
}
VARIANTS = ["faint", "proxy", "long tails", "spreads", "rare", "classes", "missing", "factors", "dense", "total"]


def table(design: str, n: int, n_idle: int, rng: Rng) -> pd.DataFrame:
    """The null features are null0, null1, ... A variant is built on squares, unless it says otherwise."""
    causes, idle, noises = (
        rng.normal(size=(N_NULL, 2, n)),
        rng.normal(size=(n_idle, n)),
        rng.normal(size=(N_NULL + 1, n)),
    )
    shape = SHAPES.get(design, SHAPES["linear" if design in ("rare", "factors") else "square"])
    if design == "factors":  # every column measures a few of five hidden factors
        hidden = rng.normal(size=(5, n))
        idle += rng.normal(size=(n_idle, 5)) @ hidden / 2
        effects = np.tile(idle[: n_idle // 2].sum(axis=0), (N_NULL, 1)) + rng.normal(size=(N_NULL, n_idle)) @ idle / 4
    elif design in ("dense", "total"):  # small slopes on all the idle columns; for a total, a curve in their sum
        effects = rng.normal(size=(N_NULL, n_idle)) @ idle
        effects = np.exp(effects / effects.std() / 1.5) if design == "total" else effects
    else:
        effects = np.array([shape(a, b) for a, b in causes])
    effects = (effects - effects.mean(axis=1, keepdims=True)) / effects.std(axis=1, keepdims=True)
    if design == "long tails":
        noises = rng.standard_t(3, noises.shape) / 1.5
    if design == "spreads":
        noises *= np.exp(0.5 * causes[0, 1])
    nulls = effects + noises[1:] * (0.15 if design == "proxy" else 1)
    y = effects.sum(axis=0) * (0.12 if design == "faint" else 0.5) + noises[0]
    if design == "rare":
        nulls, y = rng.random(nulls.shape) < expit(effects - 3.5), rng.random(n) < expit(effects.sum(axis=0) / 2 - 2.5)
    columns = {
        f"null{k}": pd.qcut(values, 4, labels=list("abcd")) if design == "classes" else values
        for k, values in enumerate(nulls)
    }
    for k, (a, b) in enumerate(causes):
        coarse = {"category": np.floor(2 * a.clip(-2, 1.9)), "slope by category": np.floor(a.clip(-2, 1.9))}
        columns |= {f"a{k}": pd.Categorical(coarse[design]) if design in coarse else a, f"b{k}": b}
    frame = pd.DataFrame(columns | {f"idle{j}": values for j, values in enumerate(idle)} | {"y": y})
    if design == "missing":  # by chance, and by the value of a cause
        frame = frame.mask(rng.random(frame.shape) < 0.2 / frame.shape[1])
        frame["a0"] = frame["a0"].mask(rng.random(n) < 0.3 * (causes[1, 0] > 0))
    return frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--idle", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--single", action="store_true")
    parser.add_argument("--designs", nargs="+", choices=[*SHAPES, *VARIANTS], default=[*SHAPES, *VARIANTS])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pycit.PycitWarning)
    nulls = [f"null{k}" for k in range(N_NULL)]
    print(f"Share of p-values under 0.05 and 0.01, of {N_NULL * arguments.tables} confounded features")
    for design in arguments.designs:
        pvalues: dict[str, list[float]] = {"screen": [], "single": [], "idle": []}
        for seed in range(arguments.seed, arguments.seed + arguments.tables):
            frame = table(design, arguments.rows, arguments.idle, np.random.default_rng(seed))
            # Enough features for the fits to be shared; the other columns are given.
            features = [*nulls, *(f"b{k}" for k in range(N_NULL)), *(f"idle{j}" for j in range(9))]
            found = pycit.screen(
                frame, "y", features, given=frame.columns.difference([*features, "y"]), rng=seed, n_jobs=1
            )
            pvalues["screen"] += [found[name].pvalue for name in nulls if name in found.results]
            if design not in ("factors", "dense", "total"):
                pvalues["idle"] += [found[name].pvalue for name in features if name.startswith("idle")]
            if arguments.single:
                pvalues["single"] += [
                    pycit.gcm(f"y ~ {name} | .", data=frame, rng=seed).pvalue for name in nulls if name in found.results
                ]
        cells = (
            f"{name} {np.mean(np.less(p, 0.05)):.3f} {np.mean(np.less(p, 0.01)):.3f}"
            for name, p in pvalues.items()
            if p
        )
        print(f"{design:18}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
