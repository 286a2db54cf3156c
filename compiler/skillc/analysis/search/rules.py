"""The engine's rules for fields as conditions: contracts, preconditions and fixed keys."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.engine.contracts import find_field_violation
from skillrt.engine.judgments import is_filled
from skillrt.expressions import js

from ... import ir
from ...ir.queries import Path
from ..logic.clauses import DECIMAL_COERCION, FAIL, PASS, UNKNOWN, Clause, create_field_clause
from ..logic.edits import FILLER
from ..logic.formulas import FALSE, Formula, Scope, all_of, any_of, create_literal, decode_known

# Returns the formula that a check has one of the outcomes in a mask.
type Condition = Callable[[int], Formula]

EXAMPLE_LENGTHS = (1, 0, 2, 3, 5, 10)


def create_condition(clause: Clause, scope: Scope) -> Condition:
    return partial(create_literal, clause, scope)


def require_condition(condition: Condition) -> Condition:
    """Return `condition` with its failure as UNKNOWN, which tries no other alternative."""
    return lambda outcomes: condition(outcomes & PASS | (FAIL if outcomes & UNKNOWN else 0))


def _create_opaque_rule(
    path: Path, holds: Callable[[Any], bool], name: str, examples: list[Any]
) -> Clause:
    """Return a clause that no finite domain decides. Those with the same `name` are equal."""
    clause = create_field_clause(path, holds, examples)
    clause.subject, clause.probe, clause.term = None, None, name
    return clause


def iter_field_conditions(path: Path, field: ir.Field, scope: Scope) -> Iterator[Condition]:
    """Yield conditions that all pass if and only if the value at `path` conforms to `field`."""
    specification = get_specification(field)

    def conforms(constraints: JsonObject, value: Any) -> bool:
        if value is js.UNDEFINED:
            return not field.required
        return not find_field_violation("", constraints, value)

    # An empty `fields` or `items` keeps the type that the key implies.
    own: JsonObject = {k: {} if k in ("fields", "items") else v for k, v in specification.items()}
    options = [*(field.const or ()), *(field.enum or ())]
    bounds = [bound for bound in (field.minimum, field.maximum) if bound is not None]
    if any(isinstance(option, (dict, list)) for option in options):
        rule = _create_opaque_rule(path, partial(conforms, own), repr(own), options)
    else:
        rule = create_field_clause(path, partial(conforms, own), [*options, *bounds])
        if bounds or field.type == "integer":  # Its domain needs a number in every interval.
            rule.coercion = DECIMAL_COERCION
    yield create_condition(rule, scope)
    if field.items:
        items = {"items": specification["items"]}
        examples = [[_create_example(field.items)] * length for length in EXAMPLE_LENGTHS]

        def has_valid_items(value: Any) -> bool:
            return not js.is_array(value) or conforms(items, value)

        rule = _create_opaque_rule(path, has_valid_items, repr(items), examples)
        yield create_condition(rule, scope)
    for name, inner in (field.fields or {}).items():
        for condition in iter_field_conditions((*path, name), inner, scope):
            yield partial(_apply_if_defined, create_defined_rule(path), scope, condition)


def _apply_if_defined(rule: Clause, scope: Scope, condition: Condition, outcomes: int) -> Formula:
    is_absent = create_literal(rule, scope, FAIL) if outcomes & PASS else FALSE
    return any_of(all_of(create_literal(rule, scope, PASS), condition(outcomes)), is_absent)


def get_specification(field: ir.Field) -> JsonObject:
    """Return the constraints of `field` as the engine reads them, without descriptions."""
    specification: JsonObject = ir.to_data(field._replace(description=None))
    if field.items:
        specification["items"] = get_specification(field.items)
    if field.fields:
        specification["fields"] = {k: get_specification(each) for k, each in field.fields.items()}
    return specification


def _create_example(field: ir.Field) -> Any:
    """Return a value that conforms to `field`, if one of the usual values does."""
    numbers = [int(n) + step for n in (field.minimum, field.maximum) if n for step in (0, 1, -1)]
    fields = {name: _create_example(each) for name, each in (field.fields or {}).items()}
    options = field.const or field.enum or ()
    values: list[Any] = [*options, FILLER, 1, 0, *numbers, True, fields, []]
    specification = get_specification(field)
    return next((v for v in values if not find_field_violation("", specification, v)), None)


@lru_cache(maxsize=1024)
def create_defined_rule(path: Path) -> Clause:
    return create_field_clause(path, lambda value: value is not js.UNDEFINED)


def iter_preconditions(judgment: ir.Judgment, scope: Scope) -> Iterator[Condition]:
    """Yield the conditions that must pass in `scope` before `judgment` is evaluated."""
    precondition = judgment.precondition or ir.Precondition({})
    non_empty = precondition.non_empty or ir.NonEmpty({})
    for root, required_names, non_empty_names in (
        ("payload", judgment.payload_paths, non_empty.payload_paths),
        ("context", judgment.required_context_paths, non_empty.context_paths),
    ):
        for name in required_names or ():
            yield create_condition(create_defined_rule((root, *name.split("."))), scope)
        for name in non_empty_names:
            rule = _create_opaque_rule((root, *name.split(".")), is_filled, "not empty", [FILLER])
            yield create_condition(rule, scope)
    for name, field in precondition.payload_schema.items():
        yield from iter_field_conditions(("payload", *name.split(".")), field, scope)


@lru_cache(maxsize=1024)
def create_fixed_key_rule(key: str, text: str) -> Clause:
    """Return the clause that writing the encoded value `text` does not change the fixed `key`."""
    value = decode_known(text)

    def is_unchanged(current: Any) -> bool:
        return js.is_nullish(current) or js.is_same_json(current, value)

    if isinstance(value, (dict, list)):
        return _create_opaque_rule(("context", key), is_unchanged, text, [value])
    return create_field_clause(("context", key), is_unchanged, [value])
