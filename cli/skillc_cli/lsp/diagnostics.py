"""Checks a skill after each edit, and publishes what `skillc check` would report."""

import asyncio
import os
import time

from lsprotocol import types

from skillc.base.diagnostics import Diagnostic, create_error, create_file_span
from skillc.pipeline import CompileResult, resolve_skill, verify_skill
from skillc.sources import MANIFEST_NAMES
from skillrt.base.errors import SkillError

from ..text.annotations import format_message
from .documents import Documents

SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
# Edits are debounced in proportion to the last check's duration, so only a large skill waits.
DEBOUNCE_RATIO = 0.25
MAX_DEBOUNCE_SECONDS = 0.5
# The verifier takes most of a check's time, so for a larger skill it waits for a pause in typing.
MAX_EAGER_STATES = 100
VERIFIER_DELAY_SECONDS = 0.75


class SkillChecker:
    """Publishes the diagnostics of the skill in `directory`."""

    def __init__(self, documents: Documents, directory: str) -> None:
        self.documents = documents
        self.directory = directory
        self._diagnostics: list[Diagnostic] = []
        # The part of the diagnostics that the verifier last gave.
        self._findings: list[Diagnostic] = []
        self._open_paths: list[str] = []
        self._published_uris: set[str] = set()
        self._pending_check: asyncio.TimerHandle | None = None
        self._pending_verification: asyncio.TimerHandle | None = None
        self._debounce_seconds = 0.0

    def schedule_check(self) -> None:
        for timer in filter(None, (self._pending_check, self._pending_verification)):
            timer.cancel()
        loop = asyncio.get_running_loop()
        self._pending_check = loop.call_later(self._debounce_seconds, self._check_skill)

    def list_diagnostics(self) -> list[Diagnostic]:
        """Return the diagnostics of the current text, running a pending check first."""
        if self._pending_check:
            self._pending_check.cancel()
            self._check_skill()
        return self._diagnostics

    def convert_diagnostic(self, diagnostic: Diagnostic) -> types.Diagnostic:
        return types.Diagnostic(
            self.documents.convert_span(diagnostic.span),
            format_message(diagnostic),
            SEVERITIES[diagnostic.severity],
            diagnostic.code,
            source="skillc",
        )

    def _check_skill(self) -> None:
        self._pending_check = None
        start_time = time.perf_counter()
        sources = self.documents.open_sources(self.directory)
        self._open_paths = paths = [os.path.join(self.directory, path) for path in sources.buffers]
        try:
            result = resolve_skill(sources) if paths else CompileResult(None, None, [])
        except (SkillError, OSError) as error:
            manifests = [path for path in paths if os.path.basename(path) in MANIFEST_NAMES]
            span = create_file_span((manifests or paths)[0])
            result = CompileResult(None, None, [create_error("unreadable-file", span, str(error))])
        if result.skill and len(result.skill.states_by_path) > MAX_EAGER_STATES:
            # Until the verifier has run again, its findings move with the text.
            self._findings = [
                finding._replace(span=moved_span)
                for finding in self._findings
                if (moved_span := sources.move_span(finding.span))
            ]
            self._publish_diagnostics([*result.diagnostics, *self._findings])
            self._pending_verification = asyncio.get_running_loop().call_later(
                VERIFIER_DELAY_SECONDS, self._verify_skill, result
            )
        else:
            self._verify_skill(result)
        duration = time.perf_counter() - start_time
        self._debounce_seconds = min(duration * DEBOUNCE_RATIO, MAX_DEBOUNCE_SECONDS)

    def _verify_skill(self, result: CompileResult) -> None:
        diagnostics, known_ids = verify_skill(result).diagnostics, set(map(id, result.diagnostics))
        self._findings = [each for each in diagnostics if id(each) not in known_ids]
        self._publish_diagnostics(diagnostics)

    def _publish_diagnostics(self, diagnostics: list[Diagnostic]) -> None:
        """Publish a list for each open file, each file with diagnostics, and each that had some."""
        self._diagnostics = diagnostics
        open_uris = list(map(self.documents.get_uri, self._open_paths))
        uris = [*open_uris, *sorted(self._published_uris)]
        lists: dict[str, list[types.Diagnostic]] = {uri: [] for uri in uris}
        for diagnostic in diagnostics:
            uri = self.documents.get_uri(diagnostic.span.file.name)
            lists.setdefault(uri, []).append(self.convert_diagnostic(diagnostic))
        self._published_uris = {uri for uri in lists if lists[uri] or uri in open_uris}
        for uri, items in lists.items():
            self.documents.server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(uri, items, self.documents.get_version(uri))
            )
