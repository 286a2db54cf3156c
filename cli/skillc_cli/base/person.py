"""Distinguishing a person at a terminal from an agent's shell, and prompting the person."""

import os
import sys

from skillrt.base.errors import SkillError

from .terminal import escape_control_characters

# Harnesses set these for the commands that their agents run, some of which get a pseudo-terminal.
AGENT_VARIABLES = ("CLAUDE_CODE_CHILD_SESSION", "GEMINI_CLI", "CODEX_THREAD_ID", "CODEX_SANDBOX")


def get_non_interactive_reason() -> str | None:
    """Return why no person can be prompted, or None if one can."""
    if variable := next((name for name in AGENT_VARIABLES if os.environ.get(name)), None):
        return f"this is an agent's shell ({variable} is set)"
    return None if os.isatty(0) and os.isatty(2) else "this is not a terminal"


def require_person(action: str, help: str) -> None:
    """Raise `SkillError` with `help` unless a person at a terminal can perform `action`."""
    if reason := get_non_interactive_reason():
        raise SkillError(f"only a person at a terminal can {action}, and {reason}", help)


def get_user_name() -> str:
    from getpass import getuser

    try:
        return getuser()
    except OSError:
        return "unknown user" if sys.platform == "win32" else f"user {os.getuid()}"


def print_to_person(text: str, end: str = "\n") -> None:
    """Print `text` on standard error, which leaves standard output to the command's result."""
    print(escape_control_characters(text), end=end, file=sys.stderr, flush=True)


def prompt_person(prompt: str) -> str:
    """Print `prompt`, and return one stripped line of input, which is empty at end of file."""
    print_to_person(prompt, end="")
    return sys.stdin.readline().strip()
