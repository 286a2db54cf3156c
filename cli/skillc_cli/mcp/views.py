"""Compact views, and the deltas between them, which spend few of an agent's tokens."""

import json
import threading
from collections.abc import Iterator, Sequence

from skillrt.base.json_types import JsonObject
from skillrt.runs.views import View

from ..base.terminal import quote
from ..text.signals import (
    collect_payload_fields,
    format_offer,
    format_payload_template,
    group_by_signal,
    iter_field_descriptions,
    list_conditions,
)
from ..text.views import (
    ARCHIVED_MESSAGE,
    format_progress,
    get_halt_reason,
    list_awaited_children,
    list_notices,
    list_other_children,
    list_unanswered_gates,
)

MAX_CACHED_RUNS = 16
ALWAYS_INCLUDED = ("run_id", "state", "seq", "next")
TASK_KEY = "_task"
# The value with which a delta reports that a field no longer applies.
CLEARED_VALUES: JsonObject = {
    "tools": [],
    "no_tools": False,
    "model": None,
    "signals": [],
    "progress": [],
}


def _format_signals(offers: Sequence[JsonObject]) -> list[str]:
    """Return a line for each signal, without guards, which a refusal quotes when they matter."""
    groups = group_by_signal({**offer, "guard": None, "script": None} for offer in offers)
    lines = []
    for signal, alternatives in groups.items():
        fields = collect_payload_fields(alternatives)
        template = format_payload_template(fields, is_compact=True)
        outcomes = list(dict.fromkeys(map(format_offer, alternatives)))
        if len(groups) == len(outcomes) == 1:  # With nothing to choose, the target is redundant.
            outcomes = [", ".join(list_conditions(alternatives[0]))]
        line = " ".join(filter(None, [signal, template, " or ".join(outcomes)]))
        lines.append("; ".join([line, *iter_field_descriptions(fields)]))
    return lines


def _format_state_call(run: JsonObject) -> str:
    skill = json.dumps(run["skill"], ensure_ascii=False)
    return f'reactive_state with skill {skill} and job_id "{run["run_id"]}"'


def _iter_instructions(view: View, can_elicit: bool) -> Iterator[str]:
    """Yield what the agent has to do besides following the prompt."""
    run = quote(view.skill) + (f" --job {quote(view.job)}" if view.job != view.run_id else "")
    if view.archived:
        yield ARCHIVED_MESSAGE
        return
    if reason := get_halt_reason(view):
        yield f"{reason} Ask the user whether to continue with `skillc resume {run}`."
        return
    gates = list_unanswered_gates(view)
    if can_elicit and (view.approval or gates):
        yield "Call reactive_respond_human without a choice, which asks the user."
    elif view.approval:
        instruction = ", and stop" if view.status == "waiting" else ""
        yield f"Tell the user to run `skillc approve {run}` in their own terminal{instruction}."
    elif gates and gates[0].get("in_person"):
        yield f"Ask the user. If no hook logs their answer, they run `skillc answer {run}`."
    elif gates:
        yield "Ask the user, then pass their answer to reactive_respond_human."
    elif view.decision:
        yield f"The user has answered. Send {view.decision.get('signal', 'the signal it means')}."
    for child in list_awaited_children(view):
        yield (
            f"{child['awaited_by']} waits for a child skill. Call {_format_state_call(child)}, "
            "and run it to its end with that job_id."
        )
    if view.parent and view.status == "completed":
        yield f"Go back to the skill that invoked this one: call {_format_state_call(view.parent)}."


def _select_fields(source: JsonObject | None, *names: str) -> JsonObject:
    return {name: source[name] for name in names if source and source.get(name)}


def compact_view(view: View, can_elicit: bool) -> JsonObject:
    """Return the JSON of `view` without empty fields, with a line for each signal and `next`."""
    # One question is shown at a time, so that an answer cannot be meant for another.
    gate = view.human_gates[0] if view.human_gates else view.human_gate
    fields = view.as_json() | {
        "job": view.job if view.job != view.run_id else None,
        "states": view.states if len(view.states) > 1 else None,
        "prompt": view.prompt.strip("\n"),
        "signals": _format_signals(view.signals),
        "progress": list(map(format_progress, view.progress)),
        "notices": list_notices(view),
        "children": list_other_children(view),
        "parent": _select_fields(view.parent, "skill", "run_id"),
        "human_gate": _select_fields(gate, "state", "type", "prompt", "options"),
        "human_gates": None,
        # The request's payload is what the agent has just sent.
        "approval": {k: v for k, v in (view.approval or {}).items() if k != "payload"},
        "approvals": None,
        "decision": _select_fields(view.decision, "choice", "feedback"),
        "next": " ".join(_iter_instructions(view, can_elicit)),
    }
    # These identify the agent's task. `compute_delta` compares them, and does not send them.
    loop_positions = [entry for entry in view.progress if entry["kind"] == "loop"]
    return _select_fields(fields, *fields) | {TASK_KEY: (view.states, loop_positions)}


def compute_delta(current: JsonObject, previous: JsonObject, payload: JsonObject) -> JsonObject:
    """Return the compact view `current`, without what `previous` or `payload` already contain."""
    updates = payload.get("contextUpdates")
    known = previous.get("context", {}) | payload | (updates if isinstance(updates, dict) else {})
    context = {
        k: v for k, v in current.get("context", {}).items() if k not in known or known[k] != v
    }
    delta = {k: v for k, v in current.items() if k in ALWAYS_INCLUDED or previous.get(k) != v}
    delta.pop("context", None)
    if context:
        delta["context"] = context
    # The same prompt in another state, or for a loop's next item, is a new task.
    if delta.pop(TASK_KEY, None):
        delta |= _select_fields(current, "prompt", "human_gate")
    if current["status"] != "completed":
        delta |= {k: v for k, v in CLEARED_VALUES.items() if k in previous and k not in current}
    return delta


class ViewHistory:
    """The last compact view, and the deliverables, that a connection got for each recent run."""

    def __init__(self) -> None:
        self._views: dict[str, JsonObject] = {}
        self._deliverables: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def swap_view(self, view: JsonObject) -> JsonObject:
        """Store `view`, and return the previous view of its run, or an empty one."""
        with self._lock:
            previous = self._views.pop(view["run_id"], {})
            self._views[view["run_id"]] = view
            if len(self._views) > MAX_CACHED_RUNS:
                oldest_run_id = next(iter(self._views))
                del self._views[oldest_run_id]
                self._deliverables.pop(oldest_run_id, None)
        return previous

    def is_latest(self, run_id: str) -> bool:
        with self._lock:
            return next(reversed(self._views), None) == run_id

    def filter_new_deliverables(self, run_id: str, paths: Sequence[str]) -> list[str]:
        """Return those of `paths` that no earlier call for `run_id` has passed."""
        with self._lock:
            reported_paths = self._deliverables.setdefault(run_id, set())
            new_paths = [path for path in paths if path not in reported_paths]
            reported_paths.update(new_paths)
        return new_paths
