"""The workspace's journal of skill use. Hooks import this module, so it must stay light."""

import json
import os
import time

from skillrt.base.json_types import JsonObject
from skillrt.base.paths import STATE_DIRECTORY, create_state_directory, find_workspace

PROJECT_DIRECTORIES = (".teddy", ".paul")
JOURNAL = "flows.jsonl"
JOURNAL_FORMAT = 1


def find_root(start: str) -> str | None:
    """Return the nearest ancestor of `start` in its repository with `.teddy` or `.paul`."""
    directory = os.path.abspath(start)
    while not any(os.path.isdir(os.path.join(directory, name)) for name in PROJECT_DIRECTORIES):
        parent = os.path.dirname(directory)
        if parent == directory or os.path.exists(os.path.join(directory, ".git")):
            return None
        directory = parent
    return directory


def get_journal_path(root: str) -> str:
    return os.path.join(find_workspace(root), STATE_DIRECTORY, JOURNAL)


def append_entry(root: str, fields: JsonObject) -> None:
    """Append `fields` to the journal of the project `root`. Write errors are ignored."""
    workspace = find_workspace(root)
    project = os.path.relpath(root, workspace)
    entry = {"format": JOURNAL_FORMAT, "time": time.time(), "project": project, **fields}
    try:
        path = os.path.join(create_state_directory(workspace), JOURNAL)
        with open(path, "ab", buffering=0) as file:
            # The line break comes first, so that a line that a crash truncated corrupts no other.
            file.write(b"\n" + json.dumps(entry).encode())
    except OSError:
        pass


def parse_command_name(text: str) -> str:
    """Return the command in `text`: `refund` for `/refund 41`."""
    return "".join(text.split()[:1]).lstrip("/$")


def record_use(directory: str, name: str, via: str) -> None:
    """Record a use of the skill `name`, if `directory` is inside a project."""
    if (root := find_root(directory)) and (skill := parse_command_name(name)):
        append_entry(root, {"skill": skill, "via": via})


def parse_stage(name: str) -> str | None:
    """Return "plan", "apply" or "unify" if `name` is that command of Teddy or PAUL."""
    system, _, stage = parse_command_name(name).lower().partition(":")
    known = f".{system}" in PROJECT_DIRECTORIES and stage in ("plan", "apply", "unify")
    return stage if known else None
