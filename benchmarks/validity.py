"""Size and power of the default tests on the hard designs.

python benchmarks/validity.py gcm rbpt cpt [--rows 500] [--reps 400] [--designs twisted kinks]
"""

import argparse
import warnings
import zlib

import numpy as np
from designs import LAWS, SURFACES
from joblib import Parallel, delayed

import pycit

ALPHA = 0.05
DESIGNS = {design.__name__: design for design in SURFACES + LAWS}


def pvalues(tests, design, n_rows, effect, seed):
    x, y, z = design(np.random.default_rng([seed, zlib.crc32(design.__name__.encode())]), n_rows, effect)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pycit.PycitWarning)
        table = pycit.compare(x, y, z, methods=tests, rng=seed).to_frame()
    return table["pvalue"].to_numpy(float)


def rejection_rates(tests, design, n_rows, effect, reps):
    """NaN where a test refuses the design."""
    jobs = (delayed(pvalues)(tests, design, n_rows, effect, seed) for seed in range(reps))
    values = np.array(Parallel(n_jobs=-1)(jobs))
    answered = np.isfinite(values).sum(axis=0)
    return (values <= ALPHA).sum(axis=0) / np.where(answered > 0, answered, np.nan)


def main(designs=DESIGNS):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=list(pycit.methods.TESTS))
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--reps", type=int, default=400)
    parser.add_argument("--effects", type=float, nargs="+", default=[0.0, 0.3])
    parser.add_argument("--designs", nargs="+", choices=designs, default=list(designs))
    args = parser.parse_args()
    for effect in args.effects:
        print(f"\n| {f'effect {effect}':16} | " + " | ".join(f"{test:5}" for test in args.tests) + " |")
        rates = []
        for name in args.designs:
            reps = args.reps // 4 if effect else args.reps
            rates.append(rejection_rates(args.tests, designs[name], args.rows, effect, reps))
            print(f"| {name:16} | " + " | ".join(f"{rate:.3f}" for rate in rates[-1]) + " |", flush=True)
        print(f"| {'mean':16} | " + " | ".join(f"{rate:.3f}" for rate in np.nanmean(rates, axis=0)) + " |")


if __name__ == "__main__":
    main()
