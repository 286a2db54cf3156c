"""Judgments that wait for a person's approval."""

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..engine.effect_requests import EffectRequest
from ..engine.results import Step
from ..storage.records import Record, create_event, read_record
from .base_run import BaseRun
from .evidence import describe_outdated_question


def decide_approval(
    run: BaseRun, by: str, approved: bool, channel: str, request_id: int | None = None
) -> Step:
    """Send the waiting signal again with the verdict of `by`. Every other check runs again.

    `request_id` is the number of the request that the person was shown; by default the oldest.
    If the code has changed since that request, the signal is sent again without the verdict.
    """
    run.advance()
    snapshot, requests = run.snapshot, run.list_approval_requests()
    request = next((each for each in requests if request_id in (None, each["request"])), None)
    if request is None:
        subject = "that judgment no longer" if requests else "no judgment"
        raise SkillError(f"{subject} waits for a person in {run.chart.name}; nothing was decided")
    if snapshot.run_metadata.paused:
        raise SkillError("the run is paused", f"run {run.format_command('resume')} first")
    if not by.strip():
        raise SkillError("a decision needs the name of the person who made it")
    if not isinstance(approved, bool):
        raise SkillError(f"approved must be True or False, not {approved!r}")
    band = "accept" if approved else "reject"
    verdict = {"band": band, "passed": approved, "decidedBy": "human", "by": by}
    if not approved:
        verdict["reason"] = f"{by} rejected it"
    # The person is not asked again about a transition that they have decided for this signal.
    path, signal = request["state"], request["signal"]
    earlier = snapshot.get_leaf_metadata(path).decided.get(str(request["request"]), {})
    verdicts = {**earlier, _get_transition_key(request): verdict}

    def handle_effect(effect: EffectRequest) -> JsonObject:
        key = effect.kind == "verdict" and _get_transition_key(vars(effect.transition))
        known_verdict: JsonObject | None = verdicts.get(key)
        return known_verdict or run.handle_effect(effect)

    decision = {"requestId": request["request"], "decision": "approve" if approved else "reject"}
    event_type, details = "APPROVAL_DECIDED", {**decision, "channel": channel, "by": by}
    asked_at = read_record(run.store, run.job.number, request["request"]).code_state
    if cause := describe_outdated_question(run, asked_at):
        event_type, details = "APPROVAL_OUTDATED", {"requestId": request["request"], "cause": cause}
        verdicts.clear()
    step = run.emit(
        signal,
        request["payload"],
        expect_seq=snapshot.transition_seq,
        source="human_approval",
        answer=handle_effect,
        region=path,
        events=[create_event(event_type, **details, state=path, signal=signal)],
    )
    if cause:
        run.step_notices[f"Nothing was decided, because {cause}."] = None

    def close_request() -> Record | None:
        waiting = snapshot.get_leaf_metadata(path).approval
        is_open = waiting and waiting["request"] == request["request"]
        return snapshot.create_leaf_record(path, {"approval": None}) if is_open else None

    def carry_verdicts() -> Record | None:
        next_path = step.waiting.get("state") if step.waiting and not step.accepted else None
        waiting = next_path and snapshot.get_leaf_metadata(next_path).approval
        if not (next_path and waiting):
            return None
        return snapshot.create_leaf_record(
            next_path, {"decided": {str(waiting["request"]): verdicts}}
        )

    run.append_record(close_request)
    run.append_record(carry_verdicts)
    return step


def _get_transition_key(transition: JsonObject) -> str:
    return f"{transition['owner']} {transition['signal']} {transition['index']}"
