"""Algorithms on directed graphs."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence


def compute_distances[Vertex](
    goals: Iterable[Vertex], arcs: Iterable[tuple[Vertex, Vertex]]
) -> dict[Vertex, int]:
    """Return the least number of `arcs` to one of `goals`, for each vertex that has a path."""
    predecessors: dict[Vertex, list[Vertex]] = {}
    for origin, target in arcs:
        predecessors.setdefault(target, []).append(origin)
    distances = dict.fromkeys(goals, 0)
    pending = deque(distances)
    while pending:
        for origin in predecessors.get(target := pending.popleft(), ()):
            if origin not in distances:
                distances[origin] = distances[target] + 1
                pending.append(origin)
    return distances


def iter_terminal_components[Vertex](
    successors: Mapping[Vertex, Sequence[Vertex]],
) -> Iterator[list[Vertex]]:
    """Yield each strongly connected component that no arc leaves, in the order of `successors`."""
    predecessors: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in successors}
    for vertex, targets in successors.items():
        for target in targets:
            predecessors[target].append(vertex)

    def visit(root: Vertex, arcs: Mapping[Vertex, Sequence[Vertex]], visited: set[Vertex]) -> None:
        pending = [root]
        while pending:
            if (vertex := pending.pop()) not in visited:
                visited.add(vertex)
                pending += arcs[vertex]

    # In a backward search, every vertex that the last root reaches leads back to that root.
    roots, visited = [], set[Vertex]()
    for vertex in successors:
        if vertex not in visited:
            roots.append(vertex)
            visit(vertex, predecessors, visited)
    indexes, covered = {vertex: index for index, vertex in enumerate(successors)}, set[Vertex]()
    for root in reversed(roots):
        if root not in covered:
            visit(root, predecessors, covered)
            visit(root, successors, component := set[Vertex]())
            yield sorted(component, key=indexes.__getitem__)
