"""Resolves the manifest's expressions: qualifies `child`, and adds the missing-fact checks."""

import re
from collections.abc import Iterable

from .. import ir
from ..base.diagnostics import Diagnostic, collect_errors
from ..ir.queries import get_role, is_name, iter_read_paths, iter_scoped_nodes
from ..syntax.guard import parse_guard
from .facts import add_fact_checks

EXPRESSION_WORDS = {"payload", "context", "event", "state", "req", "true", "false", "null"}
FIELD_COMPARISON = re.compile(r"[a-z]\.[a-z_]+ *(==|!=|[<>])")
JAVASCRIPT_OPERATOR = re.compile(r"(payload|context)\.\w.*(===|&&|\|\|)")


class ExpressionResolver:
    """The sender supplies `context_keys`, and the item of each of `loops` over its data."""

    def __init__(self, context_keys: ir.Names, loops: Iterable[ir.ForEach]) -> None:
        self.supplied_keys = frozenset(context_keys)
        for loop in loops:
            paths = iter_read_paths(loop.items.tree)
            if any(p[0] == "payload" or self.supplied_keys.intersection(p[1:2]) for p in paths):
                self.supplied_keys |= {loop.item_name}

    def resolve_value(
        self, guard: ir.Guard, has_child: bool = False, is_condition: bool = False
    ) -> ir.Guard:
        """With `has_child`, `child` means `payload.child`. Of a condition only the truth counts."""
        guard = _qualify_child(guard) if has_child else guard
        tree = add_fact_checks(guard.tree, guard.text, self.supplied_keys, is_condition)
        return guard._replace(tree=tree)

    def resolve_condition(self, guard: ir.Guard | None, has_child: bool = False) -> ir.Guard | None:
        return guard and self.resolve_value(guard, has_child, is_condition=True)

    def resolve_assignments(
        self, assignments: ir.Assignments, has_child: bool = False
    ) -> ir.Assignments:
        return {key: self.resolve_value(each, has_child) for key, each in assignments.items()}

    def parse_criterion(
        self, judgment: ir.Judgment, diagnostics: list[Diagnostic]
    ) -> ir.Guard | None:
        """Return the criterion of `judgment` if it is an expression, or None if it is prose."""
        text = judgment.criterion
        # Prose such as "well-formed" parses too, but names nothing that an expression could read.
        if FIELD_COMPARISON.search(text) or EXPRESSION_WORDS.intersection(re.findall(r"\w+", text)):
            with collect_errors(diagnostics if JAVASCRIPT_OPERATOR.search(text) else []):
                guard = parse_guard(text, judgment.spans["criterion"])
                return self.resolve_value(guard, is_condition=judgment.type == "predicate")
        return None


def _qualify_child(guard: ir.Guard) -> ir.Guard:
    """Rewrite each free `child` in `guard`. The text changes too, because QuickJS runs that."""
    text = guard.text
    shorthand_offsets = {node.start for node in guard.tree.walk() if get_role(node) == "shorthand"}
    for node, bound in reversed(list(iter_scoped_nodes(guard.tree))):
        if is_name(node, "child") and "child" not in bound:
            prefix = "child: payload." if node.start in shorthand_offsets else "payload."
            text = text[: node.start] + prefix + text[node.start :]
    return parse_guard(text, guard.span)._replace(source=guard.source)
