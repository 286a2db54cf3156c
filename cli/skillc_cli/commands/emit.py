from skillc.base.progress import show_progress
from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Reply
from ..base.options import (
    EVIDENCE,
    EXPECT_SEQ,
    IDEMPOTENCY_KEY,
    OUTPUT,
    PAYLOAD,
    RUN_OPTIONS,
    SKILL,
)
from ..base.payloads import read_payload
from ..operations.runs import emit_signal
from ..operations.target import Target
from .replies import create_receipt_reply

MIN_EVENT_ID_LENGTH = 20


def run(arguments: Arguments) -> Reply:
    signal, extra_words = arguments.signal, list(arguments.more)
    # Reactive Skills accepts the id of the causing event before the signal.
    if extra_words and len(signal) >= MIN_EVENT_ID_LENGTH and extra_words[0].isidentifier():
        signal = extra_words.pop(0)
    if arguments.evidence:
        raise SkillError("skillc has no evidence registry", "put the content in the payload")
    payloads = [text for text in (*extra_words, arguments.payload) if text is not None]
    if len(payloads) > 1:
        raise SkillError("there is more than one payload", "put the JSON in single quotes")
    payload = read_payload(payloads[0] if payloads else None)
    target = Target.from_arguments(arguments)
    with show_progress("Checking the signal"):
        receipt = emit_signal(
            target, signal, payload, arguments.idempotency_key, arguments.expect_seq
        )
    return create_receipt_reply(receipt, arguments)


COMMAND = Command(
    "Send a signal to a run.",
    """skillc emit red-green TEST_RAN --payload '{"exit_code": 1}'""",
    run,
    [
        SKILL,
        Argument("signal", "the signal's name"),
        Argument("more", "the same as --payload", "*"),
    ],
    [PAYLOAD, IDEMPOTENCY_KEY, EXPECT_SEQ, EVIDENCE, *RUN_OPTIONS, OUTPUT],
)
