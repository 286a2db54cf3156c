"""Parses Markdown into a tree of sections and ordered lists, with their line ranges."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

_TAG_LINE = re.compile(r"<(/?)([A-Za-z][\w-]*)(\s[^<>]*)?>\s*")
_OPAQUE_HTML = re.compile(r"<(?:!--|(?:pre|script|style|textarea)[\s>])", re.IGNORECASE)
_NAME_ATTRIBUTE = re.compile(r"""\b(?:name|title|goal)=["']([^"']+)""")
_LABEL = re.compile(r"(?:\*\*|__)?\w+ \d|(?:\*\*|__)\d+[.)] ")


class Kind(Enum):
    ROOT = auto()
    HEADING = auto()
    # An XML element on lines of its own, as in `<process>`.
    ELEMENT = auto()
    # A paragraph that starts with a number, as in `**Step 1:**` or `**1. Test**`.
    LABEL = auto()
    LIST = auto()
    ITEM = auto()


@dataclass(slots=True, eq=False)
class Node:
    """The lines `start` up to `end`.

    `text` is a heading's text, an element's tag as words, the first paragraph of an item or a
    label, or the paragraph that introduces a list. `level` is a heading's level, or a list's first
    number.
    """

    kind: Kind
    text: str
    start: int
    end: int
    level: int = 0
    parent: Node | None = None
    children: list[Node] = field(default_factory=list)

    def add_child(self, kind: Kind, text: str, start: int, end: int, level: int = 0) -> Node:
        self.children.append(Node(kind, text, start, end, level, self))
        return self.children[-1]


@dataclass(frozen=True, slots=True)
class Outline:
    """`nodes` are all descendants of `root`, except list items, in document order.

    `code_blocks` maps the line range of each code block to its language.
    """

    root: Node
    nodes: list[Node]
    code_blocks: dict[range, str]


def _parse_html(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Parse a tag as a block of one line.

    CommonMark extends such a block to the next blank line, but skills put Markdown there.
    """
    position = state.bMarks[start_line] + state.tShift[start_line]
    if not state.src.startswith("<", position):
        return False
    if _OPAQUE_HTML.match(state.src, position):
        return html_block(state, start_line, end_line, silent)
    tag = _TAG_LINE.fullmatch(state.src, position, state.eMarks[start_line])
    if tag and not silent:
        token = state.push("tag_line", tag[2].lower(), 0)
        token.map, token.markup = [start_line, start_line + 1], tag[1]
        state.line = start_line + 1
    return bool(tag)


_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
_PARSER.block.ruler.at("html_block", _parse_html, {"alt": ["paragraph", "blockquote"]})


def parse_outline(lines: list[str], body_index: int) -> Outline:
    """Parse `lines[body_index:]`. Line ranges are indexes into `lines`."""
    # Text pasted from a web page has no-break spaces, which would hide headings and list items.
    body = "\n".join(lines[body_index:]).replace("\xa0", " ")
    tokens = _PARSER.parse("\n" * body_index + body)
    root = section = Node(Kind.ROOT, "", body_index, len(lines))
    outline = Outline(root, [], {})
    element_ends = _pair_tags(tokens)
    open_list: Node | None = None
    for index, token in enumerate(tokens):
        if token.map is None or token.type == "inline":
            continue
        start, end = token.map
        if token.type in ("fence", "code_block", "html_block"):
            outline.code_blocks[range(start, end)] = token.info.strip().lower()
        if token.level == 1 and token.type == "list_item_open" and open_list:
            has_text = tokens[index + 1].type in ("paragraph_open", "heading_open")
            open_list.add_child(Kind.ITEM, tokens[index + 2].content * has_text, start, end)
        if token.level:
            continue
        open_list = None
        while section.parent and section.end <= start:
            section = section.parent
        if token.type == "heading_open":
            level = int(token.tag[1])
            while section.parent and section.kind is Kind.HEADING and section.level >= level:
                section.end, section = start, section.parent
            # An element's closing tag belongs to no heading.
            limit = section.end - (section.kind is Kind.ELEMENT)
            section = section.add_child(
                Kind.HEADING, tokens[index + 1].content, start, limit, level
            )
            outline.nodes.append(section)
        elif start in element_ends and element_ends[start] <= section.end:
            words = re.sub("[_-]", " ", token.tag)
            section = section.add_child(Kind.ELEMENT, words, start, element_ends[start])
            outline.nodes.append(section)
        elif token.type == "ordered_list_open":
            has_lead_in = index > 0 and tokens[index - 1].type == "paragraph_close"
            lead_in = tokens[index - 2].content if has_lead_in else ""
            number = int(token.attrs.get("start", 1))
            open_list = section.add_child(Kind.LIST, lead_in, start, end, number)
            outline.nodes.append(open_list)
        elif token.type == "paragraph_open" and _LABEL.match(text := tokens[index + 1].content):
            outline.nodes.append(section.add_child(Kind.LABEL, text, start, section.end))
    return outline


def _pair_tags(tokens: list[Token]) -> dict[int, int]:
    """Return the end line of each top-level element that is closed and is not HTML, by start."""
    ends = {}
    open_lines: dict[str, list[int]] = {}
    for token in tokens:
        if token.type == "tag_line" and token.map and token.tag not in block_names:
            starts = open_lines.setdefault(token.tag, [])
            if not token.markup:
                starts.append(token.map[0])
            elif starts:
                ends[starts.pop()] = token.map[1]
    return ends


def get_element_name(opening_tag: str) -> str:
    """Return the value of the attribute that names the element, or ""."""
    attribute = _NAME_ATTRIBUTE.search(opening_tag)
    return attribute[1].replace("_", " ") if attribute else ""
