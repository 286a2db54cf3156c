"""Evaluates the expressions of `assign`, `for_each`, `input` and `output` to JSON values."""

from ..base.json_types import JsonObject, JsonValue
from ..expressions import js
from ..expressions.guard import Guard, MissingFact
from .chart import Assignments, State
from .failures import CheckIndeterminate, FailureCode
from .microstep import Microstep


def evaluate_assignments(
    assignments: Assignments, microstep: Microstep, state: State, label: str
) -> JsonObject:
    """Return the value of each of `assignments`, all evaluated on the current context.

    `label` is the manifest key that an error names.
    """
    values = {}
    for key in assignments:
        values[key] = evaluate_expression(assignments[key], microstep, state, label, key)
    return values


def evaluate_expression(
    expression: Guard, microstep: Microstep, state: State, label: str, key: str
) -> JsonValue:
    """Return a copy of the value of `expression`. Raise if it is unknown or is not JSON."""
    try:
        return _copy_json(expression.test(microstep.payload, microstep.context, state.path))
    except MissingFact as missing:
        code, problem = FailureCode.MISSING_FACT, missing.describe(state.scope)
    except (js.JsError, RecursionError) as error:
        code, problem = FailureCode.INVALID_ASSIGNMENT, str(error)
    raise CheckIndeterminate(code, f"{label}.{key} in {state.path} has no value: {problem}")


def _copy_json(value: JsonValue) -> JsonValue:
    if isinstance(value, float) and abs(value) < js.INFINITY:
        return int(value) if value.is_integer() and abs(value) < 2.0**53 else value
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {key: _copy_json(item) for key, item in value.items()}
    if js.is_array(value):
        return list(map(_copy_json, value))
    name = js.to_string(value) if js.is_number(value) else js.type_of(value)
    raise js.JsError(f"{name} is not JSON")
