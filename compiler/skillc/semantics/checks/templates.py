"""Checks the helpers in prompts, projections and observed commands."""

from collections.abc import Iterator

from ... import ir
from ...base.diagnostics import Diagnostic, create_error, format_suggestion
from ...ir.templates import BLOCK_HELPERS, HELPER_ARITIES
from ...syntax.template import iter_template_values

HELPER_NAMES = [*BLOCK_HELPERS, *HELPER_ARITIES]


def check_templates(skill: ir.Skill) -> Iterator[Diagnostic]:
    for template in skill.list_templates():
        head_ids = set(map(id, _iter_block_heads(template.nodes)))
        for value, _ in iter_template_values(template.nodes):
            is_head = id(value) in head_ids
            match value:
                case ir.HelperCall():
                    yield from _check_call(value, is_head)
                case ir.Variable(is_data=False) if is_head and value.name in BLOCK_HELPERS:
                    yield from _check_call(ir.HelperCall(value.name, value.span, (), ()), is_head)


def _check_call(call: ir.HelperCall, is_head: bool) -> Iterator[Diagnostic]:
    name, span = call.name, call.span
    arity = 1 if name in BLOCK_HELPERS else HELPER_ARITIES.get(name)
    if name not in HELPER_NAMES:
        help = format_suggestion(name, HELPER_NAMES, "the helpers are " + ", ".join(HELPER_NAMES))
        yield create_error("unknown-helper", span, f'no helper is named "{name}"', help)
    elif name in BLOCK_HELPERS and not is_head:
        help = f"write {{{{#{name} ...}}}} ... {{{{/{name}}}}}"
        yield create_error("template-syntax", span, f'"{name}" opens a block', help)
    elif arity is not None and len(call.arguments) != arity:
        message = f'"{name}" takes {arity} value{"s" * (arity > 1)}'
        yield create_error("template-syntax", span, message, "compare with (eq a b)")


def _iter_block_heads(nodes: ir.Nodes) -> Iterator[ir.Value]:
    for node in nodes:
        if isinstance(node, ir.Block):
            yield node.head
            yield from _iter_block_heads((*node.body, *node.inverse))
