"""Checks the expressions that have no Python translation, and so would run on QuickJS."""

from collections.abc import Iterator

from skillrt.expressions import js
from skillrt.expressions.js_engine import find_syntax_error

from .. import ir
from ..base.diagnostics import (
    Diagnostic,
    create_error,
    create_suggestion,
    create_warning,
    is_one_edit_apart,
)
from ..ir import ast
from ..lowering.guards import iter_clauses, lower_guard
from ..semantics.checks.expressions import iter_expressions
from .builtins import METHODS
from .expressions import is_native

KNOWN_METHODS = frozenset({*METHODS, *js.ARRAY_METHODS.split(), *js.STRING_METHODS.split()})
PYTHON_METHODS = {"lower": "toLowerCase", "upper": "toUpperCase", "strip": "trim"}


def check_javascript(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each misspelled method and each syntax error that QuickJS finds."""
    for guard, _, _ in iter_expressions(skill):
        if guard is None or is_native(guard.tree):
            continue
        for node in guard.tree.walk():
            if isinstance(node, ast.Call) and isinstance(node.callee, ast.Member):
                yield from _check_method(guard, node.callee)
        if message := find_syntax_error(guard.text):
            clauses = (each for each in iter_clauses(lower_guard(guard)) if not is_native(each))
            span = guard.span.locate(guard.text, next(clauses, guard.tree).start)
            yield create_error("guard-syntax", span, message, "write one JavaScript expression")


def _check_method(guard: ir.Guard, member: ast.Member) -> Iterator[Diagnostic]:
    """Warn if `member` is a likely typo. QuickJS has more methods than `KNOWN_METHODS`."""
    name = member.key
    similar = (method for method in METHODS if is_one_edit_apart(name, method))
    intended = PYTHON_METHODS.get(name) or next(similar, None)
    if intended and len(name) > 3 and name not in KNOWN_METHODS:
        span = guard.span.locate(guard.text, member.end - len(name), len(name))
        message = f'no method is named "{name}"'
        yield create_warning("unknown-name", span, message, create_suggestion(name, intended))
