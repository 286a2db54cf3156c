"""Asking the user through the client's form, so that the agent cannot answer in their place."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import AcceptedElicitation, Context, Elicit, ElicitationResult, Resolve
from pydantic import BaseModel, Field, create_model

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.runs.evidence import capture_code_state
from skillrt.runs.views import View

from ..base.person import get_user_name
from ..base.terminal import escape_control_characters
from ..operations.decisions import answer_gate, decide_judgment, find_receipt
from ..operations.receipts import Receipt
from ..text.approvals import format_approval_request
from ..text.views import list_unanswered_gates
from .session import ReturnView, Session, supports_elicitation

APPROVE, REJECT = "Approve", "Reject"


def _create_form(options: list[str], with_feedback: bool) -> type[BaseModel]:
    """Return a form that takes one of `options`, or any text if there are none."""
    choice_type: Any = Literal[tuple(options)] if options else str
    fields: dict[str, Any] = {"choice": (choice_type, Field(title="Your answer"))}
    if with_feedback:
        fields["feedback"] = (str | None, Field(None, title="Comments"))
    return create_model("Answer", **fields)


def _create_question(
    view: View, relayed_choice: str | None, code_state: JsonObject
) -> Elicit[BaseModel] | None:
    """Return the form for what `view` waits on, or None if the user need not be asked."""
    if approval := view.approval:
        step, text = approval["request"], format_approval_request(view, approval)
        form = _create_form([APPROVE, REJECT], with_feedback=False)
    elif gate := next(iter(list_unanswered_gates(view)), None):
        options = gate.get("options") or ([] if gate["type"] == "text" else [APPROVE, REJECT])
        if relayed_choice and not options and not gate.get("in_person"):
            return None
        prompt = gate.get("prompt") or view.prompt.strip()
        state = gate.get("state", view.state)
        step, text = view.seq, f"{view.skill} waits for you in {state}.\n\n{prompt}"
        form = _create_form(options, with_feedback=bool(options))
    else:
        return None
    # The message names the run, the step and the tree, so that the SDK asks again if one changes.
    tree = f", tree {code_state['tree'][:12]}" if code_state else ""
    message = f"{text.rstrip()}\n\n(job {view.job}, step {step}{tree})"
    return Elicit(escape_control_characters(message), form)


def create_respond_tool(session: Session) -> Callable[..., JsonObject]:
    """Return the function of the tool `reactive_respond_human`."""

    # The SDK runs resolvers again when the client returns with the answer, so they only read.
    def read_run(
        skill: str, job_id: str | None, idempotency_key: str | None, workspace: str | None
    ) -> Receipt:
        return find_receipt(session.create_target(skill, job_id, workspace), idempotency_key)

    CurrentReceipt = Annotated[Receipt, Resolve(read_run)]

    def read_code_state(skill: str, job_id: str | None, workspace: str | None) -> JsonObject:
        return capture_code_state(session.create_target(skill, job_id, workspace).workspace) or {}

    CodeState = Annotated[JsonObject, Resolve(read_code_state)]

    def ask_user(
        context: Context, choice: str | None, current: CurrentReceipt, code_state: CodeState
    ) -> Elicit[BaseModel] | None:
        if not supports_elicitation(context) or current.replayed or current.view.paused:
            return None
        return _create_question(current.view, choice, code_state)

    def respond_human(
        context: Context,
        current: CurrentReceipt,
        code_state: CodeState,
        response: Annotated[ElicitationResult[BaseModel], Resolve(ask_user)],
        skill: str,
        choice: str | None = None,
        approved: bool | None = None,
        feedback: str | None = None,
        job_id: str | None = None,
        idempotency_key: str | None = None,
        return_view: ReturnView = "delta-v1",
        since_seq: int | None = None,
        workspace: str | None = None,
    ) -> JsonObject:
        """Settle what a run waits for a person to decide. Without choice, it asks the user
        if the client can. Otherwise give their exact answer; never choose for them."""
        view, approval = current.view, current.view.approval
        target = session.create_target(skill, view.run_id, workspace)
        by = None
        if isinstance(response, AcceptedElicitation) and response.data:
            form = vars(response.data)
            by, choice = get_user_name(), form["choice"]
            feedback, approved = form.get("feedback") or None, None
        else:
            choice = choice or (view.decision or {}).get("choice") or None
        if current.replayed:
            receipt = current
        elif not isinstance(response, AcceptedElicitation):
            receipt = Receipt(
                view=view, reason="the user gave no answer. Stop, and wait for them.", waiting=True
            )
        elif approval and by:
            is_approved = choice == APPROVE
            receipt = decide_judgment(target, by, is_approved, approval["request"], "elicitation")
        elif approval and not (choice and view.human_gates):
            receipt = Receipt(
                view=view, reason="only a person can decide a judgment.", waiting=True
            )
        elif not view.human_gate:
            raise SkillError(f"nothing in {view.state} waits for a person")
        elif choice is None:
            raise SkillError("choice is missing", "ask the user, and pass on their answer")
        else:
            # The view shows the first gate of several regions, so that is the one being answered.
            state = view.human_gates[0]["state"] if view.human_gates else None
            receipt = answer_gate(
                target, choice, by, feedback, approved, view.seq, idempotency_key, state, code_state
            )
        return session.present_receipt(target, receipt, context, return_view, since_seq)

    return respond_human
