"""The language server."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from . import charts
from .harness import FLOOR_COMMAND, ROOT, SKILLC, Row, Workspace, format_duration, measure_seconds


async def time_edits(workspace: Workspace, manifest: Path, edit_count: int) -> tuple[float, float]:
    """Return the median time from an edit of `manifest` to its diagnostics, and the floor's."""
    client, notifications = (
        LanguageClient("benchmark", "1"),
        asyncio.Queue[types.PublishDiagnosticsParams](),
    )

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def receive_diagnostics(params: types.PublishDiagnosticsParams) -> None:
        notifications.put_nowait(params)

    await client.start_io(str(SKILLC), "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    uri, text = manifest.as_uri(), manifest.read_text(encoding="utf-8")
    item = types.TextDocumentItem(uri, "yaml", 0, text)
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    await notifications.get()
    edit_seconds, floor_seconds = [], []
    for version in range(1, edit_count + 1):
        floor_seconds.append(measure_seconds(lambda: workspace.run(FLOOR_COMMAND)))
        change = types.TextDocumentContentChangeWholeDocument(f"# Edit {version}\n{text}")
        identifier = types.VersionedTextDocumentIdentifier(version, uri)
        start_time = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))
        while (await notifications.get()).version != version:
            pass  # The verifier's findings for an earlier version.
        edit_seconds.append(time.perf_counter() - start_time)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return statistics.median(edit_seconds), statistics.median(floor_seconds)


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    large_skill = workspace.write_skill(charts.create_nested_manifest("deep", 1000))
    for label, directory, edit_count, target_ratio in (
        ("a small skill", ROOT / "examples/code-review", 21, 3),
        ("the `plan` workflow", ROOT / "examples/plan", 21, 3),
        ("1,000 states, ahead of the verifier", large_skill, 7, None),
    ):
        seconds, floor = asyncio.run(time_edits(workspace, directory / "skill.yaml", edit_count))
        yield Row(
            f"Diagnostics after an edit, {label}",
            f"{format_duration(seconds)}, {seconds / floor:.2f}x floor",
            f"{target_ratio}x floor" if target_ratio else "",
            seconds / floor <= target_ratio if target_ratio else None,
        )
    small_skill = ROOT / "examples/code-review"
    for label, arguments in {
        "`schema`": ["schema"],
        "`check --format sarif`": ["check", small_skill, "--format", "sarif"],
        "`build --plugin`, unchanged": ["build", small_skill, "--plugin", "plugin"],
    }.items():
        yield Row(label, str(workspace.time_process([SKILLC, *arguments], 5)))
