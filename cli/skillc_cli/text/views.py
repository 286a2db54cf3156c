"""Views and receipts as plain text, with the commands that the agent can run next."""

from collections.abc import Iterator
from itertools import groupby

from skillrt.base.json_types import JsonObject
from skillrt.runs.views import View

from ..operations.receipts import Receipt
from .command_lines import STORE_PLACEHOLDER, CommandBuilder
from .signals import (
    collect_payload_fields,
    format_offer,
    format_payload_template,
    group_by_signal,
    iter_field_descriptions,
)

ARCHIVED_MESSAGE = "This job is archived."


def get_halt_reason(view: View) -> str | None:
    """Return why the run takes no signal until it is resumed, or None if it is not halted."""
    if view.paused:
        return "The run is paused."
    if view.status == "bypassed":
        return "The run was stopped: work went on without a signal."
    return None


def list_unanswered_gates(view: View) -> list[JsonObject]:
    """Return the human gates of `view` that have no answer. In a region, each has its `state`."""
    if view.human_gates:
        return [gate for gate in view.human_gates if not gate["decision"]]
    return [view.human_gate] if view.human_gate and not view.decision else []


def list_awaited_children(view: View) -> list[JsonObject]:
    return [child for child in view.children if "awaited_by" in child]


def list_other_children(view: View) -> list[JsonObject]:
    """Return the children that no state waits for, and the awaited ones that failed."""
    return [
        child
        for child in view.children
        if "awaited_by" not in child and ("was_awaited" not in child or child["status"] == "failed")
    ]


def list_sendable_offers(view: View) -> list[JsonObject]:
    """Return the `signals` of `view`, without those that a region takes after a person decides."""
    if view.status == "waiting":
        return []
    waiting_states = {each.get("state") for each in (*list_unanswered_gates(view), *view.approvals)}
    blocked = {each["signal"] for each in view.signals if each.get("state", "") in waiting_states}
    return [offer for offer in view.signals if offer["signal"] not in blocked]


def list_notices(view: View) -> list[str]:
    """Return the notices of `view`, without those that send the agent to a child or a parent."""
    related_runs = [*list_awaited_children(view), *filter(None, [view.parent])]
    commands = tuple(run["command"] for run in related_runs)
    return [notice for notice in view.notices if not notice.endswith(commands)]


def format_progress(entry: JsonObject) -> str:
    """Return an entry of a view's `progress`, such as "task 2 of 5"."""
    if entry["kind"] == "timer":
        return "{state} times out {timer} ({text}, at {due})".format(**entry)
    return str(entry["text"])


def _format_questions(view: View, commands: CommandBuilder) -> Iterator[str]:
    """Yield what the agent has to ask the user, in every region."""
    for request in view.approvals or filter(None, [view.approval]):
        yield f"Waiting for a person to decide: {request['criterion']}"
    if view.approval:
        instruction = ", and stop" if view.status == "waiting" else ""
        yield f"Tell the user to run this in their own terminal{instruction}:"
        yield f"  {commands.build('approve', view.job)}"
    for gate in list_unanswered_gates(view) if view.human_gates or not view.approval else ():
        state_option = ["--state", gate["state"]] if "state" in gate else []
        yield f"Ask the user, and wait for the answer: {gate.get('prompt', '')}".rstrip(": ")
        yield from (f"  - {option}" for option in gate.get("options", ()))
        if gate.get("in_person"):
            yield "Unless a hook logs their answer, they have to run this in their own terminal:"
            yield f"  {commands.build('answer', view.job, None, *state_option)}"
        else:
            yield "Then pass on their answer:"
            yield f"  {commands.build('answer', view.job, '<answer>', *state_option)}"


def _format_emit_commands(view: View, commands: CommandBuilder) -> Iterator[str]:
    for signal, offers in group_by_signal(list_sendable_offers(view)).items():
        # A state takes its first alternative that passes, but every region takes the signal.
        for state, alternatives in groupby(offers, lambda offer: offer.get("state")):
            outcomes = "; else ".join(map(format_offer, alternatives))
            yield "  # " + " ".join((f"in {state}: {outcomes}" if state else outcomes).split())
        fields = collect_payload_fields(offers)
        yield from (f"  #   {line}" for line in iter_field_descriptions(fields))
        payload_option = ["--payload", format_payload_template(fields)] if fields else []
        yield f"  {commands.build('emit', view.job, signal, *payload_option)}"


def _format_next_steps(view: View, commands: CommandBuilder) -> Iterator[str]:
    if view.archived:
        yield ARCHIVED_MESSAGE
        return
    if reason := get_halt_reason(view):
        yield f"{reason} Ask the user whether to continue, then:"
        yield f"  {commands.build('resume', view.job)}"
        return
    store_option = f" {STORE_PLACEHOLDER}" if commands.has_store else ""
    lines = list(_format_questions(view, commands))
    for child in list_awaited_children(view):
        lines.append(
            "{awaited_by} waits for the skill {skill}. Run that to its end:".format(**child)
        )
        lines.append(f"  {child['command']}{store_option}")
    is_finished = view.status == "completed"
    if emit_commands := list(_format_emit_commands(view, commands)):
        heading = "Meanwhile, this run takes:" if lines else "Next:"
        lines += [
            "The run is finished, but still takes:" if is_finished else heading,
            *emit_commands,
        ]
    yield from lines or ["The run is finished." if is_finished else "No signal can be sent now."]
    if is_finished and view.parent:
        yield "Go back to the skill that invoked this one:"
        yield f"  {view.parent['command']}{store_option}"


def format_view(view: View, commands: CommandBuilder, with_prompt: bool = True) -> str:
    status = "archived" if view.archived else "paused" if view.paused else view.status
    lines = [f"{view.skill}: {view.state} ({status}; run {view.run_id})"]
    if len(view.states) > 1:
        lines.append(f"Active states: {', '.join(view.states)}")
    if view.progress:
        lines.append(f"Progress: {', '.join(map(format_progress, view.progress))}")
    lines += [f"Note: {notice}" for notice in list_notices(view)]
    if with_prompt:
        lines += ["", view.prompt.strip("\n"), ""]
        if view.tools or view.no_tools:
            lines.append("Tools: " + (", ".join(view.tools) or "none"))
        if model := view.model:
            name = model.get("name") or model.get("suggested")
            lines.append(f"Model: {model['tier']}" + (f" ({name})" if name else ""))
    for child in list_other_children(view):
        command = f": {child['command']}" if "command" in child else ""
        lines.append("Child {skill}: {state} ({status})".format(**child) + command)
    return "\n".join([*lines, *_format_next_steps(view, commands)])


def format_receipt(receipt: Receipt, commands: CommandBuilder) -> str:
    moves = receipt.region_transitions or [
        {"from": receipt.previous_state, "to": receipt.view.state}
    ]
    transition = f"{receipt.signal}: " + ", ".join("{from} → {to}".format(**move) for move in moves)
    outcome = receipt.reason or f"accepted {transition}"
    if receipt.via:
        outcome = (
            f"the judgment did not pass, so the run took its {receipt.via} route on {transition}"
        )
        outcome += f"\nWhy: {receipt.detour_reason}" if receipt.detour_reason else ""
    if receipt.replayed:
        outcome = f"nothing was done, because this key was used before. Then: {outcome}"
    lines = [outcome, *(f"Wrote {path}" for path in receipt.deliverables)]
    return "\n".join([*lines, format_view(receipt.view, commands, not receipt.reason)])
