"""Parses Handlebars into `ir.Template`, with its rules for whitespace."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from skillrt.expressions.js import UNDEFINED

from ..base import limits
from ..base.diagnostics import ParseError, Span
from ..ir import Block, Constant, HelperCall, Nodes, Output, Template, Value, Variable
from .grammar import Grammar

CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}
SEGMENT = re.compile(r"(?:^|[./])(?:\[((?:\\\]|[^\]])*)\]|(\.\.?|[^./\[]+))")


class _Tag(NamedTuple):
    """`sigil` is one of "", "{", "&", "!", "#", "^", "/", ">" and "else"."""

    sigil: str
    value: Variable | HelperCall | None
    parameters: tuple[str, ...]
    strips_before: bool
    strips_after: bool
    span: Span


GRAMMAR = Grammar("template")
_get_parser = cache(GRAMMAR.load_parser)


# An editor compiles every prompt again after each edit, and `diff` reads most of them twice.
@lru_cache(maxsize=4096)
def _parse_tree(text: str) -> Tree[Token]:
    return _get_parser().parse(text)


def parse_template(path: str, text: str, span: Span, offset: int = 0) -> Template:
    """Parse `text[offset:]`. `span` locates `text` if `path` is empty, or else its file."""

    def locate(start: int, end: int) -> Span:
        if path:
            return Span(span.file, start + offset, end + offset)
        return span.locate(text, start, end - start)

    body = text[offset:]
    if "{{" not in body:
        return Template(path, body, (body,) if body else (), span)
    try:
        tree = _parse_tree(body)
    except UnexpectedInput as error:
        is_at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        index = body.rfind("{{") if is_at_end else max(error.pos_in_stream or 0, 0)
        message = "this tag is not closed" if is_at_end else "this is not valid in a {{...}} tag"
        help = "close the tag with }}, or write \\{{ for literal braces"
        raise _create_syntax_error(locate(index, index + 1), message, help) from None
    items = _strip_whitespace(list(_TagReader(locate).iter_items(tree)))
    nodes, unmatched_tag = _parse_nodes(iter(items), 0)
    if unmatched_tag:
        raise _create_syntax_error(unmatched_tag.span, "no block is open here", "remove this tag")
    return Template(path, body, nodes, span)


class _TagReader:
    def __init__(self, locate: Callable[[int, int], Span]) -> None:
        self.locate = locate

    def get_span(self, token: Any) -> Span:
        start = token.start_pos + len(token) - len(token.lstrip())
        return self.locate(start, start + len(token.strip()))

    def iter_items(self, tree: Tree[Token]) -> Iterator[str | _Tag]:
        """Yield text and tags alternately, beginning and ending with text."""
        text: list[str] = []
        for child in tree.children:
            if isinstance(child, Token) and child.type != "COMMENT":
                text.append({"\\{{": "{{", "\\\\": "\\"}.get(child.value, child.value))
            else:
                yield "".join(text)
                yield self.read_tag(child)
                text = []
        yield "".join(text)

    def read_tag(self, node: Any) -> _Tag:
        if isinstance(node, Token):
            return _Tag("!", None, (), node[2] == "~", node[-3] == "~", self.get_span(node))
        opening, *inner, closing = node.children
        parts = {part.data: part for part in inner}
        value = self.read_call(parts["call"], 0) if "call" in parts else None
        names = parts["parameters"].children[1:-1] if "parameters" in parts else []
        sigil = opening[2:].lstrip("~").strip()
        sigil = "else" if sigil == "^" and value is None else sigil
        span = self.locate(opening.start_pos, closing.end_pos)
        if sigil == ">":
            raise _create_syntax_error(span, "partials do not exist", "write the text in place")
        if value is None and sigil != "else":
            raise _create_syntax_error(span, "this tag is empty", "name a value, or remove it")
        parameters = tuple(name.strip() for name in names)
        return _Tag(sigil, value, parameters, "~" in opening, "~" in closing, span)

    def read_call(self, node: Any, depth: int) -> Variable | HelperCall:
        first, *rest = node.children
        pairs = [part for part in rest if getattr(part, "data", "") == "pair"]
        head = self.read_value(first, depth)
        if isinstance(head, Constant):  # `{{"a b"}}` and `{{0}}` look a name up
            head = Variable((first.strip().strip("\"'"),), head.span)
        if not rest and not depth:
            return head
        arguments = tuple(self.read_value(part, depth) for part in rest[: len(rest) - len(pairs)])
        options = [
            (p.children[0].strip(" =\n"), self.read_value(p.children[1], depth)) for p in pairs
        ]
        name = head.name if isinstance(head, Variable) else "(...)"
        return HelperCall(name, head.span, arguments, tuple(options))

    def read_value(self, node: Any, depth: int) -> Value:
        if isinstance(node, Tree):
            if depth > limits.TEMPLATE_DEPTH:
                raise _create_depth_error(self.get_span(node.children[0]))
            return self.read_call(node.children[1], depth + 1)
        text, span = node.strip(), self.get_span(node)
        if node.type == "STRING":
            return Constant(text[1:-1].replace("\\" + text[0], text[0]), span)
        if node.type == "NUMBER" or text in CONSTANTS:
            return Constant(CONSTANTS[text] if text in CONSTANTS else float(text), span)
        keys: list[str] = []
        parent_count, is_explicit = 0, False
        for bracketed, word in SEGMENT.findall("/" + text.removeprefix("@")):
            if word not in ("..", ".", "this"):
                keys.append(word or bracketed.replace("\\]", "]"))
            elif keys:
                raise _create_syntax_error(span, f'"{word}" can only begin a path')
            else:
                parent_count, is_explicit = parent_count + (word == ".."), True
        return Variable(tuple(keys), span, parent_count, is_explicit, is_data=text[0] == "@")


def _create_syntax_error(span: Span, message: str, help: str | None = None) -> ParseError:
    return ParseError("template-syntax", span, message, help)


def _create_depth_error(span: Span) -> ParseError:
    return ParseError("limit", span, f"a template may nest at most {limits.TEMPLATE_DEPTH} deep")


def _strip_whitespace(items: list[Any]) -> list[str | _Tag]:
    """Apply `~`, and drop the lines that hold nothing but a block's tag or a comment."""
    stripped = list(items)
    for index in range(1, len(items), 2):
        before, tag, after = items[index - 1 : index + 2]
        _, line_break, indent = before.rpartition("\n")
        trailing, line_end, _ = after.partition("\n")
        is_standalone = (line_break or index == 1) and (line_end or index == len(items) - 2)
        if is_standalone and tag.sigil not in ("", "{", "&") and not (indent + trailing).strip():
            stripped[index - 1] = stripped[index - 1].rstrip(" \t")
            stripped[index + 1] = after.lstrip(" \t").removeprefix("\n")
        if tag.strips_before:
            stripped[index - 1] = stripped[index - 1].rstrip()
        if tag.strips_after:
            stripped[index + 1] = stripped[index + 1].lstrip()
    return stripped


def _parse_nodes(
    items: Iterator[str | _Tag], depth: int, branch: int = 0
) -> tuple[Nodes, _Tag | None]:
    """Return the nodes up to the next `else` or closing tag, and that tag."""
    nodes: list[str | Output | Block] = []
    for item in items:
        if isinstance(item, str):
            nodes += [item] if item else []
        elif item.sigil in ("else", "/"):
            return tuple(nodes), item
        elif item.sigil in ("#", "^"):
            block, closing = _parse_block(item, items, depth + 1, branch)
            name = _get_block_name(item)
            if closing is None or closing.sigil != "/" or _get_block_name(closing) != name:
                message = f"{{{{#{name}}}}} is not closed" + (" before this" if closing else "")
                raise _create_syntax_error((closing or item).span, message, f"add {{{{/{name}}}}}")
            nodes.append(block)
        elif item.value:
            nodes.append(Output(item.value, is_raw=item.sigil != ""))
    return tuple(nodes), None


def _parse_block(
    opening: _Tag, items: Iterator[str | _Tag], depth: int, branch: int = 0
) -> tuple[Block, _Tag | None]:
    if depth > limits.TEMPLATE_DEPTH:
        raise _create_depth_error(opening.span)
    if branch > limits.ELSE_IF_BRANCHES:
        raise ParseError("limit", opening.span, f"this is past {limits.ELSE_IF_BRANCHES} else-ifs")
    body, closing = _parse_nodes(items, depth, branch)
    inverse: Nodes = ()
    if closing and closing.sigil == "else" and closing.value:
        is_else_if = {_get_block_name(opening), _get_block_name(closing)} <= {"if", "unless"}
        chained, closing = _parse_block(closing, items, depth + (not is_else_if), branch + 1)
        inverse = (chained,)
    elif closing and closing.sigil == "else":
        inverse, closing = _parse_nodes(items, depth, branch)
    if opening.sigil == "^":
        body, inverse = inverse, body
    assert opening.value
    return Block(opening.value, opening.parameters, body, inverse), closing


def _get_block_name(tag: _Tag) -> str:
    assert tag.value
    return tag.value.name or "this"


def iter_template_values(nodes: Nodes, is_nested: bool = False) -> Iterator[tuple[Value, bool]]:
    """Yield each value in `nodes`, and whether an enclosing block has changed `this`."""
    for node in nodes:
        if isinstance(node, str):
            continue
        pending = [node.value if isinstance(node, Output) else node.head]
        while pending:
            yield (value := pending.pop()), is_nested
            if isinstance(value, HelperCall):
                pending += [*value.arguments, *(option for _, option in value.options)]
        if isinstance(node, Block):
            yield from iter_template_values(node.body, is_nested or not node.is_conditional)
            yield from iter_template_values(node.inverse, is_nested)


def iter_variables(template: Template) -> Iterator[tuple[Variable, bool]]:
    """Yield each variable in `template`, and whether an enclosing block has changed `this`."""
    for value, is_nested in iter_template_values(template.nodes):
        if isinstance(value, Variable):
            yield value, is_nested


def iter_root_paths(template: Template) -> Iterator[tuple[tuple[str, ...], Span]]:
    """Yield each path that `template` certainly reads from its top-level variables."""
    for variable, is_nested in iter_variables(template):
        if variable.is_data and variable.keys[:1] == ("root",):
            yield variable.keys[1:], variable.span
        elif not (variable.is_data or is_nested or variable.parent_count):
            yield variable.keys, variable.span


def may_read(template: Template, name: str) -> bool:
    """Whether `template` can read the top-level variable `name`, by any path."""
    return any(
        name in variable.keys
        or variable.keys == ("root",)
        or not (variable.keys or (is_nested and not variable.parent_count))
        for variable, is_nested in iter_variables(template)
    )
