"""The command that a harness runs to start skillc, and the alias scripts of `setup --as-axi`."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
MODULE_ARGUMENTS = ["-P", "-m", "skillc_cli"]
ALIAS_NAMES = ("reactive-skills-axi", "axi")
ALIAS_MARKER = "Made by `skillc setup --as-axi`."


def get_launcher() -> list[str]:
    """Return the command that starts this skillc. It is absolute, as a harness has another PATH."""
    script = shutil.which(os.path.abspath(sys.argv[0]))
    return [script] if script and is_launcher([script]) else [sys.executable, *MODULE_ARGUMENTS]


def is_launcher(words: Sequence[object]) -> bool:
    """Return whether `get_launcher` could return `words`, on this machine or another."""
    if not words or not isinstance(words[0], str):
        return False
    program = re.split(r"[\\/]", words[0])[-1].lower().removesuffix(".exe")
    if program.startswith(("python", "pypy")):
        return list(words[1:]) == MODULE_ARGUMENTS
    return program == "skillc" and len(words) == 1


def join_shell_words(words: Sequence[str]) -> str:
    if not IS_WINDOWS:
        return shlex.join(words)
    return " ".join(f'"{word}"' if " " in word else word for word in words).replace("\\", "/")


def split_shell_line(line: object) -> list[str]:
    """Return the words of `line`, or an empty list if it is not a valid command line."""
    try:
        return shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return []


def list_alias_paths() -> list[Path]:
    return [Path.home() / ".local/bin" / (name + ".cmd" * IS_WINDOWS) for name in ALIAS_NAMES]


def format_alias_script(launcher: Sequence[str]) -> str:
    if IS_WINDOWS:
        return f"@rem {ALIAS_MARKER}\r\n@{join_shell_words(launcher)} %*\r\n"
    return f'#!/bin/sh\n# {ALIAS_MARKER}\nexec {join_shell_words(launcher)} "$@"\n'


def is_alias_script(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        return ALIAS_MARKER.encode() in file.read(100)
