"""How often `check_dag` objects to a true graph, and to one that lacks an edge.

Each graph has seven nodes, one of them latent, and a pair is joined with probability 0.35. A node is the sum of a
random curve of each parent, plus noise that is normal, skewed, or spread by a parent. One in five is then cut in two.

    python benchmarks/check_dag_level.py [--graphs 300] [--rows 500] [--method omnibus] [--power]
"""

import argparse
import warnings

import networkx as nx
import numpy as np
from causal_discovery import CURVES

import pycit
from pycit._base import Array

N_NODES, EDGE_PROBABILITY = 7, 0.35


def simulate(seed: int, n: int) -> tuple[nx.DiGraph, dict[int, Array]]:
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph(np.triu(rng.random((N_NODES, N_NODES)) < EDGE_PROBABILITY, 1))
    data: dict[int, Array] = {}
    for node in graph:
        parents, kind = [data[parent] for parent in graph.predecessors(node)], rng.integers(4)
        values = rng.exponential(size=n) if kind == 0 else rng.normal(size=n)
        if kind == 1 and parents:
            values *= np.exp(np.tanh(parents[0]) / 2)
        for parent in parents:
            effect = CURVES[rng.integers(len(CURVES))](parent)
            values += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * effect / (effect.std() + 1e-3)
        values = 1.0 * (values > np.quantile(values, 0.7)) if rng.random() < 0.2 else values
        data[node] = (values - values.mean()) / values.std()
    latent = int(rng.integers(N_NODES))
    graph.nodes[latent]["latent"] = True
    del data[latent]
    return graph, data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graphs", type=int, default=300)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--method", default="omnibus")
    parser.add_argument("--power", action="store_true", help="leave out one edge between observed nodes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pycit.PycitWarning)
    objections, pvalues = [], []
    for seed in range(arguments.graphs):
        graph, data = simulate(seed, arguments.rows)
        if arguments.power:
            if not (edges := list(graph.subgraph(data).edges)):
                continue
            graph.remove_edge(*edges[seed % len(edges)])
        if found := pycit.check_dag(graph, data, method=arguments.method, rng=seed, n_jobs=1):
            objections.append(bool(found.missing_edges))
            pvalues += [result.pvalue for result in found.results.values()]
    print(f"Objects to {np.mean(objections):.3f} of {len(objections)} graphs that imply something.")
    print(
        f"Of their {len(pvalues):,} p-values:",
        *(f"{np.mean(np.less(pvalues, a)):.4f} under {a};" for a in (0.05, 0.005)),
    )


if __name__ == "__main__":
    main()
