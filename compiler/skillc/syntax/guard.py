"""Parses a guard's JavaScript into the nodes of `ir.ast`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, cast

from lark import Token, UnexpectedInput, UnexpectedToken

from skillrt.expressions import js
from skillrt.expressions.js_engine import find_syntax_error

from ..base import limits
from ..base.diagnostics import ParseError, Span
from ..ir import Expression, Guard, ast
from ..ir.ast import memoize
from ..ir.queries import get_role, split_chain
from .grammar import Grammar

CONSTANTS = {"true": True, "false": False, "null": None}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.S)
NON_STANDARD_ESCAPE = re.compile(
    r"\\(?:[1-9\n\r\u2028\u2029]|0[0-9]|x(?![0-9a-fA-F]{2})|u(?![0-9a-fA-F]{4}))"
)
SUBSTITUTION_START = re.compile(r"(?:\\.|[^\\])*?\$\{", re.S)
PYTHON_OPERATORS = {"and": "&&", "or": "||", "not": "!", "is": "===", "=": "== or ==="}
Children = list[Any]


def _get_nodes(children: Children) -> tuple[Expression, ...]:
    return tuple([child for child in children if isinstance(child, Expression)])


def _create_node[T: Expression](
    node_class: Callable[..., T], children: Children, *fields: Any
) -> T:
    """Return a `node_class` with the positional `fields` that spans all of `children`."""
    first, last = children[0], children[-1]
    start = first.start_pos if isinstance(first, Token) else first.start
    return node_class(
        *fields, start=start, end=last.end_pos if isinstance(last, Token) else last.end
    )


def _create_foreign(children: Children, role: str = "", names: tuple[str, ...] = ()) -> ast.Foreign:
    return _create_node(ast.Foreign, children, role, _get_nodes(children), names)


def _create_callback(
    node_class: type[Expression], *fields: str
) -> Callable[[Any, Children], Expression]:
    """Return a parser callback for a `node_class` whose last field holds all the child nodes."""
    return lambda _, children: _create_node(node_class, children, *fields, _get_nodes(children))


def _is_optional(children: Children) -> bool:
    return isinstance(children[1], Token) and children[1].type == "OPTIONAL"


def _unescape(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(int(digits, 16)) if digits else ESCAPES.get(escape[4], escape[4])


def _iter_bound_names(*patterns: Expression) -> Iterator[str]:
    """Yield the names that the parameter lists or declarations `patterns` bind."""
    for pattern in patterns:
        if isinstance(pattern, ast.Name):
            yield pattern.name
        # In `name = value` or `name in value`, only the left side declares a name.
        has_value = type(pattern) is ast.Binary or get_role(pattern) in ("assignment", "shorthand")
        yield from _iter_bound_names(*pattern.children[: 1 if has_value else None])


def _get_names(children: Children) -> tuple[str, ...]:
    return tuple(child.value for child in children if getattr(child, "type", "") == "NAME")


def _shift_offsets(tree: Expression, offset: int) -> Expression:
    tree = tree.with_children(_shift_offsets(child, offset) for child in tree.children)
    return replace(tree, start=tree.start + offset, end=tree.end + offset)


def _parse_substitutions(template: Token) -> Iterator[Expression]:
    """Yield the expression in each `${...}` of `template`."""
    text, offset = template.value, 0
    while match := SUBSTITUTION_START.match(text, offset):
        start = offset = match.end()
        try:
            _get_parser().parse(text[start:])
        except UnexpectedInput as error:  # at the brace that closes the substitution
            offset += max(error.pos_in_stream or 0, 0)
        try:
            tree: Any = _get_parser().parse(text[start:offset] if text[offset] == "}" else "")
        except UnexpectedInput:
            raise UnexpectedToken(template, set()) from None  # type: ignore[no-untyped-call]
        yield _shift_offsets(tree, (template.start_pos or 0) + start)


class _Builder:
    """The parser's callbacks. Each takes the children of the rule that it is named after."""

    sequence = _create_callback(ast.Sequence)
    coalescing = _create_callback(ast.Logical, "??")
    disjunction = _create_callback(ast.Logical, "||")
    conjunction = _create_callback(ast.Logical, "&&")
    group = _create_callback(ast.Group)
    foreign = _create_callback(ast.Foreign, "")
    assign = _create_callback(ast.Foreign, "assignment")
    block = _create_callback(ast.Foreign, "block")
    condition = _create_callback(ast.Foreign, "condition")
    object = _create_callback(ast.Foreign, "object")
    property = _create_callback(ast.Foreign, "property")
    spread = _create_callback(ast.Foreign, "spread")
    update = _create_callback(ast.Foreign, "update")

    def array(self, children: Children) -> Expression:
        items = _get_nodes(children)
        if any(before in ("[", ",") and after == "," for before, after in pairwise(children)):
            return _create_foreign(children, "sparse array")
        return _create_node(ast.Array, children, items)

    def conditional(self, children: Children) -> Expression:
        return _create_node(ast.Conditional, children, *_get_nodes(children))

    def template(self, children: Children) -> Expression:
        substitutions = tuple(_parse_substitutions(children[0]))
        return _create_node(ast.Foreign, children, "template", substitutions)

    def tagged_template(self, children: Children) -> Expression:
        return _create_node(ast.Call, children, children[0], (self.template(children[1:]),))

    def construct(self, children: Children) -> Expression:
        """`new` takes only the first call: `new Set(a).size` is `(new Set(a)).size`."""
        links = split_chain(children[1])[1]
        index = next((index for index, link in enumerate(links) if type(link) is ast.Call), None)
        if index is None:
            return _create_foreign(children)
        node: Expression = _create_foreign([children[0], links[index]])
        for link in links[index + 1 :]:
            node = replace(link.with_children((node, *link.children[1:])), start=node.start)
        return node

    def shorthand(self, children: Children) -> Expression:
        return _create_foreign([self.name(children[:1]), *children[1:]], "shorthand")

    def label(self, children: Children) -> Expression:
        return _create_foreign(children, names=_get_names(children))

    def class_definition(self, children: Children) -> Expression:
        return _create_foreign(children, names=("super", *_get_names(children)))

    def declaration(self, children: Children) -> Expression:
        names = tuple(_iter_bound_names(*_get_nodes(children)[:1]))
        return _create_foreign(children, "declaration", names)

    def function(self, children: Children) -> Expression:
        names = ("arguments", *_get_names(children), *_iter_bound_names(*_get_nodes(children)[:-1]))
        return _create_foreign(children, "function", names)

    def arrow(self, children: Children) -> Expression:
        head, body = _get_nodes(children)
        match head:
            case ast.Group((ast.Sequence(parameters),)) | ast.Group(parameters):
                pass
            case _:
                parameters = (head,)
        names = tuple(_iter_bound_names(head))
        if all(type(item) is ast.Name for item in parameters) and len(set(names)) == len(names):
            return _create_node(ast.Arrow, children, names, body)
        return _create_foreign(children, "function", names)

    def binary(self, children: Children) -> Expression:
        return _create_node(ast.Binary, children, children[1].value, children[0], children[2])

    def prefix(self, children: Children) -> Expression:
        return _create_node(ast.Prefix, children, children[0].value, children[1])

    def member(self, children: Children) -> Expression:
        owner, key = children[0], children[2].value
        return _create_node(ast.Member, children, owner, key, _is_optional(children))

    def index(self, children: Children) -> Expression:
        (owner, key), is_optional = _get_nodes(children), _is_optional(children)
        if isinstance(key, ast.Literal):
            return _create_node(ast.Member, children, owner, js.to_string(key.value), is_optional)
        return _create_node(ast.Index, children, owner, key, is_optional)

    def call(self, children: Children) -> Expression:
        nodes = _get_nodes(children)
        return _create_node(ast.Call, children, nodes[0], nodes[1:], _is_optional(children))

    def name(self, children: Children) -> Expression:
        if (word := children[0].value) in CONSTANTS:
            return _create_node(ast.Literal, children, CONSTANTS[word])
        return _create_node(ast.Name, children, word)

    def number(self, children: Children) -> Expression:
        number = js.to_number(children[0].value.replace("_", ""))
        is_safe_integer = number.is_integer() and number < 2**53
        return _create_node(ast.Literal, children, int(number) if is_safe_integer else number)

    def string(self, children: Children) -> Expression:
        text = children[0].value[1:-1]
        if NON_STANDARD_ESCAPE.search(text.replace("\\\\", "")):
            return _create_foreign(children)
        return _create_node(ast.Literal, children, js.code_points(ESCAPE.sub(_unescape, text)))


GRAMMAR = Grammar("guard", _Builder())
_get_parser = cache(GRAMMAR.load_parser)


@memoize
def _parse_tree(text: str) -> Expression:
    tree = cast(Expression, _get_parser().parse(text))
    level = [tree]
    for _ in range(limits.GUARD_DEPTH):
        if not (level := [child for node in level for child in node.children]):
            return tree
    raise RecursionError


def parse_guard(source: str, span: Span) -> Guard:
    """Parse `source`, which is at `span`. Raise a `ParseError` unless it is one expression."""
    text = source.strip()
    if len(text) > limits.GUARD_CHARACTERS:
        raise ParseError(
            "limit", span, f"a guard may have at most {limits.GUARD_CHARACTERS:,} characters"
        )
    try:
        return Guard(text, _parse_tree(text), span, source)
    except RecursionError:
        message = f"a guard may nest at most {limits.GUARD_DEPTH} deep"
        raise ParseError("limit", span, message) from None
    except UnexpectedInput as error:
        raise ParseError("guard-syntax", *_explain_syntax_error(text, span, error)) from None


def _explain_syntax_error(text: str, span: Span, error: UnexpectedInput) -> tuple[Span, str, str]:
    """Return the span, message and help for `error` in `text`, which is at `span`."""
    offset = max(error.pos_in_stream or 0, 0)
    if not find_syntax_error(text):  # Running it unparsed would skip the missing-facts rule.
        help = "write it more simply, or move it to a guardFunction"
        return span.locate(text, offset), "a guard cannot use this JavaScript syntax", help
    if span.file.text.startswith(" #", span.end) and (text.count('"') % 2 or text.count("'") % 2):
        span = Span(span.file, span.end + 1, span.end + 2)
        return span, 'YAML ends the guard at " #"', "put quotes around it"
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return span.locate(text, len(text)), "the guard ends too early", "finish the expression"
    word = re.findall(r"\w+|\S|", text[offset:])[0]
    follows_not = text[:offset].split()[-1:] == ["not"]
    help = "write one JavaScript expression"
    if replacement := PYTHON_OPERATORS.get(word, "!" if follows_not else None):
        help = f"guards are JavaScript: write {replacement}"
    return span.locate(text, offset, len(word)), f'unexpected "{word}"', help
