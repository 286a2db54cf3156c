"""Feeds a manifest's YAML nodes to the parser of `manifest.lark`, which builds the IR."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from yaml import Node

from skillrt.engine.chart import ON_DONE, ON_ERROR

from .. import ir
from ..base.diagnostics import (
    Diagnostic,
    File,
    Span,
    collect_errors,
    create_error,
    create_warning,
    format_suggestion,
    is_one_edit_apart,
)
from .grammar import Grammar
from .guard import parse_guard
from .yaml_nodes import Document

KIND_NAMES = {
    "STRING": "text",
    "NUMBER": "a number",
    "BOOL": "true or false",
    "_LIST": "a list",
    "_MAP": "a map",
    "NULL": "nothing",
}
# Inside these keys an unknown key is an error, because it could be a misspelled gate.
STRICT_KEYS = frozenset(
    "transitions runtime_action invariants for_each invoke on_done on_error after".split()
)
# The field for each key that does not have its name, by node class.
RENAMED_KEYS: dict[type, dict[str, str]] = {
    ir.State: {"prompt": "inline_prompt"},
    ir.ForEach: {"as": "item_name"},
}
# The key that a node sets when it is written as a string.
SHORTHAND_KEYS = {ir.Transition: "target", ir.Invocation: "skill"}
# Placeholders for required keys that are missing, so that the remaining errors are reported too.
EMPTY_VALUES = {"states": ir.EMPTY, "fields": ir.EMPTY, "command": ()}
MISSING: Any = object()

type Children = list[Parsed]


@dataclass(slots=True)
class Parsed:
    """A token of kind `type`, whose `value` each callback that reduces it replaces.

    `value` is MISSING where it was empty, or has been reported. `spelling` is a scalar's text.
    """

    type: str
    value: Any
    span: Span
    diagnostics: list[Diagnostic]
    spelling: str = ""

    def with_value(self, value: Any) -> Parsed:
        return Parsed(self.type, value, self.span, self.diagnostics)

    def report(self, code: str, message: str, help: str) -> None:
        self.diagnostics.append(create_error(code, self.span, message, help))

    def parse_expression(self, source: str) -> ir.Guard:
        """Parse `source`. After a syntax error, which is reported, it stands for `undefined`."""
        with collect_errors(self.diagnostics):
            return parse_guard(source, self.span)
        return parse_guard("undefined", self.span)._replace(source=source)


def get_node_class(rule: str) -> Any:
    """Return the model class that the grammar's `rule` builds, or None."""
    return getattr(ir, rule.title().replace("_", ""), None)


@cache
def list_required_keys(node_class: Any) -> list[str]:
    """Return the keys of the fields of `node_class` that have no default."""
    keys = {name: key for key, name in RENAMED_KEYS.get(node_class, {}).items()}
    names = node_class._fields[1 : len(node_class._fields) - len(node_class._field_defaults)]
    return [keys.get(name, name) for name in names]


def _attach_name_span(node: Any, name: Span) -> Any:
    if type(node) is tuple and len(node) == 1:  # a signal's only transition
        _attach_name_span(node[0], name)
    elif hasattr(node, "spans"):
        node.spans[""] = name
    return node


def _format_expression(data: Any) -> str:
    """Return YAML `data` as JavaScript. Each string in it, at any depth, is an expression."""
    if isinstance(data, list):
        return f"[{', '.join(map(_format_expression, data))}]"
    if isinstance(data, dict):
        entries = (f"{json.dumps(key)}: {_format_expression(item)}" for key, item in data.items())
        return f"{{{', '.join(entries)}}}"
    return data if isinstance(data, str) else json.dumps(data)


def _build_node(node_class: Any, children: list[Any]) -> Parsed:
    opening: Parsed = children[0]
    is_shorthand = len(children) == 1 and node_class in SHORTHAND_KEYS
    entries = {SHORTHAND_KEYS[node_class]: opening} if is_shorthand else dict(children[1:-1])
    spans = {"": opening.span} | {key: item.span for key, item in entries.items()}
    fields = {key: item.value for key, item in entries.items() if item.value is not MISSING}
    for key in list_required_keys(node_class):
        if key not in entries:
            opening.report("missing-key", f'the key "{key}" is missing', "add it")
        if key not in fields:
            placeholder = opening.parse_expression("[]") if key == "items" else ""
            fields[key] = EMPTY_VALUES.get(key, placeholder)
    for key, name in RENAMED_KEYS.get(node_class, {}).items():
        if key in fields:
            fields[name] = fields.pop(key)
    if node_class is ir.State:
        _expand_state_fields(fields, spans)
    return opening.with_value(node_class(spans, **fields))


def _expand_state_fields(fields: dict[str, Any], spans: ir.Spans) -> None:
    """Replace a `model` that is only a tier by a node, and gather the triggers in one field."""
    if isinstance(fields.get("model"), str):
        fields["model"] = ir.Model({"": spans["model"], "tier": spans["model"]}, fields["model"])
    triggers = {key: fields.pop(key, ()) for key in (ON_DONE, ON_ERROR)}
    triggers |= {f"after {delay}": each for delay, each in fields.pop("after", {}).items()}
    fields["triggers"] = {name: each for name, each in triggers.items() if each}


class _Builder:
    """The parser's callbacks. Each takes the children of the rule that it is named after."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        if rule.endswith("_key") and not rule.startswith("_"):
            return lambda children: (children[0].value, children[1])
        if rule.islower() and not rule.startswith("_") and get_node_class(rule):
            return partial(_build_node, get_node_class(rule))
        raise AttributeError(rule)

    def value(self, children: Children) -> Parsed:
        return children[0]

    start = value

    def spelled(self, children: Children) -> Parsed:
        return children[0].with_value(children[0].spelling or children[0].value)

    def spelled_key(self, children: Children) -> tuple[str, Parsed]:
        return children[0].value, self.spelled(children[1:])

    def boxed_key(self, children: Children) -> tuple[str, Parsed]:
        return children[0].value, children[1].with_value((children[1].value,))

    def source(self, children: Children) -> Parsed:
        item = children[0]
        return item.with_value(item.parse_expression(_format_expression(item.value)))

    def condition(self, children: Children) -> Parsed:
        item = children[0]
        is_blank = not item.spelling.strip()
        return item.with_value(MISSING if is_blank else item.parse_expression(item.spelling))

    def single(self, children: Children) -> Parsed:
        item = children[0]
        if "," in item.value.partition("(")[0]:
            item.report("wrong-type", "this could be one item or several", "write a list: [a, b]")
        return item.with_value((item.value,))

    def named(self, children: Children) -> Parsed:
        pairs = zip(children[1:-1:2], children[2:-1:2], strict=True)
        return children[0].with_value(
            {
                k.value: _attach_name_span(v.value, k.span)
                for k, v in pairs
                if v.value is not MISSING
            }
        )

    def alternatives(self, children: Children) -> Parsed:
        first = children[0]
        if len(children) == 2:
            message = "a list of alternatives needs at least one"
            first.report("wrong-type", message, "give it a target")
        return first.with_value((first.value,)) if len(children) == 1 else self.list(children)

    def list(self, children: Children) -> Parsed:
        values = (item.value for item in children[1:-1])
        return children[0].with_value(tuple(value for value in values if value is not MISSING))


GRAMMAR = Grammar("manifest", _Builder(), lexer="basic")
get_manifest_parser = cache(GRAMMAR.load_parser)


@cache
def get_keywords() -> dict[str, str]:
    """Return the spelling of each manifest key, by its token type."""
    return {terminal.name: terminal.pattern.value for terminal in get_manifest_parser().terminals}


def parse_manifest(file: File, diagnostics: list[Diagnostic]) -> ir.Skill | None:
    """Return the unresolved model of `file`, and report each invalid part in `diagnostics`."""
    feeder = _TokenFeeder(Document(file, diagnostics))
    feeder.feed_value(feeder.document.root, "the manifest", is_strict=False)
    skill = feeder.feed_token("$END", feeder.document.root).value
    return None if skill is MISSING else skill


class _TokenFeeder:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.parser: Any = get_manifest_parser().parse_interactive()
        self.tokens = {spelling: token for token, spelling in get_keywords().items()}

    def feed_token(self, kind: str, node: Node, value: Any = MISSING, spelling: str = "") -> Any:
        # The parser reads only the `type` of a token.
        span, diagnostics = self.document.get_span(node), self.document.diagnostics
        return self.parser.feed_token(Parsed(kind, value, span, diagnostics, spelling))

    def feed_value(
        self, node: Node, description: str, is_strict: bool, choices: Any = None
    ) -> None:
        choices = choices or self.parser.choices()
        kind = self.document.get_kind(node)
        if "DATA" in choices:
            self.feed_token("DATA", node, self.document.to_data(node))
        elif kind not in choices:
            self.report_wrong_type(node, description, kind, choices)
        elif kind == "_MAP":
            self.feed_map(node, is_strict)
        elif kind == "_LIST":
            self.feed_token(kind, node)
            # Read here, because after an item the parser's lookahead is less exact.
            items = self.parser.choices()
            for item in node.value:
                self.feed_value(item, f"an item of {description}", is_strict, items)
            self.feed_token("_END", node)
        else:
            value = MISSING if kind == "NULL" else self.document.to_data(node)
            self.feed_token(kind, node, value, node.value)

    def feed_map(self, node: Node, is_strict: bool) -> None:
        self.feed_token("_MAP", node)
        choices = self.parser.choices()
        for key, (key_node, value) in self.document.get_entries(node).items():
            token = "ENTRY" if "ENTRY" in choices else self.tokens.get(key, "")
            if token in choices:
                self.feed_token(token, key_node, key)
                self.feed_value(
                    value, f'"{key}"', is_strict or (token != "ENTRY" and key in STRICT_KEYS)
                )
            else:
                valid_keys = [get_keywords()[token] for token in choices if token in get_keywords()]
                self.report_unknown_key(key, key_node, sorted(valid_keys), is_strict)
        self.feed_token("_END", node)

    def report_wrong_type(self, node: Node, description: str, kind: str, choices: Any) -> None:
        if kind == "TAGGED":
            self.document.report_tag(node)
        else:
            expected = [
                text for name, text in KIND_NAMES.items() if name in choices and name != "NULL"
            ]
            message = f"{description} must be {' or '.join(expected)}, not {KIND_NAMES[kind]}"
            help = f"write {expected[0]}"
            if "STRING" in choices and kind in ("NUMBER", "BOOL"):
                help = f'put quotes around it: "{node.value}"'
            elif "STRING" in choices and self.document.starts_with(node, "{{"):
                help = 'put quotes around text that starts with "{{"'
            elif "_LIST" in choices and kind != "NULL":
                help = 'write a list: [a, b], or items that start with "- "'
            self.document.report("wrong-type", node, message, help)
        self.feed_token("BAD", node)

    def report_unknown_key(
        self, key: str, node: Node, valid_keys: list[str], is_strict: bool
    ) -> None:
        span = self.document.get_span(node)
        intended = next((name for name in valid_keys if is_one_edit_apart(key, name)), None)
        help = format_suggestion(
            key,
            [intended] if intended else valid_keys,
            "the keys here are " + ", ".join(valid_keys),
        )
        is_error = is_strict or intended
        message = f'"{key}" is not a key here' + ("" if is_error else "; it is ignored")
        create = create_error if is_error else create_warning
        self.document.diagnostics.append(create("unknown-key", span, message, help))
