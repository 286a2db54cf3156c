"""Short descriptions of what a state or a transition does, apart from its checks."""

from collections.abc import Iterator

from .. import ir
from .arrows import collapse_whitespace


def list_state_annotations(state: ir.State) -> list[tuple[str, str]]:
    """Return a `(keyword, text)` pair for each workflow feature that `state` uses."""
    annotations = []
    if state.parallel:
        annotations.append(("parallel", f"{len(state.substates)} regions"))
    if loop := state.for_each:
        annotations.append(("for each", f"{loop.item_name} in {loop.items.source}"))
    if invocation := state.invoke:
        annotations.append(("awaits", invocation.skill))
        annotations += _iter_assignments("input", invocation.input)
        annotations += _iter_assignments("output", invocation.output)
    for keyword, actions in (("on enter", state.on_enter), ("on exit", state.on_exit)):
        for action in actions:
            annotations += _iter_assignments(keyword, action.assign)
    if state.read_only_files:
        annotations.append(("read-only", ", ".join(state.read_only_files)))
    return [(keyword, collapse_whitespace(text)) for keyword, text in annotations]


def list_transition_annotations(transition: ir.Transition) -> list[tuple[str, str]]:
    """Return a `(keyword, text)` pair for each side effect or exemption of `transition`."""
    annotations = list(_iter_assignments("assign", transition.assign))
    if transition.reenter:
        annotations.append(("reenters", "the target"))
    if transition.allow_changes:
        annotations.append(("allows", "file changes"))
    return [(keyword, collapse_whitespace(text)) for keyword, text in annotations]


def _iter_assignments(keyword: str, assignments: ir.Assignments) -> Iterator[tuple[str, str]]:
    return ((keyword, f"{key} = {expression.source}") for key, expression in assignments.items())
