"""The lagged links that tigramite's PCMCI recovers with pycit's omnibus, CMIknn and partial correlation.

Each data set is five series of 1,000 steps. Each follows its own past, and five links between them, at lag 1 or 2, go
through a random curve. PCMCI looks at lags 1 and 2, at level 0.05, on one thread. CMIknn takes hours with its default
500 shuffles a test. "curtailed" is CMIknn stopped as soon as its decision is clear, with its time scaled up to 500.

    python benchmarks/time_series_discovery.py [--data-sets 10] [--tests omnibus curtailed cmiknn parcorr]
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import pycit
from pycit._base import Array

N_SERIES, N_STEPS, N_LINKS, MAX_LAG, LEVEL, SHUFFLES = 5, 1000, 5, 2, 0.05, 500
CURVES = [
    lambda v: np.tanh(2 * v),
    lambda v: np.sin(1.5 * v),
    lambda v: 2 * np.exp(-(v**2)),
    lambda v: np.minimum(np.abs(v), 3),
    lambda v: v * (1 - 4 * np.exp(-(v**2) / 2)) / 3,
]


def simulate(seed: int) -> tuple[Array, Array]:
    """Return the series, and the links as a mask of cause x effect x lag."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation([(i, j) for i in range(N_SERIES) for j in range(N_SERIES) if i != j])[:N_LINKS]
    links = [(i, j, rng.integers(1, MAX_LAG + 1), rng.choice(CURVES), rng.uniform(0.4, 0.8)) for i, j in pairs]
    memory, series = rng.uniform(0.2, 0.7, N_SERIES), rng.normal(size=(N_STEPS + 100, N_SERIES))
    for t in range(MAX_LAG, len(series)):
        series[t] += memory * series[t - 1]
        for i, j, lag, curve, size in links:
            series[t, j] += size * curve(series[t - lag, i])
    truth = np.zeros((N_SERIES, N_SERIES, MAX_LAG + 1), bool)
    truth[range(N_SERIES), range(N_SERIES), 1] = True
    for i, j, lag, *_ in links:
        truth[i, j, lag] = True
    return series[100:], truth


class Curtailed(CMIknn):
    """Significant if none of 19 shuffles reaches the statistic, or if the first five are ten deviations short."""

    n_tests = n_shuffles = 0

    def get_shuffle_significance(self, array: Array, xyz: Array, value: float, **_: object) -> float:
        null: list[float] = []
        while len(null) < 1 / LEVEL - 1 and max(null, default=-np.inf) < value:
            null += list(super().get_shuffle_significance(array, xyz, value, return_null_dist=True)[1])
            if len(null) >= 5 and value > np.mean(null) + 10 * np.std(null, ddof=1):
                break
        self.n_tests, self.n_shuffles = self.n_tests + 1, self.n_shuffles + len(null)
        return LEVEL if max(null) < value else 1.0


def score(test: str, seed: int) -> tuple[float, ...]:
    """Return precision, recall, F1, the share of absent links that were found, and the seconds."""
    series, truth = simulate(seed)
    # tigramite 5.2's own choice of a block length fails with NumPy 2.4.
    shuffled = {"significance": "shuffle_test", "sig_blocklength": 20, "workers": 1}
    peers = {"cmiknn": CMIknn(**shuffled), "curtailed": Curtailed(sig_samples=1, **shuffled), "parcorr": ParCorr()}
    search = PCMCI(DataFrame(series), peers.get(test) or pycit.adapters.tigramite(test, rng=0))
    start = time.process_time()
    found = search.run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=LEVEL)
    seconds = time.process_time() - start
    if isinstance(used := search.cond_ind_test, Curtailed):
        seconds *= used.n_tests * (SHUFFLES + 1) / (used.n_tests + used.n_shuffles)
    found, truth = found["p_matrix"][:, :, 1:] <= LEVEL, truth[:, :, 1:]
    hits = (found & truth).sum()
    return hits / found.sum(), hits / truth.sum(), 2 * hits / (found.sum() + truth.sum()), found[~truth].mean(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-sets", type=int, default=10)
    parser.add_argument("--tests", nargs="+", default=["omnibus", "curtailed", "parcorr"])
    arguments = parser.parse_args()
    pycit.omnibus(*simulate(0)[0].T[:3], time=np.arange(N_STEPS))  # loads the compiled kernels
    line = "{:8} {:8} precision {:.3f}  recall {:.3f}  F1 {:.3f}  false {:.3f}  {:8.2f} s".format
    scores: dict[str, list[tuple[float, ...]]] = {test: [] for test in arguments.tests}
    with threadpool_limits(1):
        for seed in range(arguments.data_sets):
            for test, rows in scores.items():
                rows.append(score(test, seed))
                print(line(f"set {seed}", test, *rows[-1]), flush=True)
    for test, rows in scores.items():
        print(line("mean", test, *np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
