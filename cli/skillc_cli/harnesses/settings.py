"""Editing skillc's server and hook entries in a harness's settings files."""

import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..base.files import delete_path, remove_temporary_files, resolve_path, write_file
from . import toml_settings
from .catalog import OPENCODE_SETTINGS, SERVER_NAME
from .hooks.adapters import load_adapter
from .hooks.protocol import IGNORE_FAILURE_SUFFIX
from .jsonc import JsonDocument
from .launcher import is_launcher, join_shell_words, split_shell_line

MAX_SETTINGS_BYTES = 64 * 2**20
# Cursor starts a server outside the project, and fills this variable in.
CURSOR_WORKSPACE_ARGUMENTS = ["--workspace", "${workspaceFolder}"]
# Observed commands and judges can take longer than the minute that these harnesses would wait.
TIMEOUT_SETTINGS = {
    "codex": {"tool_timeout_sec": 600},
    "cline": {"timeout": 600},
    "opencode": {"timeout": 600_000},
}

type TextEdit = Callable[[str], str]


class RegisteredHook(NamedTuple):
    """One of skillc's hooks. `limiting_key` is a setting that makes it miss events, if any."""

    event: str
    key_path: tuple[str | int, ...]
    command: str
    limiting_key: str | None


def read_settings(path: Path) -> str:
    """Return the text of `path`, or "" if it is absent. Raise `ValueError` or `OSError`."""
    if not path.exists():
        return ""
    if not path.is_file():
        raise ValueError("it is not a file")
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise ValueError(f"it has more than {MAX_SETTINGS_BYTES:,} bytes")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None


def edit_settings(
    path: Path, edits: Sequence[TextEdit], dry_run: bool, delete_if_empty: bool = False
) -> bool:
    """Apply `edits` to `path` atomically, and return whether the text changed.

    With `delete_if_empty`, a file that has no settings left is deleted.
    """
    while True:
        before = after = read_settings(path)
        for edit in edits:
            after = edit(after)
        if after != before and path.exists() and not path.stat().st_mode & stat.S_IWUSR:
            raise ValueError("it is read-only")
        if dry_run:
            return after != before
        # A harness that is running may have saved the file meanwhile.
        if read_settings(path) == before:
            break
    if after == before:
        remove_temporary_files(resolve_path(path))
    elif delete_if_empty and not path.is_symlink() and "".join(after.split()) in ("", "{}"):
        delete_path(path)
    else:
        write_file(path, after.encode())
    return after != before


def list_new_containers(before: str, after: str) -> list[list[str]]:
    """Return the key paths of the objects and lists that `after` has and `before` lacks."""
    old, new = JsonDocument(before).data, JsonDocument(after).data
    old_events, new_events = old.get("hooks") or (), new.get("hooks") or ()
    events = [["hooks", event] for event in new_events if event not in old_events]
    return [*([key] for key in new if key not in old), *events]


def remove_empty_containers(text: str, containers: Sequence[list[str]]) -> str:
    """Return `text` without those of `containers` that are empty, or a lone added version."""
    for keys in sorted(filter(None, containers), key=len, reverse=True):
        if (document := JsonDocument(text)).is_empty_container(keys):
            document.remove(keys)
            text = document.text
    if ["version"] in containers and (document := JsonDocument(text)).data == {"version": 1}:
        document.remove(["version"])
        return document.text
    return text


def read_server_entry(text: str, path: Path) -> Any:
    """Return the server entry named "skillc", whoever wrote it, or None."""
    if path.suffix == ".toml":
        return toml_settings.read_table(text, "mcp_servers", SERVER_NAME)
    return JsonDocument(text).get(_get_server_key_path(path))


def _get_server_key_path(path: Path) -> list[str]:
    return ["mcp" if path.name == OPENCODE_SETTINGS else "mcpServers", SERVER_NAME]


def get_server_command(entry: Any) -> list[str] | None:
    """Return the command of `entry`, or None if `setup` did not write the entry."""
    if isinstance(entry, dict):
        entry = entry.get("transport", entry)  # Cline moves it there when it saves the file.
    match entry:
        case {"command": [*words]}:
            pass
        case {"command": program, "args": [*arguments]}:
            words = [program, *arguments]
        case _:
            return None
    is_skillc = "mcp" in words and is_launcher(words[: words.index("mcp")])
    return [str(word) for word in words] if is_skillc else None


def set_server(text: str, path: Path, harness: str, launcher: Sequence[str] | None) -> str:
    """Return `text` with a server that `launcher` starts, or with None without the server.

    Keys and arguments that the user added to the entry are preserved.
    """
    old = read_server_entry(text, path)
    old_command = get_server_command(old)
    if launcher is None and old_command is None:
        return text
    if old is not None and old_command is None:
        raise ValueError(f'it has a server named "{SERVER_NAME}" that setup did not write')
    values: dict[str, Any] | None = None
    if launcher is not None:
        default_arguments = ["mcp", *CURSOR_WORKSPACE_ARGUMENTS] if harness == "cursor" else ["mcp"]
        arguments = old_command[old_command.index("mcp") :] if old_command else default_arguments
        words = [*launcher, *arguments]
        if words == old_command:
            return text
        values = {"command": words[0], "args": words[1:]}
        if path.name == OPENCODE_SETTINGS:
            values = {"type": "local", "command": words}
        if old is None:
            values.update(TIMEOUT_SETTINGS.get(harness, {}))
    if path.suffix == ".toml":
        if values is None:
            return toml_settings.remove_table(text, "mcp_servers", SERVER_NAME)
        return toml_settings.update_table(text, "mcp_servers", SERVER_NAME, values)
    document, key_path = JsonDocument(text), _get_server_key_path(path)
    if values is None:
        document.remove(key_path)
    elif old is None:
        document.set(key_path, values)
    else:
        for key, value in values.items():
            document.set([*key_path, *["transport"] * ("transport" in old), key], value)
    return document.text


def iter_hooks(document: JsonDocument, harness: str) -> Iterator[RegisteredHook]:
    for event, groups in (document.get(["hooks"], dict) or {}).items():
        for index, group in enumerate(groups if isinstance(groups, list) else ()):
            # In flat settings, an entry is a handler and not a group.
            handlers = group.get("hooks", [group]) if isinstance(group, dict) else None
            if not isinstance(handlers, list):
                continue
            for handler_index, handler in enumerate(handlers):
                words = split_hook_command(isinstance(handler, dict) and handler.get("command"))
                if words[-2:] == ["hook", harness] and is_launcher(words[:-2]):
                    suffix = ("hooks", handler_index) if handlers[1:] else ()
                    key_path = ("hooks", event, index, *suffix)
                    yield RegisteredHook(
                        event, key_path, handler["command"], _find_limiting_key(group, handler)
                    )


def split_hook_command(line: object) -> list[str]:
    """Return the program and arguments of a hook's shell line, or an empty list."""
    if not isinstance(line, str):
        return []
    return split_shell_line(line.removesuffix(IGNORE_FAILURE_SUFFIX))


def _find_limiting_key(group: dict[str, Any], handler: dict[str, Any]) -> str | None:
    if group.get("matcher") not in (None, "", "*", ".*"):
        return "matcher"
    return next((key for key in ("if", "async") if handler.get(key)), None)


def set_hooks(text: str, harness: str, launcher: Sequence[str] | None) -> str:
    """Return `text` with one hook per event that runs `launcher`, or with None without hooks."""
    document, adapter = JsonDocument(text), load_adapter(harness)
    command = join_shell_words([*launcher, "hook", harness]) if launcher else None
    missing = adapter.create_settings(command) if command else {}
    changed = False
    if command and adapter.has_flat_settings and document.get(["version"]) is None:
        document.set(["version"], 1)
        changed = True
    # Iterate backwards, so that a removal does not shift the indexes of the remaining hooks.
    for hook in reversed(list(iter_hooks(document, harness))):
        is_current = command and hook.command == adapter.format_command(command, hook.event)
        if not is_current or hook.limiting_key or missing.pop(hook.event, None) is None:
            document.remove(hook.key_path)
            changed = True
    for event, groups in missing.items():
        for group in groups:
            document.append(["hooks", event], group)
    return document.text if changed or missing else text
