"""Escaping, colouring and quoting the text that reaches a terminal."""

import os
import re
import sys

# Control characters other than tab and line feed, and the bidirectional formatting characters.
ESCAPED_CODE_POINTS = (
    *range(9),
    *range(11, 32),
    *range(127, 160),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
)
COLOURS = {"error": 31, "refused": 31, "warning": 33, "note": 36, "help": 36, "accepted": 32}
COLOURED_WORD = (
    r"(?m)\b(?:error|warning|note)(?=\[[a-z-]+\]:)|(?<=^  )help(?=:)|\A(?:refused|accepted)"
)


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters escaped, so that it cannot control a terminal."""
    if text.replace("\n", "").isprintable():
        return text
    escapes = {
        code: f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}" for code in ESCAPED_CODE_POINTS
    }
    return text.replace("\r\n", "\n").translate(escapes)


def colour_text(text: str) -> str:
    """Return `text` with severities and verdicts coloured, if standard output supports colour."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return re.sub(COLOURED_WORD, lambda word: f"\x1b[1;{COLOURS[word[0]]}m{word[0]}\x1b[0m", text)


def quote(word: str) -> str:
    """Return `word` as one shell word. Importing `shlex` would cost `emit` a millisecond."""
    if word and all(char.isalnum() or char in "@%+=:,./-_" for char in word):
        return word
    return "'" + word.replace("'", "'\"'\"'") + "'"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the plural of `noun`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def truncate_text(text: str, max_length: int) -> str:
    """Return the first `max_length` characters of `text`, with an ellipsis if it is longer."""
    return text if len(text) <= max_length else text[:max_length] + "..."
