"""Reads YAML 1.2 into nodes with spans, and checks merges, duplicate keys and limits."""

import math
import re
from itertools import chain
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ..base import limits
from ..base.diagnostics import Diagnostic, File, ParseError, Span, create_error
from .surrogates import LoneSurrogateError, combine_surrogate_escapes

PLAIN_SCALAR = re.compile(
    r"(?P<null>~|null|Null|NULL|)|(?P<bool>true|True|TRUE|false|False|FALSE)|(?P<merge><<)"
    r"|(?P<int>[-+]?[0-9]{1,300}|0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
)
TAG = "tag:yaml.org,2002:"
SCALAR_KINDS = {"null": "NULL", "bool": "BOOL", "int": "NUMBER", "float": "NUMBER"}
SYNTAX_HELP = {
    "mapping values": 'put quotes around a value that contains ": "',
    "cannot start any token": "indent with spaces, not tabs; quote a value that starts with @ or `",
    "scanning an a": "put quotes around a value that starts with !, & or *",
    "escape": "use single quotes around text that contains a backslash",
}


class _Loader(yaml.CSafeLoader):
    depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is not ScalarNode:
            return TAG + ("map" if kind is MappingNode else "seq")
        match = PLAIN_SCALAR.fullmatch(value) if implicit[0] else None
        return TAG + ((match and match.lastgroup) or "str")

    # The C composer recurses, so deep nesting has to be stopped on the way down.
    def descend_resolver(self, current_node: Any, current_index: object) -> None:
        self.depth += 1
        if self.depth > limits.YAML_DEPTH:
            raise RecursionError(current_node.start_mark.index)

    def ascend_resolver(self) -> None:
        self.depth -= 1


class Document:
    """A YAML file. Raises `ParseError` if it is unreadable; other errors go to `diagnostics`."""

    def __init__(self, file: File, diagnostics: list[Diagnostic]) -> None:
        self.file = file
        self.diagnostics = diagnostics
        self.root = self._compose()
        self._measure(self.root, 0, {})

    def _compose(self) -> Node:
        start = Span(self.file, 0, 0)
        try:
            root: Node | None = yaml.compose(combine_surrogate_escapes(self.file.text), _Loader)
        except LoneSurrogateError as error:
            span = Span(self.file, error.start, error.end)
            raise ParseError("syntax", span, str(error), "write the character itself") from None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            span = Span(self.file, mark.index, mark.index + 1) if mark else start
            message = " ".join(filter(None, [error.problem, error.context]))
            if "another document" in message:
                help: str | None = "remove this line; the file holds one YAML document"
                raise ParseError("syntax", span, '"---" begins a second document', help) from None
            if "nesting depth" in message:
                raise self._create_depth_error(span) from None
            help = next((text for key, text in SYNTAX_HELP.items() if key in message), None)
            raise ParseError(
                "syntax", span, message, help or "check quotes and indentation"
            ) from None
        except yaml.reader.ReaderError as error:
            offset = len(self.file.text.encode()[: error.position].decode(errors="ignore"))
            help = "remove it, or save the file as UTF-8"
            raise ParseError(
                "syntax", Span(self.file, offset, offset), "a control character", help
            ) from None
        except RecursionError as error:
            raise self._create_depth_error(Span(self.file, error.args[0], error.args[0])) from None
        if root is None:
            raise ParseError("syntax", start, "the file is empty")
        return root

    def _create_depth_error(self, span: Span) -> ParseError:
        return ParseError("limit", span, f"values nest more than {limits.YAML_DEPTH} deep")

    def _measure(
        self, node: Node, depth: int, measurements: dict[int, tuple[int, int]]
    ) -> tuple[int, int]:
        """Return the size and height that `node` would have with its aliases expanded."""
        if isinstance(node, ScalarNode):
            return 1 + len(node.value) // 32, 0
        if id(node) not in measurements and depth <= limits.YAML_DEPTH:
            size, height = 1, 0
            for child in chain(*node.value) if isinstance(node, MappingNode) else node.value:
                child_size, child_height = self._measure(child, depth + 1, measurements)
                size, height = size + child_size, max(height, child_height)
            measurements[id(node)] = size, height + 1
        size, height = measurements.get(id(node), (0, 1))
        if depth + height > limits.YAML_DEPTH:
            raise self._create_depth_error(self.get_span(node))
        if size > limits.YAML_NODES:
            message = (
                f"with its aliases expanded, this holds more than {limits.YAML_NODES:,} values"
            )
            raise ParseError("limit", self.get_span(node), message)
        return size, height

    def get_span(self, node: Node) -> Span:
        return Span(self.file, node.start_mark.index, node.end_mark.index)

    def get_kind(self, node: Node) -> str:
        """Return the token type of `node` in `manifest.lark`."""
        if not node.tag.startswith(TAG):
            # `guard: !payload.done` would otherwise lose its first word as a YAML tag.
            return "TAGGED"
        if not isinstance(node, ScalarNode):
            return "_MAP" if isinstance(node, MappingNode) else "_LIST"
        if self.starts_with(node, "!"):
            is_string = node.tag == TAG + "str" and self.starts_with(node, "!!str")
            return "STRING" if is_string else "TAGGED"
        return SCALAR_KINDS.get(node.tag[len(TAG) :], "STRING")

    def starts_with(self, node: Node, prefix: str) -> bool:
        return self.file.text.startswith(prefix, node.start_mark.index)

    def get_entries(self, node: Node) -> dict[str, tuple[Node, Node]]:
        """Return the key and value nodes of the map `node`, with `<<` merged in."""
        entries: dict[str, tuple[Node, Node]] = {}
        own_keys: set[str] = set()
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                help = 'put quotes around text that starts with "{{"'
                self.report("wrong-type", key, "a key must be text", help)
            elif key.tag == TAG + "merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(source, MappingNode):
                        entries.update(self.get_entries(source) | entries)
                    else:
                        self.report("wrong-type", source, "only a map can be merged with <<")
            elif key.value in own_keys:
                line = self.get_span(entries[key.value][0]).line
                help = f"it is also on line {line}; to give alternatives, use a list"
                self.report("duplicate-key", key, f'"{key.value}" is given twice', help)
            else:
                own_keys.add(key.value)
                entries[key.value] = key, value
        return entries

    def to_data(self, node: Node) -> Any:
        """Return `node` as JSON data."""
        kind, text = self.get_kind(node), node.value
        if kind == "_MAP":
            return {key: self.to_data(value) for key, (_, value) in self.get_entries(node).items()}
        if kind == "_LIST":
            return [self.to_data(item) for item in node.value]
        if kind == "TAGGED":
            self.report_tag(node)
        elif kind == "NUMBER" and node.tag.endswith("int"):
            return int(text, 0 if text[:2] in ("0o", "0x") else 10)
        elif kind == "NUMBER" and math.isfinite(float(text)):
            return float(text)
        elif kind == "BOOL":
            return text.lower() == "true"
        return None if kind in ("NULL", "TAGGED") else text

    def report_tag(self, node: Node) -> None:
        self.report(
            "syntax", node, 'YAML reads a leading "!" as a tag', "put quotes around the value"
        )

    def report(self, code: str, node: Node, message: str, help: str | None = None) -> None:
        self.diagnostics.append(create_error(code, self.get_span(node), message, help))
