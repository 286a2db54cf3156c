"""Structural queries on expression trees, such as the data paths that an expression reads."""

from collections.abc import Iterator
from itertools import takewhile

from skillrt.expressions import js

from . import ast
from .ast import Expression, memoize

ORDERINGS = {"<", "<=", ">", ">="}
COMPARISONS = {"==", "!=", "===", "!==", *ORDERINGS}
ARITHMETIC = {"+", "-", "*", "/", "%", "**"}
Path = tuple[str, ...]


def ungroup(tree: Expression) -> Expression:
    """Return `tree` without its enclosing parentheses."""
    while type(tree) is ast.Group and tree.items:
        tree = tree.items[0]
    return tree


def is_name(tree: Expression, *names: str) -> bool:
    """Whether `tree` is an identifier among `names`."""
    return type(tree) is ast.Name and tree.name in names


def is_prefix(tree: Expression, operator: str) -> bool:
    """Whether `tree` applies the prefix `operator`."""
    return type(tree) is ast.Prefix and tree.operator == operator


def get_role(tree: Expression) -> str:
    """Return the role of a foreign node, or "" for any other node."""
    return tree.role if type(tree) is ast.Foreign else ""


def get_declared_names(tree: Expression) -> frozenset[str]:
    """Return the names that are bound inside `tree`. A statement's declarations reach its block."""
    if type(tree) is ast.Foreign:
        nodes = (node for node in tree.walk() if isinstance(node, ast.Foreign))
        return frozenset(name for node in nodes for name in node.declared_names)
    return frozenset(tree.parameters if type(tree) is ast.Arrow else ())


def iter_scoped_nodes(
    tree: Expression, bound: frozenset[str] = frozenset()
) -> Iterator[tuple[Expression, frozenset[str]]]:
    """Yield each node of `tree` with the local names that are visible in it."""
    bound |= get_declared_names(tree)
    yield tree, bound
    for child in tree.children:
        yield from iter_scoped_nodes(child, bound)


def get_data_path(tree: Expression, bound: frozenset[str] = frozenset()) -> Path | None:
    """Return the path into the payload or the context that `tree` spells, if it is one.

    `event.payload?.a.b` gives `("payload", "a", "b")`. `bound` holds the local names.
    """
    keys: list[str] = []
    while type(tree := ungroup(tree)) is ast.Member:
        keys.insert(0, tree.key)
        tree = tree.owner
    if type(tree) is not ast.Name or tree.name in bound:
        return None
    if tree.name == "event" and keys[:1] == ["payload"]:
        return tuple(keys)
    return (tree.name, *keys) if tree.name in ("payload", "context") else None


def iter_read_paths(tree: Expression) -> Iterator[Path]:
    """Yield a prefix of each path into the payload or the context that `tree` can read."""
    return iter(_list_read_paths(tree))


@memoize
def _list_read_paths(tree: Expression) -> tuple[Path, ...]:
    return tuple(_iter_scoped_paths(tree, frozenset()))


def _iter_scoped_paths(tree: Expression, bound: frozenset[str]) -> Iterator[Path]:
    bound |= get_declared_names(tree)
    if path := get_data_path(tree, bound):
        yield path
        return
    children = tree.children
    match tree:
        case ast.Name("req"):
            yield from [("payload",), ("context",)]
        case ast.Name("event") if "event" not in bound:
            yield ("payload",)
        case ast.Call(ast.Member(receiver), arguments):  # a method's name is not a field
            children = (receiver, *arguments)
        case ast.Member(owner) if is_name(ungroup(owner), "event"):
            return
    for child in children:
        yield from _iter_scoped_paths(child, bound)


def get_number_literal(tree: Expression) -> float | None:
    """Return the value of `tree` if it is a number literal, with or without a sign."""
    match ungroup(tree):
        case ast.Prefix("+" | "-" as sign, operand):
            number = get_number_literal(operand)
            return -number if number and sign == "-" else number
        case ast.Literal(int() | float() as value) if js.is_number(value):
            return value
    return None


def can_be_unknown(tree: Expression) -> bool:
    return any(node.fact for node in tree.walk())


def split_chain(tree: Expression) -> tuple[Expression, list[ast.Link]]:
    """Split `a.b[c](d)` into `a` and its links: the member accesses and calls, in source order."""
    links: list[ast.Link] = []
    while isinstance(tree, (ast.Member, ast.Index, ast.Call)):
        links.insert(0, tree)
        tree = tree.children[0]
    return tree, links


def can_short_circuit(link: ast.Link) -> bool:
    """Whether `link` is a `?.` that can short-circuit its chain."""
    return link.fact.can_skip if link.fact and type(link) is not ast.Call else link.is_optional


def has_optional_link(tree: Expression) -> bool:
    """Whether a `?.` can short-circuit the chain that ends at `tree`."""
    return any(map(can_short_circuit, split_chain(tree)[1]))


def get_checked_members(links: list[ast.Link]) -> list[ast.Member]:
    """Return the leading member accesses of `links` that one fact check reads as a path."""
    checked = takewhile(lambda link: type(link) is ast.Member and link.fact, links)
    return [link for link in checked if isinstance(link, ast.Member)]
