"""Detects a failing exit status that a transition's checks would ignore."""

import os
import re

from ..base.json_types import JsonObject, JsonValue
from ..engine.chart import Chart, Transition
from ..engine.effect_requests import EffectRequest
from ..expressions import js
from ..expressions.guard import MissingFact

# JUnit's `failures` and `errors`, and their equivalents in JSON reports, such as `numFailedTests`.
FAILURE_COUNTER = re.compile("fail|error", re.IGNORECASE)
LARGE_COUNT = 10**6
WORST_EXIT_CODE = 255


def is_exit_status_ignored(chart: Chart, request: EffectRequest, facts: JsonObject) -> bool:
    """Whether the command failed, and the signal would take a transition regardless of that.

    A transition takes the failure into account if its checks name `exit_code`, or if the signal
    would go another way after a clean run or after a much worse one.
    """
    assert request.transition and request.transition.observe
    first, observe = request.transition, request.transition.observe
    if facts["exit_code"] == 0:
        return False
    if not (first.guard or first.script or first.judgment or first.contract):
        return "exit_code" not in chart.context_keys  # Otherwise a later state may check it.
    if not (observe.get("junit") or observe.get("json")):
        return False
    transitions = request.configuration.get_candidate_transitions()
    transitions = transitions[transitions.index(first) :]
    candidates = [each for each in transitions if each.signal == first.signal]
    claims = {} if observe.get("json") else request.payload

    def select_transition(observed: JsonObject) -> Transition | None:
        payload = {**claims, **observed}
        carried = {key: payload[key] for key in chart.context_keys if key in payload}
        arguments = (payload, {**request.context, **carried}, request.state.path)
        try:
            return next((t for t in candidates if not t.guard or t.guard.test(*arguments)), None)
        except MissingFact, js.JsError, RecursionError:
            return None

    selected = select_transition(facts)
    if selected is None or _names_exit_code(chart, selected):
        return False
    clean = {**_scale_failures(facts, 0), "exit_code": 0}
    worse = {**_scale_failures(facts, LARGE_COUNT), "exit_code": WORST_EXIT_CODE}
    has_failures = clean != {**facts, "exit_code": 0}
    if selected.script or selected.judgment:
        # These cannot be tried on other facts, but they do see the failures that are reported.
        if has_failures:
            return False
    elif not selected.guard or (
        selected is not first and selected.guard.get_payload_fields().isdisjoint(facts)
    ):
        return False  # Its checks do not depend on the report.
    larger = facts
    if observe.get("junit") and has_failures:
        clean["passed"] += facts["failures"] + facts["errors"]
        worse["tests"] += LARGE_COUNT
        # A guard such as `tests == 3` also rejects the worse run, but not for its failures.
        larger = {**facts, "tests": worse["tests"], "passed": facts["passed"] + LARGE_COUNT}
    rejects_worse = select_transition(worse) is not selected is select_transition(larger)
    return select_transition(clean) is selected and not rejects_worse


def _names_exit_code(chart: Chart, transition: Transition) -> bool:
    texts = [transition.guard_text, str(transition.contract), str(transition.judgment)]
    if transition.script and os.path.isfile(
        path := os.path.join(chart.script_directory, transition.script)
    ):
        with open(path, encoding="utf-8", errors="replace") as file:
            texts.append(file.read())
    return any("exit_code" in text for text in texts if text)


def _scale_failures(value: JsonValue, factor: int, name: str = "") -> JsonValue:
    """Return `value` with each failure counter in it multiplied by `factor`."""
    if isinstance(value, dict):
        return {key: _scale_failures(item, factor, key) for key, item in value.items()}
    if FAILURE_COUNTER.search(name) and isinstance(value, list):
        return value * min(factor, 1 + LARGE_COUNT // (len(value) + 1))
    return value * factor if js.is_number(value) and FAILURE_COUNTER.search(name) else value
