"""Effect results that replace commands, scripts, judges, children and files in a simulated run."""

from collections.abc import Hashable
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import Chart
from skillrt.engine.effect_requests import EffectRequest

from ..logic.clauses import FAIL, PASS, UNKNOWN
from ..logic.formulas import GATES, Valuation
from ..search.checks import OBSERVED
from ..search.judgments import ESCALATED
from ..search.observations import find_argument_error

OUTCOME_VALUES: dict[str, dict[int, Any]] = {
    "script": {PASS: True, FAIL: False},
    "verdict": {PASS: "accept", FAIL: "reject", ESCALATED: "escalate"},
    "action": {PASS: "success", FAIL: "failure"},
    "child": {PASS: True},
}


def create_stub_result(request: EffectRequest, outcome: Any = None) -> JsonObject:
    """Return the result of `request` that has `outcome`.

    `outcome` is an observation's facts, whether a script passed, a verdict's band or an action's
    outcome. A child is only named, and no read-only file has changed.
    """
    match request.kind:
        case "observation":
            return {"facts": outcome}
        case "script":
            return {"passed": outcome}
        case "verdict":
            return {"band": outcome, "passed": outcome == "accept", "adapterName": "scripted"}
        case "action":
            return {"result": _create_action_result(request.state.runtime_action or {}, outcome)}
        case "fingerprint":
            return {"files": {}}
        case "comparison":
            return {"changes": {}}
    invocation = request.state.invoke
    skill = request.transition.invoke if request.transition else invocation and invocation.skill
    return {"child_skill_id": skill, "child_run_id": "none"}


def _create_action_result(action: JsonObject, outcome: str) -> JsonObject:
    """Return what `action` records when it has `outcome`."""
    is_success = outcome == "success"
    details: dict[str, JsonObject] = {
        "command": {"exit_code": int(is_success == (action.get("expect_exit") == "nonzero"))},
        "path_exists": {"exists": is_success},
        "json_schema": {"valid": is_success},
        "expression": {"value": is_success},
    }
    return {"kind": action["kind"], "outcome": outcome, "attempt": 1, **details[action["kind"]]}


class StubEffectHandler:
    """Gives each gate its outcome in `valuation`, or else passes it. `answers` records them."""

    def __init__(self, chart: Chart, valuation: Valuation) -> None:
        self.chart = chart
        self.valuation = valuation
        self.answers: list[JsonObject] = []
        # For each gate, `(event index, request number, outcome)` with the next request last.
        self._plans: dict[Hashable, list[tuple[int, int, int]]] = {}
        for (kind, identity, *position), outcome in valuation.get(GATES, {}).items():
            self._plans.setdefault((kind, identity), []).append((*position, outcome))
        for plan in self._plans.values():
            plan.sort(reverse=True)

    def __call__(self, request: EffectRequest) -> JsonObject:
        kind, transition = request.kind, request.transition
        action = request.state.runtime_action if kind == "action" else None
        if not (transition or action):
            return create_stub_result(request)
        if action and action["kind"] == "expression" and action["compiled"].native:
            from skillrt.effects import Gates

            return Gates(self.chart)(request)
        if kind == "observation" and (error := find_argument_error(transition, request.context)):
            return {"error": error}
        identities: dict[str, Any] = {
            "action": request.state.path,
            "script": transition and transition.script,
            "verdict": transition and transition.judgment and transition.judgment["criterion"],
        }
        plan = self._plans.get((kind, identities.get(kind))) or [(0, 0, PASS)]
        # An action that is performed again keeps its last outcome.
        event_index, number, outcome = plan[0] if action and len(plan) == 1 else plan.pop()
        if outcome == UNKNOWN:
            self.answers.append({kind: "no answer"})
            return {"error": "it gave no answer"}
        if kind == "observation":
            # Without planned facts, the command confirms the sender's claims.
            facts = self.valuation.get((OBSERVED, event_index, number), request.payload)
            value = {"exit_code": 0, **facts}
        else:
            value = OUTCOME_VALUES[kind][outcome]
        self.answers.append({kind: value})
        return create_stub_result(request, value)
