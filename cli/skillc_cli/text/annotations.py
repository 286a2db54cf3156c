"""Diagnostics for continuous integration: a SARIF 2.1.0 log, or GitHub's workflow commands."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from skillc.base.diagnostics import Diagnostic, Span
from skillc.editing.fixes import create_fix
from skillrt import VERSION
from skillrt.base.json_types import JsonObject

from .diagnostics import format_witness

SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
GITHUB_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
GITHUB_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
GITHUB_PROPERTY_ESCAPES = GITHUB_MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def format_message(diagnostic: Diagnostic) -> str:
    """Return the message of `diagnostic`, with its help and its witness on further lines."""
    lines = [diagnostic.message]
    if diagnostic.help:
        lines.append(f"help: {diagnostic.help}")
    if steps := diagnostic.as_json().get("witness"):
        lines.append(f"witness: {format_witness(steps)}")
    return "\n".join(lines)


def _get_path(span: Span, root: str) -> Path:
    """Return the file of `span` relative to `root`, or as an absolute path if it is outside."""
    path = Path(os.path.realpath(span.file.name))
    real_root = os.path.realpath(root)
    return path.relative_to(real_root) if path.is_relative_to(real_root) else path


def _get_end(span: Span) -> Span:
    return span._replace(start=min(span.end, len(span.file.text)))


def _create_region(span: Span) -> JsonObject:
    end = _get_end(span)
    start = {"startLine": span.line, "startColumn": span.column}
    return {**start, "endLine": end.line, "endColumn": end.column}


def _create_result(diagnostic: Diagnostic, root: str) -> JsonObject:
    path = _get_path(diagnostic.span, root)
    artifact = {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}
    text = format_message(diagnostic)
    if "](" in text:  # SARIF reads `[text](target)` as a link, even in a plain message.
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    location = {"artifactLocation": artifact, "region": _create_region(diagnostic.span)}
    result: dict[str, object] = {
        "ruleId": diagnostic.code,
        "level": diagnostic.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": location}],
    }
    if fix := create_fix(diagnostic):
        edit = {"deletedRegion": _create_region(fix.span), "insertedContent": {"text": fix.text}}
        change = {"artifactLocation": artifact, "replacements": [edit]}
        result["fixes"] = [{"artifactChanges": [change]}]
    return result


def create_sarif_log(diagnostics: Sequence[Diagnostic], root: str) -> JsonObject:
    """Return a log with one run. Its paths are relative to `root`."""
    rules = [{"id": code} for code in sorted({diagnostic.code for diagnostic in diagnostics})]
    run = {
        "tool": {"driver": {"name": "skillc", "version": VERSION, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_create_result(diagnostic, root) for diagnostic in diagnostics],
    }
    return {"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def format_github_annotation(diagnostic: Diagnostic, root: str) -> str:
    """Return one workflow command. Its path is relative to `root`."""
    span, end = diagnostic.span, _get_end(diagnostic.span)
    properties = {"file": _get_path(span, root).as_posix(), "line": span.line, "col": span.column}
    if end.line == span.line:  # GitHub rejects columns in an annotation of several lines.
        properties["endColumn"] = end.column
    properties["title"] = diagnostic.code
    settings = ",".join(
        f"{name}={str(value).translate(GITHUB_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
    )
    message = format_message(diagnostic).translate(GITHUB_MESSAGE_ESCAPES)
    return f"::{GITHUB_COMMANDS[diagnostic.severity]} {settings}::{message}"
