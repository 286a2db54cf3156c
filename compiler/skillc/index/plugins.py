"""The skill directories of the Claude Code plugins that are installed and enabled."""

import json
import os
from collections.abc import Iterator

from skillrt.base.json_types import JsonObject

from .directories import resolve_user_path

PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
# Each is a default directory of a plugin, and the key of `plugin.json` that lists others.
COMPONENTS = ("skills", "commands")

# The path of a file that could not be used, a line number and a message.
type Problem = tuple[str, int, str]


def _read_object(path: str, problems: list[Problem]) -> JsonObject:
    """Return the JSON object in `path`. An absent file is empty, and so is one with a problem."""
    try:
        with open(path, "rb") as file:
            value = json.loads(file.read().rstrip() or b"{}")
        if isinstance(value, dict):
            return value
        line, cause = 1, "it does not hold a JSON object"
    except FileNotFoundError, NotADirectoryError:
        return {}
    except OSError as error:
        line, cause = 1, f"it cannot be read: {error.strerror}"
    except (ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", 1), f"it is not valid JSON: {error}"
    problems.append((path, line, f"this file's plugin settings are ignored, because {cause}"))
    return {}


def _as_object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _iter_installations(workspace: str, problems: list[Problem]) -> Iterator[tuple[str, str]]:
    """Yield the id and directory of each plugin that is enabled for `workspace`."""
    registry_path = resolve_user_path("claude", ".claude/plugins/installed_plugins.json")
    registry = _read_object(registry_path, problems)
    if not (plugins := _as_object(registry.get("plugins"))):
        return
    enabled: dict[str, object] = {}
    for path in (
        resolve_user_path("claude", ".claude/settings.json"),
        os.path.join(workspace, ".claude/settings.json"),
        os.path.join(workspace, ".claude/settings.local.json"),
    ):
        enabled.update(_as_object(_read_object(path, problems).get("enabledPlugins")))
    real_workspace = os.path.realpath(workspace)
    for plugin_id, records in plugins.items():
        # A plugin may be installed once for the user, and once for each project.
        directories = {
            os.path.realpath(str(project)) if (project := record.get("projectPath")) else "": root
            for record in map(_as_object, _as_list(records))
            if isinstance(root := record.get("installPath"), str)
        }
        directory = directories.get(real_workspace) or directories.get("")
        if enabled.get(plugin_id) and directories:
            yield plugin_id, directory or next(iter(directories.values()))


def map_plugin_directories(workspace: str, problems: list[Problem]) -> dict[str, str]:
    """Return the plugin's name for each existing path that holds a plugin's skills or commands.

    Each invalid settings file or manifest is appended to `problems`.
    """
    names = {}
    for plugin_id, root in _iter_installations(workspace, problems):
        manifest = _read_object(os.path.join(root, PLUGIN_MANIFEST), problems)
        name = str(manifest.get("name") or plugin_id.partition("@")[0])
        for component in COMPONENTS:
            for relative_path in (component, *_as_list(manifest.get(component, []))):
                path = os.path.abspath(os.path.join(root, str(relative_path)))
                is_inside = (path + os.sep).startswith(os.path.abspath(root) + os.sep)
                if is_inside and os.path.exists(path):
                    names[path] = name
    return names
