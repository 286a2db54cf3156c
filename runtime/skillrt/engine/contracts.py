"""Validates values against the field specifications of a `payload_contract`."""

from collections.abc import Iterator

from ..base.json_types import JsonObject, JsonValue
from ..expressions import js
from ..expressions.guard import format_value

IMPLIED_TYPES = {"fields": "object", "items": "array", "minimum": "number", "maximum": "number"}


def get_json_type(value: JsonValue) -> str:
    return "null" if value is None else "array" if js.is_array(value) else js.type_of(value)


def iter_violations(path: str, fields: JsonObject, owner: JsonObject) -> Iterator[str]:
    """Yield a description of each of `fields` that `owner`, the object at `path`, violates."""
    for name, field in fields.items():
        if field["required"] or name in owner:
            value = owner.get(name, js.UNDEFINED)
            if violation := find_field_violation(f"{path}.{name}", field, value):
                yield violation


def find_field_violation(path: str, field: JsonObject, value: JsonValue) -> str | None:
    """Describe how `value`, found at `path`, violates `field`. Return None if it conforms."""
    if expected := _find_unmet_constraint(field, value):
        return f"{path} to be {expected}, got {format_value(value)}"
    if "fields" in field:
        return next(iter_violations(path, field["fields"], value), None)
    for index, item in enumerate(value if "items" in field else ()):
        if violation := find_field_violation(f"{path}[{index}]", field["items"], item):
            return violation
    return None


def _find_unmet_constraint(field: JsonObject, value: JsonValue) -> str | None:
    if (expected_type := field.get("type")) is None:
        expected_type = next((IMPLIED_TYPES[key] for key in IMPLIED_TYPES if key in field), None)
    if expected_type and not _has_type(value, expected_type):
        return f"of type {expected_type}"
    if "const" in field and not js.is_same_json(value, field["const"]):
        return format_value(field["const"])
    if "enum" in field and not any(js.is_same_json(value, option) for option in field["enum"]):
        return "one of " + ", ".join(map(format_value, field["enum"]))
    if "minimum" in field and value < field["minimum"]:
        return f"at least {format_value(field['minimum'])}"
    if "maximum" in field and value > field["maximum"]:
        return f"at most {format_value(field['maximum'])}"
    return "a value" if value is js.UNDEFINED else None


def _has_type(value: JsonValue, expected_type: str) -> bool:
    if js.is_number(value):
        is_integer = expected_type == "integer" and value % 1 == 0
        return abs(value) < js.INFINITY and (expected_type == "number" or is_integer)
    return get_json_type(value) == expected_type
