"""Running what `setup` and `sync` installed, to check that it still works."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from skillc.importer.record import read_record
from skillc.index.directories import find_harness_directory
from skillrt.base.errors import SkillError
from skillrt.base.paths import get_config_path
from skillrt.effects.settings import PRESETS, load_judges

from ..base.files import resolve_path
from ..operations.skill_paths import is_skill, list_skills_in
from . import settings, sync
from .catalog import Harness
from .detection import is_installed
from .hook_plugins import PLUGIN_SUFFIX, read_plugin_launcher, set_plugin
from .hooks.adapters import load_adapter
from .jsonc import JsonDocument
from .launcher import get_launcher, is_alias_script, list_alias_paths
from .links import Scope
from .results import InstallReport, Outcome, SettingsResult, SkillResult, Status

TIMEOUT_SECONDS = 30
OK = Outcome(Status.OK)
RERUN_SETUP = "run `skillc setup` again"


class HealthCheckError(Exception):
    """An installed component does not work. The message is the reason."""


def check_installation(workspace: Path, harnesses: Sequence[Harness]) -> InstallReport:
    """Check the servers, hooks and skills of `harnesses`, in `workspace` and for the user."""
    results: list[SettingsResult] = []
    skills: list[SkillResult] = []
    project, user = Scope(workspace, is_project=True), Scope(workspace, is_project=False)
    checker = _ProgramChecker(project)
    for scope in (project, user) if project.is_project else (user,):
        skills += sync.check_skills(scope, (), sync.list_destinations(scope, harnesses))
        names_by_file: dict[Path, list[str]] = {}
        for harness in harnesses:
            if scope.supports_servers(harness):
                path = scope.get_path(harness, harness.servers)
                names_by_file.setdefault(path, []).append(harness.name)
        for path, names in names_by_file.items():
            results += _run_check("server", path, names, partial(checker.check_server, path))
        for harness in harnesses:
            path = scope.get_path(harness, harness.hooks)
            check = partial(checker.check_hooks, path, harness.name)
            results += _run_check("hooks", path, [harness.name], check)
    for directory in map(Path, list_skills_in(str(workspace / "skills"))):
        results += _run_check("import", directory, [], partial(_check_import, directory))
    for path in list_alias_paths():
        results += _run_check("launcher", path, [], partial(_check_alias, path))
    results += _run_check("judge", Path(get_config_path()), [], _check_judges)
    with_server = {
        name for each in results if each.component == "server" for name in each.harnesses
    }
    notes = [
        _describe_missing_server(harness, project if project.supports_servers(harness) else user)
        for harness in harnesses
        if harness.name not in with_server and is_installed(harness, workspace)
    ]
    if not shutil.which("skillc"):
        notes.append("`skillc` is not on PATH, so agents cannot run the commands that skills name.")
    if not (results or skills):
        notes.append("Nothing is set up here. Run `skillc setup`.")
    healthy = bool(results or skills) and not InstallReport(skills, results).has_problems
    return InstallReport(skills, results, notes=notes, healthy=healthy)


def _run_check(
    component: str, path: Path, harnesses: list[str], check: Callable[[], Outcome | None]
) -> Iterator[SettingsResult]:
    """Yield the result of `check`, unless it returns None because nothing is installed."""
    try:
        outcome = check()
    except (HealthCheckError, SkillError, OSError, subprocess.TimeoutExpired) as error:
        outcome = Outcome(Status.DEAD, str(error))
    except (ValueError, RecursionError) as error:
        outcome = Outcome(Status.DEAD, f"the file is malformed: {error}")
    if outcome:
        yield SettingsResult(component, path, harnesses, outcome)


class _ProgramChecker:
    """Runs the server and hook commands that settings files name, in `scope`'s workspace."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # Most harnesses start the same server, so each command is tried once.
        self._probe_server_once = cache(self._probe_server)

    def check_server(self, path: Path) -> Outcome | None:
        entry = settings.read_server_entry(settings.read_settings(path), path)
        if entry is None:
            return None
        if (command := settings.get_server_command(entry)) is None:
            return Outcome(Status.SKIPPED, "setup did not write this entry, so it was not run")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            raise HealthCheckError("it is switched off in this file")
        # The probe runs in the workspace, so it does not need Cursor's variable.
        if command[-2:] == settings.CURSOR_WORKSPACE_ARGUMENTS:
            del command[-2:]
        return self._probe_server_once(tuple(command))

    def check_hooks(self, path: Path, harness: str) -> Outcome | None:
        if path.suffix == PLUGIN_SUFFIX:
            return self._check_plugin(settings.read_settings(path), harness)
        hooks = list(settings.iter_hooks(JsonDocument(settings.read_settings(path)), harness))
        if not hooks:
            return None
        for file in (path, path.with_name("settings.local.json")):
            document = JsonDocument(settings.read_settings(file))
            is_enabled = document.get(["hooksConfig", "enabled"]) is not False
            if document.get(["disableAllHooks"]) or not is_enabled:
                raise HealthCheckError(f"hooks are switched off in {file.name}")
        covered_events = {hook.event for hook in hooks if not hook.limiting_key}
        if hook := next((hook for hook in hooks if hook.event not in covered_events), None):
            problem = f'the hook for {hook.event} is limited by "{hook.limiting_key}"'
            raise HealthCheckError(f"{problem}; {RERUN_SETUP}")
        adapter = load_adapter(harness)
        if missing := [event for event in adapter.event_kinds if event not in covered_events]:
            raise HealthCheckError(f"there is no hook for {', '.join(missing)}; {RERUN_SETUP}")
        for command in {tuple(settings.split_hook_command(hook.command)) for hook in hooks}:
            self._probe_hook(command, harness)
        return OK

    def _check_plugin(self, text: str, harness: str) -> Outcome | None:
        if (launcher := read_plugin_launcher(text)) is None:
            return None
        if set_plugin(text, harness, launcher) != text:
            raise HealthCheckError(f"the plugin is outdated or was edited; {RERUN_SETUP}")
        self._probe_hook([*launcher, "hook", harness], harness)
        return OK

    def _probe_hook(self, command: Sequence[str], harness: str) -> None:
        event = json.dumps(load_adapter(harness).create_probe_event(str(self._scope.workspace)))
        if "skillc" not in self._run_hook(command, event):
            raise HealthCheckError(f"`{' '.join(command)}` ran, but did not answer as a hook")

    def _resolve_program(self, name: str) -> str:
        workspace, is_path = self._scope.workspace, bool(os.path.dirname(name))
        program = shutil.which(str(workspace / name) if is_path else name)
        if program is None:
            hint = RERUN_SETUP if is_path else "add it to PATH, or run `skillc setup --absolute`"
            raise HealthCheckError(f"{name} cannot be run; {hint}")
        # A project's settings may come from a clone, so they must not choose what is executed.
        directory = resolve_path(Path(program).parent)
        is_this_skillc = directory == resolve_path(Path(get_launcher()[0]).parent)
        is_in_project = self._scope.is_project and directory.is_relative_to(resolve_path(workspace))
        if is_path and is_in_project and not is_this_skillc:
            raise HealthCheckError(
                f"{name} is a file of this project and not this skillc, so it was not run"
            )
        return program

    def _run_hook(self, command: Sequence[str], event: str) -> str:
        """Run `command` with `event` on standard input, and return its standard output."""
        name, *arguments = command
        try:
            process = subprocess.run(
                [self._resolve_program(name), *arguments],
                cwd=self._scope.workspace,
                input=event,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise HealthCheckError(f"{name} gave no answer in {TIMEOUT_SECONDS} seconds") from None
        if process.returncode:
            detail = _format_last_line(process.stderr)
            raise HealthCheckError(f"{name} exited with {process.returncode}{detail}")
        return process.stdout

    def _probe_server(self, command: tuple[str, ...]) -> Outcome:
        from .server_probe import probe_server  # The MCP SDK is slow to import.

        name, *arguments = command
        program, workspace = self._resolve_program(name), self._scope.workspace
        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            if probe_server(program, arguments, workspace, stderr, TIMEOUT_SECONDS):
                return OK
            stderr.seek(0)
            detail = _format_last_line(stderr.read())
        return Outcome(Status.DEAD, f"{name} does not answer as an MCP server{detail}")


def _check_import(directory: Path) -> None:
    """Check that no harness loads the prose from which `directory` was imported."""
    record = read_record(directory)
    if record is None:
        return
    source = Path(os.path.abspath(directory / record.source))
    # After `setup`, the source's former path may be the installed skill.
    is_prose = source.is_file() and not is_skill(str(source.parent))
    if is_prose and find_harness_directory(str(source)):
        raise HealthCheckError(
            f"agents still load {source}, which starts no run; move it away, and {RERUN_SETUP}"
        )


def _check_alias(path: Path) -> Outcome | None:
    if not is_alias_script(path):
        return None
    process = subprocess.run([path, "--version"], capture_output=True, timeout=TIMEOUT_SECONDS)
    if not process.stdout.startswith(b"skillc"):
        raise HealthCheckError("it does not start skillc; run `skillc setup --as-axi` again")
    return OK


def _check_judges() -> Outcome | None:
    """Check that each judge's program exists. No model is called, because that costs money."""
    judges = load_judges()
    for judge in judges:
        default_command = [judge["adapter"]] if judge["adapter"] in PRESETS else []
        for program in judge.get("command", default_command)[:1]:
            if not shutil.which(program):
                raise HealthCheckError(f"{program} is not on PATH")
    return Outcome(Status.OK, ", ".join(judge["name"] for judge in judges)) if judges else None


def _format_last_line(text: str) -> str:
    lines = text.strip().splitlines()
    return f": {lines[-1][:200]}" if lines else ""


def _describe_missing_server(harness: Harness, scope: Scope) -> str:
    problem = f"{harness.name} is here, but has no skillc server."
    command = "`skillc setup`" if scope.is_project else "`skillc setup --global`"
    path = scope.get_path(harness, harness.servers)
    try:
        settings.set_server(settings.read_settings(path), path, harness.name, get_launcher())
    except (ValueError, OSError) as error:
        return f"{problem} Fix {path} first: {error}. Then run {command}."
    return f"{problem} Run {command}."
