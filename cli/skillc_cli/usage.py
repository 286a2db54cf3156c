"""Help text, and the full argument parser that reports usage errors."""

import argparse
import os
from collections.abc import Callable, Sequence
from textwrap import indent
from types import SimpleNamespace
from typing import Any, NoReturn

from skillc.base.cache import read_cache, write_cache
from skillrt.base.errors import SkillError
from skillrt.base.file_signatures import get_file_signature

from .base.command import Arguments, Command
from .commands import COMMAND_GROUPS, COMMAND_NAMES, load_command

OVERVIEW = """\
usage: skillc COMMAND [--json] ...

Compile agent skills into checked Python packages, and enforce them while an agent works.

{sections}

example:
  skillc init my-skill && skillc check my-skill && skillc invoke my-skill

Run `skillc COMMAND --help` for a command's options and an example.
Exit status: 0 done, 1 the answer is no, 2 unusable input, 3 waiting for a person."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SkillError(message, f"see `{self.prog} --help`")


def _with_error_message(convert: Callable[[str], object]) -> Callable[[str], object]:
    """Wrap `convert`, so that argparse reports its `ValueError`'s message, not its name."""

    def convert_value(text: str) -> object:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{error}, got {text!r}") from None

    return convert_value


def parse_arguments(name: str, command: Command, words: Sequence[str]) -> Arguments:
    """Parse `words` for the command `name`. Raise `SkillError`, or `SystemExit` after `--help`."""
    parser = _Parser(
        prog=f"skillc {name}",
        description=command.summary,
        epilog="example:\n" + indent(command.example, "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    for argument in command.arguments:
        settings: dict[str, Any] = {"nargs": argument.nargs, "metavar": argument.name.upper()}
        parser.add_argument(argument.name, help=argument.help, **settings)
    for option in command.options:
        settings = {"action": "store_true"}
        if option.metavar:
            settings = {
                "action": "append" if option.repeat else "store",
                "metavar": option.metavar,
                "type": _with_error_message(option.convert),
                "default": option.default,
            }
        parser.add_argument(*option.flags, dest=option.name, help=option.help, **settings)
    arguments, unknown_words = parser.parse_known_intermixed_args(words, SimpleNamespace())
    if unknown_words:
        from skillc.base.diagnostics import format_suggestion

        flags = [flag for option in command.options for flag in option.flags]
        help = f"quote a value that has spaces, or see `{parser.prog} --help`"
        if unknown_words[0].startswith("--"):
            flag = unknown_words[0].partition("=")[0]
            help = format_suggestion(flag, flags) or f"see `{parser.prog} --help`"
        raise SkillError(f"unrecognized arguments: {' '.join(unknown_words)}", help)
    return arguments


def format_overview() -> str:
    """Return the text of `skillc --help`: every command's summary, grouped by task."""
    # Importing every command takes half a second, so the text is cached until one changes.
    directory = os.path.join(os.path.dirname(__file__), "commands")
    overview: str | None = read_cache("help", directory)
    if overview is None:
        paths = [__file__, *(entry.path for entry in os.scandir(directory) if entry.is_file())]
        signatures = {path: get_file_signature(path) for path in paths}
        overview = _render_overview()
        write_cache("help", directory, signatures, overview)
    return overview


def _render_overview() -> str:
    width = max(map(len, COMMAND_NAMES)) + 2
    sections = (
        f"{title}:"
        + "".join(
            f"\n  {name:{width}}{load_command(name).summary.splitlines()[0]}" for name in names
        )
        for title, names in COMMAND_GROUPS.items()
    )
    return OVERVIEW.format(sections="\n\n".join(sections))
