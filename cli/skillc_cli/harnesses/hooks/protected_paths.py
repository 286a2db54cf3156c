"""The files that an agent must not change while it is bound to a run.

Paths are compared without case, as macOS and Windows do, and as a Linux mount may.
"""

import os
from collections.abc import Sequence

from skillrt.base.paths import STATE_DIRECTORY

from ..catalog import HARNESSES
from .bindings import Binding
from .events import Verdict
from .shell_effects import Modification
from .tool_calls import ToolCall
from .violations import deny_call, report_skill_change

# Besides the files that register hooks, these can switch them off.
SETTINGS_FILES = (".claude/settings.local.json", ".codex/config.toml")
SETTINGS_SUFFIXES = tuple(
    f"/{file.rsplit('/', depth)[0]}"
    for file in (*SETTINGS_FILES, *(file for harness in HARNESSES for file in harness.hooks))
    for depth in range(file.count("/") + 1)
)


def check_changes(
    call: ToolCall, changes: Sequence[Modification], group: list[Binding], is_strict: bool
) -> Verdict | None:
    """Return the verdict if `changes` affect a store, a read-only file or a skill of `group`."""
    for binding in group:
        if _modifies_store(changes, binding):
            hint = "Use skillc's commands."
            return deny_call(call, binding, "the run store may not be changed", hint)
        if binding.run.read_only_patterns:
            from .read_only_files import check_read_only_files

            if (verdict := check_read_only_files(call, changes, binding)).denial:
                return verdict
    if edited := next((each for each in group if _modifies_any(changes, each.skill_files)), None):
        return report_skill_change(call, edited, is_strict)
    return None


def _modifies_store(changes: Sequence[Modification], binding: Binding) -> bool:
    """Return whether `changes` affect `binding`'s state directory, or any other."""
    paths = (os.path.realpath(change.path).removeprefix(binding.workspace) for change in changes)
    is_in_any_store = any(STATE_DIRECTORY in path.casefold().split(os.sep) for path in paths)
    own_store = os.path.join(binding.state_root, STATE_DIRECTORY)
    return is_in_any_store or _modifies_any(changes, [own_store])


def modifies_hook_settings(changes: Sequence[Modification]) -> bool:
    return any(
        path.casefold().replace(os.sep, "/").endswith(SETTINGS_SUFFIXES)
        for change in changes
        for path in (os.path.realpath(change.path), os.path.normpath(change.path))
    )


def _is_inside(path: str, directory: str) -> bool:
    inner, outer = (os.path.join(os.path.realpath(each), "") for each in (path, directory))
    return inner.casefold().startswith(outer.casefold())


def _modifies_any(changes: Sequence[Modification], paths: Sequence[str]) -> bool:
    return any(
        _is_inside(change.path, path) or (change.is_recursive and _is_inside(path, change.path))
        for change in changes
        for path in paths
    )
