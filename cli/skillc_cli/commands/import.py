from pathlib import Path

from skillc.base.progress import show_progress, track_progress
from skillc.importer.lost_text import iter_lost_lines
from skillrt.base.errors import SkillError

from ..base.command import (
    EXIT_NO,
    EXIT_OK,
    EXIT_UNUSABLE,
    Argument,
    Arguments,
    Command,
    Option,
    Reply,
)
from ..base.terminal import format_count
from ..operations.importing import convert_skill_to_json, import_skills
from ..operations.locate import locate_skills, locate_workspace
from ..text.diagnostics import format_diagnostics, has_severity
from ..text.importing import format_import_report


def parse_gate(text: str) -> tuple[str, str]:
    state, _, command = map(str.strip, text.partition("="))
    if not state or not command:
        raise ValueError("expected STATE=COMMAND")
    return state, command


def run(arguments: Arguments) -> Reply:
    if arguments.check:
        return _check_text(arguments)
    with show_progress("Importing"):
        plan = import_skills(arguments.paths, arguments.out, arguments.gate or ())
    skills = [convert_skill_to_json(skill) for skill in plan.skills]
    diagnostics = [diagnostic.as_json() for diagnostic in plan.diagnostics]

    def format_text() -> str:
        report = format_import_report(skills, with_yaml=len(skills) == 1)
        return "\n".join(filter(None, [*report, format_diagnostics(diagnostics)]))

    exit_status = EXIT_NO if has_severity(diagnostics, "error") else EXIT_OK
    result = {"skills": skills, "diagnostics": diagnostics}
    return Reply(result, format_text, exit_status if skills else EXIT_UNUSABLE)


def _check_text(arguments: Arguments) -> Reply:
    if arguments.gate:
        raise SkillError("--check changes nothing, so it takes no --gate")
    directories = locate_skills(arguments.paths, locate_workspace())
    with show_progress("Checking"):
        paths = track_progress(map(Path, directories), len(directories))
        diagnostics = [each.as_json() for path in paths for each in iter_lost_lines(path)]
    summary = f"Checked {format_count(len(directories), 'skill')}: no text is lost."
    return Reply(
        {"diagnostics": diagnostics},
        lambda: format_diagnostics(diagnostics) or summary,
        EXIT_NO if diagnostics else EXIT_OK,
    )


COMMAND = Command(
    "Convert prose skills to skills that skillc enforces, or update earlier imports.",
    "skillc import vendor/skills\nskillc import vendor/fix-bug --gate 'FIX=npm test'",
    run,
    [Argument("paths", "a SKILL.md, a skill's directory, a command file or a library", "+")],
    [
        Option("--out", "where to write the skills (default: skills)", "DIR", default="skills"),
        Option(
            "--gate",
            "leave the step STATE only if COMMAND succeeds",
            "STATE=COMMAND",
            convert=parse_gate,
            repeat=True,
        ),
        Option("--check", "check that the imported skills in PATHS still have all their text"),
    ],
)
