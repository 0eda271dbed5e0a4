"""How often default gcm rejects far into the tail, when 1% of 5,000 rows are exposed and 1% have the event.

python benchmarks/rare_tails.py [--reps 100000] [--confounding 0.3]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from scipy.special import ndtri

import pycit


def pvalue(seed, confounding):
    z, *noise = np.random.default_rng(seed).normal(size=(3, 5000))
    x, y = confounding * z + np.sqrt(1 - confounding**2) * np.array(noise) > ndtri(0.99)
    return pycit.gcm(x, y, z, rng=seed, n_jobs=1).pvalue


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=100_000)
    parser.add_argument("--confounding", type=float, default=0.3, help="each latent variable's correlation with z")
    args = parser.parse_args()
    pvalues = np.array(Parallel(n_jobs=-1)(delayed(pvalue)(seed, args.confounding) for seed in range(args.reps)))
    for level in (0.05, 0.001, 0.0001):
        print(
            f"level {level:g}: {np.count_nonzero(pvalues <= level):,} of {args.reps:,}, {np.mean(pvalues <= level):.5f}"
        )
