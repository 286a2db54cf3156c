"""A skill's files as they were in a git revision."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from skillc.base import limits
from skillc.sources import MANIFEST_NAMES, SKIPPED_DIRECTORIES, Sources, read_built_sources
from skillrt.base.errors import SkillError
from skillrt.base.worktrees import find_worktree
from skillrt.effects.git import Git, GitError
from skillrt.effects.outputs import get_workspace_prefix

REVISION_HELP = "write REV:PATH, such as main:skills/red-green"


class RevisionSources(Sources):
    """The files under the tree `label`, which has the form `REV:PATH`, fetched on demand."""

    def __init__(self, label: str) -> None:
        super().__init__(label)
        self.git = Git(find_worktree(".").root)
        self._prefix = label if label.endswith(":") else f"{label}/"

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The size in bytes of each file, by path."""
        rows = self.git.list_fields("ls-tree", "-r", "-z", "--long", self.label)
        entries = ((head.split(), path) for head, path in (row.split("\t", 1) for row in rows))
        return {path: int(size) for (_, kind, _, size), path in entries if kind == "blob"}

    def is_tree(self) -> bool:
        kind = self.git.run("cat-file", "--batch-check=%(objecttype)", stdin=f"{self.label}\n")
        return kind == "tree\n"

    def read_content(self, path: str) -> str | None:
        if path in self.sizes and path not in self.files:
            name = self._prefix + path
            if self.sizes[path] > limits.FILE_BYTES:
                raise SkillError(f"{name} has more than {limits.FILE_BYTES:,} bytes")
            # `--follow-symlinks` follows only links that stay inside the repository.
            arguments = ("cat-file", "--batch=%(objecttype)", "--follow-symlinks")
            kind, _, content = self.git.run(*arguments, stdin=f"{name}\n").partition("\n")
            if kind == "blob":
                self.files[path] = os.fsencode(content[:-1]).decode(errors="surrogateescape")
        return self.files.get(path)

    def iter_paths(self) -> Iterator[str]:
        parents = (p.removesuffix("skill.json") for p in self.sizes if p.endswith("/skill.json"))
        packages = tuple(parent for parent in parents if f"{parent}table.py" in self.sizes)
        for path in self.sizes:
            is_skipped = any(
                name[0] == "." or name in SKIPPED_DIRECTORIES for name in path.split("/")
            )
            if not is_skipped and not path.startswith(packages):
                yield path

    def open_skill(self) -> Sources | None:
        """Return the sources of the skill or built package in this tree, if it is one."""
        if any(name in self.sizes for name in MANIFEST_NAMES):
            return self
        record = self.read_content("skill.json")
        return read_built_sources(self.label, record) if record else None

    def iter_child_skills(self) -> Iterator[Sources]:
        """Yield the sources of each skill directly inside this tree."""
        sizes_by_directory = defaultdict[str, dict[str, int]](dict)
        for path, size in self.sizes.items():
            directory, separator, relative_path = path.partition("/")
            if separator:
                sizes_by_directory[directory][relative_path] = size
        for directory, sizes in sizes_by_directory.items():
            subtree = RevisionSources(self._prefix + directory)
            subtree.sizes = sizes
            if skill := subtree.open_skill():
                yield skill


def open_revision_sources(reference: str) -> Sources | list[Sources]:
    """Open `REV:PATH`, which is a skill or a directory of skills.

    PATH is relative to the repository's root, or else to the working directory.
    """
    revision, _, path = reference.partition(":")
    if not revision or revision.startswith("-"):
        raise SkillError(f"{reference} names no revision", REVISION_HELP)
    if posixpath.basename(path) in (*MANIFEST_NAMES, "skill.json"):
        path = posixpath.dirname(path)
    root = RevisionSources(f"{revision}:")
    try:
        has_revision = root.is_tree()
    except GitError as error:
        raise SkillError(error.message, REVISION_HELP) from None
    if not has_revision:
        raise SkillError(f'git has no revision "{revision}"', "in a shallow clone, fetch it first")
    prefix = get_workspace_prefix(".", root.git.root)
    is_relative = path.split("/")[0] in (".", "..")
    for base in [prefix] if is_relative else dict.fromkeys(["", prefix]):
        directory = posixpath.normpath(posixpath.join(base, path))
        tree = root if directory == "." else RevisionSources(f"{revision}:{directory}")
        if tree.is_tree() and (skills := tree.open_skill() or list(tree.iter_child_skills())):
            return skills
    raise SkillError(f"{reference} is not a skill: it has no skill.yaml")
