"""Registering the MCP server, the hooks, a judge and the Reactive Skills command names."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillc.base.locking import lock_directory
from skillrt.base.errors import SkillError
from skillrt.base.paths import get_config_path, read_config
from skillrt.effects.settings import PRESETS, load_judges

from ..base.files import delete_path, resolve_path, write_file
from . import sync
from .catalog import HARNESSES, Harness
from .hook_plugins import PLUGIN_SUFFIX, set_plugin
from .install_manifest import mentions_skillc
from .jsonc import JsonDocument
from .launcher import format_alias_script, get_launcher, is_alias_script, list_alias_paths
from .links import Scope
from .results import InstallReport, Outcome, SettingsResult, Status
from .settings import (
    TextEdit,
    edit_settings,
    list_new_containers,
    remove_empty_containers,
    set_hooks,
    set_server,
)


@dataclass(frozen=True)
class _SettingsChange:
    component: str
    harness: str
    path: Path
    edit: TextEdit


def install_integration(
    scope: Scope,
    harnesses: Sequence[Harness],
    skill_locations: Sequence[str],
    launcher: Sequence[str],
    *,
    copy: bool,
    with_aliases: bool,
    judge: str | None,
) -> InstallReport:
    """Install the skills in `harnesses`, and register a server and hooks that run `launcher`."""
    if judge:
        _validate_judge(judge)
    sources, diagnostics = sync.read_sources(skill_locations)
    with lock_directory(scope.root):
        settings = _update_settings(scope, harnesses, launcher)
        skills = sync.install_skills(scope, sources, sync.list_destinations(scope, harnesses), copy)
        if with_aliases:
            settings += _update_aliases(get_launcher(), scope.dry_run)
        if judge:
            settings.append(_set_judge(judge, scope.dry_run))
    judges = [] if judge else _list_available_judges()
    notes = list(_check_alias_lookup()) if with_aliases else []
    notes += _list_manual_steps(scope, harnesses, settings, launcher)
    if harnesses and not skills and not diagnostics:
        notes.append(
            "There is no skill here to link. Name one, or write one with `skillc init NAME`."
        )
    if judges:
        command = "skillc setup" if scope.is_project else "skillc setup --global"
        commands = " or ".join(f"`{command} --judge {name}`" for name in judges)
        notes.append(
            f"Prose judgments wait for a person. To have a model decide them, run {commands}."
        )
    notes.append("Check it with `skillc doctor`.")
    return InstallReport(skills, settings, diagnostics, notes, judges, scope.dry_run)


def remove_integration(
    scope: Scope, harnesses: Sequence[Harness], *, with_aliases: bool
) -> InstallReport:
    """Remove from `harnesses` everything that `install_integration` added."""
    destinations = sync.list_destinations(scope, harnesses)
    all_destinations = sync.list_destinations(scope, HARNESSES)
    with lock_directory(scope.root):
        settings = _update_settings(scope, harnesses, None)
        skills = sync.uninstall_skills(scope, (), destinations, all_destinations)
        if with_aliases:
            settings += _update_aliases(None, scope.dry_run)
    return InstallReport(skills, settings, dry_run=scope.dry_run)


def _list_manual_steps(
    scope: Scope,
    harnesses: Sequence[Harness],
    settings: list[SettingsResult],
    launcher: Sequence[str],
) -> Iterator[str]:
    registered = [result for result in settings if result.outcome.status == Status.REGISTERED]
    for harness in harnesses:
        if not scope.supports_servers(harness):
            yield f"{harness.name} has no servers for one project; add --global to register ours."
        elif harness.consent and any(harness.name in result.harnesses for result in registered):
            yield f"Restart {harness.name}, then {harness.consent}."
    if not shutil.which(launcher[0]):
        yield (
            "`skillc` is not on PATH, so the server and the hooks cannot start. Add it to PATH, or "
            "run setup again with --global or --absolute."
        )
    elif not shutil.which("skillc"):
        yield "`skillc` is not on PATH, so agents can use the MCP tools but not the commands."


def _iter_changes(
    scope: Scope, harness: Harness, launcher: Sequence[str] | None
) -> Iterator[_SettingsChange]:
    name = harness.name
    if scope.supports_servers(harness):
        path = scope.get_path(harness, harness.servers)
        edit = partial(set_server, path=path, harness=name, launcher=launcher)
        yield _SettingsChange("server", name, path, edit)
    path = scope.get_path(harness, harness.hooks)
    set_entries = set_plugin if path.suffix == PLUGIN_SUFFIX else set_hooks
    yield _SettingsChange(
        "hooks", name, path, partial(set_entries, harness=name, launcher=launcher)
    )


def _update_settings(
    scope: Scope, harnesses: Sequence[Harness], launcher: Sequence[str] | None
) -> list[SettingsResult]:
    """Register `launcher`, or with None unregister it. Return one result for each file."""
    changes_by_file: dict[Path, list[_SettingsChange]] = {}
    for harness in harnesses:
        for change in _iter_changes(scope, harness, launcher):
            # A removal must not fail on a malformed file that has no entry of skillc's.
            if launcher or mentions_skillc(change.path):
                changes_by_file.setdefault(resolve_path(change.path), []).append(change)
    apply_edits = _add_entries if launcher else _remove_entries
    results = []
    for changes in changes_by_file.values():
        path = changes[0].path
        outcome = _attempt_change(
            partial(apply_edits, scope, path, [change.edit for change in changes]),
            Status.REGISTERED if launcher else Status.REMOVED,
        )
        components = " and ".join(dict.fromkeys(change.component for change in changes))
        names = list(dict.fromkeys(change.harness for change in changes))
        results.append(SettingsResult(components, path, names, outcome))
    if not (launcher or scope.dry_run):
        scope.manifest.remove_empty_directories()
    return results


def _attempt_change(change: Callable[[], bool], changed_status: Status) -> Outcome:
    """Run `change`, which returns whether it modified a file."""
    try:
        return Outcome(changed_status if change() else Status.UNCHANGED)
    except (ValueError, RecursionError) as error:
        return Outcome(Status.FAILED, f"left as it is: {error}")
    except OSError as error:
        return Outcome(Status.FAILED, f"left as it is: {error.strerror}")


def _add_entries(scope: Scope, path: Path, edits: list[TextEdit]) -> bool:
    def edit_and_record(before: str) -> str:
        after = before
        for edit in edits:
            after = edit(after)
        if after != before and not scope.dry_run:
            containers = list_new_containers(before, after) if path.suffix == ".json" else []
            scope.manifest.record_creation(path, containers, reset=not mentions_skillc(path))
        return after

    return edit_settings(path, [edit_and_record], scope.dry_run)


def _remove_entries(scope: Scope, path: Path, edits: list[TextEdit]) -> bool:
    if path.suffix == PLUGIN_SUFFIX:
        return edit_settings(path, edits, scope.dry_run, delete_if_empty=True)
    created = scope.manifest.list_created(path)
    edits = [*edits, partial(remove_empty_containers, containers=created)]
    return edit_settings(path, edits, scope.dry_run, delete_if_empty=[] in created)


def _update_aliases(launcher: Sequence[str] | None, dry_run: bool) -> list[SettingsResult]:
    """Write the alias scripts that run `launcher`, or with None delete them."""

    def update_alias(path: Path) -> bool:
        if os.path.lexists(path) and not is_alias_script(path):
            raise ValueError("it was not made by skillc")
        script = os.fsencode(format_alias_script(launcher)) if launcher else None
        if path.exists() and path.read_bytes() == script:
            return False
        if not dry_run and script:
            write_file(path, script, 0o755)
        elif not dry_run:
            delete_path(path)
        return True

    status = Status.WRITTEN if launcher else Status.REMOVED
    return [
        SettingsResult("launcher", path, [], _attempt_change(partial(update_alias, path), status))
        for path in list_alias_paths()
        if launcher or is_alias_script(path)
    ]


def _check_alias_lookup() -> Iterator[str]:
    """Yield a note for each alias script that PATH does not resolve to."""
    for path in list_alias_paths():
        program = shutil.which(path.name)
        if program and resolve_path(program) != resolve_path(path):
            yield f"`{path.name}` still runs {program}, which comes first on PATH."
        elif not program and str(path.parent) not in os.get_exec_path():
            yield f"Add {path.parent} to PATH, so that `{path.name}` is found."


def _validate_judge(name: str) -> None:
    if name != "person" and name not in PRESETS:
        raise SkillError(f'"{name}" is not a judge', f"choose {', '.join(PRESETS)} or person")
    if name != "person" and not shutil.which(name):
        raise SkillError(f"{name} is not on PATH, so it cannot be the judge")


def _set_judge(name: str, dry_run: bool) -> SettingsResult:
    def edit_config(text: str) -> str:
        document = JsonDocument(text)
        current = document.get(["judge"])
        if not (isinstance(current, dict) and current.get("adapter") == name):
            document.set(["judge"], name)
        return document.text

    path = Path(get_config_path())
    outcome = _attempt_change(partial(edit_settings, path, [edit_config], dry_run), Status.CHOSEN)
    return SettingsResult(f"judge {name}", path, [], outcome)


def _list_available_judges() -> list[str]:
    """Return the installed model programs, or none if the user has already configured a judge."""
    try:
        is_configured = "judge" in read_config() or load_judges()
    except SkillError:
        return []  # `doctor` reports the invalid configuration.
    return [] if is_configured else [name for name in PRESETS if shutil.which(name)]
