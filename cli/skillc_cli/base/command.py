"""How a command is declared. One declaration feeds the quick parser, argparse and completion."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

EXIT_OK, EXIT_NO, EXIT_UNUSABLE, EXIT_WAITING = 0, 1, 2, 3

type Arguments = SimpleNamespace


class Reply:
    """What a command returns: `--json` prints `result`; otherwise `format_text()` is printed."""

    __slots__ = ("exit_status", "format_text", "result")

    def __init__(
        self, result: object, format_text: Callable[[], str], exit_status: int = EXIT_OK
    ) -> None:
        self.result = result
        self.format_text = format_text
        self.exit_status = exit_status


class Argument:
    """A positional argument. `nargs` is argparse's: None for exactly one, "?", "*" or "+".

    `choices` are the words that shell completion offers.
    """

    __slots__ = ("choices", "help", "name", "nargs")

    def __init__(
        self, name: str, help: str, nargs: str | None = None, choices: Sequence[str] = ()
    ) -> None:
        self.name = name
        self.help = help
        self.nargs = nargs
        self.choices = choices


class Option:
    """An option whose spellings are the words of `flags`. Without a `metavar`, it is a switch.

    `convert` parses the value and raises `ValueError` if it is invalid. With `repeat`, the option
    may be given several times and its value is a list. `choices` are the values that shell
    completion offers.
    """

    __slots__ = ("choices", "convert", "default", "flags", "help", "metavar", "name", "repeat")

    def __init__(
        self,
        flags: str,
        help: str,
        metavar: str | None = None,
        *,
        default: object = None,
        convert: Callable[[str], object] = str,
        repeat: bool = False,
        choices: Sequence[str] = (),
    ) -> None:
        self.flags = flags.split()
        self.name = self.flags[0].lstrip("-").replace("-", "_")
        self.help = help
        self.metavar = metavar
        self.default = default if metavar else False
        self.convert = convert
        self.repeat = repeat
        self.choices = choices


def parse_count(text: str) -> int:
    """Return `text` as a non-negative integer, or raise `ValueError`."""
    if not text.isascii() or not text.isdigit():
        raise ValueError("expected a non-negative integer")
    return int(text)


def create_choice_parser(*choices: str) -> Callable[[str], str]:
    """Return a function for an option's `convert` that accepts only `choices`."""

    def parse_choice(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return text

    return parse_choice


JSON = Option("--json", "print one JSON value")


class Command:
    """A subcommand: its help text, its parameters, and the function `run` that executes it."""

    __slots__ = ("arguments", "example", "options", "run", "summary")

    def __init__(
        self,
        summary: str,
        example: str,
        run: Callable[[Arguments], Reply],
        arguments: Sequence[Argument] = (),
        options: Sequence[Option] = (),
    ) -> None:
        self.summary = summary
        self.example = example
        self.run = run
        self.arguments = arguments
        self.options = (*options, JSON)

    def parse_quickly(self, words: Sequence[str]) -> Arguments | None:
        """Parse ordinary, valid `words` without importing argparse. Return None for all others."""
        values = {option.name: option.default for option in self.options}
        options_by_flag = {flag: option for option in self.options for flag in option.flags}
        positionals: list[str] = []
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                positionals += remaining
                break
            if word == "-" or not word.startswith("-"):
                positionals.append(word)
                continue
            flag, equals, attached_value = word.partition("=")
            option = options_by_flag.get(flag)
            if option is None or option.repeat or (equals and not option.metavar):
                return None
            if option.metavar is None:
                values[option.name] = True
                continue
            value = attached_value if equals else next(remaining, "--")
            if value.startswith("--") and not equals:
                return None
            try:
                values[option.name] = option.convert(value)
            except ValueError:
                return None
        for argument in self.arguments:
            if not positionals and argument.nargs in (None, "+"):
                return None
            if argument.nargs in ("*", "+"):
                values[argument.name], positionals = positionals, []
            else:
                values[argument.name] = positionals.pop(0) if positionals else None
        return None if positionals else SimpleNamespace(**values)
