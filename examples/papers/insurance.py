"""Figure 5: car insurance premiums, on ProPublica's data (Angwin, Larson, Kirchner and Mattu, 2017)."""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import pycit
from papers.runner import run

ALPHA = 0.1
STATES = {"California": "ca", "Illinois": "il", "Missouri": "mo", "Texas": "tx"}
RESAMPLED = {"x_model": "linear", "loss": "absolute", "statistic": "loss", "n_resamples": 100}
OPTIONS = {
    "rbpt": {"x_model": "linear"},
    "rbpt2": {"h_learner": "boosting"},
    "stfr": {"noise_scale": 0},
    "gcm": {"x_model": "linear"},
    "crt": RESAMPLED,
    "cpt": RESAMPLED,
}
CLUSTERABLE = ["rbpt", "rbpt2", "stfr", "gcm"]


def path(folder: Path, state: str) -> Path:
    return folder / f"{STATES[state]}-per-zip.csv"


def pvalues(args: argparse.Namespace) -> pd.DataFrame:
    """One row for each analysis, state, seed and test (and insurer, under the paper's null)."""
    tasks = [(args.insurance.resolve(), state, seed) for seed in range(args.seeds) for state in STATES]
    by_insurer = run(_null_by_insurer, tasks, args, "Figure 5, each insurer")
    pooled = run(_pooled, tasks, args, "Figure 5, pooled")
    one_split = [_on_authors_split(args.insurance, state) for state in STATES]
    return pd.concat([by_insurer, pooled, *one_split], ignore_index=True)


def _on_authors_split(folder: Path, state: str) -> pd.DataFrame:
    x, y, z = _read(folder, state)[["minority", "combined_premium", "state_risk"]].to_numpy(float).T
    rows = np.arange(len(x))
    held_out = np.isin(rows, train_test_split(rows, test_size=0.3, random_state=42)[1])
    found = [_pvalue(test, x, y, z, 0, test_size=held_out) for test in OPTIONS]
    return pd.DataFrame({"analysis": "authors' split", "state": state, "test": list(OPTIONS), "pvalue": found})


def _null_by_insurer(folder: Path, state: str, seed: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(seed), []
    for _, insurer in _read(folder, state).groupby("companies_name"):
        z = _to_twenty_values(insurer.state_risk.to_numpy())
        y = _shuffled_within(insurer.combined_premium.to_numpy(), z, rng)
        split = int(rng.integers(2**32))
        rows += [(test, _pvalue(test, insurer.minority.to_numpy(), y, z, split)) for test in OPTIONS]
    return pd.DataFrame(rows, columns=["test", "pvalue"]).assign(analysis="null", state=state, seed=seed)


def _pooled(folder: Path, state: str, seed: int) -> pd.DataFrame:
    data = _read(folder, state)
    x, y, z, zipcode = data[["minority", "combined_premium", "state_risk", "zipcode"]].to_numpy(float).T
    rows = [("rows", test, _pvalue(test, x, y, z, seed)) for test in OPTIONS]
    rows += [("clustered", test, _pvalue(test, x, y, z, seed, cluster=zipcode)) for test in CLUSTERABLE]

    # A null that keeps the clusters: ZIP codes of like risk exchange their minority labels.
    _, first_row, code = np.unique(zipcode, return_index=True, return_inverse=True)
    risk = _to_twenty_values(z[first_row])
    x, z = _shuffled_within(x[first_row], risk, np.random.default_rng(seed))[code], risk[code]
    for name, cluster in {"null, rows": None, "null, clustered": zipcode}.items():
        rows += [(name, test, _pvalue(test, x, y, z, seed, cluster=cluster)) for test in CLUSTERABLE]
    return pd.DataFrame(rows, columns=["analysis", "test", "pvalue"]).assign(state=state, seed=seed)


def _pvalue(test: str, x: np.ndarray, y: np.ndarray, z: np.ndarray, seed: int, **options: object) -> float:
    # The paper takes the rows as independent. Left to itself, pycit would find the ZIP codes and allow for them.
    options = {"learner": "linear", "test_size": 0.3, "time": False} | OPTIONS[test] | options
    return getattr(pycit, test)(x, y, z, rng=seed, n_jobs=1, **options).pvalue


@cache
def _read(folder: Path, state: str) -> pd.DataFrame:
    columns = ["zipcode", "companies_name", "minority", "combined_premium", "state_risk"]
    return pd.read_csv(path(folder, state), usecols=columns).dropna().astype({"minority": bool})


def _to_twenty_values(z: np.ndarray) -> np.ndarray:
    interior = np.linspace(z.min(), z.max(), 22)[1:-1]
    return interior[np.abs(z[:, None] - interior).argmin(axis=1)]


def _shuffled_within(values: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = np.empty_like(values)
    shuffled[np.argsort(strata, kind="stable")] = values[np.lexsort([rng.random(len(values)), strata])]
    return shuffled
