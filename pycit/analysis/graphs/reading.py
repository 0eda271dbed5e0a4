"""From dagitty's text, a list of edges or a networkx graph to one checked DAG."""

from collections.abc import Hashable, Iterable, Mapping
from math import isfinite

from pycit._base import Data, Option
from pycit._data.containers import is_a
from pycit.analysis.graphs.dagitty import parse
from pycit.results.analysis_graph import Dag

Attributes = Mapping[Hashable, Mapping[str, Option]]
Edges = list[tuple[Hashable, Hashable]]


def as_dag(graph: Data, latent: Iterable[Hashable] = ()) -> Dag:
    """Nodes are known by their names as text, and sorted, so that nothing depends on how the graph was written."""
    import networkx as nx

    attributes, directed, bidirected = _parts(graph)
    nodes = {str(node): own for node, own in attributes.items()}
    if not nodes:
        raise ValueError("graph has no nodes.")
    hidden = {*map(str, latent), *map(str, getattr(graph, "latents", ()))}  # pgmpy's graphs list theirs
    if unknown := sorted(hidden - set(nodes)):
        raise ValueError(f"latent: the graph has no node {unknown[0]!r}.")
    edges = sorted({(str(tail), str(head)) for tail, head in directed})
    arrows = nx.DiGraph(edges)
    if not nx.is_directed_acyclic_graph(arrows):
        cycle = [tail for tail, _ in nx.find_cycle(arrows)]
        raise ValueError(f"graph has the cycle {' -> '.join([*cycle, cycle[0]])}, and a DAG has none.")
    arrows.add_nodes_from(nodes)
    places = {name: _position(own.get("pos")) for name, own in nodes.items()}
    return Dag(
        nodes=tuple(nx.lexicographical_topological_sort(arrows)),
        edges=tuple(edges),
        bidirected=tuple(sorted({(min(pair), max(pair)) for pair in bidirected if pair[0] != pair[1]})),
        latent=tuple(sorted(hidden.union(_marked(nodes, "latent", "unobserved", "l", "u")))),
        selected=tuple(sorted(_marked(nodes, "selected"))),
        positions=tuple((name, *place) for name, place in places.items() if place),
    )


def _parts(graph: Data) -> tuple[Attributes, Edges, list[tuple[str, str]]]:
    if is_a(graph, "networkx", "Graph"):
        if not graph.is_directed():
            raise TypeError("graph is undirected; give a networkx.DiGraph.")
        return dict(graph.nodes(data=True)), list(graph.edges()), []
    if not isinstance(graph, Iterable) or isinstance(graph, bytes) or is_a(graph, "pandas", "DataFrame"):
        raise TypeError(
            f"graph must be dagitty's text, a list of edges or a networkx.DiGraph, not {type(graph).__name__}."
        )
    if isinstance(graph, str):
        parsed = parse(graph)
        return dict(parsed.nodes.items()), list(parsed.directed), parsed.bidirected
    edges = list(map(_edge, graph))
    return {node: {} for edge in edges for node in edge}, edges, []


def _edge(entry: Data) -> tuple[Hashable, Hashable]:
    ends = list(entry) if isinstance(entry, Iterable) and not isinstance(entry, str | set | frozenset) else []
    if len(ends) != 2 or not all(isinstance(end, Hashable) for end in ends):
        raise TypeError(f"graph: each edge must be a pair (cause, effect); got {entry!r}.")
    return ends[0], ends[1]


def _marked(nodes: Mapping[str, Mapping[str, Option]], *keys: str) -> list[str]:
    return [name for name, own in nodes.items() if any(str(own.get(key)).lower() in ("true", "1") for key in keys)]


def _position(value: Option) -> tuple[float, float] | None:
    """Dagitty's "x,y" has y pointing down. What cannot be read is left to the layout."""
    try:
        across, up = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None
    return (across, -up if isinstance(value, str) else up) if isfinite(across + up) else None
