"""Human gates: recording a person's answer, and holding the agent's signals to it."""

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..base.redaction import redact_input
from ..engine.chart import State
from ..engine.failures import FailureCode
from ..engine.results import Step, create_refusal
from ..expressions import js
from ..expressions.guard import format_value
from ..storage.records import Record, create_event
from .base_run import BaseRun
from .evidence import capture_code_state, describe_outdated_question
from .gate_choices import (
    APPROVED,
    REJECTED,
    RESPONSE,
    SIGNALS_BY_APPROVAL,
    accepts_free_text,
    find_option,
    get_gate_signals,
    interpret_choice,
    list_offered_signals,
    split_words,
)
from .payloads import require_text


class AnswerNotAcceptedError(SkillError):
    """The gate stays open, and the person has to be asked again."""


def check_gate_signal(run: BaseRun, signal: str, payload: JsonObject) -> Step | None:
    """Return the refusal of `signal` if an active human gate does not allow it, or else None."""
    is_parallel, contradictions = len(run.snapshot.states) > 1, []
    gates = run.list_open_gates()
    if signal == REJECTED:
        # A signal reaches every region. Gates that share one approve together, but one rejects.
        gates = [leaf for leaf in gates if _has_rejected(run, leaf)] or gates
    for leaf in gates:
        assert leaf.human_gate
        decision = run.snapshot.get_leaf_metadata(leaf.path).decision
        signals = get_gate_signals(leaf)
        if decision is None and signal in signals:
            command = run.format_command("answer")
            hint = f"Ask them, and pass on their answer with {command}."
            if leaf.human_gate.get("in_person"):
                hint = (
                    f"They have to answer in person, for example with {command} in their terminal."
                )
            return create_waiting_refusal(run, leaf, signal, f"the user has not answered. {hint}")
        if decision is None or (is_parallel and signal not in list_offered_signals(leaf)):
            continue
        barred = decision.get("barred", ())
        if decision.get("signal", signal) != signal:
            return _create_contradiction(run, signal, decision, f"Send {decision['signal']}.")
        if signal in barred:
            allowed = " or ".join(each for each in signals if each not in barred)
            hint = f"Send {allowed}." if allowed else "That does not allow this signal."
            return _create_contradiction(run, signal, decision, hint)
        contradictions.append((decision, _find_contradiction(leaf.human_gate, decision, payload)))
    # Gates that share a signal may have been answered in different words.
    if contradictions and all(field for _, field in contradictions):
        decision, field = contradictions[0]
        return _create_contradiction(
            run, signal, decision, f"The payload's {field} contradicts that."
        )
    return None


def _has_rejected(run: BaseRun, leaf: State) -> bool:
    decision = run.snapshot.get_leaf_metadata(leaf.path).decision
    return bool(
        decision and decision["approved"] is False and REJECTED in list_offered_signals(leaf)
    )


def _create_contradiction(run: BaseRun, signal: str, decision: JsonObject, hint: str) -> Step:
    reason, code = f"the user chose {decision['choice']!r}. {hint}", FailureCode.CONTRADICTS_ANSWER
    return create_refusal(run.get_machine_snapshot(), signal, code, reason, hindered=True)


def create_waiting_refusal(run: BaseRun, leaf: State, signal: str, reason: str) -> Step:
    code = FailureCode.ANSWER_REQUIRED
    refusal = create_refusal(run.get_machine_snapshot(), signal, code, reason, hindered=True)
    # Not part of the trace, where `waiting` opens a request to approve a judgment.
    refusal.waiting = {"state": leaf.path, "human_gate": js.clone(leaf.human_gate)}
    return refusal


def _flatten_payload(payload: JsonObject) -> list[tuple[str, object]]:
    """Return the payload's fields and its `contextUpdates`; either can reach the context."""
    updates = payload.get("contextUpdates")
    fields = [item for item in payload.items() if item[0] != "contextUpdates"]
    return [*fields, *(updates.items() if isinstance(updates, dict) else ())]


def _find_contradiction(gate: JsonObject, decision: JsonObject, payload: JsonObject) -> str | None:
    """Return a field of `payload` that says something other than `decision`, with its value."""
    expected: dict[str, list[object]] = {}
    for key, value in _flatten_payload(create_answer_payload(decision)):
        expected.setdefault(key, []).append(value)
    if decision["feedback"] is None:
        del expected["feedback"], expected["user_feedback"]
    is_withheld = APPROVED in decision.get("barred", ()) or decision.get("signal") == RESPONSE
    if decision["approved"] is None and not is_withheld and expected["approved"] == [False]:
        del expected["approved"]
    other_fields = [
        field
        for option, answer in gate.get("answers", {}).items()
        if option != decision["choice"]
        for field in _flatten_payload(answer.get("payload", {}))
    ]
    for key, value in _flatten_payload(payload):
        if key in expected:
            is_contradiction = not any(js.is_same_json(value, each) for each in expected[key])
        else:
            is_contradiction = any(key == k and js.is_same_json(value, v) for k, v in other_fields)
        if is_contradiction:
            return f"{key}: {format_value(value)}"
    return None


def create_answer_payload(decision: JsonObject) -> JsonObject:
    """Return the payload of the signal that `decision` stands for."""
    fields = {key: decision[key] for key in ("choice", "feedback")}
    updates = {f"user_{key}": value for key, value in fields.items()}
    payload = {**fields, "approved": bool(decision["approved"]), **decision.get("payload", {})}
    return {**payload, "contextUpdates": {**updates, **payload.get("contextUpdates", {})}}


def select_gate(run: BaseRun, choice: str, state: str | None = None) -> State:
    """Return the active gate that `choice` answers.

    That is `state` if it is given, or else the first gate that has `choice` as an option, or else
    the one that the view asks about.
    """
    gates = [leaf for leaf in run.list_open_gates() if state in (None, leaf.path)]
    if not gates:
        path = state or run.snapshot.state
        kind = "a" if path == run.snapshot.state else "an active"
        raise SkillError(f"{path} is not {kind} human gate, so there is nothing to answer")
    return next((leaf for leaf in gates if find_option(leaf.human_gate or {}, choice)), gates[0])


def create_decision(
    run: BaseRun,
    leaf: State,
    choice: str,
    by: str | None,
    feedback: str | None = None,
    approved: bool | None = None,
) -> JsonObject:
    """Return what `choice` means at the gate `leaf`, or raise `AnswerNotAcceptedError`.

    The result has `signal` if `answers` binds the choice, or else the signals that are `barred`.
    `approved` settles a choice that allows an approval without being one by name.
    """
    gate = leaf.human_gate
    assert gate
    if not choice.strip():
        raise SkillError("the answer is empty")
    if by is not None and not by.strip():
        raise SkillError("an answer in person needs the name of the person who gave it")
    option = find_option(gate, choice)
    choice = choice if option else redact_input(choice)
    meaning = interpret_choice(gate, get_gate_signals(leaf), choice)
    if meaning is None:
        options = ", ".join(gate.get("options") or ("Approve", "Reject"))
        if gate.get("answers"):
            raise SkillError(f"{choice!r} is not an option", f"choose one of: {options}")
        if option:
            raise AnswerNotAcceptedError(
                f"the skill does not say whether {option!r} approves, so nothing was recorded. "
                "Ask the user to answer Approve or Reject, or bind each option with `answers`."
            )
        raise AnswerNotAcceptedError(
            f"{choice!r} is ambiguous, so nothing was recorded. "
            f"Ask the user to choose one of: {options}."
        )
    is_withheld = meaning["approved"] is False or APPROVED in meaning.get("barred", ())
    if (approved and is_withheld) or (approved is False and meaning["approved"]):
        raise SkillError(
            f"the choice {meaning['choice']!r} contradicts approved: {str(approved).lower()}",
            "nothing was recorded; pass on the user's choice, and leave out approved",
        )
    if meaning["approved"] is None and not is_withheld and approved is not None:
        meaning["approved"] = approved
        if not approved and "signal" not in meaning:
            meaning["barred"] = [*meaning.get("barred", ()), APPROVED]
    return {**meaning, "feedback": redact_input(feedback), "by": by, "in_person": by is not None}


def record_decision(
    run: BaseRun, choice: str, by: str | None, feedback: str | None = None, state: str | None = None
) -> None:
    """Log the answer to a gate (see `select_gate`) without moving the run."""
    code_state = None if by is None else capture_code_state(run.workspace)

    def create_record() -> Record:
        leaf = select_gate(run, choice, state)
        return _create_record(
            run, leaf, create_decision(run, leaf, choice, by, feedback), code_state
        )

    run.append_record(create_record)


def withdraw_decision(run: BaseRun, words: str, by: str, state: str | None = None) -> None:
    """Withdraw the answer to the open gate, or to `state`, because the person added `words`."""
    words = redact_input(words)

    def create_record() -> Record | None:
        leaf = next((each for each in run.list_open_gates() if state in (None, each.path)), None)
        earlier = leaf and run.snapshot.get_leaf_metadata(leaf.path).decision
        if not (leaf and leaf.human_gate and earlier):
            return None
        # Where any text is an answer, further conversation must not restore the approval.
        withheld = {**earlier, "choice": words, "approved": None, "barred": [APPROVED]}
        changes = {"decision": withheld if accepts_free_text(leaf.human_gate) else None}
        event = create_event("DECISION_WITHDRAWN", choice=earlier["choice"], words=words, by=by)
        return run.snapshot.create_leaf_record(leaf.path, changes, event)

    run.append_record(create_record)


def withdraw_outdated_approvals(run: BaseRun, signal: str) -> None:
    """Withdraw each approval that allows `signal`, if the code has changed since it was given."""
    for leaf in run.list_open_gates():
        decision = run.snapshot.get_leaf_metadata(leaf.path).decision
        if not decision or signal not in get_gate_signals(leaf):
            continue
        is_approval = decision["approved"] or (
            "signal" in decision and decision["approved"] is None
        )
        if is_approval and (cause := describe_outdated_question(run, decision.get("code_state"))):
            _withdraw_approval(run, leaf, decision, cause)


def _withdraw_approval(run: BaseRun, leaf: State, decision: JsonObject, cause: str) -> None:
    def create_record() -> Record | None:
        if run.snapshot.get_leaf_metadata(leaf.path).decision != decision:
            return None
        event = create_event("DECISION_WITHDRAWN", choice=decision["choice"], cause=cause)
        return run.snapshot.create_leaf_record(leaf.path, {"decision": None}, event)

    if run.append_record(create_record):
        run.step_notices[f"Ask the user again, because {cause}."] = None


def _create_record(
    run: BaseRun, leaf: State, decision: JsonObject, code_state: JsonObject | None
) -> Record:
    # A relayed repeat of an answer keeps the code state that the person saw.
    decision = {"code_state": code_state, **decision} if code_state else decision
    region = {"state": leaf.path} if len(run.snapshot.states) > 1 else {}
    event = create_event("DECISION_RECORDED", **decision, **region)
    return run.snapshot.create_leaf_record(leaf.path, {"decision": decision}, event)


def require_answer_types(choice: object, by: object, feedback: object, state: object) -> None:
    require_text(choice, "a choice")
    for subject, value in (("a person's name", by), ("feedback", feedback), ("a state", state)):
        if value is not None:
            require_text(value, subject)


def accept_answer(
    run: BaseRun,
    leaf: State,
    choice: str,
    by: str | None,
    feedback: str | None,
    approved: bool | None = None,
) -> JsonObject:
    """As `create_decision`, but an answer without `by` cannot stand in for one in person."""
    earlier = run.snapshot.get_leaf_metadata(leaf.path).decision or {}
    if by is None and (leaf.human_gate or {}).get("in_person") and not earlier.get("in_person"):
        raise AnswerNotAcceptedError(
            "this gate accepts no relayed answer. "
            f"Tell the user to run {run.format_command('answer')} in their own terminal."
        )
    decision = create_decision(run, leaf, choice, by, feedback, approved)
    if by is None and earlier.get("in_person"):
        if split_words(earlier["choice"]) != split_words(decision["choice"]):
            raise SkillError(f"the user chose {earlier['choice']!r}; only they can change that")
        decision |= {**earlier, "feedback": decision["feedback"] or earlier["feedback"]}
    return decision


def select_answer_signal(leaf: State, decision: JsonObject) -> str | None:
    """Return the signal that `decision` stands for, or None if the agent has to send one."""
    allowed = set(list_offered_signals(leaf)).difference(decision.get("barred", ()))
    candidates = (decision.get("signal"), RESPONSE, SIGNALS_BY_APPROVAL.get(decision["approved"]))
    return next((each for each in candidates if each in allowed), None)


def answer_gate(
    run: BaseRun,
    choice: str,
    by: str | None,
    feedback: str | None,
    approved: bool | None = None,
    expect_seq: int | None = None,
    idempotency_key: str | None = None,
    state: str | None = None,
    asked_at: JsonObject | None = None,
) -> Step | None:
    """Log the answer to a gate (see `select_gate`), and send the signal that it stands for.

    Return None if it stands for no signal, so that the agent has to send one. An answer that is
    ambiguous, or relayed to an `in_person` gate, is not logged and gives a waiting refusal. So
    does one whose question was shown at the code state `asked_at`, if the code has changed since.
    """
    run.advance()
    snapshot = run.snapshot
    seen_seq = snapshot.transition_seq if expect_seq is None else expect_seq

    def require_unmoved(path: str) -> None:
        if seen_seq > snapshot.transition_seq or snapshot.has_moved_since(seen_seq, path):
            raise SkillError("the run has moved since that question; nothing was recorded")

    if not run.list_open_gates():
        require_unmoved(snapshot.state)
    leaf = select_gate(run, choice, state)
    if cause := describe_outdated_question(run, asked_at):
        reason = f"{cause}, so nothing was recorded. Ask the user again."
        return create_waiting_refusal(run, leaf, "the answer", reason)
    code_state = None if by is None else asked_at or capture_code_state(run.workspace)
    decision: JsonObject = {}

    def create_record() -> Record:
        nonlocal decision
        require_unmoved(leaf.path)
        decision = accept_answer(run, leaf, choice, by, feedback, approved)
        return _create_record(run, leaf, decision, code_state)

    try:
        # The answer binds the agent even if its signal is then refused.
        run.append_record(create_record)
    except AnswerNotAcceptedError as error:
        return create_waiting_refusal(run, leaf, "the answer", error.message)
    signal = select_answer_signal(leaf, decision)
    if signal is None:
        return None
    return run.emit(
        signal,
        create_answer_payload(decision),
        idempotency_key=idempotency_key,
        expect_seq=seen_seq,
        source="human_ingress" if decision["in_person"] else "relayed",
        region=leaf.path,
    )
