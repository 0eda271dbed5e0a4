"""`screen(others=False)` on 20,000 null features: how far its p-values stay uniform, and its time beside statsmodels.

The features are genotypes with frequencies from 0.2% to 50%, and one in five is continuous. Half of them depend on
the four covariates, each through a slope and a curve of its own. A cell is the share of p-values under a level, over
that level. `--speed` times one table beside a loop of least squares.

    python benchmarks/screen_tails.py [--tables 10] [--rows 2000] [--responses normal binary ...] [--speed]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

import pycit
from pycit._base import Array

N_FEATURES, LEVELS = 20_000, (0.5, 0.05, 1e-2, 1e-3, 1e-4)
Rng = np.random.Generator
RESPONSES: dict[str, Callable[[Array, Array, Rng], Array]] = {
    "normal": lambda mean, z, rng: mean + rng.normal(size=len(z)),
    "skewed": lambda mean, z, rng: mean + rng.lognormal(size=len(z)),
    "spread": lambda mean, z, rng: mean + np.exp(0.5 * z[:, 0]) * rng.normal(size=len(z)),
    "counts": lambda mean, z, rng: rng.poisson(np.exp(mean / 2)),
    "binary": lambda mean, z, rng: rng.random(len(z)) < expit(mean),
    "rare": lambda mean, z, rng: rng.random(len(z)) < expit(mean - 3.5),
}


def simulate(n: int, rng: Rng) -> tuple[Array, Array, Array]:
    """The features, the covariates, and each feature's frequency, which is NaN if it is continuous."""
    z = rng.normal(size=(n, 4))
    z[:, 3] = z[:, 3] > 0
    a, b, c, _ = z.T
    curves = np.array(
        [a, b, z[:, 3] - 0.5, np.sin(2 * a), np.abs(b) - 0.8, np.tanh(a * c), np.cos(2 * c), (b > 1) - 0.16]
    )
    loadings = np.zeros((N_FEATURES, len(curves)), np.float32)
    confounded = np.arange(0, N_FEATURES, 2)
    for first, count in ((0, 3), (3, 5)):
        loadings[confounded, first + rng.integers(count, size=len(confounded))] = rng.uniform(0.3, 0.9, len(confounded))
    features = curves.T.astype(np.float32) @ loadings.T
    frequency = np.where(np.arange(N_FEATURES) % 5, np.exp(rng.uniform(np.log(0.002), np.log(0.5), N_FEATURES)), np.nan)
    chance = expit(features + logit(frequency).astype(np.float32))
    draws = rng.random(features.shape, np.float32)
    noisy = features[:, ::5] + rng.normal(size=(n, N_FEATURES // 5))
    features = np.add(draws < chance**2, draws < 1 - (1 - chance) ** 2, dtype=float)
    features[:, ::5] = noisy
    return features, z, frequency


def response(kind: str, z: Array, rng: Rng) -> Array:
    a, b, c, d = z.T
    mean = 0.6 * a + 0.5 * np.sin(2 * a) + 0.5 * np.abs(b) + 0.3 * np.tanh(a * c) + 0.15 * np.cos(2 * c) + 0.5 * d
    return RESPONSES[kind](mean - mean.mean(), z, rng)


def speed(n: int) -> None:
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    features, z, _ = simulate(n, rng)
    design = sm.add_constant(z)
    for kind, matrix in (("normal", features), ("rare", features), ("normal", sparse.csc_array(features))):
        y = response(kind, z, rng).astype(float)
        pycit.screen(matrix[:, :100], y, given=z, others=False)  # loads the compiled kernels
        start = time.process_time()
        pycit.screen(matrix, y, given=z, others=False, n_jobs=1).to_frame()
        middle = time.process_time()
        for column in features.T:
            _ = sm.OLS(y, np.column_stack([design, column])).fit().pvalues[-1]
        ours, theirs = middle - start, time.process_time() - middle
        print(f"{kind} y, {type(matrix).__name__}: {ours:.2f} s, OLS {theirs:.2f} s, {theirs / ours:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=10)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--responses", nargs="+", choices=RESPONSES, default=list(RESPONSES))
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        with threadpool_limits(1):
            return speed(arguments.rows)
    found: dict[tuple[str, str], list[Array]] = {}
    for seed in range(arguments.seed, arguments.seed + arguments.tables):
        rng = np.random.default_rng(seed)
        features, z, frequency = simulate(arguments.rows, rng)
        kinds = {"all": slice(None), "under 1%": frequency < 0.01, "confounded": slice(None, None, 2)}
        for kind in arguments.responses:
            frame = pycit.screen(features, response(kind, z, rng), given=z, others=False).to_frame()
            for which, chosen in kinds.items():
                found.setdefault((kind, which), []).append(frame["pvalue"].to_numpy()[chosen])
    print(f"{'y':8}{'features':12}{'tested':>9}", *(f"{level:7g}" for level in LEVELS))
    for (kind, which), parts in found.items():
        pvalues = np.concatenate(parts)
        pvalues = pvalues[~np.isnan(pvalues)]
        print(f"{kind:8}{which:12}{len(pvalues):9,}", *(f"{np.mean(pvalues < level) / level:7.2f}" for level in LEVELS))


if __name__ == "__main__":
    main()
