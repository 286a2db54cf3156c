"""Finding the workspace and the skills that a command line names."""

import os
from collections.abc import Sequence

from skillrt.base.errors import SkillError
from skillrt.base.paths import find_workspace

from .skill_paths import (
    MANIFEST_NAMES,
    is_skill,
    list_skill_directories,
    list_skills_in,
    resolve_skill_source,
)


def locate_workspace(directory: str | None = None) -> str:
    """Return the absolute path of `directory`, of $WORKSPACE_DIR, or of the nearest workspace."""
    directory = directory or os.environ.get("WORKSPACE_DIR")
    if directory and not os.path.isdir(directory):
        raise SkillError(f"the workspace {directory} is not a directory")
    return os.path.abspath(directory) if directory else find_workspace()


def _is_path(reference: str) -> bool:
    return os.sep in reference or "/" in reference or reference in ("", ".", "..")


def locate_skill(reference: str, workspace: str) -> str:
    """Return the source directory of the skill whose path or name is `reference`."""
    if os.path.basename(reference) in MANIFEST_NAMES and os.path.isfile(reference):
        return resolve_skill_source(os.path.dirname(reference) or ".")
    if _is_path(reference):
        if not is_skill(reference or "."):
            from .search import create_path_error

            raise create_path_error(reference)
        return resolve_skill_source(reference or ".")
    for directory in (f"skills/{reference}", f"skills/_{reference}_skill", reference):
        if is_skill(directory):
            return resolve_skill_source(directory)
    return locate_by_name(reference, workspace)


def locate_by_name(name: str, workspace: str) -> str:
    """Return the source directory of the skill `name`. Raise `SkillError` if `name` is a path."""
    if _is_path(name):
        raise SkillError(f"{name!r} is a path; give a skill's name")
    for parent in list_skill_directories(workspace):
        if is_skill(directory := os.path.join(parent, name)):
            return resolve_skill_source(directory)
    from .search import search_by_name

    return search_by_name(name, workspace)


def locate_skills(references: Sequence[str], workspace: str) -> list[str]:
    """Return the skills that `references` name. A directory of skills stands for all of them.

    Without `references`, return the skill in the working directory, or those in ./skills.
    """
    if not references:
        parent = "skills" if os.path.isdir("skills") else os.path.join(workspace, "skills")
        references = ["." if is_skill(".") else parent]
        if not is_skill(references[0]) and not list_skills_in(parent):
            raise SkillError(
                "there is no skill here or in ./skills",
                "name one, or create one with `skillc init NAME` or `skillc import PATH`",
            )
    directories = []
    for reference in references:
        children = [] if is_skill(reference) else list_skills_in(reference)
        directories += children or [locate_skill(reference, workspace)]
    return directories


def find_only_skill(workspace: str) -> str:
    """Return the skill in the working directory, or the only one in ./skills."""
    directories = locate_skills([], workspace)
    if len(directories) > 1:
        names = ", ".join(os.path.basename(directory) for directory in directories[:10])
        raise SkillError(f"there are {len(directories)} skills in ./skills", f"name one: {names}")
    return directories[0]
