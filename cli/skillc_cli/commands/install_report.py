"""The options and the text output that `sync`, `setup` and `doctor` share."""

import os

from skillc.index.directories import HARNESS_DIRECTORIES

from ..base.command import EXIT_NO, EXIT_OK, Option, Reply
from ..harnesses.results import InstallReport, SettingsResult, SkillResult
from ..text.diagnostics import format_diagnostics

CLIENT = Option(
    "--client --harness",
    f"one of {', '.join(HARNESS_DIRECTORIES)} (default: all that are found)",
    "NAME",
    repeat=True,
    choices=tuple(HARNESS_DIRECTORIES),
)
FORCE = Option("--force", "include harnesses that are not found")
DRY_RUN = Option("--dry-run", "report what would change, and change nothing")


def create_reply(report: InstallReport, empty_text: str = "") -> Reply:
    """Return the reply for `report`. `empty_text` is printed if it has nothing to list."""
    exit_status = EXIT_NO if report.has_problems else EXIT_OK
    return Reply(report, lambda: _format_report(report) or empty_text, exit_status)


def _format_report(report: InstallReport) -> str:
    lines = [*map(_format_result, report.results), *(report.notes or ())]
    if report.dry_run:
        lines.append("This was a dry run: nothing was changed.")
    return format_diagnostics(report.diagnostics or (), lines)


def _format_result(result: SettingsResult | SkillResult) -> str:
    outcome = result.outcome
    subject = f"skill {result.path.name}" if isinstance(result, SkillResult) else result.component
    harnesses = f" for {', '.join(result.harnesses)}" if result.harnesses else ""
    reason = f" ({outcome.reason})" if outcome.reason else ""
    return f"{outcome.status:<10} {subject}{harnesses}: {_shorten_path(str(result.path))}{reason}"


def _shorten_path(path: str) -> str:
    for directory, replacement in ((os.getcwd(), ""), (os.path.expanduser("~"), "~" + os.sep)):
        if path.startswith(directory + os.sep):
            return replacement + path.removeprefix(directory + os.sep)
    return path
