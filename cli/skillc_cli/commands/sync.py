"""`skillc sync`: install, check or remove skills in the directories that harnesses read."""

import os
from pathlib import Path

from skillc.base.locking import lock_directory
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from ..base.command import Arguments, Command, Option, Reply
from ..base.options import SKILLS, WORKSPACE
from ..harnesses import sync
from ..harnesses.catalog import HARNESSES
from ..harnesses.detection import select_harnesses
from ..harnesses.links import Scope
from ..harnesses.results import InstallReport
from ..operations.locate import locate_skills, locate_workspace
from ..operations.matching import refresh_suggestions
from ..operations.skill_paths import is_skill, list_skills_in
from .install_report import CLIENT, DRY_RUN, FORCE, create_reply


def _split_values(values: list[str] | None) -> list[str]:
    return [word.strip() for text in values or () for word in text.split(",") if word.strip()]


def _locate_sources(names: list[str], parents: list[str], workspace: str) -> list[str]:
    """Return the skills `names`, each from the first of the directories `parents` that has it."""
    if not parents:
        return locate_skills(names, workspace)
    paths = (path for parent in reversed(parents) for path in list_skills_in(parent))
    by_name = {os.path.basename(path): path for path in paths}
    missing = [name for name in names if name not in by_name]
    if missing or not by_name:
        raise SkillError(
            f"there is no {missing[0] if missing else 'skill'} in {', '.join(parents)}"
        )
    return [by_name[name] for name in names or sorted(by_name)]


def run_sync(arguments: Arguments) -> Reply:
    workspace = Path(locate_workspace(arguments.workspace))
    names = [*arguments.skills, *_split_values(arguments.skill)]
    targets = _split_values(arguments.target)
    if names[:1] == ["status"] and not is_skill("skills/status"):
        arguments.status, names = True, names[1:]
    if arguments.status and arguments.remove:
        raise SkillError("give only one of --status and --remove")
    scope = Scope(workspace, arguments.project, arguments.dry_run)
    clients = arguments.client or ()
    include_absent = arguments.force or arguments.status or arguments.remove
    harnesses = select_harnesses(workspace, clients, include_absent)
    if targets and not clients:
        harnesses = []
    elif not clients:
        # Every harness reads either .claude or .agents.
        harnesses = harnesses or select_harnesses(workspace, ["claude,codex"])
        if (scope.root / ".agents").is_dir():
            targets = [str(scope.root / ".agents/skills")]
    destinations = sync.list_destinations(scope, harnesses, targets)
    diagnostics: list[JsonObject] = []
    if arguments.status:
        results = list(sync.check_skills(scope, names, destinations))
    elif arguments.remove:
        all_destinations = sync.list_destinations(scope, HARNESSES, targets)
        with lock_directory(scope.root):
            results = sync.uninstall_skills(scope, names, destinations, all_destinations)
    else:
        locations = _locate_sources(names, _split_values(arguments.source), str(workspace))
        sources, diagnostics = sync.read_sources(locations)
        with lock_directory(scope.root):
            results = sync.install_skills(scope, sources, destinations, arguments.copy)
        if not arguments.dry_run:
            refresh_suggestions(str(workspace))
    report = InstallReport(results, diagnostics=diagnostics, dry_run=arguments.dry_run)
    return create_reply(report, "Nothing is synced.")


COMMAND = Command(
    "Check skills, and link them into the harnesses on this machine.",
    "skillc sync red-green\nskillc sync --status\nskillc sync red-green --remove",
    run_sync,
    [SKILLS],
    [
        CLIENT,
        FORCE,
        Option("--project", "use the project's directories, not those in the home directory"),
        Option("--copy", "copy the files rather than link them"),
        Option("--status", "list what is synced, and whether it is up to date"),
        Option("--remove", "remove what sync made (default: this workspace's skills)"),
        DRY_RUN,
        Option("--target -t", "use this directory rather than the harnesses'", "DIR", repeat=True),
        Option("--source -s", "look for the skills in this directory", "DIR", repeat=True),
        Option("--skill", "the same as SKILLS", "A,B", repeat=True),
        Option("--link --mirror --no-backup", "Reactive Skills flags, which change nothing"),
        WORKSPACE,
    ],
)
