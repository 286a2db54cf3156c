"""Selects the arrows that are drawn as lines, and their vertical direction.

The others are written inside their state's box. A line from every state to ERROR makes a chart
unreadable, and lines across a large chart make its layout take minutes.
"""

from collections import Counter, deque
from collections.abc import Sequence

from .. import ir
from .arrows import Arrow, get_parent_path

# A state with this many source states is named in their boxes instead.
HUB_SOURCES = 5
# Above this many lines, each state keeps its tree arrow and one arrow to a nearby state.
MAX_LINES = 90
MAX_TREE_DISTANCE = 4
# Above this many states, only the spanning tree is drawn.
MAX_DENSE_STATES = 200


def select_routed_arrows(skill: ir.Skill, arrows: Sequence[Arrow]) -> dict[int, bool]:
    """Map the index of each of `arrows` that is drawn as a line to whether it points down."""
    tree_parents, tree_arrows = _build_spanning_tree(skill, arrows)
    source_counts = Counter(
        target for _, target in {(arrow.source, arrow.target) for arrow in arrows}
    )
    # An end that many states lead to is drawn after the last of them.
    last_sources = {arrow.target: arrow.source for arrow in arrows}
    for index in list(tree_arrows):
        end = skill.states_by_path[arrows[index].target]
        is_plain_end = end.is_successful and not end.transitions and not end.substates
        if is_plain_end and "." not in end.path and source_counts[end.path] >= HUB_SOURCES:
            tree_arrows.remove(index)
            tree_parents[end.path] = last_sources[end.path]
            ends = last_sources[end.path], end.path
            tree_arrows.add(
                next(i for i, arrow in enumerate(arrows) if (arrow.source, arrow.target) == ends)
            )
    others = [
        index
        for index, arrow in enumerate(arrows)
        if index not in tree_arrows
        and arrow.source != arrow.target
        and source_counts[arrow.target] < HUB_SOURCES
    ]
    if len(skill.states_by_path) > MAX_DENSE_STATES:
        others = []
    elif len(tree_arrows) + len(others) > MAX_LINES:
        short_arrows = [
            i for i in others if _is_near(tree_parents, arrows[i].source, arrows[i].target)
        ]
        others = sorted({arrows[i].source: i for i in reversed(short_arrows)}.values())

    successors: dict[str, list[str]] = {path: [] for path in skill.states_by_path}
    for path, origin in tree_parents.items():
        for upper in filter(None, (origin, get_parent_path(path))):
            successors[upper].append(path)
    # Authors list states in the order of the work, so arrows in that order point down if possible.
    order = {path: index for index, path in enumerate(skill.states_by_path)}
    points_down = dict.fromkeys(tree_arrows, True)
    for index in sorted(others, key=lambda i: order[arrows[i].target] < order[arrows[i].source]):
        source, target = arrows[index].source, arrows[index].target
        points_down[index] = not _is_reachable(successors, target, source)
        upper, lower = (source, target) if points_down[index] else (target, source)
        successors[upper].append(lower)
    return dict(sorted(points_down.items()))


def _build_spanning_tree(
    skill: ir.Skill, arrows: Sequence[Arrow]
) -> tuple[dict[str, str], set[int]]:
    """Return each state's parent in a breadth-first tree, and the indexes of the tree's arrows."""
    outgoing: dict[str, list[int]] = {path: [] for path in skill.states_by_path}
    for index, arrow in enumerate(arrows):
        outgoing[arrow.source].append(index)
    tree_parents: dict[str, str] = {}
    tree_arrows: set[int] = set()
    queue: deque[str] = deque()

    def visit(path: str, origin: str) -> bool:
        """Visit `path` after its ancestors, then its initial substates. Return if it is new."""
        if path in tree_parents:
            return False
        if parent := get_parent_path(path):
            visit(parent, origin)
        if path not in tree_parents:
            tree_parents[path] = origin
            queue.append(path)
            for substate in skill.states_by_path[path].list_initial_substates():
                visit(substate.path, path)
        return True

    for root in (skill.initial_state, *skill.states_by_path):
        visit(root, "")
        while queue:
            source = queue.popleft()
            tree_arrows.update(i for i in outgoing[source] if visit(arrows[i].target, source))
    return tree_parents, tree_arrows


def _is_near(tree_parents: dict[str, str], source: str, other: str) -> bool:
    def list_tree_ancestors(path: str) -> list[str]:
        steps = [path]
        while len(steps) <= MAX_TREE_DISTANCE and tree_parents[steps[-1]]:
            steps.append(tree_parents[steps[-1]])
        return steps

    other_ancestors = list_tree_ancestors(other)
    return any(
        path in other_ancestors[: MAX_TREE_DISTANCE + 1 - distance]
        for distance, path in enumerate(list_tree_ancestors(source))
    )


def _is_reachable(successors: dict[str, list[str]], start: str, goal: str) -> bool:
    seen, pending = {start}, [start]
    while pending and goal not in seen:
        unvisited = set(successors[pending.pop()]) - seen
        seen |= unvisited
        pending += unvisited
    return goal in seen
