"""Diagnostics as plain text. They are taken in their JSON form, in which caches store them."""

import json
from collections.abc import Iterable, Sequence

from skillrt.base.json_types import JsonObject

from ..base.terminal import format_count

MAX_SOURCE_LENGTH = 120


def format_witness(steps: Iterable[JsonObject]) -> str:
    """Return each step's signal, with its payload if it has one."""
    return ", ".join(
        f"{step['signal']} {json.dumps(step['payload'])}" if step["payload"] else step["signal"]
        for step in steps
    )


def format_diagnostic(diagnostic: JsonObject) -> str:
    lines = ["{file}:{line}:{column}: {severity}[{code}]: {message}".format(**diagnostic)]
    source = diagnostic.get("source", "").replace("\t", " ")
    if source.strip():
        offset = min(diagnostic["column"] - 1, len(source))
        start = max(0, offset - MAX_SOURCE_LENGTH // 2) if len(source) > MAX_SOURCE_LENGTH else 0
        lines.append(f"  | {source[start : start + MAX_SOURCE_LENGTH]}")
        lines.append(f"  | {'^':>{offset - start + 1}}")
    if "help" in diagnostic:
        lines.append(f"  help: {diagnostic['help']}")
    if diagnostic.get("witness"):
        lines.append(f"  witness: {format_witness(diagnostic['witness'])}")
    return "\n".join(lines)


def format_diagnostics(diagnostics: Sequence[JsonObject], last_lines: Sequence[str] = ()) -> str:
    """Return `diagnostics`, the counts of errors and warnings, and then `last_lines`."""
    severities = [diagnostic["severity"] for diagnostic in diagnostics]
    summary = ", ".join(
        format_count(severities.count(severity), severity)
        for severity in ("error", "warning")
        if severity in severities
    )
    return "\n".join([*map(format_diagnostic, diagnostics), *filter(None, [summary]), *last_lines])


def has_severity(diagnostics: Sequence[JsonObject], *severities: str) -> bool:
    return any(diagnostic["severity"] in severities for diagnostic in diagnostics)
