"""Rewrites a clause for QuickJS, with calls to the checks in `skillrt.js_engine.PRELUDE`."""

import json

from ..ir import Expression, ast
from ..ir.queries import can_be_unknown, can_short_circuit, get_checked_members, split_chain


def to_javascript(text: str, tree: Expression) -> str:
    """Return the source of `tree`, a node of the expression `text`, with its fact checks."""
    if not can_be_unknown(tree):
        return text[tree.start : tree.end]
    base, links = split_chain(tree)
    if links:
        return _apply_links(text, to_javascript(text, base), links)
    parts = [to_javascript(text, child) for child in tree.children]
    if isinstance(tree, ast.Logical) and tree.operator != "??":
        thunks = (f"() => ({part})" for part in parts)
        return _format_call("__logic", json.dumps(tree.operator == "||"), *thunks)
    if tree.fact:
        names = json.dumps(tree.fact.names)
        if isinstance(tree, ast.Name):
            return _format_call("__requireDefined", tree.name, f"...{names}")
        if isinstance(tree, ast.Binary):
            return _format_call("__operate", f"(a, b) => a {tree.operator} b", *parts, names)
        parts[1] = _format_call("__operate", "(a, b) => b", *parts, names)  # as in `a += b`
    return _replace_children(text, tree, parts)


def _format_call(function: str, *arguments: str) -> str:
    # The space separates the name from a keyword before it, as in `return(a).b`.
    return f" {function}({', '.join(arguments)})"


def _replace_children(text: str, tree: Expression, parts: list[str]) -> str:
    pieces, offset = [], tree.start
    for child, part in zip(tree.children, parts, strict=True):
        pieces += [text[offset : child.start], part]
        offset = child.end
    return "".join([*pieces, text[offset : tree.end]])


def _apply_links(text: str, source: str, links: list[ast.Link], is_defined: bool = False) -> str:
    """Append member accesses and calls to `source`. `is_defined` rules out null and undefined."""
    if not links:
        return source
    link = links[0]
    can_skip = can_short_circuit(link) and type(link) is not ast.Call and not is_defined
    if can_skip and any(later.fact for later in links):
        rest = _apply_links(text, "__value", links, is_defined=True)
        return _format_call("__chain", source, f"__value => {rest}")
    operands = [to_javascript(text, child) for child in link.children[1:]]
    keys = [json.dumps(member.key) for member in get_checked_members(links)]
    if type(link) is ast.Index:
        keys = [f"({operands[0]})"]
    if (count := len(keys)) and link.fact and (last := links[count - 1].fact):
        arguments = f"[{', '.join(keys)}]", *map(json.dumps, (*link.fact.names, last.expected))
        return _apply_links(text, _format_call("__require", source, *arguments), links[count:])
    source = _replace_children(text, link, [source, *operands])
    if link.fact:
        source = _format_call("__requireDefined", source, json.dumps(link.fact.names[0]))
    return _apply_links(text, source, links[1:])
