"""What the engine asks of the outside world, and the type checks on the results."""

from collections.abc import Callable

from ..base.json_types import JsonObject
from ..expressions.guard import format_value
from ..expressions.js import UNDEFINED
from .chart import State, Transition
from .configuration import Configuration

BANDS = ("accept", "reject", "escalate", "failed", "person")
OUTCOMES = ("success", "failure")
TYPE_NAMES = {bool: "true or false", int: "an integer", str: "a string", dict: "an object"}
# For each kind: (dotted path, expected type or allowed values, is_required), parents first.
FIELDS: dict[str, tuple[tuple[str, type | tuple[str, ...], bool], ...]] = {
    "observation": (
        ("facts", dict, True),
        ("facts.exit_code", int, False),
        ("facts.output", str, False),
    ),
    "script": (
        ("passed", bool, True),
        ("reason", str, False),
        ("changes", dict, False),
        ("output", str, False),
    ),
    "verdict": (("band", BANDS, True), ("passed", bool, False), ("reason", str, False)),
    "action": (("result", dict, True), ("result.outcome", OUTCOMES, True)),
    # A child without a statechart has no run, and its `child_run_id` is null.
    "child": (("child_skill_id", str, False),),
    "fingerprint": (("files", dict, True),),
    "comparison": (("changes", dict, True),),
}


class EffectRequest(Exception):
    """A question that only the outside world can answer. The result for each `kind`:

    observation  {"facts": {...}}
    script       {"passed": bool, "reason"?: str, "changes"?: {...}}
    verdict      {"band": "accept" | "reject" | "escalate" | "failed" | "person", "reason"?, ...}
    action       {"result": {"outcome": "success" | "failure", ...}, "observation"?: ...}
    child        {"child_skill_id": str, "child_run_id": str, "outcome"?, "context"?}
    fingerprint  {"files": {path: hash}, "patterns"?: [...]}, for `payload["patterns"]`
    comparison   {"changes": {path: "changed" | "added" | "deleted"}}, since `payload["files"]`

    Any result may be {"error": str}: nothing was decided, so the signal is refused. `state` is
    the active leaf for a transition's request, and otherwise the state that makes the request.
    """

    def __init__(
        self,
        kind: str,
        configuration: Configuration,
        state: State,
        transition: Transition | None,
        payload: JsonObject,
        context: JsonObject,
    ) -> None:
        self.kind = kind
        self.configuration = configuration
        self.state = state
        self.transition = transition
        self.payload = payload
        self.context = context


type EffectHandler = Callable[[EffectRequest], JsonObject]


def validate_effect_result(kind: str, result: object) -> JsonObject:
    """Return `result` if it is well-formed for `kind`, or else `{"error": message}`.

    An optional field that is null is dropped. The function is idempotent.
    """
    if not isinstance(result, dict):
        return _create_error(kind, f"it must be an object, got {type(result).__name__}")
    # Only a failed verdict has both an error and a consequence: it may take `fallback_target`.
    if "error" in result and not (kind == "verdict" and result.get("band") == "failed"):
        error = result["error"]
        if isinstance(error, str) and error:
            return {"error": error}
        return _create_error(kind, f"error must be a non-empty string, got {format_value(error)}")
    for path, expected, is_required in FIELDS[kind]:
        parent, _, name = path.rpartition(".")
        value = (result[parent] if parent else result).get(name, UNDEFINED)
        if not is_required and value is None and not parent and name != "passed":
            result = {key: item for key, item in result.items() if key != name}
        elif (is_required or value is not UNDEFINED) and not _matches(value, expected):
            description = (
                TYPE_NAMES[expected] if isinstance(expected, type) else " or ".join(expected)
            )
            return _create_error(kind, f"{path} must be {description}, got {format_value(value)}")
    if kind == "verdict" and result["band"] == "accept" and result.get("passed") is False:
        return _create_error(kind, "band is accept, but passed is false")
    return result


def _matches(value: object, expected: type | tuple[str, ...]) -> bool:
    if isinstance(expected, tuple):
        return isinstance(value, str) and value in expected
    # bool is a subclass of int, so False would otherwise satisfy `exit_code == 0`.
    return isinstance(value, expected) and (expected is bool or not isinstance(value, bool))


def _create_error(kind: str, problem: str) -> JsonObject:
    return {"error": f"the {kind} gate's result is invalid: {problem}"}
