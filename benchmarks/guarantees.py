"""Three checks of the defaults beyond the simulated designs.

python benchmarks/guarantees.py coverage
python benchmarks/guarantees.py insurance FOLDER    # the RBPT paper's null, on ProPublica's *-per-zip.csv files
python benchmarks/guarantees.py clusters FOLDER
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from designs import SURFACES
from joblib import Parallel, delayed

import pycit

FORMULA = "combined_premium ~ minority | state_risk"
TESTS = ["rbpt", "gcm", "cpt"]


def in_parallel(function, cases):
    def quietly(*case):
        with warnings.catch_warnings(action="ignore", category=pycit.PycitWarning):
            return function(*case)

    return np.array(Parallel(n_jobs=-1)(delayed(quietly)(*case) for case in cases), dtype=float)


def covers(design, slope, seed):
    x, y, z = design(np.random.default_rng(seed), 500, 0.0)
    low, high = pycit.gcm(x, y + slope * x, z).conf_int()
    return low <= slope <= high


def smooth(rng, n, effect):
    z = rng.standard_normal((n, 5))
    x = z[:, 0] ** 2 + z[:, 1] + rng.standard_normal(n)
    return x, np.sin(2 * z[:, 0]) + z[:, 1] * z[:, 2] + rng.standard_normal(n), z


def treatment(rng, n, effect):
    z = rng.standard_normal((n, 3))
    x = 1.0 * (np.abs(z[:, 0]) + z[:, 1] + rng.logistic(size=n) > 1)
    return x, np.abs(z[:, 0]) + z[:, 1] + (0.5 + np.abs(z[:, 2])) * rng.standard_normal(n), z


def coverage(args):
    for slope in (0.2, 1, 5):
        for design in (smooth, treatment):
            rate = in_parallel(covers, ((design, slope, seed) for seed in range(args.reps))).mean()
            print(f"slope {slope}, {design.__name__}: {rate:.3f}", flush=True)
        cases = ((SURFACES[seed % len(SURFACES)], slope, seed) for seed in range(args.reps))
        print(f"slope {slope}, the hard surfaces in turn: {in_parallel(covers, cases).mean():.3f}", flush=True)


def read_state(folder, state):
    return pd.read_csv(Path(folder) / f"{state}-per-zip.csv").dropna(
        subset=["combined_premium", "minority", "state_risk"]
    )


def null_pvalues(insurer, seed):
    """z moved to the nearest of 20 values, and y shuffled within each."""
    risk = insurer["state_risk"].to_numpy()
    grid = np.linspace(risk.min(), risk.max(), 22)[1:-1]
    data = insurer.assign(state_risk=grid[np.abs(risk[:, None] - grid).argmin(axis=1)])
    shuffle = np.random.default_rng(seed).permutation
    data["combined_premium"] = data.groupby("state_risk")["combined_premium"].transform(shuffle)
    return pycit.compare(FORMULA, data=data, methods=TESTS, rng=seed).to_frame()["pvalue"]


def insurance(args):
    for state in ("ca", "il", "mo", "tx"):
        insurers = [rows for _, rows in read_state(args.folder, state).groupby("companies_name")]
        values = in_parallel(null_pvalues, ((insurers[seed % len(insurers)], seed) for seed in range(args.reps)))
        rates = (values <= 0.1).sum(axis=0) / np.isfinite(values).sum(axis=0)
        print(state, *(f"{test} {rate:.3f}" for test, rate in zip(TESTS, rates, strict=True)), flush=True)


def placebo_pvalue(data, seed):
    """Labels drawn for each ZIP code, with the share of minority codes at its level of risk."""
    codes = data.drop_duplicates("zipcode").set_index("zipcode")
    risk = codes["state_risk"].rank(pct=True)
    chance = np.polyval(np.polyfit(risk, codes["minority"].astype(float), 4), risk).clip(0.02, 0.98)
    labels = pd.Series(np.random.default_rng(seed).random(len(codes)) < chance, codes.index)
    return pycit.gcm(
        FORMULA, data=data.assign(minority=data["zipcode"].map(labels)), cluster="zipcode", rng=seed
    ).pvalue


def clusters(args):
    data = read_state(args.folder, "il")[["combined_premium", "minority", "state_risk", "zipcode"]]
    print(pycit.gcm(FORMULA, data=data, cluster="zipcode", rng=0).summary())
    rate = (in_parallel(placebo_pvalue, ((data, seed) for seed in range(args.reps))) <= 0.05).mean()
    print(f"placebo labels rejected at 0.05: {rate:.3f}")


def main():
    checks = {check.__name__: check for check in (coverage, insurance, clusters)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--reps", type=int, default=1000)
    args = parser.parse_args()
    checks[args.check](args)


if __name__ == "__main__":
    main()
