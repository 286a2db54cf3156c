import json

import skillc
from skillc.base import parallel
from skillc.base.progress import show_progress

from ..base.command import EXIT_NO, EXIT_OK, Arguments, Command, Option, Reply, create_choice_parser
from ..base.options import SKILLS, WORKSPACE
from ..base.terminal import format_count
from ..operations.locate import locate_skills, locate_workspace
from ..text.diagnostics import format_diagnostics, has_severity

FORMATS = ("text", "sarif", "github")


def run(arguments: Arguments) -> Reply:
    workspace = locate_workspace(arguments.workspace)
    directories = locate_skills(arguments.skills, workspace)
    parallel.enabled = True
    with show_progress("Checking"):
        results = skillc.check(directories)
    diagnostics = [diagnostic.as_json() for diagnostic in results]
    has_failed = has_severity(diagnostics, "error", "warning" if arguments.strict else "error")
    exit_status = EXIT_NO if has_failed else EXIT_OK
    if arguments.format == "sarif":
        from ..text.annotations import create_sarif_log

        log = create_sarif_log(results, workspace)
        return Reply(log, lambda: json.dumps(log, indent=1), exit_status)
    if arguments.format == "github":
        from ..text.annotations import format_github_annotation

        lines = [format_github_annotation(diagnostic, workspace) for diagnostic in results]
        return Reply({"diagnostics": diagnostics}, lambda: "\n".join(lines), exit_status)
    summary = f"Checked {format_count(len(directories), 'skill')}: no errors."
    return Reply(
        {"diagnostics": diagnostics},
        lambda: format_diagnostics(diagnostics, [] if has_failed else [summary]),
        exit_status,
    )


COMMAND = Command(
    "Report every fault in skills, without running any of their code.",
    "skillc check skills/red-green --strict\nskillc check --format sarif > skillc.sarif",
    run,
    [SKILLS],
    [
        Option("--strict", "fail on warnings too"),
        Option(
            "--format",
            "text, sarif or github",
            "FORMAT",
            convert=create_choice_parser(*FORMATS),
            choices=tuple(FORMATS),
        ),
        WORKSPACE,
    ],
)
