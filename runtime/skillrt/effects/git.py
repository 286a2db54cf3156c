"""Runs git on one working tree, unaffected by inherited variables and without the user's hooks."""

import os
import subprocess
from collections.abc import Mapping

from ..base.errors import SkillError

TIMEOUT_SECONDS = 120
# Git sets these for its hooks, where they would redirect a command that is meant for another tree.
REPOSITORY_VARIABLES = frozenset(
    """GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_PREFIX
    GIT_ALTERNATE_OBJECT_DIRECTORIES""".split()
)
SETTINGS = ("core.fsmonitor=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")
GITLINK_MODE = "160000"


class GitError(SkillError):
    """Git is not installed, timed out, or exited with a nonzero status."""


class Git:
    """Git in the working tree whose top directory is `root`, with the extra `variables`."""

    def __init__(self, root: str, variables: Mapping[str, str] | None = None) -> None:
        self.root = root
        self.variables = {
            **{key: value for key, value in os.environ.items() if key not in REPOSITORY_VARIABLES},
            "GIT_CEILING_DIRECTORIES": os.path.dirname(root),
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            **(variables or {}),
        }

    def run(self, *arguments: str, stdin: str = "") -> str:
        """Return the stdout of `git ARGUMENTS`, decoded as file names are, or raise `GitError`."""
        options = (word for setting in SETTINGS for word in ("-c", setting))
        try:
            process = subprocess.run(
                ["git", *options, *arguments],
                cwd=self.root,
                env=self.variables,
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git cannot be run: {error}") from None
        if process.returncode:
            reason = process.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(f"git failed in {self.root}: {reason}")
        return os.fsdecode(process.stdout)

    def list_fields(self, *arguments: str) -> list[str]:
        """Return the NUL-terminated fields that `git ARGUMENTS` prints."""
        return self.run(*arguments).split("\0")[:-1]

    def get_path(self, name: str) -> str:
        """Return the absolute path of the file `name` in the git directory."""
        return os.path.join(self.root, self.run("rev-parse", "--git-path", name).removesuffix("\n"))

    def find_object(self, name: str) -> str | None:
        """Return the id of the object `name`, or None if the repository does not have it."""
        line = self.run("cat-file", "--batch-check=%(objectname)", stdin=f"{name}\n").strip()
        return line if line.isalnum() else None

    def list_changed_paths(self, old_tree: str, new_tree: str) -> list[str]:
        """Return the paths of the files that differ between two trees or commits."""
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return self.list_fields("diff-tree", *options, old_tree, new_tree)
