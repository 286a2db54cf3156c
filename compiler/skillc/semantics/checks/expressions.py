"""Checks the variables that each expression uses."""

from collections.abc import Iterator

from ... import ir
from ...base.diagnostics import Diagnostic, Span, create_error, create_warning, format_suggestion
from ...ir import ast
from ...ir.ast import memoize
from ...ir.queries import get_role, is_prefix, iter_scoped_nodes

SIGNAL_VARIABLES = ("payload", "context", "event", "state", "currentState")
TRIGGER_VARIABLES = ("context", "state", "currentState")
CHILD_VARIABLES = ("child", "payload", *TRIGGER_VARIABLES)
GLOBALS = frozenset(
    """
    Array ArrayBuffer BigInt Boolean Date Error Infinity JSON Map Math NaN Number Object Promise
    Proxy RangeError Reflect RegExp Set String Symbol SyntaxError TypeError Uint8Array WeakMap
    WeakSet decodeURI decodeURIComponent encodeURI encodeURIComponent globalThis isFinite isNaN
    parseFloat parseInt this undefined
    """.split()
)
ENVELOPES = {
    "event": ("payload", "state", "type", "event_type"),
    "req": ("payload", "context", "event", "currentState"),
}
UNSUPPORTED_EVENT_FIELDS = frozenset(
    """
    id event_id seq ledger_seq timestamp occurred_at source causationId causation_id skill_id run_id
    parent_run_id correlation_id request_id trace_parent idempotency_key schema_version criterion
    """.split()
)
PYTHON_NAMES = {"None": "null", "True": "true", "False": "false", "len": "x.length"}


def check_expressions(skill: ir.Skill) -> Iterator[Diagnostic]:
    for expression, names, is_value in iter_expressions(skill):
        yield from _check_expression(expression, names, is_value) if expression else ()


def iter_expressions(skill: ir.Skill) -> Iterator[tuple[ir.Guard | None, ir.Names, bool]]:
    """Yield each expression, the variables that it can use, and whether its value is stored."""
    for transition in skill.iter_transitions():
        owner = skill.states_by_path[transition.owner]
        names: ir.Names = SIGNAL_VARIABLES
        if transition.is_trigger:
            has_child = owner.invoke and transition.signal not in owner.timers
            names = CHILD_VARIABLES if has_child else TRIGGER_VARIABLES
        yield transition.guard, names, False
        yield from ((each, names, True) for each in transition.assign.values())
        yield transition.judgment and transition.judgment.parsed_criterion, (*names, "req"), False
    for state in skill.states_by_path.values():
        yield state.runtime_action and state.runtime_action.expression, ("context",), False
        exit_expressions = [e for action in state.on_exit for e in action.assign.values()]
        for expression in (*state.iter_entry_expressions(), *exit_expressions):
            yield expression, ("payload", *TRIGGER_VARIABLES), True
        for expression in state.invoke.output.values() if state.invoke else ():
            yield expression, CHILD_VARIABLES, True
    yield from ((invariant.always, ("context",), False) for invariant in skill.invariants)


def _suggest_name(name: str, variables: ir.Names, is_value: bool) -> str | None:
    if name in PYTHON_NAMES:
        return f"guards are JavaScript: write {PYTHON_NAMES[name]}"
    if name in (*SIGNAL_VARIABLES, "child"):
        return f"this expression can only use {', '.join(variables)}"
    owner = next((each for each in ("child", "payload") if each in variables), None)
    help = f"write {owner}.{name} or context.{name}" if owner else f"write context.{name}"
    return format_suggestion(name, variables, help + f"; for text, write \"'{name}'\"" * is_value)


@memoize
def _list_invalid_nodes(tree: ir.Expression, variables: ir.Names) -> list[ir.Expression]:
    """Return the assignments, undefined names and unknown envelope fields in `tree`."""
    # `typeof missing` is how JavaScript asks whether a name exists.
    tested = {node.children[0] for node in tree.walk() if is_prefix(node, "typeof")}

    def is_invalid(node: ir.Expression, bound: frozenset[str]) -> bool:
        match node:
            case ast.Name(name):
                return not (node in tested or name in variables or name in bound or name in GLOBALS)
            case ast.Member(ast.Name(name), key) if name in ENVELOPES and name not in bound:
                return key not in ENVELOPES[name]
        return get_role(node) == "assignment" and not bound

    return [node for node, bound in iter_scoped_nodes(tree) if is_invalid(node, bound)]


def _check_expression(guard: ir.Guard, variables: ir.Names, is_value: bool) -> Iterator[Diagnostic]:
    for node in _list_invalid_nodes(guard.tree, variables):
        length = len(node.name) if isinstance(node, ast.Name) else 1
        span = guard.span.locate(guard.text, node.start, length)
        match node:
            case ast.Name(name):
                help = _suggest_name(name, variables, is_value)
                yield create_error("unknown-name", span, f'"{name}" is not defined', help)
            case ast.Member(ast.Name(name), key):
                yield _create_envelope_diagnostic(name, key, span)
            case _:
                message = "this assigns, and a guard cannot"
                yield create_error("guard-syntax", span, message, "compare with ===")


def _create_envelope_diagnostic(name: str, key: str, span: Span) -> Diagnostic:
    """`name`, which is `event` or `req`, has no `key`. Replay needs it to omit time and sender."""
    help = f"{name} has {', '.join(ENVELOPES[name])}; a field is payload.{key}"
    if key in UNSUPPORTED_EVENT_FIELDS:
        message = f"the TypeScript runtime has {name}.{key}; skillc does not"
        return create_error("unsupported", span, message, help)
    return create_warning("unknown-name", span, f"{name}.{key} is never there", help)
