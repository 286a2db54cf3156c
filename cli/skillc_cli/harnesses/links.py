"""Installing one skill in a harness's directory, and uninstalling it.

A harness's directory links to an item in skillc's link store, and the item leads to the source.
A link therefore belongs to skillc exactly when it points into that store, and there is no
separate record that could become inconsistent.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from skillrt.base.paths import STATE_DIRECTORY, get_data_path

from ..base.files import (
    create_link,
    delete_path,
    read_link_target,
    remove_temporary_files,
    replacing,
    resolve_path,
    write_file,
)
from ..operations.skill_paths import PROJECT_LINK_STORE
from .catalog import Harness
from .install_manifest import InstallManifest
from .launcher import IS_WINDOWS
from .results import Outcome, Status
from .skill_directories import (
    ENTRY_FILE,
    DirectoryPlan,
    SkillSource,
    build_directory,
    find_changed_file,
    matches_plan,
    plan_copy,
    plan_entry_directory,
    read_marker,
)


class Scope:
    """Where skills are installed: one project, or the user's home directory.

    With `dry_run`, every method reports its outcome without changing a file.
    """

    def __init__(self, workspace: Path, is_project: bool, dry_run: bool = False) -> None:
        self.workspace = workspace
        # In the home directory, the project paths would coincide with the user paths.
        self.is_project = is_project and resolve_path(workspace) != resolve_path(Path.home())
        self.dry_run = dry_run
        if self.is_project:
            self.root = workspace
            # Version 0.1 used the second store, which git ignores.
            stores = [workspace / PROJECT_LINK_STORE, workspace / STATE_DIRECTORY / "skills"]
        else:
            self.root = Path.home()
            stores = [Path(get_data_path("skills"))]
        self._known_stores = [resolve_path(store) for store in stores]
        self.store = self._known_stores[0]
        self.manifest = InstallManifest(workspace if self.is_project else None)

    def get_path(self, harness: Harness, paths: tuple[str, str]) -> Path:
        """Return this scope's one of `paths`, which are the `servers`, `hooks` or `skills`."""
        if self.is_project:
            return self.workspace / paths[0]
        return Path(harness.resolve_user_path(paths[1]))

    def supports_servers(self, harness: Harness) -> bool:
        return not self.is_project or bool(harness.servers[0])

    def is_managed_link(self, path: Path) -> bool:
        return read_link_target(path) in [store / path.name for store in self._known_stores]

    def is_source_directory(self, path: Path, source: SkillSource) -> bool:
        """Return whether `path` leads to `source` without going through the link store."""
        return resolve_path(path) == source.directory and not self.is_managed_link(path)

    def find_source(self, path: Path) -> Path | None:
        """Return the source of `path`, even a deleted one, or None if `sync` did not create it."""
        if self.is_managed_link(path) and (item := read_link_target(path)):
            return self.find_source(item) or item
        if marker := read_marker(path):
            return marker.source
        return read_link_target(path) if path.parent in self._known_stores else None

    def iter_installed(self, directory: Path) -> Iterator[tuple[Path, Path]]:
        """Yield the path and the source of each skill that `sync` installed in `directory`."""
        for path in sorted(directory.iterdir()) if directory.is_dir() else ():
            if source := self.find_source(path):
                yield path, source

    def update_store(self, source: SkillSource) -> Outcome:
        """Create or update the link store's item for `source`."""
        item = self.store / source.name
        previous_source = self.find_source(item)
        if source.entry:
            plan = plan_entry_directory(source, self._format_link_target(item, source.directory))
            outcome = self._write_directory(item, source, plan)
        else:
            outcome = self._write_link(item, source.directory)
        if outcome.status != Status.CONFLICT and previous_source not in (None, source.directory):
            return Outcome(outcome.status, f"it came from {previous_source} before")
        return outcome

    def install(self, source: SkillSource, directory: Path, stored: Outcome | None) -> Outcome:
        """Link `source` into `directory`, or copy it there if `stored` is None.

        `stored` is the result of `update_store(source)`.
        """
        path = directory / source.name
        if self.is_source_directory(path, source):
            return self._add_entry_file(source)
        if stored is None:
            target = resolve_path(directory) / source.name
            # Hidden directories are not copied, so a copy inside one does not recurse.
            is_nested = target.is_relative_to(source.directory)
            if is_nested and not str(target.relative_to(source.directory)).startswith("."):
                return Outcome(Status.CONFLICT, "a skill cannot be copied into itself")
            return self._write_directory(path, source, plan_copy(source))
        if stored.status == Status.CONFLICT:
            return stored
        outcome = self._write_link(path, self.store / source.name)
        if outcome.status == Status.UNCHANGED and stored.status != Status.UNCHANGED:
            return Outcome(Status.UPDATED, stored.reason)
        return outcome

    def uninstall(self, path: Path) -> Outcome:
        if conflict := self._find_conflict(path):
            return conflict
        if not self.dry_run:
            delete_path(path)
            if self.is_project and path.parent == self.store and not any(self.store.iterdir()):
                self.store.rmdir()
        return Outcome(Status.REMOVED)

    def _find_conflict(self, path: Path) -> Outcome | None:
        """Return a conflict if replacing or deleting `path` would lose the user's files."""
        if not os.path.lexists(path):
            return None
        if self.find_source(path) is None:
            kind = "link" if read_link_target(path) else "directory" if path.is_dir() else "file"
            reason = f"this {kind} was not made by skillc; move it away, and try again"
            return Outcome(Status.CONFLICT, reason)
        if (marker := read_marker(path)) and (name := find_changed_file(path, marker)):
            return Outcome(Status.CONFLICT, f"{path / name} was changed since the last sync")
        return None

    def _replace_path(
        self, path: Path, is_current: bool, create: Callable[[Path], None], created_status: Status
    ) -> Outcome:
        if not self.dry_run:
            remove_temporary_files(path)
        if is_current:
            return Outcome(Status.UNCHANGED)
        if conflict := self._find_conflict(path):
            return conflict
        outcome = Outcome(Status.UPDATED if os.path.lexists(path) else created_status)
        if not self.dry_run:
            if path.parent != self.store and not path.parent.exists():
                self.manifest.record_creation(path.parent)
            if outcome.status == Status.LINKED:  # Creating a link is atomic in itself.
                path.parent.mkdir(parents=True, exist_ok=True)
                create(path)
            else:
                with replacing(path) as temporary_path:
                    create(temporary_path)
        return outcome

    def _write_directory(self, path: Path, source: SkillSource, plan: DirectoryPlan) -> Outcome:
        marker = read_marker(path)
        is_current = bool(marker and marker.source == source.directory and matches_plan(path, plan))
        create = partial(build_directory, source=source, plan=plan)
        return self._replace_path(path, is_current, create, Status.COPIED)

    def _write_link(self, path: Path, target: Path) -> Outcome:
        text = self._format_link_target(resolve_path(path.parent), target)
        is_current = read_link_target(path) == target
        return self._replace_path(
            path, is_current, lambda new_path: create_link(new_path, text), Status.LINKED
        )

    def _format_link_target(self, directory: Path, target: Path) -> str:
        """Return `target` relative to `directory` inside a project, so that it can be moved."""
        root = resolve_path(self.root)
        is_internal = directory.is_relative_to(root) and target.is_relative_to(root)
        if self.is_project and is_internal and not IS_WINDOWS:
            return os.path.relpath(target, directory)
        return str(target)

    def _add_entry_file(self, source: SkillSource) -> Outcome:
        """Write a missing SKILL.md into a source directory that the harness reads directly."""
        path = source.directory / ENTRY_FILE
        if source.entry is None or os.path.lexists(path):
            return Outcome(Status.UNCHANGED, "the source is here")
        if not self.dry_run:
            write_file(path, source.entry)
        return Outcome(Status.UPDATED, f"the source is here, and gets a {ENTRY_FILE}")
