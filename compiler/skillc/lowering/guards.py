"""Lowers a guard to boolean logic over clauses."""

from collections.abc import Iterator
from typing import NamedTuple

from ..ir import Expression, Guard, ast
from ..ir.queries import ungroup


class Logic(NamedTuple):
    """`kind` is "all", "any" or "not", over `parts`; or "clause", for the expression `tree`."""

    kind: str
    parts: tuple[Logic, ...]
    tree: Expression


def lower_guard(guard: Guard) -> Logic:
    return _lower_tree(guard.tree)


def _lower_tree(tree: Expression) -> Logic:
    match tree := ungroup(tree):
        case ast.Logical("&&" | "||" as operator, operands):
            kind = "all" if operator == "&&" else "any"
            return Logic(kind, tuple(map(_lower_tree, operands)), tree)
        case ast.Prefix("!", operand) if (negated := _lower_tree(operand)).kind != "clause":
            return Logic("not", (negated,), tree)
    return Logic("clause", (), tree)


def iter_clauses(logic: Logic) -> Iterator[Expression]:
    """Yield the expression of each clause in `logic`, in source order."""
    if logic.kind == "clause":
        yield logic.tree
    for part in logic.parts:
        yield from iter_clauses(part)
