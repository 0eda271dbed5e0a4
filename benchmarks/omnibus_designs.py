"""Size and power of omnibus on shapes and nulls that did not tune it.

python benchmarks/omnibus_designs.py nulls|shapes [--rows 500] [--reps 400] [--tests omnibus gcm] [--only ...]

A null is a law that x and y both have, independently, given z.
"""

import argparse
import warnings
import zlib

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit

import pycit

ALPHA = 0.05


def persistent(rng, n, rho):
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal(n + 200))[200:]


def skew_flips(rng, z):
    return z[:, 0] + np.tanh(2 * z[:, 1]) * (rng.exponential(size=len(z)) - 1) + 0.4 * rng.standard_normal(len(z))


def two_modes(rng, z):
    share = expit(2 * z[:, 0])
    return z[:, 1] + np.sqrt(share) * rng.choice([-1, 1], len(z)) + np.sqrt(1 - share) * rng.standard_normal(len(z))


def spread_by_site(rng, z):
    site = np.floor(4 * z[:, 0]).clip(-8, 7)
    return np.sin(site) + np.exp(0.6 * np.cos(5 * site)) * rng.standard_normal(len(z))


NULLS = {
    "steep_spread": lambda rng, z: z[:, 0] + np.exp(z[:, 1]) * rng.standard_normal(len(z)),
    "spread_by_product": lambda rng, z: z[:, 2] + np.exp(0.5 * np.tanh(z[:, 0] * z[:, 1])) * rng.normal(size=len(z)),
    "spread_by_site": spread_by_site,
    "skew_flips": skew_flips,
    "two_modes": two_modes,
    "tails_vary": lambda rng, z: z[:, 0] + rng.standard_t(np.where(z[:, 1] > 0, 2.5, 30)),
    "floor_and_ceiling": lambda rng, z: np.clip(1.5 * z[:, 0] + z[:, 1] + rng.standard_normal(len(z)), -1.5, 2),
    "proportions": lambda rng, z: rng.beta(4 * expit(1.5 * z[:, 0]), 4 * expit(-1.5 * z[:, 0])),
    "overdispersed": lambda rng, z: rng.negative_binomial(2, 2 / (2 + np.exp(1 + z[:, 0] + 0.5 * z[:, 1]))),
    "incomes": lambda rng, z: np.exp(z[:, 0] + 0.5 * z[:, 1] + 0.6 * rng.standard_normal(len(z))),
    "rounded": lambda rng, z: np.round(3 * z[:, 0] + z[:, 1] ** 2 + 0.5 * rng.standard_normal(len(z))),
    "little_noise": lambda rng, z: np.sin(2 * z[:, 0]) + z[:, 1] + 0.05 * rng.standard_normal(len(z)),
    "calm_and_storm": lambda rng, z: z[:, 0] + np.exp(0.7 * persistent(rng, len(z), 0.95)) * rng.normal(size=len(z)),
}


def paired(outcome):
    """x has the noise a, and y has `outcome`; both follow z."""

    def design(rng, z):
        a, b = rng.standard_normal((2, len(z)))
        return np.cos(z[:, 0]) + z[:, 1] + a, np.abs(z[:, 0]) + outcome(a, b, z)

    return design


def category(rng, z, outcome, levels):
    codes = rng.integers(levels, size=len(z))
    return np.char.add("level ", codes.astype(str)), z[:, 0] + outcome(codes, rng.standard_normal(len(z)))


def exclusive_or(rng, z):
    x = rng.random((len(z), 2)) < expit(0.5 * z[:, :2])
    return x, z[:, 0] + 0.5 * (x[:, 0] ^ x[:, 1]) + rng.standard_normal(len(z))


def ring(rng, z):
    angle, (a, b) = rng.uniform(0, 2 * np.pi, len(z)), 0.55 * rng.standard_normal((2, len(z)))
    return z[:, 0] + np.cos(angle) + a, z[:, 0] + np.sin(angle) + b


def binary_bump(rng, z):
    a = rng.standard_normal(len(z))
    return z[:, 0] + a, rng.random(len(z)) < expit(z[:, 0] - 1 + 1.2 * (np.abs(a) < 0.7))


SHAPES = {
    "threshold": paired(lambda a, b, z: 0.9 * (a > 1.5) + b),
    "zigzag": paired(lambda a, b, z: 0.45 * np.sin(3 * a) + b),
    "subgroup": paired(lambda a, b, z: 0.5 * a * (z[:, 2] > 1) + b),
    "slope_by_square": paired(lambda a, b, z: 0.2 * a * (z[:, 2] ** 2 - 1) + b),
    "slope_by_product": paired(lambda a, b, z: 0.3 * a * z[:, 1] * z[:, 2] + b),
    "spread_by_z": paired(lambda a, b, z: np.exp(0.2 * a * z[:, 2]) * b),
    "splits_in_two": paired(lambda a, b, z: np.where(a > 0, 0.85 * np.sign(b) + 0.53 * np.roll(b, 1), b)),
    "ring": ring,
    "binary_bump": binary_bump,
    "spread_by_arm": lambda rng, z: category(rng, z, lambda arm, b: np.where(arm == 2, 1.45, 1) * b, 3),
    "many_levels": lambda rng, z: category(rng, z, lambda level, b: 0.35 * np.cos(2 * level) + b, 20),
    "exclusive_or": exclusive_or,
}


def pvalues(tests, name, n_rows, seed):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    z = rng.standard_normal((n_rows, 3))
    x, y = (NULLS[name](rng, z), NULLS[name](rng, z)) if name in NULLS else SHAPES[name](rng, z)
    with warnings.catch_warnings(action="ignore", category=pycit.PycitWarning):
        return pycit.compare(x, y, z, methods=tests, rng=seed).to_frame()["pvalue"].to_numpy(float)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("family", choices=["nulls", "shapes"])
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--reps", type=int, default=400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--tests", nargs="+", default=["omnibus", "gcm"])
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    pooled, seeds = [], range(args.first, args.first + args.reps)

    def row(label, values, level=ALPHA):
        print(f"| {label:20} |", *(f"{rate:.4f} |" for rate in np.mean(np.array(values) <= level, axis=0)), flush=True)

    print(f"| {'':20} |", *(f"{test} |" for test in args.tests))
    for name in args.only or {"nulls": NULLS, "shapes": SHAPES}[args.family]:
        values = Parallel(n_jobs=-1)(delayed(pvalues)(args.tests, name, args.rows, seed) for seed in seeds)
        pooled += values
        row(name, values)
    for level in (ALPHA, 0.01, 0.001) if args.family == "nulls" else (ALPHA,):
        row(f"all, at {level}", pooled, level)


if __name__ == "__main__":
    main()
