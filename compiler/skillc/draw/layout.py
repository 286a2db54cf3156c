"""Positions nodes and routes edges with Graphviz, which receives sizes but no user's text."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stderr
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from skillrt.base.errors import SkillError

POINTS_PER_INCH = 72
MARGIN = 24
ISOLATED_PER_ROW = 4
# The budget for Graphviz's network simplex. Each iteration's time is linear in the chart's size.
SIMPLEX_ITERATIONS = 4000


class MissingGraphvizError(SkillError):
    """The `draw` extra is not installed."""


class Node(NamedTuple):
    """`cluster` names the node whose frame contains this one. An `is_cluster` node has a frame."""

    width: float
    height: float
    cluster: str = ""
    is_cluster: bool = False


class Edge(NamedTuple):
    """An edge of an acyclic graph, with `upper` placed above `lower`.

    `tip` is the end that has an arrowhead, and `clipped_at` the end at whose frame the edge stops.
    """

    upper: str
    lower: str
    tip: str | None = None
    weight: int = 1
    clipped_at: str | None = None


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Curve(NamedTuple):
    """The SVG path data of an edge and of its arrowhead."""

    line: str
    tip: str


class Layout(NamedTuple):
    width: int
    height: int
    nodes: dict[str, Rectangle]
    frames: dict[str, Rectangle]
    curves: list[Curve]


def compute_layout(nodes: Mapping[str, Node], edges: Sequence[Edge]) -> Layout:
    """Lay out `nodes`, whose keys must be DOT identifiers. `curves` has the order of `edges`."""
    drawing = _run_graphviz("\n".join(_iter_dot_lines(nodes, edges)))
    left, _, right, top = map(float, drawing["bb"].split(","))

    def get_points(element: Any, *keys: str) -> list[tuple[float, float]]:
        shapes = (shape for key in keys for shape in element.get(key, ()) if "points" in shape)
        return [
            (x - left + MARGIN, top - y + MARGIN) for shape in shapes for x, y in shape["points"]
        ]

    def format_points(element: Any, *keys: str) -> list[str]:
        return [f"{x:.1f},{y:.1f}" for x, y in get_points(element, *keys)]

    size = round(right - left + 2 * MARGIN), round(top + 2 * MARGIN)
    layout = Layout(*size, {}, {}, [Curve("", "")] * len(edges))
    for element in drawing["objects"]:
        xs, ys = zip(*get_points(element, "_draw_"), strict=True)
        bounds = Rectangle(*map(round, (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))))
        rectangles = layout.nodes if element["name"] in nodes else layout.frames
        rectangles[element["name"].removeprefix("cluster_")] = bounds
    for element in drawing["edges"]:
        if line := format_points(element, "_draw_"):
            tip = " ".join(format_points(element, "_hdraw_", "_tdraw_"))
            curve = Curve(f"M{line[0]}C{' '.join(line[1:])}", tip and f"M{tip}Z")
            layout.curves[int(element["id"])] = curve
    return layout


def _run_graphviz(dot: str) -> Any:
    try:
        from pygraphviz import AGraph
    except ImportError:
        raise MissingGraphvizError(
            "drawing needs Graphviz, which comes with skillc's draw extra",
            "install skillc again with `[draw]` after its path, or use `skillc inspect --mermaid`",
        ) from None
    # Only drawing operations keep more than five digits. pygraphviz warns of any large graph.
    with redirect_stderr(io.StringIO()):
        return json.loads(AGraph(string=dot).draw(format="json", prog="dot"))


def _iter_dot_lines(nodes: Mapping[str, Node], edges: Sequence[Edge]) -> Iterator[str]:
    members: dict[str, list[str]] = {}
    for name, node in nodes.items():
        members.setdefault(node.cluster, []).append(name)

    def iter_cluster_lines(cluster_name: str) -> Iterator[str]:
        for name in members[cluster_name]:
            width, height = (side / POINTS_PER_INCH for side in nodes[name][:2])
            declaration = f"{name} [width={width:.3f} height={height:.3f}]"
            if nodes[name].is_cluster:
                yield from (
                    f"subgraph cluster_{name} {{ margin=14",
                    declaration,
                    *iter_cluster_lines(name),
                    "}",
                )
            else:
                yield declaration

    yield "digraph { compound=true newrank=true ranksep=0.3 nodesep=0.28"
    yield f"nslimit={SIMPLEX_ITERATIONS / len(nodes):.3f}"
    yield 'node [shape=box fixedsize=true label=""] edge [arrowsize=0.7]'
    yield from iter_cluster_lines("")
    for index, (upper, lower, tip, weight, clipped_at) in enumerate(edges):
        direction = "forward" if tip == lower else "back" if tip else "none"
        stops = {lower: f"lhead=cluster_{lower} minlen=2", upper: f"ltail=cluster_{upper}"}
        stop = stops[clipped_at] if clipped_at else ""
        yield f"{upper} -> {lower} [id={index} dir={direction} weight={weight} {stop}]"
    for upper, lower in _iter_invisible_edges(nodes, edges, members):
        yield f"{upper} -> {lower} [style=invis]"
    yield "}"


def _iter_invisible_edges(
    nodes: Mapping[str, Node], edges: Sequence[Edge], members: Mapping[str, list[str]]
) -> Iterator[tuple[str, str]]:
    """Yield edges that keep a cluster's members below its title, and isolated nodes at
    the bottom.
    """
    predecessors: dict[str, list[str]] = {}
    for edge in edges:
        predecessors.setdefault(edge.lower, []).append(edge.upper)
    connected = {end for edge in edges for end in edge[:2]}
    for cluster_name, names in members.items():
        isolated = [name for name in names if name not in connected and not nodes[name].is_cluster]
        first = cluster_name or (_find_lowest_parent(predecessors) if isolated else "")
        yield from zip([first] * ISOLATED_PER_ROW + isolated, isolated, strict=False)
        for name in names if cluster_name else ():
            containers = {
                container
                for upper in predecessors.get(name, ())
                for container in (upper, nodes[upper].cluster)
            }
            if cluster_name not in containers and (name in connected or nodes[name].is_cluster):
                yield cluster_name, name


def _find_lowest_parent(predecessors: Mapping[str, list[str]]) -> str:
    """Return the deepest node that has a successor."""
    depth: dict[str, int] = {}
    for name in TopologicalSorter(predecessors).static_order():
        depth[name] = 1 + max((depth[upper] for upper in predecessors.get(name, ())), default=0)
    return max(
        (upper for uppers in predecessors.values() for upper in uppers), key=depth.__getitem__
    )
