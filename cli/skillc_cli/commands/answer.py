from skillrt.base.json_types import JsonObject
from skillrt.runs.evidence import capture_code_state
from skillrt.runs.views import View

from ..base import person
from ..base.command import EXIT_WAITING, Argument, Arguments, Command, Reply
from ..base.options import EXPECT_SEQ, FEEDBACK, GATE_STATE, RUN_OPTIONS, SKILL
from ..operations.decisions import answer_gate, require_human_gate
from ..operations.receipts import Receipt
from ..operations.target import Target
from ..text.command_lines import CommandBuilder
from ..text.views import format_view
from .replies import create_receipt_reply


def _prompt_choice(view: View, gate: JsonObject) -> str:
    options = {str(number): option for number, option in enumerate(gate.get("options", ()), 1)}
    person.print_to_person(gate.get("prompt") or view.prompt.strip())
    for number, option in options.items():
        person.print_to_person(f"  {number}. {option}")
    text = person.prompt_person("Your answer, or Enter to leave: ")
    return text if text in options.values() else options.get(text, text)


def run(arguments: Arguments) -> Reply:
    target, choice, seq = Target.from_arguments(arguments), arguments.choice, arguments.expect_seq
    state, asked_at = arguments.state, None
    if choice is None:
        person.require_person("be asked", "give the user's choice: skillc answer SKILL CHOICE")
        view, gate = require_human_gate(target, state)
        target.job, seq, state = view.run_id, view.seq, gate.get("state")
        asked_at = capture_code_state(target.workspace)
        choice = _prompt_choice(view, gate)
        if not choice:
            message = "Nothing was answered; the run is still waiting."
            return Reply(Receipt(view=view, waiting=True), lambda: message, EXIT_WAITING)
    by = None if person.get_non_interactive_reason() else person.get_user_name()
    receipt = answer_gate(
        target, choice, by, arguments.feedback, expect_seq=seq, state=state, asked_at=asked_at
    )
    if receipt.signal is not None:
        return create_receipt_reply(receipt, arguments)
    message = f"recorded the answer {choice!r}. It names no signal, so send the one that it means."
    commands = CommandBuilder.from_arguments(arguments)
    return Reply(receipt, lambda: f"{message}\n{format_view(receipt.view, commands, False)}")


COMMAND = Command(
    "Answer the question of a human gate, in person or for the user.",
    "skillc answer pr-triage 'Approve triage'",
    run,
    [SKILL, Argument("choice", "an option, or free text (default: ask at the terminal)", "?")],
    [FEEDBACK, GATE_STATE, EXPECT_SEQ, *RUN_OPTIONS],
)
