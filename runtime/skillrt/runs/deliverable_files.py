"""Writes deliverables into a workspace without destroying content that skillc did not write.

Before a file is written, an empty marker file named after the checksums of its path and its
content is created under `.skillc/deliverables`. A file is replaced only if it has such a marker.
"""

import os
from binascii import crc32

from ..base.clock import get_time_ms
from ..base.errors import SkillError
from ..base.paths import STATE_DIRECTORY, create_state_directory, is_inside, write_atomically

PROTECTED_DIRECTORIES = (".git", STATE_DIRECTORY)


def normalize_newlines(content: bytes) -> bytes:
    """Git may convert a committed deliverable's line endings, which is not an edit."""
    return content.replace(b"\r\n", b"\n")


def read_regular_file(path: str) -> bytes | None:
    """Return the content of `path`, or None if it is not a regular file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()


class DeliverableFile:
    """The file at `relative_path` in `workspace`. `content` is None if it does not exist.

    Raises `SkillError` if a deliverable may not be written there.
    """

    __slots__ = ("content", "marker_directory", "path", "relative_path", "workspace")

    def __init__(self, workspace: str, relative_path: str) -> None:
        self.workspace = os.path.realpath(workspace)
        self.path = os.path.realpath(os.path.join(self.workspace, relative_path))
        self.relative_path = os.path.relpath(self.path, self.workspace)
        parts = self.relative_path.lower().split(os.sep)
        if not is_inside(self.path, self.workspace):
            raise SkillError("a link takes it out of the workspace")
        if protected := next((part for part in parts if part in PROTECTED_DIRECTORIES), None):
            raise SkillError(f"it would be inside {protected}")
        path_checksum = f"{crc32(os.fsencode(self.relative_path)):08x}"
        self.marker_directory = os.path.join(
            self.workspace, STATE_DIRECTORY, "deliverables", path_checksum
        )
        self.content = read_regular_file(self.path)
        if self.content is None and os.path.exists(self.path):
            raise SkillError(f"{self.relative_path} exists and is not a regular file")

    def _get_marker_path(self, content: bytes) -> str:
        normalized = normalize_newlines(content)
        return os.path.join(self.marker_directory, f"{len(normalized)}-{crc32(normalized):08x}")

    def is_replaceable(self) -> bool:
        return self.content is None or os.path.exists(self._get_marker_path(self.content))

    def was_generated(self) -> bool:
        """Whether skillc has ever written to this path, whatever the file holds now."""
        return os.path.isdir(self.marker_directory)

    def has_content(self, content: bytes | None) -> bool:
        if self.content is None or content is None:
            return False
        return normalize_newlines(self.content) == normalize_newlines(content)

    def mark_generated(self, content: bytes) -> None:
        create_state_directory(self.workspace)
        os.makedirs(self.marker_directory, exist_ok=True)
        open(self._get_marker_path(content), "wb").close()

    def save_backup(self) -> None:
        """Copy the current content to `.skillc/edited/TIME/relative_path`."""
        directory = os.path.join(
            create_state_directory(self.workspace), "edited", str(get_time_ms())
        )
        write_atomically(os.path.join(directory, self.relative_path), self.content or b"")

    def write(self, content: bytes) -> None:
        """Replace the file. Both versions have a marker meanwhile, in case the process dies."""
        self.mark_generated(content)
        write_atomically(self.path, content)
        if self.content is not None and not self.has_content(content):
            try:
                os.unlink(self._get_marker_path(self.content))
            except FileNotFoundError:
                pass  # The content was an edit, or a concurrent writer removed the marker.
