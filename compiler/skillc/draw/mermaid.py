"""A skill as a Mermaid state diagram."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from .. import ir
from .annotations import list_state_annotations, list_transition_annotations
from .arrows import Arrow, collapse_whitespace, get_parent_path, iter_arrows, truncate_text

type Mark = Literal["added", "removed", "changed"]

# Mermaid cannot colour a state diagram's arrows, so their labels carry the mark.
MARK_LABELS = {"added": "🟢 added", "removed": "🔴 removed", "changed": "🟠 changed"}
STYLES = {
    "added": "fill:#d8f5df,stroke:#1a7f37,color:#0b3d1a",
    "removed": "fill:#ffe2e0,stroke:#cf222e,color:#5c0b12,stroke-dasharray:5 4",
    "changed": "fill:#fff1cc,stroke:#b26a00,color:#4d2d00",
}
KEYWORDS = "ACCDESCR ACCTITLE AS CLASS CLASSDEF CLICK DEFAULT END HIDE HREF NOTE SCALE STATE STYLE"
# Text that Mermaid, its Markdown or HTML would interpret.
SPECIAL_SYNTAX = re.compile(
    r"""[^\w .,=!?()|/'+…&>-] | &(?!&?\ ) | (?<!\ )>
    | (?<![^\W_])_ | _(?![^\W_]) | ^[+-] | (?<=\d)[.)]\  | (?<=www)\.  # emphasis, lists, links
    | (?<=directio)n  # "direction TB" is a command anywhere in a line
    """,
    re.IGNORECASE | re.VERBOSE,
)
MAX_LINE_LENGTH = 60


def mermaid(skill: ir.Skill, marks: Iterable[tuple[Mark, ir.State | ir.Transition]] = ()) -> str:
    """Return the diagram of `skill`. It has no backtick, so it is safe inside a Markdown fence.

    In `marks`, an added or changed node belongs to `skill`, and a removed one to the old version.
    """
    states: dict[str, Mark | None] = dict.fromkeys(skill.states_by_path)
    marked: dict[tuple[str, str, int], Mark] = {}
    removed_arrows: list[Arrow] = []
    for mark, node in marks:
        if isinstance(node, ir.State):
            states[node.path] = mark
        elif mark == "removed":
            removed_arrows += iter_arrows(node)
        else:
            marked[node.owner, node.signal, node.alternative_index] = mark
    for path in [
        *states,
        *(end for arrow in removed_arrows for end in (arrow.source, arrow.target)),
    ]:
        while path:
            states.setdefault(path, "removed")
            path = get_parent_path(path)

    ids = _assign_identifiers(states)
    children: dict[str, list[str]] = {}
    for path in states:
        children.setdefault(get_parent_path(path), []).append(path)
    lines = [*_iter_declarations(skill, "", children, ids), f"[*] --> {ids[skill.initial_state]}"]
    for arrow in (
        arrow for transition in skill.iter_transitions() for arrow in iter_arrows(transition)
    ):
        lines.append(_format_arrow(arrow, marked.get(arrow.key[:3]), ids))
    lines += [_format_arrow(arrow, "removed", ids) for arrow in removed_arrows]
    lines += [
        f"{ids[path]} --> [*]"
        for path, state in skill.states_by_path.items()
        if state.is_successful
    ]
    for kind, style in STYLES.items():
        if members := [ids[path] for path in states if states[path] == kind]:
            lines += [f"classDef {kind} {style}", f"class {','.join(members)} {kind}"]
    return "\n    ".join(["stateDiagram-v2", *lines])


def _assign_identifiers(paths: Iterable[str]) -> dict[str, str]:
    """Map each of `paths` to its own name if Mermaid accepts that, or else to a numbered one."""
    ids: dict[str, str] = {}
    taken = {*KEYWORDS.split(), "STATEDIAGRAM"}
    for index, path in enumerate(paths):
        name = path.replace(".", "_")
        is_valid = re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*", name) and "DIRECTION" not in name
        ids[path] = name if is_valid and name not in taken else f"s{index}"
        taken.add(ids[path])
    return ids


def _iter_declarations(
    skill: ir.Skill, parent: str, children: dict[str, list[str]], ids: dict[str, str]
) -> Iterator[str]:
    """Yield the lines that declare the children of `parent`, and their descendants."""
    is_parallel = parent in skill.states_by_path and skill.states_by_path[parent].parallel
    for index, path in enumerate(children[parent]):
        if is_parallel and index:
            yield "--"
        name, state = path.rpartition(".")[2], skill.states_by_path.get(path)
        features = list_state_annotations(state) if state else []
        annotations = _format_annotations([each for each in features if each[0] != "parallel"])
        # Mermaid reserves only one line for the title of a composite state.
        label = (" | " if path in children else "<br>").join([_escape_text(name), *annotations])
        declaration = f'state "{label}" as {ids[path]}'
        is_plain = name == ids[path] and not annotations
        if path in children:
            yield (f"state {name}" if is_plain else declaration) + " {"
            yield from (f"    {line}" for line in _iter_declarations(skill, path, children, ids))
            if state and state.initial_substate:
                yield f"    [*] --> {ids[f'{path}.{state.initial_substate}']}"
            yield "}"
        else:
            yield name if is_plain else declaration
        if state and state.completes:
            yield f"{ids[path]} --> [*]"


def _format_annotations(annotations: list[tuple[str, str]]) -> list[str]:
    lines = (f"{keyword} {text}" for keyword, text in annotations)
    return [_escape_text(truncate_text(line, MAX_LINE_LENGTH)) for line in lines]


def _format_arrow(arrow: Arrow, mark: Mark | None, ids: dict[str, str]) -> str:
    parts = [MARK_LABELS[mark]] if mark else []
    parts.append(_escape_text(arrow.transition.signal))
    if arrow.condition:
        parts.append(_escape_text(truncate_text(arrow.condition, MAX_LINE_LENGTH)))
    parts += _format_annotations(list_transition_annotations(arrow.transition))
    return f"{ids[arrow.source]} --> {ids[arrow.target]} : {'<br>'.join(parts)}"


def _escape_text(text: str) -> str:
    escaped = SPECIAL_SYNTAX.sub(
        lambda match: "".join(f"#{ord(c)};" for c in match[0]), collapse_whitespace(text)
    )
    return escaped or "#32;"
