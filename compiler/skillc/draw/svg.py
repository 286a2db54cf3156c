"""Renders a skill's chart as SVG, optionally with a run's path."""

import re
import textwrap
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple
from unicodedata import east_asian_width

from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY

from .. import ir
from ..semantics.details import list_evidence
from .annotations import list_state_annotations, list_transition_annotations
from .arrows import (
    Arrow,
    collapse_whitespace,
    get_parent_path,
    iter_arrows,
    truncate_text,
)
from .layout import Edge, Layout, Node, compute_layout
from .routing import select_routed_arrows
from .templating import render
from .timeline import RunSummary

MAX_STATES = 5000
MAX_NAME_LENGTH = 40
WRAP_WIDTH = 32
# The size and line height of each kind of text. All of it is monospaced, so widths are known.
FONTS = {
    "name": (13, 19),
    "description": (10.5, 14),
    "signal": (11, 15),
    "condition": (10, 13),
    "annotation": (10, 13),
}
CHARACTER_WIDTH = 0.61
PADDING = 12
DOT_WIDTH = 12
# Labels omit these prefixes to save space.
PAYLOAD_PREFIX = re.compile(r"(?<![^ (!\[])(?:event\.)?payload\??\.")
CONTEXT_PREFIX = re.compile(r"(?<![\w.])context\.")


class Text(NamedTuple):
    """A line of text. `y` is its baseline, relative to the top of its block."""

    kind: str
    text: str
    y: float


class Heat(NamedTuple):
    """A state's shading in a heat map: its `intensity` from 0 to 1, and the text of its badge."""

    intensity: float
    text: str


class TextBlock:
    """Vertically stacked `lines`, each a key of `FONTS` and a text."""

    def __init__(self, lines: list[tuple[str, str]]) -> None:
        self.texts: list[Text] = []
        self.width = self.height = 0.0
        for kind, text in lines:
            size, line_height = FONTS[kind]
            self.texts.append(Text(kind, text, round(self.height + line_height * 0.73)))
            columns = len(text) + sum(east_asian_width(char) in "WF" for char in text)
            self.width = max(self.width, columns * size * CHARACTER_WIDTH)
            self.height += line_height


class Label(NamedTuple):
    """An arrow's label. `y` is its offset in the source's box, if the arrow is not routed."""

    id: str
    arrow: Arrow
    basis: str
    block: TextBlock
    y: float = 0


class Box:
    def __init__(self, id: str, state: ir.State, is_region: bool) -> None:
        self.id = id
        self.is_region = is_region
        self.state = state
        description = _wrap_text(state.description or "")
        self.block = TextBlock(
            [
                ("name", _format_name(state.name)),
                *(("description", line) for line in description),
                *_format_annotations(list_state_annotations(state), 2),
            ]
        )
        self.rows: list[Label] = []
        self.width = max(48, self.block.width + 2 * PADDING)
        self.height = self.block.height + 18

    def add_row(self, label: Label) -> None:
        self.rows.append(label._replace(y=self.height))
        self.width = max(self.width, label.block.width + DOT_WIDTH + 2 * PADDING)
        self.height += label.block.height + 8


class Picture:
    """A laid-out chart. Pages refer to its parts by their ids."""

    def __init__(self, skill: ir.Skill) -> None:
        if (state_count := len(skill.states_by_path)) > MAX_STATES:
            raise SkillError(
                f"{skill.name} has {state_count:,} states; the limit is {MAX_STATES:,}",
                "use `skillc inspect --details`",
            )
        self.skill = skill
        states = skill.states_by_path
        regions = {
            child.path for s in states.values() if s.parallel for child in s.substates.values()
        }
        self.boxes = {
            path: Box(f"s{index}", state, path in regions)
            for index, (path, state) in enumerate(states.items())
        }
        arrows = [
            arrow for transition in skill.iter_transitions() for arrow in iter_arrows(transition)
        ]
        self.arrows = {arrow.key: (f"a{index}", arrow) for index, arrow in enumerate(arrows)}
        points_down = select_routed_arrows(skill, arrows)
        self.nodes = {"start": Node(14, 14)}
        self.edges = [self._create_edge("start", "", skill.initial_state, True, True, 8)]
        # Each routed label, with the index of the first of its two `edges`.
        self.lines: list[tuple[Label, int]] = []
        for index, arrow in enumerate(arrows):
            label = self._create_label(arrow, index in points_down)
            if index in points_down:
                self._add_line(label, points_down[index])
            else:
                self.boxes[arrow.source].add_row(label)
        self.entries = [(0, skill.initial_state)]
        for path, box in self.boxes.items():
            container = self._get_cluster(get_parent_path(path))
            self.nodes[box.id] = Node(box.width, box.height, container, bool(box.state.substates))
            for substate in box.state.list_initial_substates():
                self.entries.append((len(self.edges), substate.path))
                self.edges.append(self._create_edge(box.id, path, substate.path, True, True, 8))

    @cached_property
    def layout(self) -> Layout:
        return compute_layout(self.nodes, self.edges)

    def _get_cluster(self, path: str) -> str:
        return self.boxes[path].id if path else ""

    def _create_label(self, arrow: Arrow, on_line: bool) -> Label:
        title = _format_name(arrow.transition.signal)
        if not on_line:
            target = _format_name(arrow.target.rpartition(".")[2])
            title += " ↻" if arrow.source == arrow.target else f" → {target}"
        summary_text = PAYLOAD_PREFIX.sub("", arrow.condition)
        condition = _wrap_text(summary_text) if on_line else _wrap_text(summary_text, len(title), 1)
        annotations = _format_annotations(list_transition_annotations(arrow.transition), 1)
        block = TextBlock(
            [("signal", title), *(("condition", line) for line in condition), *annotations]
        )
        basis = list_evidence(self.skill, arrow.transition)[0]
        return Label(self.arrows[arrow.key][0], arrow, basis, block)

    def _add_line(self, label: Label, points_down: bool) -> None:
        source, target = label.arrow.source, label.arrow.target
        container = source
        while container and not f"{target}.".startswith(f"{container}."):
            container = get_parent_path(container)
        size = label.block.width + DOT_WIDTH + 18, label.block.height + 8
        self.nodes[label.id] = Node(*size, self._get_cluster(container))
        self.lines.append((label, len(self.edges)))
        self.edges.append(
            self._create_edge(
                label.id, container, source, not points_down, False, 6 if points_down else 1
            )
        )
        self.edges.append(
            self._create_edge(
                label.id, container, target, points_down, True, 4 if points_down else 1
            )
        )

    def _create_edge(
        self, node: str, container: str, path: str, state_below: bool, has_tip: bool, weight: int
    ) -> Edge:
        """Create the edge between `node`, which is inside the state `container`, and `path`."""
        box = self.boxes[path]
        clipped_at = box.id if box.state.substates and path != container else None
        ends = (node, box.id) if state_below else (box.id, node)
        return Edge(*ends, box.id if has_tip else None, weight, clipped_at)

    def render_svg(
        self, summary: RunSummary | None = None, heat: Mapping[str, Heat] = EMPTY
    ) -> str:
        """Render the chart, with the path of the run `summary` or with `heat` by state path."""
        return render(
            "chart.svg",
            picture=self,
            summary=summary,
            heat=heat,
            fonts=FONTS,
            pad=PADDING,
            dot=DOT_WIDTH,
        )


def _format_annotations(
    annotations: list[tuple[str, str]], line_count: int
) -> list[tuple[str, str]]:
    """Return the `TextBlock` lines of `annotations`, each wrapped to at most `line_count` lines."""
    texts = (f"{keyword} {CONTEXT_PREFIX.sub('', text)}" for keyword, text in annotations)
    return [("annotation", line) for text in texts for line in _wrap_text(text, lines=line_count)]


def _format_name(text: str) -> str:
    return truncate_text(collapse_whitespace(text), MAX_NAME_LENGTH)


def _wrap_text(text: str, width: int = 0, lines: int = 2) -> list[str]:
    width = max(width, WRAP_WIDTH)
    wrapped = textwrap.wrap(
        collapse_whitespace(text)[: width * (lines + 1)], width, break_on_hyphens=False
    )
    rest = " ".join(wrapped[lines - 1 :])
    return [*wrapped[: lines - 1], truncate_text(rest, width)] if rest else wrapped


def svg(skill: ir.Skill) -> str:
    """Return an SVG document of `skill` that follows the viewer's light or dark color scheme."""
    return Picture(skill).render_svg()
