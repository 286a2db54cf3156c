"""`skillc hook`: respond to one event of a harness."""

import json
import os
import sys

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Reply
from ..base.terminal import escape_control_characters
from ..harnesses.hooks.adapters import ADAPTERS
from ..harnesses.hooks.events import MESSAGE_PREFIX
from ..harnesses.hooks.policy import handle_event

# Harnesses show this status as a warning. The usual 2 would drop a prompt or extend a turn.
EXIT_HOOK_FAILED = 1


def run_hook(arguments: Arguments) -> Reply:
    try:
        if sys.stdin.isatty():
            raise SkillError("a harness runs this, with an event on standard input", "skillc setup")
        output = handle_event(arguments.harness, sys.stdin.buffer.read())
    except Exception as error:
        is_expected = isinstance(error, SkillError | OSError)
        if not is_expected and os.environ.get("SKILLC_DEBUG"):
            raise
        message = str(error) if is_expected else f"internal error: {error!r}"
        print(escape_control_characters(f"skillc hook: {message}"), file=sys.stderr)
        # The registered command discards the exit status, so the warning is also sent as output.
        warning = json.dumps({"systemMessage": f"{MESSAGE_PREFIX}The hook failed: {message}"})
        return Reply({"error": message}, lambda: warning, EXIT_HOOK_FAILED)
    return Reply(output, lambda: json.dumps(output) if output else "")


COMMAND = Command(
    "Handle one event of an agent's harness. `skillc setup` registers it.",
    "skillc hook claude < event.json",
    run_hook,
    [Argument("harness", f"one of {', '.join(ADAPTERS)}", choices=list(ADAPTERS))],
)
