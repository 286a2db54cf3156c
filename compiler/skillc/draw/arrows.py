"""The arrows that every picture shows, and text helpers for their labels."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from .. import ir

# A transition's owner, signal, alternative index, target and detour. The target is included so
# that a step from before an upgrade does not match an arrow that was retargeted.
type ArrowKey = tuple[str, str, int, str, str | None]


class Arrow(NamedTuple):
    """One target of `transition`. `detour` is "fallback" or "escalate" for a judgment's routes."""

    transition: ir.Transition
    detour: str | None
    target: str

    @property
    def source(self) -> str:
        return self.transition.owner

    @property
    def key(self) -> ArrowKey:
        transition = self.transition
        return (
            transition.owner,
            transition.signal,
            transition.alternative_index,
            transition.target,
            self.detour,
        )

    @property
    def condition(self) -> str:
        """A one-line summary of the transition's checks."""
        transition = self.transition
        if self.detour:
            return "if judgment is unsure" if self.detour == "escalate" else "if judgment fails"
        parts = [
            transition.observe
            and "runs " + " ".join(_get_command_prefix(transition.observe.command)),
            transition.guard and transition.guard.text,
            transition.guardFunction,
            transition.judgment
            and (
                transition.judgment.criterion if transition.judgment.parsed_criterion else "judged"
            ),
        ]
        return collapse_whitespace(
            "; ".join(filter(None, parts)) or ("otherwise" if transition.alternative_index else "")
        )


def _get_command_prefix(command: ir.Names) -> list[str]:
    """Return the leading words of `command`, up to its first option, path or value."""
    if command[1:2] == ("-c",):  # The code says more than the name of the shell.
        return [*command[2:3]]
    return [command[0], *takewhile(str.isalpha, command[1:])]


def iter_arrows(transition: ir.Transition) -> Iterator[Arrow]:
    return (Arrow(transition, detour, target) for detour, target in transition.iter_targets())


def get_parent_path(path: str) -> str:
    return path.rpartition(".")[0]


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def truncate_text(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
