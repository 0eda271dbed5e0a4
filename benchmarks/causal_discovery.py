"""The skeleton that causal-learn's PC recovers with pycit's omnibus, GCM and PCM, KCI, RCIT and Fisher's z.

Each graph has 10 variables and 1,000 rows; a pair is joined with probability 2/9, for 10 edges on average.
A variable is the sum of a random curve of each parent, plus normal noise. PC runs at level 0.05 on one
thread, and the time is the CPU time of its tests. Each p-value is saved at once, so a run can resume.

    python benchmarks/causal_discovery.py [--graphs 20] [--no-squares] [--tests omnibus rcit] [--cache FILE]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT, CIT_Base, register_ci_test
from threadpoolctl import threadpool_limits

import pycit
from pycit._base import Array
from pycit.adapters import causal_learn

N_VARIABLES, N_ROWS, EDGE_PROBABILITY, LEVEL = 10, 1000, 2 / 9, 0.05
TESTS = ["omnibus", "gcm", "pcm", "kci", "rcit", "fisherz"]
CURVES = [
    lambda v: np.tanh(2 * v),
    lambda v: np.maximum(v, 0),
    lambda v: np.sin(1.5 * v),
    lambda v: v + 0.5 * v**2,
    lambda v: v**2,
]


def simulate(seed: int, squares: bool = True) -> tuple[Array, Array]:
    """Return standardised data and its skeleton, with the variables in a random order."""
    rng = np.random.default_rng(seed)
    edges = np.triu(rng.random((N_VARIABLES, N_VARIABLES)) < EDGE_PROBABILITY, 1)
    data = rng.standard_normal((N_ROWS, N_VARIABLES))
    for child, values in enumerate(data.T):
        for parent in np.flatnonzero(edges[:, child]):
            effect = CURVES[rng.integers(len(CURVES) - (not squares))](data[:, parent])
            values += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * effect / effect.std()
        values[:] = (values - values.mean()) / values.std()
    order = rng.permutation(N_VARIABLES)
    return data[:, order], (edges | edges.T)[np.ix_(order, order)]


class Recorded(CIT_Base):
    """Another test, with each p-value and its time read from `saved` or added to `file`."""

    def __init__(self, data: Array, inner: str, label: str, saved: Any, file: Any, seconds: Any) -> None:
        super().__init__(data)
        self.check_cache_method_consistent("recorded", label)
        self.inner, self.label, self.saved, self.file, self.seconds = CIT(data, inner), label, saved, file, seconds

    def __deepcopy__(self, memo: Any) -> "Recorded":
        """PC copies its graph with the test in it, and the copy must keep the same books."""
        return self

    def __call__(self, X: int, Y: int, condition_set: Any = None) -> float:
        key = f"{self.label} {self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)[3]}"
        if key not in self.saved:
            start = time.process_time()
            self.saved[key] = float(self.inner(X, Y, condition_set)), time.process_time() - start
            if self.file:
                with self.file.open("a") as lines:
                    print(json.dumps([key, self.saved[key]]), file=lines)
        pvalue, self.seconds[key] = self.saved[key]
        return pvalue


def score(test: str, seed: int, squares: bool, saved: dict[str, Any], file: Any) -> tuple[float, float, float, float]:
    """Return the skeleton's precision, recall and F1, and the seconds."""
    data, truth = simulate(seed, squares)
    seconds: dict[str, float] = {}
    how = {"inner": test, "saved": saved, "file": file}
    if test in pycit.methods.TESTS:
        how = {"inner": causal_learn(test, rng=0), "saved": {}, "file": None}  # quick, so always measured afresh
    label = f"{test} {seed}" + ("" if squares else " without squares")
    graph = pc(data, LEVEL, "recorded", show_progress=False, label=label, seconds=seconds, **how)
    found = graph.G.graph != 0
    hits = (found & truth).sum()
    return hits / found.sum(), hits / truth.sum(), 2 * hits / (found.sum() + truth.sum()), sum(seconds.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", type=int, default=20)
    parser.add_argument("--no-squares", action="store_true", help="leave out the curve that has no covariance")
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=TESTS)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "pycit_causal_discovery.jsonl"))
    arguments = parser.parse_args()
    register_ci_test("recorded", Recorded)
    pycit.omnibus(*simulate(0)[0].T[:3], rng=0)  # loads the compiled kernels
    scores: dict[str, list[Any]] = {test: [] for test in arguments.tests}
    line = "{:8} {:8} precision {:.3f}  recall {:.3f}  F1 {:.3f}  {:8.2f} s".format
    file = arguments.cache
    saved = dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}
    with threadpool_limits(1):
        for seed in range(arguments.graphs):
            for test, rows in scores.items():
                rows.append(score(test, seed, not arguments.no_squares, saved, file))
                print(line(f"graph {seed}", test, *rows[-1]), flush=True)
    for test, rows in scores.items():
        print(line("mean", test, *np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
