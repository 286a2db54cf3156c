"""Finds the command that a command line names, runs it, and prints its reply or its error."""

import sys
from collections.abc import Sequence

from skillrt import VERSION
from skillrt.base.errors import SkillError

from .base.command import EXIT_UNUSABLE, Reply
from .base.errors import to_skill_error
from .base.json_output import format_json
from .base.terminal import colour_text, escape_control_characters
from .commands import ALIASES, COMMAND_NAMES, SYNONYMS, load_command


def _dispatch_command(words: Sequence[str]) -> tuple[Reply, bool]:
    """Run the command line `words`. Return its reply, and whether to print it as JSON."""
    name = ALIASES.get(words[0], words[0]) if words else "help"
    if name in ("--version", "-v", "-V"):
        return Reply({"version": VERSION}, lambda: f"skillc {VERSION}"), "--json" in words
    if name == "help" and len(words) > 1:
        return _dispatch_command([words[1], "--help"])
    if name in ("help", "--help", "-h"):
        from .usage import format_overview

        return Reply(None, format_overview), False
    if name not in COMMAND_NAMES:
        from skillc.base.diagnostics import format_suggestion

        help = format_suggestion(name, COMMAND_NAMES, "see `skillc --help`")
        if name in SYNONYMS:
            help = f'did you mean "{SYNONYMS[name]}"?'
        raise SkillError(f'no command is named "{name}"', help)
    command = load_command(name)
    arguments = command.parse_quickly(words[1:])
    if arguments is None:
        from .usage import parse_arguments

        arguments = parse_arguments(name, command, words[1:])
    is_json = arguments.json or getattr(arguments, "output", None) == "compact-v1"
    return command.run(arguments), is_json


def _print_error(error: SkillError, words: Sequence[str]) -> None:
    # The message may quote a misplaced word, and a store's URL may contain a password.
    for word in words:
        if "://" in word:
            error.message = error.message.replace(word.partition("://")[2] or word, "***")
    print(escape_control_characters(f"error: {error}"), file=sys.stderr)
    if "--json" in words:
        result: dict[str, object] = {"error": error.message, "help": error.help}
        if diagnostics := getattr(error, "diagnostics", None):
            result["diagnostics"] = [diagnostic.as_json() for diagnostic in diagnostics]
        print(format_json(result))


def run(words: Sequence[str]) -> int:
    """Run the command line `words`, print its output, and return its exit status."""
    try:
        reply, is_json = _dispatch_command(words)
        if is_json:
            output = format_json(reply.result)
        else:
            output = colour_text(escape_control_characters(reply.format_text()))
    except BrokenPipeError:
        raise
    except Exception as error:
        _print_error(to_skill_error(error), words)
        return EXIT_UNUSABLE
    if output:
        print(output)
    return reply.exit_status
