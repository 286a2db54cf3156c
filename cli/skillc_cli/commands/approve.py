import secrets

from ..base import person
from ..base.command import EXIT_WAITING, Arguments, Command, Option, Reply
from ..base.options import RUN_OPTIONS, SKILL
from ..operations.decisions import decide_judgment, require_approval_request
from ..operations.receipts import Receipt
from ..operations.target import Target
from ..text.approvals import format_approval_request
from .replies import create_receipt_reply

MAX_ATTEMPTS = 5
CODE_LETTERS = "ACDEFHJKMNPRTWXY"


def _prompt_decision() -> bool | None:
    """Return whether the person approves, or None if they do not decide."""
    # A random code is required, so that keys pressed before the request was shown approve nothing.
    code = "".join(secrets.choice(CODE_LETTERS) for _ in range(4))
    prompt = f'\nType {code} to approve, "reject" to reject, or Enter to leave: '
    for _ in range(MAX_ATTEMPTS):
        text = person.prompt_person(prompt).upper()
        if text in (code, "REJECT", ""):
            return text == code if text else None
    return None


def run(arguments: Arguments) -> Reply:
    person.require_person("approve", "ask the user to run this command in their own terminal")
    target = Target.from_arguments(arguments)
    view, request = require_approval_request(target)
    person.print_to_person(format_approval_request(view, request, arguments.full))
    approved = _prompt_decision()
    if approved is None:
        message = "Nothing was decided; the run is still waiting."
        return Reply(Receipt(view=view, waiting=True), lambda: message, EXIT_WAITING)
    target.job = view.run_id  # The active job may have changed during the prompt.
    receipt = decide_judgment(target, person.get_user_name(), approved, request["request"])
    return create_receipt_reply(receipt, arguments)


COMMAND = Command(
    "Decide, at a terminal, a judgment that waits for a person.",
    "skillc approve tdd-flow",
    run,
    [SKILL],
    [Option("--full", "do not truncate long values"), *RUN_OPTIONS],
)
