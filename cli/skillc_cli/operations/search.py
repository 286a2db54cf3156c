"""The slower lookups of a skill by name: the index, earlier runs, manifests and built packages."""

import os
import shlex
import sys
from contextlib import closing
from glob import glob

from skillc.index.plugins import Problem, map_plugin_directories
from skillrt.base.errors import SkillError
from skillrt.base.paths import get_store_url
from skillrt.base.worktrees import get_shared_path
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.run_ids import MIN_STARTING_PREFIX_LENGTH, find_job_by_prefix, is_id_prefix
from skillrt.storage.skill_keys import SkillRegistry

from .chart_cache import load_cached_chart
from .skill_paths import (
    get_index_settings_path,
    is_skill,
    list_skills_in,
    map_skills_by_name,
    resolve_skill_source,
)


def search_by_name(name: str, workspace: str) -> str:
    """Return the directory of the skill `name`, or raise `SkillError` with a suggestion."""
    lookups = [_find_in_runs, _find_in_manifests, _find_package]
    # The names that `index DIRECTORY` has listed take precedence over those of earlier runs.
    lookups.insert(0 if os.path.exists(get_index_settings_path(workspace)) else 2, _find_in_index)
    for find_skill in (_find_in_plugins, *lookups):
        if directory := find_skill(name, workspace):
            return directory
    for path in (os.path.join("skills", name), name):
        if (error := create_path_error(path)).help:
            raise error
    from skillc.base.diagnostics import format_suggestion

    help = "give its directory, or put it in ./skills"
    help = format_suggestion(name, map_skills_by_name(workspace), help) or help
    problems: list[Problem] = []
    map_plugin_directories(workspace, problems)
    notes = (f"\n  note: {path}: {message}" for path, _, message in problems)
    raise SkillError(f'no skill is named "{name}"', help + "".join(notes))


def create_path_error(path: str) -> SkillError:
    """Return the error for a `path` that is not a skill, with help that suits what it holds."""
    if not os.path.exists(path):
        return SkillError(f"{path} is not a skill: it does not exist")
    help = None
    if skills := list_skills_in(path):
        help = f"name one of its skills: {', '.join(skills[:10])}"
    elif path.endswith(".md") or any(
        glob(pattern, root_dir=path) for pattern in ("SKILL.md", "*/SKILL.md")
    ):
        help = f"to convert prose, run `skillc import {shlex.quote(path)}`"
    return SkillError(f"{path} is not a skill: it has no skill.yaml", help)


def find_run_source(
    name: str, job: str | None, workspace: str, store_url: str | None
) -> str | None:
    """Return the source directory of the skill `name` of the run whose id starts with `job`."""
    store_url = get_store_url(store_url)
    is_run_id = job and is_id_prefix(job, MIN_STARTING_PREFIX_LENGTH)
    if not (job and is_run_id and store_exists(workspace, store_url)):
        return None
    with closing(open_store(workspace, store_url)) as store:
        stored_job = find_job_by_prefix(store, name, job)
        if stored_job is None:
            return None
        registry = SkillRegistry(store, name, workspace)
    directories = registry.list_directories(registry.get_skill(stored_job.skill_key))
    return directories[-1] if directories else None


def _find_in_plugins(name: str, workspace: str) -> str | None:
    """Return the directory of the installed plugin's statechart that `PLUGIN:SKILL` names."""
    plugin, separator, skill_name = name.partition(":")
    for parent, owner in map_plugin_directories(workspace, []).items() if separator else ():
        for directory in (*list_skills_in(parent), parent) if owner == plugin else ():
            if os.path.basename(directory) == skill_name and is_skill(directory):
                return directory
    return None


def _find_in_index(name: str, workspace: str) -> str | None:
    """Return the directory of the statechart that `skillc index` lists as `name`."""
    from .matching import list_indexed_skills

    for skill in list_indexed_skills(workspace):
        if skill["name"] == name and skill["kind"] == "reactive":
            return resolve_skill_source(os.path.dirname(skill["path"]))
    return None


def _find_in_runs(name: str, workspace: str) -> str | None:
    """Return the directory from which runs of `name` were started. Raise if there are several."""
    if not store_exists(workspace):
        return None
    with closing(open_store(workspace)) as store:
        registry = SkillRegistry(store, name, workspace)
        last_path = store.get_setting(f"source:{name}")
    directories = [paths[-1] for paths in map(registry.list_directories, registry.skills) if paths]
    if len(directories) > 1:
        paths = ", ".join(os.path.relpath(directory) for directory in directories)
        raise SkillError(f'several skills are named "{name}": {paths}', "give the path of one")
    if last_path:
        # A skill that is not committed exists only in the main checkout.
        roots = (workspace, get_shared_path(workspace))
        directories += [os.path.normpath(os.path.join(root, last_path)) for root in roots]
    return next(filter(is_skill, directories), None)


def _find_in_manifests(name: str, workspace: str) -> str | None:
    """Return the directory in ./skills whose manifest declares `name`."""
    for directory in list_skills_in("skills") + list_skills_in(os.path.join(workspace, "skills")):
        try:
            if load_cached_chart(directory).name == name:
                return directory
        except SkillError:
            continue  # Errors in another skill must not fail this lookup.
    return None


def _find_package(name: str, workspace: str) -> str | None:
    """Return the directory of the built package of `name`, on `sys.path` or in ./generated."""
    from skillc.codegen.python import get_package_name

    for parent in (*sys.path, os.path.join(workspace, "generated")):
        directory = os.path.join(parent or ".", get_package_name(name))
        if os.path.isfile(os.path.join(directory, "skill.json")):
            return directory
    return None
