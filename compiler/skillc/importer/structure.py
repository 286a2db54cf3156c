"""Selects the sequence of headings or list items that is a document's workflow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import accumulate, pairwise

from .model import Passage
from .outline import Kind, Node, Outline, get_element_name
from .titles import (
    EXAMPLE_HEADING,
    REFERENCE_HEADING,
    TASK_HEADING,
    WORKFLOW_HEADING,
    WORKFLOW_LEAD_IN,
    NumberedTitle,
    extract_title,
    is_action,
    parse_numbered_title,
    remove_markup,
)

MIN_STEP_COUNT = 2
# The shares of a sequence's items that must be actions, under weaker and stronger headings.
MOST, SOME = 0.6, 0.5
DOMINANT_SHARE = 0.25
_STAGE_SUFFIX = re.compile(r"(?i)\b(?:phase|step|stage)$")


class Evidence(IntEnum):
    """Why a sequence is a workflow. The greatest value wins."""

    UNNUMBERED_HEADINGS = 1
    ACTION_LIST = 2
    TASK_LIST = 3
    ACTION_HEADINGS = 4
    WORKFLOW_LIST = 5
    WORKFLOW_HEADINGS = 6
    STEP_HEADINGS = 7


@dataclass(frozen=True, slots=True)
class _Item:
    node: Node
    title: str


@dataclass(frozen=True, slots=True)
class _Candidate:
    evidence: Evidence
    items: Sequence[_Item]


def find_steps(outline: Outline, lines: list[str]) -> list[Passage]:
    """Return the workflow's steps, which cover consecutive lines, or [] if there is no workflow.

    Several equally likely sequences are alternative procedures, so none of them is the workflow.
    """
    numbered = [
        (node, title)
        for node in outline.nodes
        if node.kind in (Kind.HEADING, Kind.LABEL) and (title := parse_numbered_title(node.text))
    ]
    candidates = [
        candidate
        for candidate in (
            *_iter_numbered_candidates(numbered),
            *_iter_list_candidates(outline, lines),
            *_iter_section_candidates(outline, lines),
        )
        if len(candidate.items) >= MIN_STEP_COUNT and not _is_in_example(candidate.items[0].node)
    ]
    best = max((candidate.evidence for candidate in candidates), default=None)
    strongest = [candidate for candidate in candidates if candidate.evidence == best]
    outermost = list(_iter_outermost(strongest))
    ranks = [_rank_position(candidate) for candidate in outermost]
    if not ranks or ranks.count(max(ranks)) > 1:
        return []
    step_nodes = {node: title for node, title in numbered if title.names_step}
    return list(_iter_passages(outermost[ranks.index(max(ranks))].items, step_nodes))


def _rank_position(candidate: _Candidate) -> tuple[int, bool]:
    """Prefer a sequence that is nested less deeply, and then one under a workflow heading."""
    node = candidate.items[0].node
    sections = [each for each in _iter_ancestors(node.parent) if each.kind is not Kind.LIST]
    return -len(sections), any(_has_heading(each, WORKFLOW_HEADING) for each in sections[:1])


def _iter_outermost(candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
    """Yield the candidates whose lines are not within those of another."""
    end = 0
    for candidate in sorted(candidates, key=lambda each: each.items[0].node.start):
        if candidate.items[-1].node.end > end:
            end = candidate.items[-1].node.end
            yield candidate


def _iter_passages(
    items: Sequence[_Item], step_nodes: dict[Node, NumberedTitle]
) -> Iterator[Passage]:
    """Yield a passage for each item, or for each of its sub-steps if they are called steps."""
    ends = [item.node.start for item in items[1:]] + [items[-1].node.end]
    for item, end in zip(items, ends, strict=True):
        children = [
            child
            for child in item.node.children
            if child.kind is Kind.HEADING and child in step_nodes and not step_nodes[child].letter
        ]
        numbers = [step_nodes[child].number for child in children]
        if len(children) < MIN_STEP_COUNT or any(a >= b for a, b in pairwise(numbers)):
            yield Passage(item.title, item.node.start, end)
            continue
        # The step's introduction is due with its first sub-step.
        bounds = [item.node.start, *(child.start for child in children[1:]), end]
        for child, (start, stop) in zip(children, pairwise(bounds), strict=True):
            yield Passage(step_nodes[child].title, start, stop, item.title)


def _iter_numbered_candidates(
    numbered: Sequence[tuple[Node, NumberedTitle]],
) -> Iterator[_Candidate]:
    for run in _split_runs(numbered):
        node, first = run[0]
        if first.number[0] > 1 and not first.names_step:
            continue
        items = [_Item(each, _get_title(each, title)) for each, title in run]
        if first.names_step and node.kind is Kind.HEADING:
            yield _Candidate(Evidence.STEP_HEADINGS, items)
        elif not _is_top_level(node.parent) or _is_reference(node.parent):
            continue
        elif first.names_step:
            yield _Candidate(Evidence.WORKFLOW_LIST, items)
        elif _has_heading(node.parent, WORKFLOW_HEADING) and not _is_title(node.parent):
            yield _Candidate(Evidence.WORKFLOW_HEADINGS, items)
        else:
            titles = [item.title for item in items]
            count = sum(is_action(each) or bool(_STAGE_SUFFIX.search(each)) for each in titles)
            is_task = _has_heading(node.parent, TASK_HEADING) and not _is_title(node.parent)
            if count >= (SOME / 2 if is_task else MOST) * len(items):
                yield _Candidate(Evidence.ACTION_HEADINGS, items)


def _get_title(node: Node, numbered: NumberedTitle) -> str:
    if node.kind is Kind.HEADING:
        return numbered.title
    label = parse_numbered_title(extract_title(node.text))
    has_title = label is not None and parse_numbered_title(label.title) is None
    return label.title if label and has_title else extract_title(numbered.title)


def _split_runs(
    numbered: Sequence[tuple[Node, NumberedTitle]],
) -> list[list[tuple[Node, NumberedTitle]]]:
    """Group the nodes into runs that have one word and level, and ascending numbers."""
    runs: list[list[tuple[Node, NumberedTitle]]] = []
    open_runs: dict[object, list[tuple[Node, NumberedTitle]]] = {}
    for node, title in numbered:
        # Steps may continue in the next section, but other numbers count within their own.
        is_step_heading = title.names_step and node.kind is Kind.HEADING
        key = title.word, node.kind, node.level, None if is_step_heading else node.parent
        run = open_runs.get(key)
        if run is None and is_step_heading:
            run = _find_run_at_other_level(runs, node, title)
        previous = run[-1][1] if run else None
        if run and previous and _follows(previous, title):
            run.append((node, title))
            open_runs[key] = run
        else:
            open_runs[key] = [(node, title)]
            runs.append(open_runs[key])
    return runs


def _follows(previous: NumberedTitle, title: NumberedTitle) -> bool:
    """Whether `title` continues a run. A repeated number is a variant, except for a restart."""
    current, last = (title.number, title.letter), (previous.number, previous.letter)
    return current > last or (current == last and title.number[0] > 1)


def _find_run_at_other_level(
    runs: list[list[tuple[Node, NumberedTitle]]], node: Node, title: NumberedTitle
) -> list[tuple[Node, NumberedTitle]] | None:
    """Return the run that `title` continues although its heading has another level."""
    run = next((run for run in reversed(runs) if run[-1][1].word == title.word), None)
    is_next = run and run[-1][0].kind is node.kind and title.number == (run[-1][1].number[0] + 1,)
    return run if is_next else None


def _iter_list_candidates(outline: Outline, lines: list[str]) -> Iterator[_Candidate]:
    offsets = list(accumulate(map(len, lines), initial=0))
    for section in (outline.root, *outline.nodes):
        lists = [child for child in section.children if child.kind is Kind.LIST]
        if not lists or not _is_top_level(section) or _is_reference(section):
            continue
        for first, nodes in _join_lists(lists):
            last = nodes[-1]
            # A last item that ends in a colon introduces the unindented block below it.
            if "".join(lines[last.start : last.end]).rstrip(" *").endswith(":"):
                siblings = (each.start for each in section.children if each.start >= last.end)
                nodes[-1] = replace(last, end=next(siblings, section.end))
            size = offsets[last.end] - offsets[first.start]
            is_large = size >= DOMINANT_SHARE * offsets[-1]
            if evidence := _classify_list(section, first.text, nodes, is_large):
                yield _Candidate(evidence, [_Item(node, _get_item_title(node)) for node in nodes])


def _get_item_title(node: Node) -> str:
    numbered = parse_numbered_title(node.text)
    return _get_title(node, numbered) if numbered and numbered.word else extract_title(node.text)


def _join_lists(lists: Sequence[Node]) -> list[tuple[Node, list[Node]]]:
    """Return each list with its items, and those of later lists that continue its numbering."""
    joined: list[tuple[Node, list[Node]]] = []
    for node in lists:
        if joined and node.level == joined[-1][0].level + len(joined[-1][1]):
            joined[-1][1].extend(node.children)
        else:
            joined.append((node, list(node.children)))
    return joined


def _classify_list(
    section: Node, lead_in: str, items: Sequence[Node], is_large: bool
) -> Evidence | None:
    action_share = sum(is_action(item.text) for item in items) / len(items)
    last_sentence = re.split(r"[.!?]\s+(?=\S)", lead_in)[-1]
    is_announced = bool(WORKFLOW_LEAD_IN.search(last_sentence))
    lists_rules = lead_in.rstrip("*").endswith(":") and REFERENCE_HEADING.search(last_sentence)
    if lists_rules and not is_announced and action_share < MOST:
        return None
    is_preamble = section.kind is Kind.ROOT or _is_title(section)
    if _has_heading(section, WORKFLOW_HEADING) and not is_preamble:
        return Evidence.WORKFLOW_LIST
    is_task = not is_preamble and _has_heading(section, TASK_HEADING)
    if (action_share >= SOME) + is_task + is_announced >= 2 or (is_announced and is_preamble):
        return Evidence.TASK_LIST
    if is_preamble and (action_share >= SOME or WORKFLOW_HEADING.search(last_sentence)):
        return Evidence.ACTION_LIST
    # Under any other heading, a list of actions is the workflow if it is much of the document.
    return Evidence.ACTION_LIST if is_large and action_share >= MOST else None


def _iter_section_candidates(outline: Outline, lines: list[str]) -> Iterator[_Candidate]:
    """Yield `<step>` elements, and the unnumbered subsections of a workflow section."""
    for section in (outline.root, *outline.nodes):
        elements = [
            _Item(node, get_element_name(lines[node.start]) or node.text)
            for node in section.children
            if node.kind is Kind.ELEMENT and re.fullmatch(r"(step|phase)[\d ]*", node.text)
        ]
        yield _Candidate(Evidence.STEP_HEADINGS, elements)
        if _has_heading(section, WORKFLOW_HEADING) and not _is_title(section):
            headings = [node for node in section.children if node.kind is Kind.HEADING]
            has_actions = sum(is_action(node.text) for node in headings) > MOST * len(headings)
            if len(headings) > MIN_STEP_COUNT and has_actions and _is_top_level(section):
                items = [_Item(node, remove_markup(node.text)) for node in headings]
                yield _Candidate(Evidence.UNNUMBERED_HEADINGS, items)


def _iter_ancestors(node: Node | None) -> Iterator[Node]:
    """Yield `node` and its ancestors, except the root and the document's title."""
    while node and node.parent:
        if not _is_title(node):
            yield node
        node = node.parent


def _is_title(node: Node | None) -> bool:
    """Whether `node` is the document's first heading, and has level 1."""
    if node is None or node.level != 1 or node.parent is None or node.parent.parent:
        return False
    headings = (child for child in node.parent.children if child.kind is Kind.HEADING)
    return node is next(headings, None)


def _is_top_level(section: Node | None) -> bool:
    """Whether no heading above `section` names a topic, to which its procedure would belong."""
    return all(
        _has_heading(ancestor, WORKFLOW_HEADING) or _has_heading(ancestor, TASK_HEADING)
        for ancestor in list(_iter_ancestors(section))[1:]
        if ancestor.kind is Kind.HEADING
    )


def _has_heading(node: Node | None, pattern: re.Pattern[str]) -> bool:
    return node is not None and pattern.search(node.text) is not None


def _is_reference(section: Node | None) -> bool:
    """Whether the heading of `section` names principles or the like, after any workflow term."""
    if section is None or _is_title(section):
        return False
    ends = [
        max((match.end() for match in pattern.finditer(section.text)), default=0)
        for pattern in (REFERENCE_HEADING, WORKFLOW_HEADING)
    ]
    return ends[0] > ends[1]


def _is_in_example(node: Node) -> bool:
    return any(_has_heading(each, EXAMPLE_HEADING) for each in _iter_ancestors(node.parent))
