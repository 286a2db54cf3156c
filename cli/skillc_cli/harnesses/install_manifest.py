"""The record of the files, directories and keys that `setup` and `sync` created.

A removal deletes only these. An empty file or directory of the user's looks the same as one that
skillc has emptied, so each is recorded before it is created.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skillrt.base.errors import SkillError
from skillrt.base.paths import STATE_DIRECTORY, create_state_directory, get_data_path

from ..base.files import delete_path, remove_temporary_files, write_file

FORMAT_VERSION = 1
FILE_NAME = "made.json"

# The keys that lead to an object or a list in a file. The empty path is the file itself.
type KeyPath = list[str]


class InstallManifest:
    """The record for `project`, or with None for the user's home directory.

    Paths are stored relative to `project`, so that it can be moved.
    """

    def __init__(self, project: Path | None) -> None:
        self.project = project
        self.file = Path(project / STATE_DIRECTORY if project else get_data_path(), FILE_NAME)

    def _read(self) -> dict[str, list[KeyPath]]:
        try:
            record = json.loads(self.file.read_bytes())
            if record["format"] > FORMAT_VERSION:
                raise SkillError(f"a newer skillc wrote {self.file}", "upgrade skillc")
            return {name: [[*keys] for keys in created] for name, created in record["made"].items()}
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return {}  # Without a readable record, a removal deletes nothing.

    def _write(self, created: dict[str, list[KeyPath]]) -> None:
        if created == self._read():
            remove_temporary_files(self.file)
        elif created:
            if self.project:
                create_state_directory(str(self.project))
            write_file(self.file, json.dumps({"format": FORMAT_VERSION, "made": created}).encode())
        else:
            delete_path(self.file)

    def _format_path(self, path: Path) -> str:
        return os.path.relpath(path, self.project) if self.project else str(path)

    def list_created(self, path: Path) -> list[KeyPath]:
        return self._read().get(self._format_path(path), [])

    def record_creation(
        self, path: Path, containers: Sequence[KeyPath] = (), reset: bool = False
    ) -> None:
        """Record that `path`, or `containers` inside it, are about to be created.

        `reset` discards the previous record of `path`.
        """
        created, name = self._read(), self._format_path(path)
        previous = [] if reset else created.get(name, [])
        created[name] = [*previous, *(keys for keys in containers if keys not in previous)]
        for ancestor in (path, *path.parents):
            key_paths = created.setdefault(self._format_path(ancestor), [])
            if not os.path.lexists(ancestor) and [] not in key_paths:
                key_paths.append([])
        self._write({name: key_paths for name, key_paths in created.items() if key_paths})

    def remove_empty_directories(self) -> None:
        """Delete the recorded directories that are empty, and drop the obsolete records."""
        created = self._read()
        for name in sorted(created, reverse=True):
            path = Path(self.project or "", name)
            with suppress(OSError):
                path.rmdir()
            if not (path.is_dir() or mentions_skillc(path)):
                del created[name]
        self._write(created)


def mentions_skillc(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and b"skillc" in path.read_bytes()
