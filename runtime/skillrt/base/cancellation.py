"""Lets a caller on another thread cancel the gates that run on its behalf."""

from contextvars import ContextVar

from .errors import SkillError

POLL_INTERVAL_SECONDS = 0.05


class CancellationToken:
    """`activity` describes what the gate is doing now, for progress reports."""

    __slots__ = ("activity", "is_cancelled")

    def __init__(self) -> None:
        self.is_cancelled = False
        self.activity = "working"


class GateCancelledError(SkillError):
    """Not an `EffectError`, which an action or a judgment may turn into a transition."""


current_token: ContextVar[CancellationToken | None] = ContextVar("current_token", default=None)


def raise_if_cancelled() -> None:
    if (token := current_token.get()) and token.is_cancelled:
        raise GateCancelledError("the request was cancelled, and the run did not move")


def set_activity(activity: str) -> None:
    if token := current_token.get():
        token.activity = activity
