"""The registry of commands. Each is a module that defines `COMMAND`, imported only when needed."""

from ..base.command import Command

# The sections of `skillc --help`, in order.
COMMAND_GROUPS = {
    "Get started": ("import", "init", "check", "invoke", "state", "emit", "setup"),
    "Write skills": ("test", "inspect", "diff", "build", "schema", "lsp"),
    "Manage runs": ("jobs", "events", "answer", "approve", "pause", "resume", "reset", "replay"),
    "Review runs and changes": ("stats", "view", "attest", "verify"),
    "Connect agents and shells": ("sync", "doctor", "mcp", "hook", "completion"),
    "Find skills for a task": ("index", "match", "flows"),
    "Reactive Skills compatibility": ("capabilities", "preflight", "bootloader", "context-route"),
}
COMMAND_NAMES = [name for names in COMMAND_GROUPS.values() for name in names]
ALIASES = {"validate": "check"}
# The commands to suggest for names that other tools use.
SYNONYMS = {
    "run": "invoke",
    "start": "invoke",
    "status": "state",
    "send": "emit",
    "list": "jobs",
    "log": "events",
    "new": "init",
    "compile": "build",
    "install": "setup",
    "version": "--version",
}


def load_command(name: str) -> Command:
    """Import and return the command `name`, which is one of `COMMAND_NAMES`."""
    # Importing `importlib` for `import_module` would add to the start-up time of every command.
    command: Command = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["*"]).COMMAND
    return command
