"""Infers the fields of payloads and of the context, and their types, from how a skill uses them."""

from collections.abc import Iterator
from itertools import permutations, takewhile
from typing import NamedTuple

from skillrt.engine.checks import list_observed_fields
from skillrt.engine.contracts import get_json_type
from skillrt.expressions import js

from .. import ir
from ..ir import ast
from ..ir.ast import memoize
from ..ir.queries import (
    ARITHMETIC,
    COMPARISONS,
    ORDERINGS,
    Path,
    get_data_path,
    get_number_literal,
    iter_read_paths,
    iter_scoped_nodes,
    ungroup,
)
from ..syntax.template import iter_root_paths

STRING_METHODS = set(js.STRING_METHODS.split()) - set(js.ARRAY_METHODS.split())
ARRAY_METHODS = set(js.ARRAY_METHODS.split()) - set(js.STRING_METHODS.split())
ARGUMENT_TYPES = {"isArray": "array", "isInteger": "number", "isFinite": "number"}
TYPE_NAMES = ("string", "number", "boolean", "object")
# JSON type names. An empty set means that nothing is known.
Types = frozenset[str]
Hint = tuple[Path, str | None]


class Shapes(NamedTuple):
    """`payloads` has each signal's own fields; every payload may also carry the context keys."""

    context: dict[str, Types]
    payloads: dict[str, dict[str, Types]]
    required: dict[str, frozenset[str]]


def _get_literal_type(tree: ir.Expression) -> str | None:
    tree = ungroup(tree)
    if get_number_literal(tree) is not None:
        return "number"
    return get_json_type(tree.value) if isinstance(tree, ast.Literal) else None


def _is_number(tree: ir.Expression) -> bool:
    """Whether `tree` is a number, so that what is ordered against it or added to it must be too."""
    match ungroup(tree):
        case ast.Binary(operator, left, right, fact=fact) if operator in ARITHMETIC:
            return operator != "+" or (bool(fact) and (_is_number(left) or _is_number(right)))
        case ast.Member(_, "length"):
            return True
    return get_number_literal(tree) is not None


def _iter_typed_operands(node: ir.Expression) -> Iterator[tuple[ir.Expression, str | None]]:
    match node:
        case ast.Binary(operator, left, right) if operator in COMPARISONS:
            for operand, other in ((left, right), (right, left)):
                match operand, other:
                    case ast.Prefix("typeof", tested), ast.Literal(name) if name in TYPE_NAMES:
                        yield tested, name
                    case _:
                        is_numeric = operator in ORDERINGS and _is_number(other)
                        yield operand, "number" if is_numeric else _get_literal_type(other)
        case ast.Binary() if _is_number(node):
            yield from ((operand, "number") for operand in node.children)
        case ast.Logical("??", operands):
            yield operands[0], "null"
            yield operands[0], _get_literal_type(operands[-1])
        case ast.Call(ast.Member(receiver, method), arguments):
            if method in STRING_METHODS or method in ARRAY_METHODS:
                yield receiver, "string" if method in STRING_METHODS else "array"
            if method in ARGUMENT_TYPES and arguments:
                yield arguments[0], ARGUMENT_TYPES[method]
            if method == "includes" and isinstance(receiver, ast.Array) and arguments:
                yield from ((arguments[0], _get_literal_type(item)) for item in receiver.items)


def infer_type(tree: ir.Expression) -> str | None:
    """Return the type of the value of `tree`, if its syntax determines one."""
    match tree := ungroup(tree):
        case ast.Array() | ast.Call(ast.Member(_, "filter" | "map" | "split")):
            return "array"
        case ast.Foreign("object"):
            return "object"
        case ast.Foreign("template") | ast.Call(ast.Name("String")):
            return "string"
        case ast.Prefix("!") | ast.Call(ast.Name("Boolean")):
            return "boolean"
        case ast.Binary(operator) if operator in COMPARISONS:
            return "boolean"
        case ast.Call(ast.Name("Number") | ast.Member(ast.Name("Math"))):
            return "number"
    return "number" if _is_number(tree) else _get_literal_type(tree)


@memoize
def _list_hints(tree: ir.Expression, result_type: str | None = None) -> tuple[Hint, ...]:
    """Return each path that `tree` reads, then the types that it uses them as.

    `result_type` is the type that the value of `tree` must have, if that is known.
    """
    hints: list[Hint] = [
        (path[:-1] if _is_length(path) else path, None) for path in iter_read_paths(tree)
    ]
    root = ungroup(tree)
    is_sum = result_type == "number" and isinstance(root, ast.Binary) and root.operator == "+"
    for node, bound in iter_scoped_nodes(root):
        terms = () if node is not root else root.children if is_sum else (root,)
        own_types = [(term, result_type) for term in terms]
        for operand, type_name in (*own_types, *_iter_typed_operands(node)):
            if type_name and (path := get_data_path(operand, bound)) and not _is_length(path):
                hints.append((path, type_name))
    return tuple(hints)


def _is_length(path: Path) -> bool:
    return path[-1] == "length" and len(path) > 2


@memoize
def _list_compared_keys(tree: ir.Expression) -> tuple[tuple[Path, str], ...]:
    """Return each payload field that `tree` compares with a context key, and that key."""
    return tuple(
        (field, key[1])
        for node, bound in iter_scoped_nodes(tree)
        if isinstance(node, ast.Binary) and node.operator in COMPARISONS
        for field, key in permutations(get_data_path(side, bound) or () for side in node.children)
        if field[:1] == ("payload",) and field[-1] != "length"
        if len(key) == 2 and key[0] == "context"
    )


def _iter_field_hints(path: Path, field: ir.Field) -> Iterator[Hint]:
    """Yield the types of the contract's `field`, which is at `path`, and of its nested fields."""
    if (type_name := field.implied_type) or not field.enum:
        yield path, "number" if type_name == "integer" else type_name
    else:
        yield from ((path, get_json_type(value)) for value in field.enum)
    for name, nested in (field.fields or {}).items():
        yield from _iter_field_hints((*path, name), nested)


def iter_transition_hints(transition: ir.Transition) -> Iterator[Hint]:
    """Yield the paths that the checks and the `assign` of `transition` read, with their types."""
    judgment, contract = transition.judgment, transition.payload_contract
    checks = (transition.guard, judgment and judgment.parsed_criterion)
    for expression in filter(None, (*checks, *transition.assign.values())):
        yield from _list_hints(expression.tree)
    for name, field in contract.fields.items() if contract else ():
        yield from _iter_field_hints(("payload", name), field)
    if judgment:
        schema = judgment.precondition.payload_schema if judgment.precondition else {}
        for name in [*(judgment.payload_paths or ()), *schema]:
            yield from _iter_field_hints(
                ("payload", *name.split(".")), schema.get(name, ir.Field({}))
            )


def _iter_signal_hints(skill: ir.Skill, transition: ir.Transition) -> Iterator[Hint]:
    """Yield the hints of `transition`, and of the states that it exits or enters."""
    yield from iter_transition_hints(transition)
    for field, key in _list_compared_keys(transition.guard.tree) if transition.guard else ():
        if type_name := _get_default_type(skill, key):
            yield field, type_name
    assignments = [transition.assign]
    for state in skill.iter_ancestors(transition.owner):
        if transition.reenter or not f"{transition.target}.".startswith(f"{state.path}."):
            assignments += (action.assign for action in state.on_exit)
    source = transition.owner.rpartition(".")[0] if transition.reenter else transition.owner
    for state in skill.iter_entered_states(source, transition.target):
        assignments += (action.assign for action in state.on_enter)
        items = state.for_each and state.for_each.items
        for expression in state.iter_entry_expressions():
            yield from _list_hints(expression.tree, "array" if expression is items else None)
    for name, expression in (item for each in assignments for item in each.items()):
        yield from _list_hints(expression.tree, _get_default_type(skill, name))


def _get_default_type(skill: ir.Skill, key: str) -> str | None:
    default = skill.default_context.get(key)
    return None if default is None else get_json_type(default)


def list_required_fields(skill: ir.Skill, transition: ir.Transition) -> dict[str, str]:
    """Return the dotted payload fields that a sender should give for `transition`, with types."""
    types_by_path: dict[Path, set[str]] = {}
    for path, type_name in () if transition.is_trigger else _iter_signal_hints(skill, transition):
        is_unset = len(path) > 1 and skill.default_context.get(path[1]) is None
        if path[0] == "payload" or (is_unset and path[1] in skill.context_keys):
            # A sender gives a whole list or string, not its items.
            keys = tuple(takewhile(lambda key: not key.isdigit(), path[2:]))
            types = types_by_path.setdefault((*path[1:2], *keys), set())
            types.update([type_name] if type_name and keys == path[2:] else [])
    provided = {"signal"}
    if observe := transition.observe:
        provided |= list_observed_fields(observe.junit)
        provided |= {path[0] for path in types_by_path if path and observe.json}
    parents = {path[:end] for path in types_by_path for end in range(len(path))}
    return {
        ".".join(path): "|".join(sorted(types - {"null"})) or "any"
        for path, types in types_by_path.items()
        if path and path not in parents and path[0] not in provided
    }


def _iter_context_hints(skill: ir.Skill) -> Iterator[Hint]:
    yield from ((("context", key), None) for key in (*skill.context_keys, *skill.fixed_context))
    literals = [skill.default_context]
    assignments: list[tuple[str, ir.Guard]] = []
    for state in skill.states_by_path.values():
        literals += (action.set_context for action in (*state.on_enter, *state.on_exit))
        assignments += state.iter_assignments()
        if loop := state.for_each:
            yield ("context", loop.item_name), None
            yield ("context", loop.index_name), "number"
        for expression in state.iter_value_expressions():
            yield from (hint for hint in _list_hints(expression.tree) if hint[0][0] == "context")
        for path, _ in iter_root_paths(state.prompt) if state.prompt else ():
            if path[:1] == ("context",):
                yield path[:2], None
    for values in literals:
        yield from ((("context", key), get_json_type(value)) for key, value in values.items())
    yield from ((("context", key), infer_type(each.tree)) for key, each in assignments)


def infer_shapes(skill: ir.Skill) -> Shapes:
    """Return the top-level fields of the context and of each signal's payload."""
    shapes = Shapes({}, {}, {})

    def add_hint(payload: dict[str, Types], path: Path, type_name: str | None) -> None:
        if path[:2] == ("payload", "contextUpdates"):
            path = ("context", *path[2:])
        if len(path) > 2:
            type_name = "array" if path[2].isdigit() else "object"
        if len(path) > 1 and path[:2] != ("payload", "signal"):
            is_context = path[0] == "context" or path[1] in skill.context_keys
            fields = shapes.context if is_context else payload
            fields[path[1]] = fields.get(path[1], frozenset()).union(filter(None, [type_name]))

    for path, type_name in _iter_context_hints(skill):
        add_hint(shapes.context, path, type_name)
    for transition in skill.iter_transitions():
        if transition.is_trigger:
            continue
        signal = transition.signal
        payload = shapes.payloads.setdefault(signal, {})
        for path, type_name in _iter_signal_hints(skill, transition):
            add_hint(payload, path, type_name)
        contract = transition.payload_contract.fields if transition.payload_contract else {}
        required = frozenset(
            n for n, f in contract.items() if f.required and not transition.observe
        )
        shapes.required[signal] = shapes.required.get(signal, required) & required
    return shapes
