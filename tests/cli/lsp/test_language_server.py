"""pygls's client drives `skillc lsp` over standard input and output, as an editor does."""

import asyncio
import re
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from support import SKILLC

MANIFEST = """\
name: demo
initial_state: WORK
states:
  WORK:
    initial_substate: RED
    substates:
      RED:
        transitions:
          GO: {description: "😀\\u00e9 😀", target: WORK.GREEN}
      GREEN: {transitions: {GO: DONE, BACK: RED}}
  DONE:
"""
TIMEOUT_SECONDS = 60


def get_offset(text, position):
    lines = re.findall(r"[^\n]*\n?", text)
    prefix = lines[position.line].encode("utf-16-le")[: position.character * 2].decode("utf-16-le")
    return len("".join(lines[: position.line]) + prefix)


def get_position(text, marker):
    prefix = text[: text.index(marker)]
    return types.Position(
        prefix.count("\n"), len(prefix.rpartition("\n")[2].encode("utf-16-le")) // 2
    )


def get_text(text, text_range):
    return text[get_offset(text, text_range.start) : get_offset(text, text_range.end)]


def apply_edits(text, edits):
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        start, end = (get_offset(text, position) for position in (edit.range.start, edit.range.end))
        text = text[:start] + edit.new_text + text[end:]
    return text


class Editor:
    def __init__(self, runner):
        self.runner = runner
        self.client = LanguageClient("test", "1")
        self.notifications = asyncio.Queue()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive_diagnostics(params):
            self.notifications.put_nowait(params)

    def wait_for(self, create_awaitable):
        async def wait():
            return await asyncio.wait_for(create_awaitable(), TIMEOUT_SECONDS)

        return self.runner.run(wait())

    def request(self, method, params):
        return self.wait_for(lambda: self.client.protocol.send_request_async(method, params))

    def notify(self, method, params):
        async def send():
            self.client.protocol.notify(method, params)

        self.wait_for(send)

    def receive_diagnostics(self, manifest_path, version=None):
        while True:
            params = self.wait_for(self.notifications.get)
            if (params.uri, params.version) == (manifest_path.as_uri(), version):
                return list(params.diagnostics)

    def open_document(self, manifest_path, text):
        item = types.TextDocumentItem(manifest_path.as_uri(), "yaml", 1, text)
        self.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))
        return types.TextDocumentIdentifier(manifest_path.as_uri())

    def change_document(self, manifest_path, text, version):
        identifier = types.VersionedTextDocumentIdentifier(version, manifest_path.as_uri())
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.notify(
            types.TEXT_DOCUMENT_DID_CHANGE, types.DidChangeTextDocumentParams(identifier, [change])
        )
        return self.receive_diagnostics(manifest_path, version)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with asyncio.Runner() as runner:
        editor = Editor(runner)
        with pytest.MonkeyPatch.context() as patch:
            for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
                patch.setenv(name, str(tmp_path_factory.mktemp("home")))
            runner.run(editor.client.start_io(SKILLC, "lsp", "--stdio"))
        edits = types.WorkspaceEditClientCapabilities(True, [types.ResourceOperationKind.Rename])
        workspace = types.WorkspaceClientCapabilities(workspace_edit=edits)
        editor.request(
            types.INITIALIZE, types.InitializeParams(types.ClientCapabilities(workspace))
        )
        editor.notify(types.INITIALIZED, types.InitializedParams())
        yield editor
        editor.request(types.SHUTDOWN, None)
        editor.notify(types.EXIT, None)
        editor.wait_for(editor.client.stop)


@pytest.fixture
def manifest_path(workspace):
    return workspace.write_skill(MANIFEST, name="demo") / "skill.yaml"


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("prefix", ["", "\ufeff"])
def test_misspelling_is_reported_in_utf16_and_fixed(editor, manifest_path, line_ending, prefix):
    valid_text = prefix + MANIFEST.replace("\n", line_ending)
    document = editor.open_document(manifest_path, valid_text)
    assert editor.receive_diagnostics(manifest_path, 1) == []
    text = valid_text.replace("WORK.GREEN", "WORK.GREN").replace("name:", "nmae:")
    diagnostics = [
        diagnostic
        for diagnostic in editor.change_document(manifest_path, text, 2)
        if diagnostic.code != "missing-key"
    ]
    assert [get_text(text, diagnostic.range) for diagnostic in diagnostics] == ["nmae", "WORK.GREN"]
    edits = []
    for diagnostic in diagnostics:
        params = types.CodeActionParams(
            document, diagnostic.range, types.CodeActionContext([diagnostic])
        )
        (action,) = editor.request(types.TEXT_DOCUMENT_CODE_ACTION, params)
        edits += action.edit.changes[document.uri]
    assert apply_edits(text, edits) == valid_text
    assert editor.change_document(manifest_path, valid_text, 3) == []


@pytest.mark.parametrize("text", ["", "states: [", "- a", "a: \0", "states: {A: {transitions: 3}}"])
def test_unusable_text_gets_diagnostics_and_empty_answers(editor, manifest_path, text):
    document, position = editor.open_document(manifest_path, text), types.Position(99, 99)
    assert editor.receive_diagnostics(manifest_path, 1)
    assert (
        editor.request(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(document, position))
        is None
    )
    editor.request(types.TEXT_DOCUMENT_COMPLETION, types.CompletionParams(document, position))


def test_unsaved_prompt_is_checked_until_it_is_closed(editor, manifest_path):
    prompt_path = manifest_path.parent / "states/red.md"
    document = editor.open_document(prompt_path, "{{#if x}}")
    (diagnostic,) = editor.receive_diagnostics(prompt_path, 1)
    assert diagnostic.severity == types.DiagnosticSeverity.Error
    editor.notify(types.TEXT_DOCUMENT_DID_CLOSE, types.DidCloseTextDocumentParams(document))
    assert editor.receive_diagnostics(prompt_path) == []


def test_verifier_findings_are_published(editor, manifest_path):
    editor.open_document(manifest_path, MANIFEST + "  ORPHAN: {transitions: {GO: DONE}}\n")
    assert [diagnostic.code for diagnostic in editor.receive_diagnostics(manifest_path, 1)] == [
        "unreachable-state"
    ]


def test_completion_replaces_the_word_at_the_cursor(editor, manifest_path):
    text = MANIFEST.replace("WORK.GREEN", "WORK.G")
    params = types.CompletionParams(
        editor.open_document(manifest_path, text), get_position(text, "}")
    )
    items = {
        item.label: item for item in editor.request(types.TEXT_DOCUMENT_COMPLETION, params).items
    }
    assert list(items) == ["WORK", "WORK.RED", "WORK.GREEN", "DONE"]
    assert apply_edits(text, [items["WORK.GREEN"].text_edit]) == MANIFEST


@pytest.mark.parametrize(
    ("marker", "declaration"), [("WORK.GREEN", "WORK:"), ("GREEN}", "GREEN:"), ("RED}", "RED:")]
)
def test_definition_of_each_path_segment_despite_errors(editor, manifest_path, marker, declaration):
    text = MANIFEST + "version: []\n"
    params = types.DefinitionParams(
        editor.open_document(manifest_path, text), get_position(text, marker)
    )
    location = editor.request(types.TEXT_DOCUMENT_DEFINITION, params)
    assert location.range.start == get_position(text, declaration)


def test_references_include_path_segments(editor, manifest_path):
    document, context = editor.open_document(manifest_path, MANIFEST), types.ReferenceContext(True)
    params = types.ReferenceParams(context, document, get_position(MANIFEST, "WORK:"))
    locations = editor.request(types.TEXT_DOCUMENT_REFERENCES, params)
    assert [get_text(MANIFEST, location.range) for location in locations] == ["WORK"] * 3


def test_rename_edits_scenarios_and_moves_the_prompt(editor, workspace, manifest_path):
    workspace.write("skills/demo/states/green.md", "Make it pass.")
    workspace.write("skills/demo/tests/go.yaml", "steps: [{signal: GO, expect: GREEN}]")
    document, position = (
        editor.open_document(manifest_path, MANIFEST),
        get_position(MANIFEST, "GREEN}"),
    )
    params = types.PrepareRenameParams(document, position)
    assert get_text(MANIFEST, editor.request(types.TEXT_DOCUMENT_PREPARE_RENAME, params)) == "GREEN"
    edit = editor.request(
        types.TEXT_DOCUMENT_RENAME, types.RenameParams(document, position, "PASS")
    )
    for change in edit.document_changes:
        if isinstance(change, types.RenameFile):
            Path(to_fs_path(change.old_uri)).rename(to_fs_path(change.new_uri))
        else:
            file = Path(to_fs_path(change.text_document.uri))
            file.write_text(apply_edits(file.read_text("utf-8"), change.edits), "utf-8")
    assert manifest_path.read_text("utf-8") == MANIFEST.replace("GREEN", "PASS")
    assert (manifest_path.parent / "states/pass.md").read_text() == "Make it pass."
    assert workspace.run_json("test", "demo")["failed"] == 0


def test_refused_rename_is_an_error_response(editor, manifest_path):
    params = types.RenameParams(
        editor.open_document(manifest_path, MANIFEST), get_position(MANIFEST, "RED"), "GREEN"
    )
    with pytest.raises(JsonRpcException, match=r"WORK\.GREEN already exists"):
        editor.request(types.TEXT_DOCUMENT_RENAME, params)


def test_large_skill_keeps_its_findings_until_the_verifier_runs_again(editor, manifest_path):
    chain = "".join(f"  S{i}: {{transitions: {{GO: S{i + 1}}}}}\n" for i in range(100))
    text = "name: demo\ninitial_state: S0\nstates:\n  LOST: {transitions: {GO: S0}}\n"
    text += f"{chain}  S100: {{outcome: success}}\n"
    editor.open_document(manifest_path, text)
    assert editor.receive_diagnostics(manifest_path, 1) == []
    (finding,) = editor.receive_diagnostics(manifest_path, 1)
    assert (finding.code, get_text(text, finding.range)) == ("unreachable-state", "LOST")
    text = text.replace("initial_state: S0", "# A comment\ninitial_state: LOST")
    (moved_finding,) = editor.change_document(manifest_path, text, 2)
    assert get_text(text, moved_finding.range) == "LOST"
    assert editor.receive_diagnostics(manifest_path, 2) == []
