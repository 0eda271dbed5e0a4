"""A causal graph, as an analysis keeps it and draws it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pycit._base import Options
from pycit.results.axes import axes_or_new, label_axes, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pair = tuple[str, str]
Places = dict[str, tuple[float, float]]

_BENDS = (0.0, 0.2, -0.2, 0.1, -0.1, 0.35, -0.35, 0.5, -0.5)
_CLEARANCE = 0.08  # of the drawing's width
_MARGIN = 0.16  # of the nodes' range, on each side
_NAME_WIDTH = 18  # characters a line
_GENERATION_WIDTH = 1.6  # inches
_LEAST_ASPECT = 0.5  # height over width, which leaves room for the longest arcs
_ARROW: Options = {"arrowstyle": "-|>", "color": "0.35"}
_HIDDEN_CAUSE: Options = {"arrowstyle": "<|-|>", "color": "0.6"}
_MISSING: Options = {"arrowstyle": "-", "color": "C3", "linestyle": "--", "linewidth": 1.8}


@dataclass(frozen=True)
class Dag:
    """Causes come before their effects in `nodes`. A `bidirected` pair has a hidden common cause.

    The rows were chosen on the `selected` nodes, so every independence is conditional on those.
    """

    nodes: tuple[str, ...]
    edges: tuple[Pair, ...]
    bidirected: tuple[Pair, ...] = ()
    latent: tuple[str, ...] = ()
    selected: tuple[str, ...] = ()
    positions: tuple[tuple[str, float, float], ...] = ()

    @property
    def observed(self) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if node not in self.latent and node not in self.selected)


def plot_graph(dag: Dag, missing: Iterable[Pair], alpha: float, ax: "Axes | None") -> "Axes":
    """The graph, with a dashed line between each pair that it separates but the data show to be dependent."""
    from matplotlib.patches import FancyArrowPatch

    places, missing = _layout(dag), list(missing)
    n_generations = 0 if dag.positions else len({across for across, _ in places.values()})
    width = min(max(6.8, _GENERATION_WIDTH * n_generations), 20)
    ax = axes_or_new(ax, min(max(3.2 + 0.14 * len(dag.nodes), _LEAST_ASPECT * width), 12), width)
    boxes = {}
    for node, place in places.items():
        hidden = node not in dag.observed
        box = {
            "boxstyle": "round,pad=0.35",
            "fc": "white" if hidden else "0.93",
            "ec": "0.5",
            "ls": ":" if hidden else "-",
        }
        name = wrapped(node.replace("_", "_ "), _NAME_WIDTH, 3).replace("_ ", "_")
        text = ax.text(*place, name, ha="center", va="center", size="small", parse_math=False, bbox=box)
        text.set_zorder(1)  # drawn first, so that the edges can end at its box
        boxes[node] = text.get_bbox_patch()
    ax.plot(*zip(*places.values(), strict=True), linestyle="none")
    # As drawn: about the middle of the nodes, in units of their width.
    low, high = np.min(list(places.values()), axis=0), np.max(list(places.values()), axis=0)
    height = ax.bbox.height / ax.bbox.width
    scale = [1, height] / np.where(high > low, high - low, 1)
    points = {node: complex(*((place - (low + high) / 2) * scale)) for node, place in places.items()}
    for pairs, style in ((dag.edges, _ARROW), (dag.bidirected, _HIDDEN_CAUSE), (missing, _MISSING)):
        for tail, head in pairs:
            bend = _clearest_bend(points, tail, head, _BENDS[style is not _ARROW :], (0.5 + _MARGIN / 2) * height)
            ends: Options = {
                "patchA": boxes[tail],
                "patchB": boxes[head],
                "mutation_scale": 12,
                "clip_on": False,
                "zorder": 2,
            }
            ax.add_artist(
                FancyArrowPatch(places[tail], places[head], connectionstyle=f"arc3,rad={bend}", **ends, **style)
            )
    ax.margins(_MARGIN, _MARGIN)
    ax.set(xticks=[], yticks=[], frame_on=False)
    count = f"{len(missing) or 'no'} edge{'s' * (len(missing) > 1)}"
    hint = "Dashed: dependent, although the graph says that they are not" if missing else ""
    label_axes(ax, f"The data suggest {count} that the graph lacks, at level {alpha:g}", hint)
    return ax


def _layout(dag: Dag) -> Places:
    """The graph's own positions; or generations from left to right, each node near its parents."""
    if len(dag.positions) == len(dag.nodes):
        return {node: (across, up) for node, across, up in dag.positions}
    parents = {node: [tail for tail, head in dag.edges if head == node] for node in dag.nodes}
    depths: dict[str, int] = {}
    for node in dag.nodes:
        depths[node] = max((depths[parent] + 1 for parent in parents[node]), default=0)
    for node in dag.nodes:
        if not parents[node]:
            depths[node] = min((depths[head] - 1 for tail, head in dag.edges if tail == node), default=0)
    places: Places = {}
    for depth in range(max(depths.values()) + 1):
        nodes = [node for node in dag.nodes if depths[node] == depth]
        nodes.sort(key=lambda node: sum(places[parent][1] for parent in parents[node]) / max(len(parents[node]), 1))
        places |= {node: (depth, rank - (len(nodes) - 1) / 2 + 0.3 * (depth % 2)) for rank, node in enumerate(nodes)}
    return places


def _clearest_bend(points: dict[str, complex], tail: str, head: str, bends: tuple[float, ...], top: float) -> float:
    """Of the arcs within `top` of the middle, the first that keeps clear of the other nodes, or else the clearest."""
    start, end, along = points[tail], points[head], np.linspace(0, 1, 30)[:, None]
    others = np.array([point for node, point in points.items() if node not in (tail, head)])

    def clearance(bend: float) -> tuple[float, float]:
        arc = start + (end - start) * (along - 2j * bend * along * (1 - along))
        return min(0.0, top - np.abs(arc.imag).max()), np.abs(arc - others).min(initial=_CLEARANCE)

    return max(bends, key=clearance)
