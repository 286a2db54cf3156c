"""Checks the field specifications of payload contracts and of judgments' preconditions."""

from collections.abc import Iterator

from skillrt.engine.contracts import find_field_violation

from ... import ir
from ...base.diagnostics import Diagnostic
from .values import check_choice, create_invalid_value

FIELD_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
# The types that each constraint applies to.
CONSTRAINT_TYPES = {
    "fields": ("object",),
    "items": ("array",),
    "minimum": ("number", "integer"),
    "maximum": ("number", "integer"),
}


def check_contracts(skill: ir.Skill) -> Iterator[Diagnostic]:
    for transition in skill.iter_transitions():
        contract, judgment = transition.payload_contract, transition.judgment
        fields = [*contract.fields.values()] if contract else []
        if judgment and judgment.precondition:
            fields += judgment.precondition.payload_schema.values()
        for field in fields:
            yield from _check_field(field)


def _check_field(field: ir.Field) -> Iterator[Diagnostic]:
    diagnostics = list(_check_constraints(field))
    for nested in [*(field.fields or {}).values(), *filter(None, [field.items])]:
        diagnostics += _check_field(nested)
    yield from diagnostics or _check_listed_values(field)


def _check_constraints(field: ir.Field) -> Iterator[Diagnostic]:
    yield from check_choice(field, "type", FIELD_TYPES)
    field_type = field.type
    for key, types in CONSTRAINT_TYPES.items():
        if getattr(field, key) is not None:
            field_type = field_type or types[0]
            if field_type in FIELD_TYPES and field_type not in types:
                message = f'"{key}" does not apply to a field of type {field_type}'
                yield create_invalid_value(field, key, message, f"it needs the type {types[0]}")
    if field.minimum is not None and field.maximum is not None and field.minimum > field.maximum:
        yield create_invalid_value(field, "minimum", '"minimum" is above "maximum"')
    if field.enum == ():
        yield create_invalid_value(field, "enum", '"enum" needs at least one value')


def _check_listed_values(field: ir.Field) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each `const` or `enum` value that the other constraints exclude."""
    for key, values in (("const", field.const), ("enum", field.enum)):
        specification = ir.to_data(field._replace(const=None))
        for value in values or ():
            if violation := find_field_violation("the value", specification, value):
                yield create_invalid_value(field, key, f"this field needs {violation}")
