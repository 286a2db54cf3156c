"""Registers the protocol's notifications and requests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from skillc.base.diagnostics import ParseError, Span
from skillc.editing.buffers import BufferSources, Edit
from skillc.editing.completion import list_completions
from skillc.editing.fixes import create_fix
from skillc.editing.references import Reference, find_state, list_references
from skillc.editing.rename import Rename, rename_state
from skillc.pipeline import resolve_skill
from skillc.sources import MANIFEST_NAMES
from skillrt import VERSION
from skillrt.base.errors import SkillError

from .diagnostics import SkillChecker
from .documents import Documents, get_path

COMPLETION_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.EnumMember,
    "state": types.CompletionItemKind.Class,
    "context": types.CompletionItemKind.Variable,
}

type CursorParams = (
    types.CompletionParams
    | types.DefinitionParams
    | types.ReferenceParams
    | types.PrepareRenameParams
    | types.RenameParams
)


class SkillServer(LanguageServer):
    def __init__(self) -> None:
        # pygls applies incremental edits by `str.splitlines`, which also splits at U+2028.
        super().__init__("skillc", VERSION, types.TextDocumentSyncKind.Full)
        self.documents = Documents(self)
        self.checkers: dict[str, SkillChecker] = {}

    def find_checker(self, uri: str) -> SkillChecker | None:
        """Return the checker of the skill that contains `uri`, if one does."""
        if directory := self.documents.find_skill_directory(uri):
            return self.checkers.setdefault(directory, SkillChecker(self.documents, directory))
        return None

    def schedule_check(self, uri: str, reload: bool) -> None:
        """Check the skill that contains `uri`. With `reload`, ask git again what it ignores."""
        if checker := self.find_checker(uri):
            if reload:
                self.documents.sources_by_directory.pop(checker.directory, None)
            checker.schedule_check()

    def locate_cursor(self, params: CursorParams) -> tuple[BufferSources, Span] | None:
        uri = params.text_document.uri
        directory = self.documents.find_skill_directory(uri)
        cursor = self.documents.locate_cursor(uri, params.position)
        return (self.documents.open_sources(directory), cursor) if directory and cursor else None

    def find_state(self, params: CursorParams) -> tuple[Span, str, list[Reference]] | None:
        """Return the span and path of the declared state at the cursor, and all references."""
        if not (located := self.locate_cursor(params)):
            return None
        sources, cursor = located
        with _report_failure():
            skill = resolve_skill(sources).partial_skill
            references = list_references(skill, sources, []) if skill else []
        found = find_state(references, cursor.file.name, cursor.start)
        return (
            (*found, references) if skill and found and found[1] in skill.states_by_path else None
        )

    def convert_edits(self, edits: list[Edit]) -> dict[str, list[types.TextEdit]]:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            uri = self.documents.get_uri(edit.span.file.name)
            changes.setdefault(uri, []).append(self.documents.convert_edit(edit))
        return changes

    def convert_rename(self, rename: Rename, directory: str) -> types.WorkspaceEdit:
        changes = self.convert_edits(rename.edits)
        if not rename.moved_files:
            return types.WorkspaceEdit(changes)
        edits = [
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(uri, self.documents.get_version(uri)),
                text_edits,
            )
            for uri, text_edits in changes.items()
        ]
        get_uri = self.documents.get_uri
        moves = [
            types.RenameFile(get_uri(f"{directory}/{old}"), get_uri(f"{directory}/{new}"))
            for old, new in rename.moved_files.items()
        ]
        return types.WorkspaceEdit(document_changes=[*edits, *moves])


@contextmanager
def _report_failure() -> Iterator[None]:
    """Turn an error in the skill's files into the request's error response."""
    code = types.LSPErrorCodes.RequestFailed
    try:
        yield
    except (SkillError, OSError) as error:
        raise JsonRpcException(str(error), code) from None
    except ParseError as error:
        message = "{file}:{line}: {message}".format(**error.diagnostic.as_json())
        raise JsonRpcException(message, code) from None


server = SkillServer()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def open_document(params: types.DidOpenTextDocumentParams) -> None:
    uri = params.text_document.uri
    if path := get_path(uri):
        server.documents.uris_by_path[path] = uri
        server.schedule_check(uri, reload=True)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def change_document(params: types.DidChangeTextDocumentParams) -> None:
    server.schedule_check(params.text_document.uri, reload=False)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def save_document(params: types.DidSaveTextDocumentParams) -> None:
    server.schedule_check(params.text_document.uri, reload=True)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def close_document(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.schedule_check(uri, reload=True)
    server.documents.uris_by_path.pop(get_path(uri) or "", None)


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
)
def list_quick_fixes(params: types.CodeActionParams) -> list[types.CodeAction]:
    checker = server.find_checker(params.text_document.uri)
    if checker is None:
        return []
    actions, path = [], get_path(params.text_document.uri)
    for diagnostic in checker.list_diagnostics():
        fix = create_fix(diagnostic)
        if fix is None or os.path.normpath(fix.span.file.name) != path:
            continue
        lines = server.documents.convert_span(fix.span)
        if lines.start.line <= params.range.end.line and params.range.start.line <= lines.end.line:
            action = types.CodeAction(
                f'Change "{fix.span.text}" to "{fix.text}"',
                types.CodeActionKind.QuickFix,
                [checker.convert_diagnostic(diagnostic)],
                is_preferred=True,
                edit=types.WorkspaceEdit(server.convert_edits([fix])),
            )
            actions.append(action)
    return actions


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(["."]))
def complete_word(params: types.CompletionParams) -> types.CompletionList:
    completions = []
    if located := server.locate_cursor(params):
        sources, cursor = located
        if os.path.relpath(cursor.file.name, sources.root) in MANIFEST_NAMES:
            with _report_failure():
                completions = list_completions(sources, cursor.file, cursor.start)
    items = [
        types.CompletionItem(
            each.label,
            kind=COMPLETION_KINDS[each.kind],
            documentation=each.description,
            text_edit=server.documents.convert_edit(Edit(each.span, each.text)),
        )
        for each in completions
    ]
    return types.CompletionList(is_incomplete=False, items=items)


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def find_definition(params: types.DefinitionParams) -> types.Location | None:
    _, path, references = server.find_state(params) or (None, "", [])
    spans = (each.span for each in references if each.is_declaration and each.path == path)
    return next(map(server.documents.convert_location, spans), None)


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def find_references(params: types.ReferenceParams) -> list[types.Location]:
    _, path, references = server.find_state(params) or (None, "", [])
    spans = dict.fromkeys(
        span
        for reference in references
        if params.context.include_declaration or not reference.is_declaration
        for span, segment_path in reference.iter_segments()
        if segment_path == path
    )
    return list(map(server.documents.convert_location, spans))


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(params: types.PrepareRenameParams) -> types.Range | None:
    found = server.find_state(params)
    return server.documents.convert_span(found[0]) if found else None


@server.feature(types.TEXT_DOCUMENT_RENAME)
def rename_symbol(params: types.RenameParams) -> types.WorkspaceEdit | None:
    located, found = server.locate_cursor(params), server.find_state(params)
    if not located or not found:
        return None
    workspace = server.client_capabilities.workspace
    capabilities = workspace.workspace_edit if workspace else None
    operations = capabilities.resource_operations if capabilities else None
    can_move_files = types.ResourceOperationKind.Rename in (operations or ())
    with _report_failure():
        rename = rename_state(located[0], found[1], params.new_name, can_move_files)
    return server.convert_rename(rename, located[0].root)
