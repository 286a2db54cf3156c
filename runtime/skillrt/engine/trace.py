"""Formats microsteps as the entries that the log keeps (`hops` in `docs/reference/storage.md`)."""

from ..base.json_types import EMPTY, JsonObject
from .actions import Assign, EmitSignal, SetContext
from .chart import Transition
from .configuration import Configuration
from .failures import FailureCode, append_output
from .microstep import Microstep
from .plans import TransitionPlan
from .selection import Node


def format_microstep(microstep: Microstep) -> JsonObject:
    """Return the log entry of `microstep`. Treat it as read-only: it may be shared."""
    if microstep.is_refused:
        return _format_refusal(microstep)
    entry, details = get_static_entry(microstep.node), format_details(microstep)
    if microstep.context_changes:
        details["changes"] = microstep.context_changes
    return entry | details if details else entry


def get_static_entry(node: Node) -> JsonObject:
    """Return the part of an accepted microstep's entry that its `node` alone determines."""
    if node.trace is None:
        node.trace = _format_plan(node)
    return node.trace


def get_signal_name(microstep: Microstep) -> str:
    """Return the signal or trigger of `microstep`, as the manifest names it."""
    plan, event = microstep.node.plan, microstep.event
    if plan:
        return str(plan.taken[0].transition.signal)
    return event if isinstance(event, str) else event[1]


def explain_refusal(microstep: Microstep) -> str:
    """Return why the refused `microstep` selected no transition."""
    failures = microstep.failures[-1:] if microstep.is_indeterminate else microstep.failures
    if not failures:
        return _explain_unknown_signal(microstep.node.origin)
    explanation = " Or it ".join(dict.fromkeys(failure.message for failure in failures))
    output = microstep.facts.get("output")
    if isinstance(output, str) and "\n" not in explanation:
        return append_output(explanation, output)
    return explanation


def format_reason(signal: str, path: str, explanation: str) -> str:
    return f"refused {signal} in {path}: {explanation}"


def _explain_unknown_signal(configuration: Configuration) -> str:
    transitions = configuration.get_candidate_transitions()
    signals = ", ".join(dict.fromkeys(transition.signal for transition in transitions))
    states = configuration.chart.states.values()
    is_bypassed = any(state.bypass_target == configuration.path for state in states)
    ending = "It takes none." if is_bypassed or not configuration.is_finished else ""
    hint = f"Send one of: {signals}." if signals else ending or "The run is finished."
    return f"this state does not take that signal. {hint}"


def _format_refusal(microstep: Microstep) -> JsonObject:
    node: Node = microstep.node
    signal, path = get_signal_name(microstep), node.origin.path
    entry: JsonObject = {"signal": signal, "from": path}
    if microstep.source:
        entry["source"] = microstep.source
        if not node.regions:
            return entry  # A queued signal that no state takes is only logged.
    failure = microstep.failures[-1] if microstep.failures else None
    entry["code"] = failure.code if failure else FailureCode.UNKNOWN_SIGNAL
    entry["reason"] = format_reason(signal, path, explain_refusal(microstep))
    if failure and failure.waiting:
        entry.update(reason=f"{signal} in {path} {failure.message}", waiting=failure.waiting)
    if node.regions:
        entry["tried"] = _format_attempts(node, microstep)
    if microstep.facts:
        entry["facts"] = microstep.facts
    return entry


def _format_plan(node: Node) -> JsonObject:
    plan = node.plan
    assert plan
    origin, target = plan.origin, plan.target
    entry: JsonObject = {"from": origin.path, "to": target.path}
    if origin.leaves:
        transition = plan.taken[0].transition
        entry = {"signal": transition.signal, **entry, "tried": _format_attempts(node, None)}
        # No sender can select a trigger's transition. A gate of its own replaces this basis.
        if transition not in origin.chart.states[transition.owner].on.get(transition.signal, ()):
            entry["basis"] = "enforced"
    emitted = [*plan.exit_actions, *plan.entry_actions]
    gates = {state.path: state.human_gate for state in plan.entered if state.human_gate}
    is_single_leaf = len(origin.leaves) <= 1 == len(target.leaves)
    is_reentered = not set(origin.states).isdisjoint(plan.entered)
    optional = {
        "states": len(target.leaves) > 1 and target.leaf_paths,
        "entry_keys": _list_entry_keys(plan),
        "hooks": [action.record for action in emitted if isinstance(action, EmitSignal)],
        "gates": {
            path: {key: gate.get(key) for key in ("type", "tool", "options")}
            for path, gate in gates.items()
        },
        "via": next((candidate.detour for candidate in plan.taken if candidate.detour), None),
    }
    if is_reentered or not is_single_leaf:
        # Otherwise `from` and `to` imply the states that were entered.
        entry["entered"] = [state.path for state in plan.entered]
    return entry | {name: value for name, value in optional.items() if value}


def _list_entry_keys(plan: TransitionPlan) -> list[str]:
    keys: list[str] = []
    for action in plan.entry_actions:
        if isinstance(action, SetContext):
            keys += action.values
        elif isinstance(action, Assign):
            keys += action.assignments
    return list(dict.fromkeys(keys))


def format_details(microstep: Microstep) -> JsonObject:
    """Return the part of an accepted microstep's entry that comes from its source and effects."""
    node: Node = microstep.node
    details: JsonObject = {"source": microstep.source} if microstep.source else {}
    if not node.actions:
        return details
    action = microstep.action_result
    # Guards alone are not explained on acceptance, which would cost more than the step.
    has_gates = microstep.observations or microstep.script_results or microstep.verdicts
    has_data = action or microstep.child or microstep.state_data_changes
    if not (has_gates or has_data or microstep.failures):
        return details
    is_explained = any(failure.code != FailureCode.GUARD_FAILED for failure in microstep.failures)
    optional = {
        "tried": not action and (has_gates or is_explained) and _format_attempts(node, microstep),
        "basis": _find_basis(microstep),
        "facts": microstep.facts,
        "child": microstep.child,
        "action": action,
        "payload": action and microstep.payload,
        "state_data": microstep.state_data_changes,
    }
    return details | {name: value for name, value in optional.items() if value}


def _format_attempts(node: Node, microstep: Microstep | None) -> list[JsonObject]:
    """One entry for each transition that was evaluated, with the results in `microstep`."""
    evaluated = list(node.get_results())
    if node.evaluate:
        evaluated.append(node.candidate)
    is_accepted = microstep is None or not microstep.is_refused
    taken = node.plan.taken if node.plan and is_accepted else []
    passed = {candidate.transition for candidate in taken if not candidate.detour}
    signal = taken[0].transition.signal if taken else None
    attempts = {
        transition: _format_attempt(transition, transition in passed)
        for transition in (candidate.transition for candidate in evaluated)
        # The runtime's other outcomes are not alternatives of the signal that it took.
        if signal in (None, transition.signal)
    }
    if microstep:
        for transition, attempt in attempts.items():
            if output := microstep.script_results.get(transition, EMPTY).get("output"):
                attempt["output"] = output
            if transition in microstep.verdicts:
                attempt["judgment"] = microstep.verdicts[transition]
        for failure in microstep.failures:
            if failure.transition in attempts:
                attempts[failure.transition]["error"] = failure.message
    return list(attempts.values())


def _format_attempt(transition: Transition, has_passed: bool) -> JsonObject:
    judgment = transition.judgment and f"judgment:{transition.judgment['type']}"
    return {
        "owner": transition.owner,
        "index": transition.index,
        "guard": transition.guard_text or transition.script or judgment or "true",
        "target": transition.target,
        "passed": has_passed,
    }


def _find_basis(microstep: Microstep) -> str | None:
    """What an accepted microstep rests on, or None if no gate or action decided it."""
    taken = [candidate.transition for candidate in microstep.node.plan.taken]
    for transition in taken:
        if verdict := microstep.verdicts.get(transition):
            return "approved" if verdict.get("decidedBy") == "human" else "judged"
    is_observed = all(_rests_on_facts(transition, microstep) for transition in taken)
    return "observed" if microstep.action_result or is_observed else None


def _rests_on_facts(transition: Transition, microstep: Microstep) -> bool:
    """Whether `transition` reads observed facts, or follows an observation and reads no claim."""
    claims = {name.partition(".")[0] for name in transition.fields} - microstep.facts.keys()
    if not transition.observe:
        return bool(microstep.observations) and not claims
    read = transition.guard.get_payload_fields() if transition.guard else set()
    return not (read and read.isdisjoint(microstep.facts) and claims and not transition.script)
