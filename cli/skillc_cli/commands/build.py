import os

from skillc.base.progress import show_progress

from ..base.command import EXIT_NO, Arguments, Command, Option, Reply
from ..base.options import SKILLS, WORKSPACE
from ..operations.building import build_packages
from ..operations.locate import locate_skills, locate_workspace
from ..operations.skill_paths import is_skill
from ..text.diagnostics import format_diagnostics, has_severity


def run(arguments: Arguments) -> Reply:
    directories = locate_skills(arguments.skills, locate_workspace(arguments.workspace))
    # If every argument is a directory of skills, the output should contain only those skills.
    is_complete = all(
        os.path.isdir(path) and not is_skill(path) for path in (*arguments.skills, ".")
    )
    with show_progress("Building"):
        result = build_packages(
            directories, arguments.out, arguments.check, arguments.wheel, is_complete
        )
    if arguments.plugin and not has_severity(result.diagnostics, "error"):
        from pathlib import Path

        from ..harnesses.plugin import build_plugin

        result.diagnostics += build_plugin(directories, Path(arguments.plugin), arguments.check)
    if has_severity(result.diagnostics, "error"):
        return Reply(result, lambda: format_diagnostics(result.diagnostics), EXIT_NO)
    verb = "Up to date:" if arguments.check else "Built"
    lines = [
        f"{verb} {package['skill']} → {package['path']}"
        + (f" and {package['wheel']}" if "wheel" in package else "")
        for package in result.packages
    ]
    if arguments.plugin:
        lines.append(f"{verb} the plugin {arguments.plugin}")
        result.plugin = arguments.plugin
    return Reply(result, lambda: format_diagnostics(result.diagnostics, lines))


COMMAND = Command(
    "Compile skills into typed Python packages.",
    "skillc build skills --out generated\nskillc build skills/red-green --wheel dist",
    run,
    [SKILLS],
    [
        Option("--out", "where the packages go (default: generated)", "DIR", default="generated"),
        Option("--check", "write nothing; fail if the output is stale or was edited"),
        Option("--wheel", "also write a wheel of each skill here", "DIR"),
        Option("--plugin", "also write a Claude Code plugin with the skills here", "DIR"),
        WORKSPACE,
    ],
)
