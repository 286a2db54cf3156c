"""What hooks store about a conversation: a directory of small JSON notes in `.skillc/hooks`.

Hooks run concurrently without a lock, so each note is a separate file that is written atomically.
"""

import json
import os

from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.base.paths import (
    STATE_DIRECTORY,
    create_state_directory,
    find_workspace,
    get_data_path,
    write_private_file,
)
from skillrt.base.worktrees import find_worktree, get_shared_path

from .events import HookEvent
from .protocol import Adapter

FORMAT_VERSION = 1
HOOKS_DIRECTORY = os.path.join(STATE_DIRECTORY, "hooks")

# The suffixes of the notes about one run, which follow its id.
BINDING_SUFFIX = ".run"
CHANGE_SUFFIX = ".changed"  # this turn changed something after the record `seq`
REMINDER_SUFFIX = ".reminder"  # the agent must be reminded if it stops before the run moves
# The suffix of the note about a strict skill that was loaded but has no run yet.
LOADED_SKILL_SUFFIX = ".loaded"


class Conversation:
    """The conversation that `event` belongs to, in the harness of `adapter`.

    `workspace` holds its notes, although its runs may be elsewhere. `has_notes` is False until a
    note has been written, which lets hooks skip an unbound conversation quickly.
    """

    __slots__ = (
        "_pointer_path",
        "adapter",
        "directory",
        "event",
        "has_notes",
        "project_directory",
        "workspace",
        "worktree",
    )

    def __init__(self, adapter: Adapter, event: HookEvent) -> None:
        self.adapter = adapter
        self.event = event
        self.worktree = find_worktree(event.cwd)
        name = f"{adapter.name}-{encode_file_name(event.session_id)}"
        relative_path = os.path.join(HOOKS_DIRECTORY, name)
        # The agent can change its working directory, but not the project directory.
        project = adapter.get_project_directory()
        start_directories = [os.path.abspath(path) for path in (project, event.cwd) if path]
        self.project_directory = start_directories[0]
        candidates = (_find_notes_workspace(relative_path, path) for path in start_directories)
        workspace = next(filter(None, candidates), None)
        # If the harness does not report the project, a note in the user's data points to it.
        self._pointer_path = "" if project else get_data_path("conversations", name)
        pointer = workspace is None and self._pointer_path and read_note(self._pointer_path)
        if pointer and not _has_own_skills(event.cwd):
            workspace = _find_ancestor_with(relative_path, pointer["home"])
        self.has_notes = workspace is not None
        self.workspace = workspace or _get_state_root(find_workspace(self.project_directory))
        self.directory = os.path.join(self.workspace, relative_path)

    def write_note(self, name: str, note: JsonObject = EMPTY) -> None:
        if not self.has_notes:
            create_state_directory(self.workspace)
            if self._pointer_path:
                write_note(self._pointer_path, {"home": self.workspace})
            self.has_notes = True
        write_note(os.path.join(self.directory, name), note)

    def pop_note(self, name: str) -> JsonObject | None:
        """Delete the note `name` and return it. Of several concurrent callers, one gets it."""
        path = os.path.join(self.directory, name)
        note = read_note(path) if self.has_notes else None
        return note if note and delete_note(path) else None

    def list_notes(self, suffix: str) -> list[JsonObject]:
        """Return the notes whose names end in `suffix`."""
        names = os.listdir(self.directory) if self.has_notes else []
        paths = (os.path.join(self.directory, name) for name in names if name.endswith(suffix))
        return list(filter(None, map(read_note, paths)))


def read_note(path: str) -> JsonObject | None:
    """Return the note in `path`, or None if there is none. Raise `SkillError` if it is invalid."""
    try:
        with open(path, "rb") as file:
            note: JsonObject = json.loads(file.read())
        is_newer = note["format"] > FORMAT_VERSION
    except FileNotFoundError:
        return None
    except ValueError, LookupError, TypeError:
        raise SkillError(f"{path} is damaged", "delete it, then run `skillc state`") from None
    if is_newer:
        raise SkillError(f"a newer skillc wrote {path}", "it was left as it is")
    return note


def write_note(path: str, note: JsonObject) -> None:
    write_private_file(path, json.dumps({**note, "format": FORMAT_VERSION}).encode())


def delete_note(path: str) -> bool:
    """Delete `path`, and return whether it existed."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return False
    return True


def list_binding_paths(run_id: str, workspace: str) -> list[str]:
    """Return the note of each conversation in `workspace` that is bound to the run `run_id`."""
    directory = os.path.join(workspace, HOOKS_DIRECTORY)
    names = os.listdir(directory) if os.path.isdir(directory) else []
    paths = (os.path.join(directory, name, run_id + BINDING_SUFFIX) for name in names)
    return [path for path in paths if os.path.exists(path)]


def encode_file_name(text: str) -> str:
    """Return `text` as at most 200 characters that are safe in a file name."""
    return "".join(c if c.isalnum() or c == "-" else f"_{ord(c):x}_" for c in text)[-200:]


def _has_own_skills(directory: str) -> bool:
    workspace = find_workspace(directory)
    return any(os.path.isdir(os.path.join(workspace, name)) for name in (STATE_DIRECTORY, "skills"))


def _get_state_root(directory: str) -> str:
    """Like `get_state_root`, except that a broken worktree is left for run commands to report."""
    shared_path = get_shared_path(directory)
    return directory if shared_path == os.path.realpath(directory) else shared_path


def _find_notes_workspace(relative_path: str, start: str) -> str | None:
    workspace = _find_ancestor_with(relative_path, start)
    return workspace or _find_ancestor_with(relative_path, get_shared_path(start))


def _find_ancestor_with(relative_path: str, directory: str) -> str | None:
    """Return `directory` or its nearest ancestor that has the subdirectory `relative_path`."""
    while not os.path.isdir(os.path.join(directory, relative_path)):
        directory, name = os.path.split(directory)
        if not name:
            return None
    return directory
