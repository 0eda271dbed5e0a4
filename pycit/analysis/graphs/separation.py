"""The independences that a DAG implies among its observed nodes: one for each minimal separator of a pair."""

from collections.abc import Hashable, Iterator
from itertools import combinations, islice
from typing import TYPE_CHECKING, NamedTuple

from pycit.results.analysis_graph import Dag

if TYPE_CHECKING:
    from networkx import Graph

MAX_INDEPENDENCES = 20_000


class Independence(NamedTuple):
    first: str
    second: str
    given: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.first} _||_ {self.second}" + (f" | {', '.join(self.given)}" if self.given else "")


def implied_independences(dag: Dag, every_separator: bool = True) -> list[Independence]:
    """In the order of the pairs' names, and for one pair, smaller sets first."""
    import networkx as nx

    arrows = nx.DiGraph(dag.edges)
    arrows.add_nodes_from(dag.nodes)
    arrows.add_edges_from((pair, node) for pair in dag.bidirected for node in pair)  # the pair names its hidden cause
    ancestors = {node: {node, *nx.ancestors(arrows, node)} for node in dag.nodes}
    observed, found = set(dag.observed), list[Independence]()
    for first, second in combinations(sorted(observed), 2):
        if arrows.has_edge(first, second) or arrows.has_edge(second, first):
            continue
        # A set within these ancestors d-separates the pair exactly when it cuts them apart in the moral graph.
        relevant = set().union(*(ancestors[node] for node in (first, second, *dag.selected)))
        moral = nx.moral_graph(arrows.subgraph(relevant))
        moral.remove_nodes_from(dag.selected)
        _bypass(moral, set(moral) - observed)
        room = MAX_INDEPENDENCES + 1 - len(found) if every_separator else 1
        sets = [tuple(sorted(nodes)) for nodes in islice(_minimal_separators(moral, first, second), room)]
        found += [Independence(first, second, given) for given in sorted(sets, key=lambda given: (len(given), given))]
        if len(found) > MAX_INDEPENDENCES:
            advice = "Pass separators='one', for one a missing edge" if every_separator else "Check a part of it"
            raise ValueError(f"graph implies over {MAX_INDEPENDENCES:,} independences, which is the limit. {advice}.")
    return found


def _bypass(moral: "Graph", hidden: set[Hashable]) -> None:
    """A path cannot be cut at a hidden node, so its neighbours are as good as joined."""
    for node in hidden:
        moral.add_edges_from(list(combinations(moral[node], 2)))
        moral.remove_node(node)


def _minimal_separators(moral: "Graph", first: str, second: str) -> Iterator[frozenset[str]]:
    """The one nearest to `first` gives the others, as nodes are moved to that side (Kloks and Kratsch 1998)."""
    neighbours = {node: frozenset(around) for node, around in moral.adjacency()}

    def within(blocked: set[str]) -> frozenset[str]:
        """Those of the `blocked` nodes that can be reached from `second`."""
        reached, frontier = {second}, {second}
        while frontier:
            met = set[str]().union(*map(neighbours.__getitem__, frontier)) - reached
            reached |= met
            frontier = met - blocked
        return frozenset(reached & blocked)

    if moral.has_edge(first, second):
        return
    waiting = [within({first, *neighbours[first]})]
    seen = set(waiting)
    yield waiting[0]
    while waiting:
        separator = waiting.pop()
        for node in sorted(separator):
            if second not in neighbours[node] and (other := within({*separator, *neighbours[node]})) not in seen:
                seen.add(other)
                waiting.append(other)
                yield other
