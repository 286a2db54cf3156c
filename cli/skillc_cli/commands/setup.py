"""`skillc setup`: install or remove the skills, the MCP server and the hooks."""

import os
from pathlib import Path

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..base.options import WORKSPACE
from ..harnesses.detection import HARNESS_NAMES, select_harnesses
from ..harnesses.launcher import get_launcher
from ..harnesses.links import Scope
from ..harnesses.results import InstallReport
from ..harnesses.setup import install_integration, remove_integration
from ..operations.locate import locate_skills, locate_workspace
from ..operations.matching import refresh_suggestions
from ..operations.skill_paths import is_skill, list_skills_in
from .install_report import CLIENT, DRY_RUN, FORCE, create_reply


def _list_default_skills(workspace: Path) -> list[str]:
    if is_skill("."):
        return ["."]
    parents = ("skills", workspace / "skills", workspace / "generated")
    directories = next(filter(None, (list_skills_in(str(parent)) for parent in parents)), [])
    return [os.path.relpath(directory) for directory in directories]


def _install_components(arguments: Arguments, scope: Scope) -> InstallReport:
    if arguments.portable and arguments.absolute:
        raise SkillError("--portable and --absolute cannot be combined")
    harnesses = select_harnesses(scope.workspace, arguments.client or (), arguments.force)
    if not harnesses and not arguments.as_axi and not arguments.judge:
        names = ", ".join(HARNESS_NAMES)
        raise SkillError("no harness was found on this machine", f"name one with --client: {names}")
    locations = arguments.skills and locate_skills(arguments.skills, str(scope.workspace))
    # A project's settings are usually committed, so they must not hold this machine's paths.
    is_portable = arguments.portable or (scope.is_project and not arguments.absolute)
    return install_integration(
        scope,
        harnesses,
        locations or _list_default_skills(scope.workspace),
        ["skillc"] if is_portable else get_launcher(),
        copy=arguments.copy,
        with_aliases=arguments.as_axi,
        judge=arguments.judge,
    )


def _remove_components(arguments: Arguments, scope: Scope) -> InstallReport:
    if arguments.judge or arguments.skills:
        raise SkillError(
            "--remove takes neither a judge nor skills",
            "use `skillc setup --judge person`, or `skillc sync SKILL --remove`",
        )
    harnesses = select_harnesses(scope.workspace, arguments.client or (), include_absent=True)
    with_aliases = arguments.as_axi or not (scope.is_project or arguments.client)
    return remove_integration(scope, harnesses, with_aliases=with_aliases)


def run_setup(arguments: Arguments) -> Reply:
    workspace = Path(locate_workspace(arguments.workspace))
    scope = Scope(workspace, not vars(arguments)["global"], arguments.dry_run)
    action = _remove_components if arguments.remove else _install_components
    report = action(arguments, scope)
    if not (arguments.dry_run or arguments.remove):
        refresh_suggestions(str(workspace))
    return create_reply(report, "Nothing is set up.")


COMMAND = Command(
    "Install the skills, the MCP server and the hooks into your coding agents.",
    "skillc setup\nskillc setup --global --client claude --judge claude\nskillc setup --remove",
    run_setup,
    [Argument("skills", "the skills to link (default: here, ./skills or ./generated)", "*")],
    [
        CLIENT,
        FORCE,
        Option("--global", "set up the user's directories, for every project"),
        Option("--remove", "remove what setup added"),
        DRY_RUN,
        Option(
            "--judge",
            "who decides prose judgments: claude, gemini or person",
            "NAME",
            choices=("claude", "gemini", "person"),
        ),
        Option("--as-axi", "also answer to the Reactive Skills command names, from ~/.local/bin"),
        Option("--portable", "register `skillc` without its path (the default in a project)"),
        Option("--absolute", "register `skillc` by its path (the default with --global)"),
        Option("--copy", "copy the skills rather than link them"),
        Option("--hooks --local", "Reactive Skills flags, which change nothing"),
        WORKSPACE,
    ],
)
