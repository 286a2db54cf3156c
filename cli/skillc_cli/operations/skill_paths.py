"""The directories that contain skills."""

import os
from collections.abc import Iterator

from skillrt.base.paths import STATE_DIRECTORY, get_data_path
from skillrt.base.worktrees import find_worktree

MANIFEST_NAMES = ("skill.yaml", "skill.yml", "skill.json")
# In the order of Reactive Skills. A match here also avoids importing the list of harnesses.
USER_SKILL_DIRECTORIES = (
    ".agents/skills",
    ".gemini/config/skills",
    ".kilocode/skills",
    ".claude/skills",
)
SOURCE_LINK = ".source"
# The target of a project's skill links. Unlike `.skillc`, it is committed with them.
PROJECT_LINK_STORE = ".skillc-skills"
BUNDLED_SKILLS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "skills")


def get_index_settings_path(workspace: str) -> str:
    """Return the file in which `skillc index` saves the directories that it was given."""
    return os.path.join(workspace, STATE_DIRECTORY, "index.json")


def is_skill(directory: str) -> bool:
    return any(os.path.isfile(os.path.join(directory, name)) for name in MANIFEST_NAMES)


def list_skill_directories(workspace: str) -> Iterator[str]:
    """Yield the directories in which a skill is looked up by name, in order of precedence."""
    current_worktree, workspace_worktree = find_worktree("."), find_worktree(workspace)
    # Another worktree of the same repository has its own version of each skill.
    if (
        current_worktree.root == workspace_worktree.root
        or current_worktree.shared_root != workspace_worktree.shared_root
    ):
        yield "skills"
        # In a monorepo, the package that contains the working directory precedes the root.
        directory = os.getcwd()
        while (directory := os.path.dirname(directory)).startswith(workspace + os.sep):
            yield os.path.join(directory, "skills")
    yield os.path.join(workspace, "skills")
    yield os.path.join(workspace, PROJECT_LINK_STORE)
    yield os.path.join(workspace, STATE_DIRECTORY, "skills")
    yield get_data_path("skills")
    yield from (os.path.join(os.path.expanduser("~"), path) for path in USER_SKILL_DIRECTORIES)
    directory = os.getcwd()
    while directory != (directory := os.path.dirname(directory)):
        yield os.path.join(directory, "skills")
    yield BUNDLED_SKILLS

    from skillc.index.directories import HARNESS_DIRECTORIES, resolve_user_path
    from skillc.index.plugins import map_plugin_directories

    for harness, directories in HARNESS_DIRECTORIES.items():
        yield from (os.path.join(workspace, path) for path in directories.project)
        yield from (resolve_user_path(harness, path) for path in directories.user)
    yield from map_plugin_directories(workspace, [])


def resolve_skill_source(directory: str) -> str:
    """Return the source that a `directory` created by `sync` links to, or else `directory`."""
    link = os.path.join(directory, SOURCE_LINK)
    return os.path.realpath(link) if os.path.isdir(link) else directory


def _map_skills_in(parent: str) -> dict[str, str]:
    names = sorted(os.listdir(parent)) if os.path.isdir(parent) else []
    paths = {name: os.path.join(parent, name) for name in names}
    return {name: resolve_skill_source(path) for name, path in paths.items() if is_skill(path)}


def list_skills_in(parent: str) -> list[str]:
    """Return the source directory of each skill directly inside `parent`, sorted by name."""
    return list(_map_skills_in(parent).values())


def map_skills_by_name(workspace: str) -> dict[str, str]:
    """Return the source directory for each skill name in `list_skill_directories(workspace)`."""
    skills: dict[str, str] = {}
    for parent in list_skill_directories(workspace):
        for name, directory in _map_skills_in(parent).items():
            skills.setdefault(name, directory)
    return skills
