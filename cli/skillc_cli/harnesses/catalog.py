"""The supported harnesses: how to detect each one, and its settings files.

Hooks read this table too, so it imports no slow module.
"""

import os

from skillc.index.directories import HARNESS_DIRECTORIES, resolve_user_path

# The name of skillc's MCP server, in settings files and in the protocol.
SERVER_NAME = "skillc"
OPENCODE_SETTINGS = "opencode.json"
CLINE_SERVERS = "settings/cline_mcp_settings.json"
# The user's files that a variable moves, each with its path from that variable's directory.
RELOCATED_FILES = {
    ".claude.json": ("CLAUDE_CONFIG_DIR", ".claude.json"),
    f".cline/data/{CLINE_SERVERS}": ("CLINE_DATA_DIR", CLINE_SERVERS),
}


class Harness:
    """One harness. `consent` is the manual step that the user must take after `setup`.

    `servers`, `hooks`, `skills` and `markers` each hold the paths for a project, relative to its
    workspace, and then those for the user, relative to the home directory. An empty path is
    unsupported. The harness is installed if a marker or one of `programs` exists.
    """

    def __init__(
        self,
        name: str,
        servers: tuple[str, str],
        hooks: tuple[str, str],
        markers: tuple[str, str],
        consent: str = "",
        programs: str = "",
    ) -> None:
        directories = HARNESS_DIRECTORIES[name]
        self.name, self.consent = name, consent
        self.servers, self.hooks, self.markers = servers, hooks, markers
        self.skills = directories.synced_project, directories.synced_user
        self.programs = programs.split() or [name]

    def resolve_user_path(self, path: str) -> str:
        """Return the absolute `path` of the user's, where environment variables may move it."""
        variable, relative_path = RELOCATED_FILES.get(path, ("", ""))
        if directory := os.environ.get(variable):
            return os.path.abspath(os.path.join(directory, relative_path))
        return resolve_user_path(self.name, path)


HARNESSES = [
    Harness(
        "claude",
        servers=(".mcp.json", ".claude.json"),
        hooks=(".claude/settings.json", ".claude/settings.json"),
        markers=(".claude", ".claude .claude.json"),
        consent="trust the folder and approve the skillc server",
    ),
    Harness(
        "gemini",
        servers=(".gemini/settings.json", ".gemini/settings.json"),
        hooks=(".gemini/settings.json", ".gemini/settings.json"),
        markers=(".gemini", ".gemini"),
        consent="trust the folder",
    ),
    Harness(
        "codex",
        servers=(".codex/config.toml", ".codex/config.toml"),
        hooks=(".codex/hooks.json", ".codex/hooks.json"),
        markers=(".codex", ".codex"),
        consent="trust the folder and the new hooks under /hooks",
    ),
    Harness(
        "copilot",
        servers=(".mcp.json", ".copilot/mcp-config.json"),
        hooks=(".github/hooks/skillc.json", ".copilot/hooks/skillc.json"),
        markers=(".github/copilot-instructions.md .github/skills", ".copilot"),
        consent="trust the folder",
    ),
    Harness(
        "cursor",
        servers=(".cursor/mcp.json", ".cursor/mcp.json"),
        hooks=(".cursor/hooks.json", ".cursor/hooks.json"),
        markers=(".cursor", ".cursor"),
        consent="enable the skillc server in its MCP settings",
        programs="cursor cursor-agent",
    ),
    Harness(
        "cline",
        servers=("", f".cline/data/{CLINE_SERVERS}"),
        hooks=(".cline/plugins/skillc.js", ".cline/plugins/skillc.js"),
        markers=(".cline .clinerules", ".cline Documents/Cline"),
    ),
    Harness(
        "devin",
        servers=(".devin/config.json", ".config/devin/config.json"),
        hooks=(".devin/config.json", ".config/devin/config.json"),
        markers=(".devin", ".config/devin .devin"),
    ),
    Harness(
        "opencode",
        servers=(OPENCODE_SETTINGS, f".config/opencode/{OPENCODE_SETTINGS}"),
        hooks=(".opencode/plugins/skillc.js", ".config/opencode/plugins/skillc.js"),
        markers=(f".opencode {OPENCODE_SETTINGS} opencode.jsonc", ".config/opencode"),
    ),
]
