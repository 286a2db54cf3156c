"""Why a signal was refused: a code for programs, and a message that is formatted on demand."""

from collections.abc import Callable
from enum import StrEnum

from ..base.json_types import JsonObject
from .chart import Transition

OUTPUT_HEADING = "The output ended with:"
MAX_QUOTED_LENGTH = 200


class FailureCode(StrEnum):
    UNKNOWN_SIGNAL = "unknown-signal"
    GUARD_FAILED = "guard-failed"
    GUARD_ERROR = "guard-error"
    MISSING_FACT = "missing-fact"
    CONTRACT_VIOLATION = "contract-violation"
    INVALID_UPDATES = "invalid-updates"
    CONTRADICTORY_UPDATE = "contradictory-update"
    UNDECLARED_WRITE = "undeclared-write"
    PROTECTED_KEY = "protected-key"
    FIXED_KEY = "fixed-key"
    SCRIPT_FAILED = "script-failed"
    JUDGMENT_REJECTED = "judgment-rejected"
    JUDGMENT_UNDECIDED = "judgment-undecided"
    APPROVAL_REQUIRED = "approval-required"
    EFFECT_FAILED = "effect-failed"
    ACTION_OUTCOME = "action-outcome"
    INVALID_ASSIGNMENT = "invalid-assignment"
    INVALID_ITEMS = "invalid-items"
    CHILD_FAILED = "child-failed"
    READ_ONLY_FILE = "read-only-file"
    SIGNAL_LOOP = "signal-loop"
    # A durable run refuses these before the engine sees the signal.
    PAUSED = "paused"
    SEQUENCE_CONFLICT = "sequence-conflict"
    ANSWER_REQUIRED = "answer-required"
    CONTRADICTS_ANSWER = "contradicts-answer"


class Failure:
    """A check of `transition` that did not pass. `waiting` is a request for a person."""

    __slots__ = ("_message", "code", "transition", "waiting")

    def __init__(
        self,
        code: FailureCode,
        message: str | Callable[[], str],
        transition: Transition | None = None,
        waiting: JsonObject | None = None,
    ) -> None:
        self.code = code
        self._message = message
        self.transition = transition
        self.waiting = waiting

    @property
    def message(self) -> str:
        """The explanation as whole sentences, followed by the contract's `refusal_hint`."""
        text = self._message if isinstance(self._message, str) else self._message()
        contract = self.transition and self.transition.contract
        hint = contract and contract.get("refusal_hint")
        return f"{terminate_sentence(text)} {hint}" if hint else terminate_sentence(text)


class CheckIndeterminate(Exception):
    """A check or action could not decide, so the signal is refused and no alternative is tried."""

    def __init__(self, code: FailureCode, message: str, waiting: JsonObject | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.waiting = waiting


def shorten_text(text: str | None) -> str:
    """Return `text` on one line, truncated to `MAX_QUOTED_LENGTH` characters."""
    line = " ".join((text or "").split())
    return line if len(line) <= MAX_QUOTED_LENGTH else line[:MAX_QUOTED_LENGTH] + "..."


def terminate_sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) or "\n" in text else text + "."


def append_output(message: str, output: str) -> str:
    """Return `message`, followed by the last lines of a program's `output`."""
    lines = output[-800:].strip().splitlines()[-12:]
    quoted = "".join(f"\n  | {line}" for line in lines)
    return f"{terminate_sentence(message)} {OUTPUT_HEADING}{quoted}" if lines else message
