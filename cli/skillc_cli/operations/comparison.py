"""Comparing two versions of a skill, and finding the runs that the new one would strand."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from skillc.analysis.diff import compare_skills
from skillc.analysis.diff.files import SkillFiles, WorkspaceSources, read_skill_files
from skillc.analysis.diff.results import Comparison, StrandedRun
from skillc.ir import Skill
from skillc.sources import Sources
from skillrt.base.paths import get_store_url
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.log import Log
from skillrt.storage.skill_keys import SkillRegistry, to_source_path
from skillrt.storage.store import Store

from .inspection import open_skills, resolve_unverified_skill
from .revisions import RevisionSources
from .wheels import is_wheel_reference


@dataclass(frozen=True)
class SkillVersion:
    """`directory` is where the version is on disk, or where it would be if it were checked out."""

    skill: Skill
    files: SkillFiles
    directory: str


def create_version(sources: Sources, workspace_files: Sources, directory: str) -> SkillVersion:
    skill = resolve_unverified_skill(sources)
    files = read_skill_files(skill, sources, workspace_files)
    return SkillVersion(skill, files, os.path.abspath(directory))


def load_versions(reference: str, workspace: str) -> SkillVersion | list[SkillVersion]:
    """Return a version for each of `open_skills(reference, workspace)`."""
    opened = open_skills(reference, workspace)
    skills = opened if isinstance(opened, list) else [opened]
    files: Sources = WorkspaceSources(workspace)
    directories = [each.label for each in skills]
    if ":" in directories[0] and not (
        os.path.exists(directories[0]) or is_wheel_reference(reference)
    ):
        files = root = RevisionSources(reference.partition(":")[0] + ":")
        directories = [os.path.join(root.git.root, each.partition(":")[2]) for each in directories]
    versions = [
        create_version(each, files, path) for each, path in zip(skills, directories, strict=True)
    ]
    return versions if isinstance(opened, list) else versions[0]


def compare_versions(
    old: SkillVersion, new: SkillVersion, workspace: str, store_url: str | None = None
) -> Comparison:
    """Return the changes from `old` to `new`, with the stranded runs of the workspace's store."""
    comparison = compare_skills(old.skill, new.skill, (old.files, new.files))
    return replace(comparison, stranded_runs=find_stranded_runs(old, new, workspace, store_url))


def find_stranded_runs(
    old: SkillVersion, new: SkillVersion | None, workspace: str, store_url: str | None
) -> list[StrandedRun]:
    """Return the runs of `old` that cannot move to `new`, which is None for a removed skill."""
    store_url = get_store_url(store_url)
    if not store_exists(workspace, store_url):
        return []
    with closing(open_store(workspace, store_url)) as store:
        registry = SkillRegistry(store, old.skill.name, workspace)
        keys = _select_skill_keys(registry, [old.directory, (new or old).directory])
        new_paths = new.skill.states_by_path if new else ()
        return list(_iter_stranded_runs(store, keys, old.skill, new_paths))


def _select_skill_keys(registry: SkillRegistry, directories: Sequence[str]) -> set[str]:
    """Return the keys of the skills in `registry` that `directories` may be versions of."""
    paths = {to_source_path(directory, registry.workspace) for directory in directories}
    if keys := {skill["key"] for skill in registry.skills if paths.intersection(skill["paths"])}:
        return keys
    # A source in the workspace that has never run is a separate skill, unless one has moved.
    # A built package or a copy outside the workspace may be a version of any of them.
    has_own_source = any(
        registry.list_directories({"paths": [path]}) for path in paths if not os.path.isabs(path)
    )
    return {
        skill["key"]
        for skill in registry.skills
        if not (has_own_source and registry.list_directories(skill))
    }


def _iter_stranded_runs(
    store: Store, skill_keys: set[str], old: Skill, new_paths: Container[str]
) -> Iterator[StrandedRun]:
    """Yield the unfinished runs of `skill_keys` with an active leaf that `new_paths` lacks."""
    for job in store.list_jobs(old.name):
        if job.archived or job.skill_key not in skill_keys:
            continue
        leaf_paths = Log(store, job.number).snapshot.states
        old_leaves = [old.states_by_path.get(path) for path in leaf_paths]
        missing_paths = [path for path in leaf_paths if path not in new_paths]
        if missing_paths and not all(leaf and leaf.is_end for leaf in old_leaves):
            yield StrandedRun(job.name, job.id, missing_paths[0])
