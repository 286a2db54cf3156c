"""What people decide: judgments that wait for approval, and the questions of human gates."""

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.runs import approvals, human_gates
from skillrt.runs.gate_choices import find_option
from skillrt.runs.run import Run
from skillrt.runs.views import View

from .receipts import Receipt
from .target import Target


def find_receipt(target: Target, idempotency_key: str | None = None) -> Receipt:
    """Return the receipt of the step that used `idempotency_key`, or else one with only a view."""
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        if idempotency_key and jobs.store.find_step_by_key(run.job.number, idempotency_key):
            return Receipt.from_step(run, run.emit("", idempotency_key=idempotency_key))
        return Receipt(view=run.view())


def require_human_gate(target: Target, state: str | None = None) -> tuple[View, JsonObject]:
    """Return the view of the target's run, and its first active human gate or that of `state`."""
    view = find_receipt(target).view
    for gate in view.human_gates or filter(None, [view.human_gate]):
        if state in (None, gate.get("state", view.state)):
            return view, gate
    help = "a judgment is waiting: run `skillc approve`" if view.approval else None
    subject = f"{state} is not an active" if state else f"{view.state} is not a"
    raise SkillError(f"{subject} human gate, so there is nothing to answer", help)


def require_approval_request(target: Target) -> tuple[View, JsonObject]:
    """Return the view of the target's run, and its oldest judgment that waits for a person."""
    view = find_receipt(target).view
    if not view.approval:
        help = "this state asks a question: run `skillc answer`" if view.human_gate else None
        raise SkillError(f"no judgment of {view.skill} waits for a person", help)
    return view, view.approval


def _require_unambiguous_gate(run: Run, choice: str) -> None:
    """Raise `SkillError` if `choice` could answer the unanswered gates of several regions."""
    run.advance()
    get_metadata = run.snapshot.get_leaf_metadata
    gates = [leaf for leaf in run.list_open_gates() if not get_metadata(leaf.path).decision]
    gates = [leaf for leaf in gates if find_option(leaf.human_gate or {}, choice)] or gates
    if len(gates) > 1:
        raise SkillError(
            f"{choice!r} could answer {len(gates)} human gates; nothing was recorded",
            f"name one with --state: {', '.join(leaf.path for leaf in gates)}",
        )


def decide_judgment(
    target: Target, by: str, approved: bool, request: int, channel: str = "terminal"
) -> Receipt:
    """Record the decision of the person `by` on the request numbered `request`, if it is open."""
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        return Receipt.from_step(
            run, approvals.decide_approval(run, by, approved, channel, request)
        )


def answer_gate(
    target: Target,
    choice: str,
    by: str | None = None,
    feedback: str | None = None,
    approved: bool | None = None,
    expect_seq: int | None = None,
    idempotency_key: str | None = None,
    state: str | None = None,
    asked_at: JsonObject | None = None,
) -> Receipt:
    """Answer the gate of `state`, or the only one. Without `by`, it is logged as relayed.

    `asked_at` is the code state at which the person was shown the question.
    """
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        if state is None:
            _require_unambiguous_gate(run, choice)
        step = human_gates.answer_gate(
            run, choice, by, feedback, approved, expect_seq, idempotency_key, state, asked_at
        )
        if step is None:
            receipt = Receipt(view=run.view())
            receipt.recorded, receipt.previous_state = True, receipt.view.state
            return receipt
        receipt = Receipt.from_step(run, step)
        if not (step.accepted or step.waiting or receipt.view.paused):
            receipt.recorded = True
            receipt.reason = (
                f"{step.reason} The answer is recorded: "
                f"send {receipt.signal} yourself, with what it needs."
            )
        return receipt
