"""Maps the client's documents and positions to skills' sources and spans, and back."""

import os
import re
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from skillc.base.diagnostics import File, Span
from skillc.editing.buffers import BufferSources, Edit
from skillc.sources import MANIFEST_NAMES

BYTE_ORDER_MARK = "\ufeff"


def get_path(uri: str) -> str | None:
    """Return the file path of `uri`, or None if it has another scheme."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return os.path.normpath(path) if path else None


class Documents:
    """The documents that the client of `server` has open."""

    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self.uris_by_path: dict[str, str] = {}
        # The last sources of each skill directory, which hold git's list of ignored files.
        self.sources_by_directory: dict[str, BufferSources] = {}

    def get_text(self, path: str) -> str | None:
        """Return the client's text of `path`, or None if it is not open."""
        uri = self.uris_by_path.get(path)
        return self.server.workspace.get_text_document(uri).source if uri else None

    def get_uri(self, path: str) -> str:
        return self.uris_by_path.get(os.path.normpath(path)) or Path(path).as_uri()

    def get_version(self, uri: str) -> int | None:
        return self.server.workspace.get_text_document(uri).version

    def find_skill_directory(self, uri: str) -> str | None:
        """Return the nearest directory above `uri` that has a manifest, saved or not."""
        path = get_path(uri)
        for directory in Path(path).parents if path else ():
            manifests = [str(directory / name) for name in MANIFEST_NAMES]
            if any(each in self.uris_by_path or os.path.isfile(each) for each in manifests):
                return str(directory)
        return None

    def open_sources(self, directory: str) -> BufferSources:
        """Return the files of the skill in `directory`, with the text of those that are open."""
        previous = self.sources_by_directory.get(directory) or BufferSources(directory)
        sources = self.sources_by_directory[directory] = previous.with_buffers({})
        sources.buffers = {
            Path(path).relative_to(directory).as_posix(): self.get_text(path)
            for path in self.uris_by_path
            if Path(path).is_relative_to(directory)
        }
        return sources

    def locate_cursor(self, uri: str, position: types.Position) -> Span | None:
        """Return the empty span at `position`, in the text as the compiler reads it."""
        path = get_path(uri)
        text = self.get_text(path) if path else None
        if path is None or text is None:
            return None
        lines = re.split(r"\r\n?|\n", text)
        cursor = self.server.workspace.position_codec.position_from_client_units(
            [line + "\n" for line in lines], position
        )
        offset = sum(len(line) + 1 for line in lines[: cursor.line])
        offset += min(cursor.character, len(lines[cursor.line]))
        offset = max(0, offset - text.startswith(BYTE_ORDER_MARK))
        return Span(File(path, "\n".join(lines).removeprefix(BYTE_ORDER_MARK)), offset, offset)

    def convert_span(self, span: Span) -> types.Range:
        return types.Range(*(self._convert_offset(span.file, offset) for offset in span[1:]))

    def convert_location(self, span: Span) -> types.Location:
        return types.Location(self.get_uri(span.file.name), self.convert_span(span))

    def convert_edit(self, edit: Edit) -> types.TextEdit:
        return types.TextEdit(self.convert_span(edit.span), edit.text)

    def _convert_offset(self, file: File, offset: int) -> types.Position:
        """Count in the negotiated encoding, which is UTF-16 unless the client prefers another."""
        line_start = file.text.rfind("\n", 0, offset) + 1
        prefix = file.text[line_start:offset]
        if line_start == 0 and (self.get_text(file.name) or "").startswith(BYTE_ORDER_MARK):
            prefix = BYTE_ORDER_MARK + prefix
        character = self.server.workspace.position_codec.client_num_units(prefix)
        return types.Position(file.text.count("\n", 0, line_start), character)
