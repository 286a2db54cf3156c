"""A skill's directory as an editor sees it, with unsaved text in place of files on disk."""

import os
from collections.abc import Iterator, Mapping
from copy import copy
from typing import NamedTuple, Self

from ..base import limits
from ..base.diagnostics import File, ParseError, Span, create_file_span
from ..sources import DirectorySources

# Text by path in the skill's directory. None hides the file on disk.
type Buffers = Mapping[str, str | None]


class Edit(NamedTuple):
    """Replaces `span` with `text`."""

    span: Span
    text: str


class BufferSources(DirectorySources):
    """The files of `directory`, overridden by `buffers`."""

    def __init__(self, directory: str) -> None:
        super().__init__(directory)
        self.buffers: Buffers = {}

    def with_buffers(self, buffers: Buffers) -> Self:
        """Return a copy that also has `buffers`. It reuses git's list of ignored files."""
        sources = copy(self)
        sources.buffers, sources.used_files = {**self.buffers, **buffers}, {}
        return sources

    def read_content(self, path: str) -> str | None:
        if path not in self.buffers:
            return super().read_content(path)
        text = self.buffers[path]
        if text and len(text.encode(errors="replace")) > limits.FILE_BYTES:
            span = create_file_span(f"{self.root}/{path}")
            raise ParseError("limit", span, f"this file exceeds {limits.FILE_BYTES:,} bytes")
        return text

    def list_directory(self, directory: str) -> list[str]:
        buffered = [path for path in self.buffers if path.rpartition("/")[0] == directory]
        return self._remove_hidden([*super().list_directory(directory), *buffered])

    def iter_paths(self) -> Iterator[str]:
        return iter(self._remove_hidden([*super().iter_paths(), *self.buffers]))

    def move_span(self, span: Span) -> Span | None:
        """Return the current position of `span`, or None if an edit may have changed its text."""
        path = os.path.relpath(span.file.name, self.root).replace(os.sep, "/")
        old_text, text = span.file.text, self.used_files.get(path, "")
        if text.startswith(old_text[: span.end]):
            shift = 0
        elif text.endswith(old_text[span.start :]):
            shift = len(text) - len(old_text)
        else:
            return None
        return Span(File(span.file.name, text), span.start + shift, span.end + shift)

    def _remove_hidden(self, paths: list[str]) -> list[str]:
        return [path for path in dict.fromkeys(paths) if self.buffers.get(path, "") is not None]
