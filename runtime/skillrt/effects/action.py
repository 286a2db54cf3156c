"""Runtime actions, whose outcome selects a state's signal without the agent."""

import os
import re
from itertools import islice

from ..base.errors import EffectError
from ..base.json_types import JsonObject
from ..engine.effect_requests import EffectRequest
from ..expressions import js
from ..expressions.guard import MissingFact
from .environment import Environment

# Whether the action succeeded, and what it observed.
type Outcome = tuple[bool, JsonObject]

MAX_SCHEMA_ERRORS = 10
SKILL_DIRECTORY = re.compile(r"\{\{\s*skillDir\s*\}\}")
PATH_TESTS = {"file": os.path.isfile, "directory": os.path.isdir, "any": os.path.exists}


def run_action(environment: Environment, request: EffectRequest) -> JsonObject:
    """Perform the action of `request.state`. Any error is a failure outcome, except that an unknown
    expression refuses the step.
    """
    action = request.state.runtime_action
    assert action
    try:
        succeeded, observation = RUNNERS[action["kind"]](environment, action, request)
    except (js.JsError, MissingFact, RecursionError, EffectError) as error:
        if action["kind"] == "expression":
            return {"error": f"the expression in {request.state.path} cannot be decided: {error}"}
        succeeded, observation = False, {"error": str(error)}
    result = {"kind": action["kind"], "outcome": "success" if succeeded else "failure"}
    # A command's output stays in the log, out of the context.
    recorded = {key: value for key, value in observation.items() if key not in ("stdout", "stderr")}
    return {"result": {**result, "attempt": 1, **recorded}, "observation": observation}


def _run_command(environment: Environment, action: JsonObject, request: EffectRequest) -> Outcome:
    # Deferred: `subprocess` takes a fifth of `emit`'s time, and other actions do not need it.
    from .pipefail import run_with_pipefail
    from .process import ProcessTimeoutError

    command = [
        SKILL_DIRECTORY.sub(lambda _: environment.skill_directory, argument)
        for argument in (action["command"], *action["args"])
    ]
    try:
        completed = run_with_pipefail(
            command, environment.resolve_path(action.get("cwd")), action["timeout_ms"]
        )
    except ProcessTimeoutError as error:
        return False, {"timed_out": True, "error": str(error)}
    is_expected = (completed.exit_code != 0) == (action.get("expect_exit") == "nonzero")
    status = {"exit_code": completed.exit_code, "timed_out": False}
    output = {"stdout": completed.stdout, "stderr": completed.stderr}
    return is_expected and not completed.is_start_failure, status | output


def _check_path(environment: Environment, action: JsonObject, request: EffectRequest) -> Outcome:
    exists = PATH_TESTS[action.get("type") or "any"](environment.resolve_path(action["path"]))
    return exists, {"exists": exists}


def _validate_schema(
    environment: Environment, action: JsonObject, request: EffectRequest
) -> Outcome:
    try:
        from jsonschema import Draft202012Validator
    except ImportError:
        raise EffectError("this action needs the jsonschema package; install it") from None
    value = js.find(request.context, *action["value"].split("."))
    if value is js.UNDEFINED:
        return False, {"valid": False, "errors": [f"the context has no {action['value']}"]}
    violations = islice(
        Draft202012Validator(action["schema"]).iter_errors(value), MAX_SCHEMA_ERRORS
    )
    errors = [f"{error.json_path}: {error.message[:200]}" for error in violations]
    return not errors, {"valid": not errors, "errors": errors}


def _evaluate_expression(
    environment: Environment, action: JsonObject, request: EffectRequest
) -> Outcome:
    value = action["compiled"].test({}, request.context, request.state.path)
    is_scalar = isinstance(value, (bool, str)) or (js.is_number(value) and abs(value) < js.INFINITY)
    return value is True, {"value": value if is_scalar else None}


RUNNERS = {
    "command": _run_command,
    "path_exists": _check_path,
    "json_schema": _validate_schema,
    "expression": _evaluate_expression,
}
