"""The directories in which each harness looks for skills and commands."""

import os


class HarnessDirectories:
    """`project` is relative to the workspace, `user` to the home directory, `commands` to both.

    Each is a space-separated list. `sync` links into the first entry, unless `synced` is given.
    """

    def __init__(self, project: str, user: str, commands: str = "", synced: str = "") -> None:
        self.project = tuple(project.split())
        self.user = tuple(user.split())
        self.commands = tuple(commands.split())
        self.synced_project = synced or self.project[0]
        self.synced_user = synced or self.user[0]


HARNESS_DIRECTORIES = {
    "claude": HarnessDirectories(".claude/skills", ".claude/skills", ".claude/commands"),
    # Gemini CLI warns at every start about a skill that is in both, and Codex needs the second.
    "gemini": HarnessDirectories(
        ".gemini/skills .agents/skills",
        ".gemini/skills .agents/skills",
        ".gemini/commands",
        synced=".agents/skills",
    ),
    "copilot": HarnessDirectories(
        ".github/skills .claude/skills .agents/skills", ".copilot/skills .agents/skills"
    ),
    "cline": HarnessDirectories(".cline/skills .clinerules/skills .claude/skills", ".cline/skills"),
    "devin": HarnessDirectories(
        ".devin/skills .agents/skills .windsurf/skills", ".config/devin/skills .agents/skills"
    ),
    "codex": HarnessDirectories(".agents/skills", ".agents/skills"),
    "opencode": HarnessDirectories(
        ".opencode/skills .claude/skills .agents/skills",
        ".config/opencode/skills .claude/skills .agents/skills",
    ),
    "cursor": HarnessDirectories(
        ".cursor/skills .agents/skills .claude/skills .codex/skills",
        ".cursor/skills .agents/skills .claude/skills .codex/skills",
    ),
}
SYSTEM_DIRECTORY = "/etc/codex/skills"
# The environment variables that override one directory in the home directory, or a harness's home.
DIRECTORY_VARIABLES = {
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
    ".copilot": "COPILOT_HOME",
    ".cline": "CLINE_DIR",
    ".config": "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME",
}
HOME_VARIABLES = {"gemini": "GEMINI_CLI_HOME"}


def resolve_user_path(harness: str, relative_path: str) -> str:
    """Resolve a path relative to the home directory, applying `harness`'s environment overrides."""
    top, _, rest = relative_path.partition("/")
    if override := os.environ.get(DIRECTORY_VARIABLES.get(top, "")):
        return os.path.abspath(os.path.join(override, rest))
    home = os.environ.get(HOME_VARIABLES.get(harness, "")) or os.path.expanduser("~")
    return os.path.abspath(os.path.join(home, relative_path))


def find_harness_directory(path: str) -> str | None:
    """Return the directory, in any project or for the user, from which a harness loads `path`."""
    path = os.path.abspath(path)
    for name, harness in HARNESS_DIRECTORIES.items():
        for relative_path in (*harness.project, *harness.commands):
            root, separator, _ = path.rpartition(os.path.normpath(f"/{relative_path}") + os.sep)
            if separator:
                return root + separator.rstrip(os.sep)
        for relative_path in (*harness.user, *harness.commands):
            directory = resolve_user_path(name, relative_path)
            if path.startswith(directory + os.sep):
                return directory
    return None


def list_default_directories(workspace: str) -> list[str]:
    """Return the existing directories in Claude Code's order of precedence: skills before commands,
    and the user's before the project's.
    """
    harnesses = HARNESS_DIRECTORIES.values()
    roots = [os.path.abspath(workspace)]
    current = os.getcwd()
    while current.startswith(os.path.join(roots[0], "")) and current != roots[0]:
        roots.append(current)  # Harnesses also look in the working directory's ancestors.
        current = os.path.dirname(current)
    directories = [os.path.join(workspace, "skills")]
    directories += [
        resolve_user_path(name, path)
        for name, harness in HARNESS_DIRECTORIES.items()
        for path in harness.user
    ]
    directories += [
        os.path.join(root, path)
        for harness in harnesses
        for path in harness.project
        for root in roots
    ]
    directories.append(SYSTEM_DIRECTORY)
    commands = [
        (name, path) for name, harness in HARNESS_DIRECTORIES.items() for path in harness.commands
    ]
    directories += [resolve_user_path(name, path) for name, path in commands]
    directories += [os.path.join(root, path) for _, path in commands for root in roots]
    return [
        path for path in dict.fromkeys(map(os.path.abspath, directories)) if os.path.lexists(path)
    ]
