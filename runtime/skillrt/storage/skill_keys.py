"""Telling apart skills that have the same name, so that they never share a run.

For each name, the store lists the source directories that have run. Each skill has a key, which
its jobs record, and which stays the same when its directory moves.
"""

import json
import os
from time import time_ns

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..base.worktrees import get_shared_path
from ..engine.chart import Chart
from .log import Log
from .store import Store

MANIFESTS = ("skill.yaml", "skill.yml")
COPY_MARKER = ".skillc-sync.json"
FIRST_KEY = ""
COMPARED_RUN_COUNT = 20


def get_active_setting(skill_name: str, skill_key: str, tree: str) -> str:
    """Return the name of the setting that holds a skill's active run in the worktree `tree`."""
    return f"active:{skill_name}" + (f"\t{skill_key}\t{tree}" if skill_key or tree else "")


def _is_source(directory: str) -> bool:
    """False for a built package and for a copy that `sync` made: both stand for another source."""
    has_manifest = any(os.path.isfile(os.path.join(directory, name)) for name in MANIFESTS)
    parent, name = os.path.split(directory)
    # A package's `scripts` directory is a copy of the source, manifest included.
    is_in_package = name == "scripts" and os.path.isfile(os.path.join(parent, "skill.json"))
    is_copy = is_in_package or os.path.exists(os.path.join(directory, COPY_MARKER))
    return has_manifest and not is_copy


def to_source_path(directory: str, workspace: str) -> str:
    """Equal in every worktree: relative to `workspace` if inside it, else absolute."""
    path, root = get_shared_path(os.path.join(workspace, directory)), get_shared_path(workspace)
    return "." if path == root else path.removeprefix(os.path.join(root, ""))


class SkillRegistry:
    """The skills named `name`. Each entry of `skills` has `key` and `paths`, the newest last."""

    __slots__ = ("is_stored", "name", "skills", "store", "workspace")

    def __init__(self, store: Store, name: str, workspace: str) -> None:
        self.store, self.name, self.workspace = store, name, workspace
        text = store.get_setting(f"skills:{name}")
        self.is_stored = bool(text)
        if text:
            self.skills: list[JsonObject] = json.loads(text)
        else:
            # Version 0.1 recorded only the directory that was invoked last.
            path = store.get_setting(f"source:{name}")
            is_usable = path and _is_source(os.path.join(workspace, path))
            paths = [to_source_path(path, workspace)] if path and is_usable else []
            self.skills = [{"key": FIRST_KEY, "paths": paths}]

    def list_directories(self, skill: JsonObject) -> list[str]:
        """Those of `skill`'s paths that hold a source in this workspace."""
        directories = (os.path.join(self.workspace, path) for path in skill["paths"])
        return [os.path.normpath(directory) for directory in directories if _is_source(directory)]

    def get_skill(self, key: str) -> JsonObject:
        return next(skill for skill in self.skills if skill["key"] == key)

    def resolve_key(self, chart: Chart) -> tuple[str, bool]:
        """Return the key of `chart`'s skill, and whether `register` has yet to record it."""
        directory = self.find_source(chart)
        path = directory and to_source_path(directory, self.workspace)
        is_source = bool(path) and _is_source(directory)
        for skill in self.skills:
            if path in skill["paths"] and not self._is_superseded(skill, path):
                return skill["key"], is_source and not self.is_stored
        if not is_source:
            return self._resolve_package_key(chart), False
        for skill in self.skills:
            if not self.list_directories(skill) and self._has_moved(skill, chart, directory):
                return skill["key"], True
        return self.create_key(path), True

    def find_source(self, chart: Chart) -> str:
        """The directory of `chart`, or the source beside a package that a subproject built."""
        directory = chart.script_directory
        if directory and not _is_source(directory):
            while (directory := os.path.dirname(directory)).startswith(self.workspace + os.sep):
                if _is_source(source := os.path.join(directory, "skills", self.name)):
                    return source
        return chart.script_directory

    def create_key(self, path: str) -> str:
        return f"{len(self.skills)}:{os.fsencode(path).decode(errors='replace')}"

    def _is_superseded(self, skill: JsonObject, path: str) -> bool:
        """Whether `skill` has moved on from `path`, so that another skill is there now."""
        later_paths = skill["paths"][skill["paths"].index(path) + 1 :]
        directories = self.list_directories({"paths": later_paths})
        return any(to_source_path(directory, self.workspace) != path for directory in directories)

    def _has_moved(self, skill: JsonObject, chart: Chart, directory: str) -> bool:
        """Whether `skill`, whose own directories are absent, is the one in `directory`."""
        # An absolute path is an installation, which differs between the machines of one store.
        if all(map(os.path.isabs, skill["paths"])):
            return True
        status, path = os.stat(directory), to_source_path(directory, self.workspace)
        # A directory that already existed beside the skill is a copy of it.
        is_new = status.st_ino == skill.get("inode") or status.st_ctime_ns > skill.get("time", 0)
        return (is_new or os.path.isabs(path)) and self._has_run_version(skill, chart.behaviour)

    def _has_run_version(self, skill: JsonObject, behaviour: str) -> bool:
        jobs = self.store.list_jobs(self.name, COMPARED_RUN_COUNT, skill["key"])
        return any(Log(self.store, job.number).snapshot.behaviour == behaviour for job in jobs)

    def _resolve_package_key(self, chart: Chart) -> str:
        """A package does not know its source, so it belongs to the skill that ran its version."""
        skills = self.skills
        if len(skills) > 1:
            skills = [skill for skill in skills if self._has_run_version(skill, chart.behaviour)]
        if len(skills) != 1:
            paths = ", ".join(skill["paths"][-1] for skill in self.skills if skill["paths"])
            raise SkillError(
                f'several skills named "{self.name}" have runs in this store: {paths}',
                "give the path of the skill's source directory, or use a separate workspace",
            )
        return str(skills[0]["key"])

    def register(self, key: str, directory: str) -> None:
        """Record that the skill `key` is in `directory`. Call it within `Store.run_transaction`."""
        path = to_source_path(directory, self.workspace)
        if all(skill["key"] != key for skill in self.skills):
            self.skills.append({"key": key, "paths": []})
        for skill in self.skills:
            skill["paths"] = [other for other in skill["paths"] if other != path]
        skill = self.get_skill(key)
        skill["paths"].append(path)
        if os.path.isdir(directory):
            skill.update(inode=os.stat(directory).st_ino, time=time_ns())
        self.store.set_setting(f"skills:{self.name}", json.dumps(self.skills))
