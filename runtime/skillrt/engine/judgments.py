"""The pure parts of a judgment: preconditions, input selection, expressions and grading."""

import json
from collections.abc import Iterator, Sequence

from ..base.json_types import JsonObject, JsonValue
from ..expressions import js
from ..expressions.guard import MissingFact, format_value
from .chart import Transition
from .contracts import find_field_violation

DEFAULT_MIN_CONFIDENCE = 0.75
# With any of these, an expression criterion also sees only the selected inputs.
STRICT_SELECTION = ("payload_paths", "required_context_paths", "precondition")


def evaluate_without_judge(
    transition: Transition, payload: JsonObject, context: JsonObject, leaf: str
) -> JsonObject | None:
    """Return an expression's verdict or a precondition's `error`, or None if a judge is needed."""
    judgment = transition.judgment or {}
    if unmet := list(_iter_unmet_preconditions(judgment, payload, context)):
        return {"error": "its judgment needs " + "; and ".join(unmet)}
    if "expression" not in judgment or judgment.get("adapter_hint", "script") != "script":
        return None
    return evaluate_criterion(judgment, payload, context, leaf)


def _read_path(data: JsonObject, path: str) -> JsonValue:
    return js.find(data, *path.split("."))


def is_filled(value: JsonValue) -> bool:
    return not (js.is_nullish(value) or value in ([], {}) or not str(value).strip())


def _iter_unmet_preconditions(
    judgment: JsonObject, payload: JsonObject, context: JsonObject
) -> Iterator[str]:
    roots, precondition = {"payload": payload, "context": context}, judgment.get("precondition", {})
    for root, key in (("payload", "payload_paths"), ("context", "required_context_paths")):
        for path in judgment.get(key, ()):
            if _read_path(roots[root], path) is js.UNDEFINED:
                yield f"{root}.{path}, which is missing"
        for path in precondition.get("non_empty", {}).get(f"{root}_paths", ()):
            value = _read_path(roots[root], path)
            if not is_filled(value):
                yield f"{root}.{path} not to be empty, got {format_value(value)}"
    for path, field in precondition.get("payload_schema", {}).items():
        value = _read_path(payload, path)
        if value is js.UNDEFINED:
            yield from [f"payload.{path}, which is missing"] if field["required"] else ()
        elif violation := find_field_violation(f"payload.{path}", field, value):
            yield violation


def select_inputs(
    judgment: JsonObject, payload: JsonObject, context: JsonObject
) -> tuple[JsonObject, JsonObject]:
    """Return the parts of `payload` and `context` that `judgment` shows to a judge."""
    if "context_paths" in judgment:
        values = {path: _read_path(context, path) for path in judgment["context_paths"]}
        context = {path: value for path, value in values.items() if value is not js.UNDEFINED}
    if not judgment["include_payload"]:
        return {}, context
    if "payload_paths" in judgment:
        payload = _select_paths(payload, [path.split(".") for path in judgment["payload_paths"]])
    return payload, context


def _select_paths(value: JsonValue, paths: Sequence[list[str]]) -> JsonValue:
    """Return the parts of `value` that `paths` name, with their nesting preserved."""
    if [] in paths:
        return value
    selected = {
        key: _select_paths(js.find(value, key), [path[1:] for path in paths if path[0] == key])
        for key in dict.fromkeys(path[0] for path in paths)
    }
    if js.is_array(value) and all(map(js.is_index, selected)):
        return [selected.get(str(index)) for index in range(max(map(int, selected)) + 1)]
    return selected


def evaluate_criterion(
    judgment: JsonObject, payload: JsonObject, context: JsonObject, leaf: str
) -> JsonObject:
    """Return the graded verdict of a criterion that is an expression, or an `error`."""
    if any(key in judgment for key in STRICT_SELECTION):
        payload, context = select_inputs(judgment, payload, context)
    source = {"adapterName": "script", "decidedBy": "expression"}
    try:
        value = judgment["expression"].test(payload, context, leaf)
    except MissingFact as missing:
        return {"error": f"{missing}. Send the signal again with {missing.field}"}
    except (js.JsError, RecursionError) as error:
        return {
            "error": f"the criterion threw {error}. Check the payload and send the signal again"
        }
    if judgment["type"] == "predicate":
        opinion: JsonObject = {"verdict": js.truthy(value), "probability": int(js.truthy(value))}
    elif judgment["type"] == "categorical":
        opinion = {"verdict": js.to_string(value), "probability": 1}
    else:
        score = js.to_number(value)
        opinion = {"verdict": score if abs(score) < js.INFINITY else score > 0}
    return {**source, **grade_opinion(judgment, {**opinion, "confidence": 1})}


def grade_opinion(judgment: JsonObject, opinion: JsonObject) -> JsonObject:
    """Return `opinion` with the `band` that the thresholds of `judgment` give it."""
    verdict, kind = opinion["verdict"], judgment["type"]
    is_valid = kind != "categorical" or verdict in judgment.get("options", [verdict])
    is_favorable = is_valid if kind == "categorical" else verdict > 0
    field = "min_probability" if "min_probability" in judgment else "min_confidence"
    measure, threshold = field.removeprefix("min_"), judgment.get(field, DEFAULT_MIN_CONFIDENCE)
    actual, band = opinion.get(measure), "reject"
    if is_valid and actual is not None:
        if is_favorable and actual >= threshold:
            band = "accept"
        elif actual >= judgment.get("escalate", {}).get("min_probability", js.INFINITY):
            band = "escalate"
    graded = {**opinion, "band": band, "passed": band == "accept"}
    if band != "accept":
        reason = f"the verdict was {format_value(verdict)}"
        if not is_valid:
            reason += ", which is not one of the options"
        elif is_favorable:
            reason += f", with {measure} {format_value(actual)} where {threshold} is needed"
        graded["reason"] = reason + (f" ({opinion['reason']})" if opinion.get("reason") else "")
    return {**graded, "threshold": {"field": field, "value": threshold}}


def get_choices(judgment: JsonObject) -> JsonObject:
    """Return the `options` and `rubric` of `judgment` as lists, if it has them."""
    choices = {key: judgment[key] for key in ("options", "rubric") if key in judgment}
    return {key: parse_rubric(value) for key, value in choices.items()}


def parse_rubric(rubric: str | Sequence[str]) -> list[str]:
    """Return the levels of `rubric`. A string is JSON, or is split on `|`, newlines or commas."""
    if not isinstance(rubric, str):
        return list(rubric)
    try:
        levels = json.loads(rubric)
    except ValueError:
        levels = None
    if not isinstance(levels, list):
        levels = rubric.split(
            next((separator for separator in "|\n" if separator in rubric.strip()), ",")
        )
    return [str(level).strip() for level in levels if str(level).strip()]
