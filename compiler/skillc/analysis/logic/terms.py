"""Compares, rewrites and evaluates expressions for the solver."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from skillrt.expressions import guard, js, js_library
from skillrt.expressions.guard import Test

from ...base.diagnostics import File, Span
from ...codegen.expressions import UntranslatableError, to_python
from ...ir import Expression, Guard, ast
from ...ir.ast import memoize
from ...ir.queries import (
    COMPARISONS,
    Path,
    can_be_unknown,
    get_data_path,
    get_declared_names,
    get_number_literal,
    has_optional_link,
    is_name,
    ungroup,
)

NOT_CONSTANT = object()
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def create_guard(tree: Expression) -> Guard:
    """Return a guard for `tree`, which has no source text."""
    return Guard("", tree, Span(File("", ""), 0, 0))


def create_path_node(path: Path) -> Expression:
    """Return the expression that reads `path`."""
    tree: Expression = ast.Name(path[0])
    for key in path[1:]:
        tree = ast.Member(tree, key)
    return tree


@memoize
def get_canonical_form(tree: Expression, text: str = "") -> str:
    """Return a string that is equal for trees that differ only in notation.

    Spacing, quotes, `event.`, parameter names and the direction of a comparison are notation.
    `text` is the source of `tree`, which only foreign nodes need.
    """
    tree = ungroup(tree)
    fact = tree.fact.expected if tree.fact else ""
    match tree:
        case ast.Name(name):
            return f"name[{name} {fact}]"
        case ast.Member(ast.Name("event"), "payload"):
            return "name[payload ]"
        case ast.Member(owner, key, is_optional):
            return f"member[{get_canonical_form(owner, text)} {key!r} {is_optional} {fact}]"
        case ast.Literal(value):
            return f"literal[{value!r} {fact}]"
        case ast.Binary(operator, left, right) if operator in COMPARISONS:
            first, second = get_canonical_form(left, text), get_canonical_form(right, text)
            if get_constant(right) is NOT_CONSTANT and (
                get_constant(left) is not NOT_CONSTANT
                or (first > second and can_swap_operands(left, right))
            ):
                operator, first, second = MIRRORED.get(operator, operator), second, first
            return f"comparison[{first} {operator} {second} {fact}]"
        case ast.Foreign():
            facts = [node.fact and node.fact.expected for node in tree.walk()]
            return f"foreign[{text[tree.start : tree.end]!r} {facts}]"
        case ast.Arrow(parameters, body) if ast.Foreign not in map(type, tree.walk()):
            # Numbering parameters by the count of nested functions keeps them distinct.
            inner = sum(type(part) is ast.Arrow for part in tree.walk())
            for index, name in enumerate(parameters):
                body = substitute(body, name, ast.Name(f"{inner} {index}"))
            return f"arrow[{get_canonical_form(body, text)}]"
    parts = " ".join([get_canonical_form(child, text) for child in tree.children])
    return f"{type(tree).__name__}[{tree.attributes!r} {fact} {parts}]"


def can_swap_operands(left: Expression, right: Expression) -> bool:
    """Whether evaluation order cannot decide between a missing fact and an exception."""

    def can_throw(tree: Expression) -> bool:
        path = get_data_path(tree)
        is_path = all(type(part) in (ast.Name, ast.Member) for part in ungroup(tree).walk())
        is_safe = (path and len(path) <= 2) or (is_path and ungroup(tree).fact)
        return not is_safe and get_constant(tree) is NOT_CONSTANT

    pairs = ((left, right), (right, left))
    return not any(can_be_unknown(one) and can_throw(other) for one, other in pairs)


def get_constant(tree: Expression) -> Any:
    """Return the value of `tree` if it is a literal, or else `NOT_CONSTANT`."""
    tree = ungroup(tree)
    if isinstance(tree, ast.Literal):
        return tree.value
    if is_name(tree, "undefined"):
        return js.UNDEFINED
    if is_name(tree, "NaN"):
        return js.NAN
    number = get_number_literal(tree)
    return NOT_CONSTANT if number is None else number


def split_call(tree: Expression) -> tuple[str, Expression | None, tuple[Expression, ...]]:
    """Return the name, receiver and arguments of the call `tree`; the name is "" for other nodes.

    A function such as `Math.abs` has a qualified name and no receiver.
    """
    match tree:
        case ast.Call(ast.Name(name), arguments):
            return name, None, arguments
        case ast.Call(ast.Member(receiver, method), arguments):
            match receiver := ungroup(receiver):
                case ast.Name("Array" | "Math" | "Number" | "Object" as namespace):
                    return f"{namespace}.{method}", None, arguments
            return method, receiver, arguments
        case ast.Call(_, arguments):
            return "", None, arguments
    return "", None, ()


def substitute(tree: Expression, name: str, replacement: Expression) -> Expression:
    """Return `tree` with `replacement` for each free occurrence of the identifier `name`."""
    if is_name(tree, name):
        return replacement
    if name in get_declared_names(tree):
        return tree
    return tree.with_children(substitute(child, name, replacement) for child in tree.children)


def compile_term(tree: Expression, signal: str = "", owner: str = "") -> Test | None:
    """Return the function that a package would hold for `tree`, or None if it needs QuickJS."""
    try:
        return _compile_function(to_python(tree, signal, owner).code)
    except UntranslatableError:
        return None


def infer_term_type(tree: Expression) -> str:
    """Return "number", "string", "boolean", "length" or "any"."""
    if isinstance(tree, ast.Member) and tree.key == "length" and not has_optional_link(tree):
        inner = ungroup(tree.children[0])
        makes_list = split_call(inner)[0] in ("filter", "map", "split", "Object.keys")
        return "length" if makes_list or infer_term_type(inner) == "string" else "any"
    try:
        # `?.` can make any call's result undefined, and then the translator says "any".
        return to_python(tree, "", "").type
    except UntranslatableError:
        return "any"


@lru_cache(maxsize=4096)
def _compile_function(code: str) -> Callable[..., Any]:
    modules = {**vars(guard), "js": js, "lib": js_library, "facts": guard}
    function: Callable[..., Any] = eval(f"lambda payload, context, leaf: {code}", modules)
    return function
