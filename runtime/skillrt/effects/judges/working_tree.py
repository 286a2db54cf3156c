"""The working tree's changes since a run began, as text for a judge."""

import os

from ...base.errors import EffectError
from ..process import run_process

MAX_CHARACTERS = 200_000
GIT_BYTES = 16 * 2**20
GIT_TIMEOUT_MS = 30_000
KEY_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".env")


def _run_git(workspace: str, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments, "--", "."]
    try:
        completed = run_process(command, workspace, GIT_TIMEOUT_MS, max_stdout_bytes=GIT_BYTES)
    except EffectError:
        return None
    return None if completed.exit_code else completed.stdout


def format_working_changes(workspace: str, base: str | None = None) -> str:
    """Return `git diff BASE` in `workspace`, followed by each new file that git does not ignore.

    HEAD stands in if `base` is None or is not in this clone.
    """
    options = ("--no-ext-diff", "--no-textconv", "--no-color")
    diff = _run_git(workspace, "diff", *options, base) if base else None
    if diff is None:
        diff = _run_git(workspace, "diff", *options, "HEAD")
    # Before the first commit, every file is new.
    selection = ["--others"] if diff is not None else ["--others", "--cached"]
    listing = _run_git(workspace, "ls-files", "-z", "--exclude-standard", *selection)
    if listing is None:
        return "(No diff is available: git cannot read this workspace.)"
    text = diff or ""
    for name in filter(None, listing.split("\0")):
        if len(text) > MAX_CHARACTERS:
            break
        text += f"\nnew file {name}\n{_read_new_file(workspace, name)}"
    if len(text) > MAX_CHARACTERS:
        return text[:MAX_CHARACTERS] + "\n(The rest of the changes is too long to show.)"
    return text


def _read_new_file(workspace: str, name: str) -> str:
    """Return the text of `name`, or a placeholder if it is binary or likely to hold secrets."""
    path = os.path.join(workspace, name)
    is_private = "/." in f"/{name}" or name.lower().endswith(KEY_SUFFIXES)
    if is_private or os.path.islink(path):
        return "(not shown)\n"
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_CHARACTERS + 1)
    except OSError:
        return "(cannot be read)\n"
    return "(binary)\n" if b"\0" in content else content.decode(errors="replace")
