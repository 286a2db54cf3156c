"""Denying a change to a state's `read_only_files` before it is made."""

import os
from collections.abc import Sequence

from skillrt.base.file_patterns import is_path_selected

from .bindings import Binding
from .events import NO_OPINION, Verdict
from .messages import describe_next_step, describe_pause
from .shell_effects import Modification
from .tool_calls import ToolCall
from .violations import deny_call


def check_read_only_files(
    call: ToolCall, changes: Sequence[Modification], binding: Binding
) -> Verdict:
    """Deny `call` if `changes` affect a read-only file that is still as it was on entry.

    This applies to any skill, strict or not, since the state could not be left afterwards. A file
    that already differs may be changed, so that it can be restored.
    """
    # Maps each name in the workspace to whether the files below it are affected too.
    targets = {
        name: change.is_recursive
        for change in changes
        if change.is_certain and not os.path.isabs(name := binding.format_path(change.path))
    }
    is_candidate = any(
        is_recursive or is_path_selected(name, patterns)
        for name, is_recursive in targets.items()
        for patterns in binding.run.read_only_patterns
    )
    if not is_candidate or not (intact_file := _find_intact_file(binding, targets)):
        return NO_OPINION
    hint = f"{describe_next_step(binding)} {describe_pause(binding)}"
    return deny_call(call, binding, f"{intact_file} is read-only", hint)


def _find_intact_file(binding: Binding, targets: dict[str, bool]) -> str | None:
    from skillrt.effects.fingerprints import find_file_changes

    from .run_access import open_run

    with open_run(binding) as run:
        protected = [data for data in run.snapshot.state_data.values() if "patterns" in data]
    prefixes = tuple(
        "" if name == "." else f"{name}/" for name, is_recursive in targets.items() if is_recursive
    )
    for data in protected:
        patterns, fingerprints = data["patterns"], data["files"]
        affected = [
            name
            for name in targets
            if is_path_selected(name, patterns) and not os.path.isdir(binding.resolve_path(name))
        ]
        affected += (name for name in fingerprints if name.startswith(prefixes))
        changed = find_file_changes(binding.workspace, patterns, fingerprints) if affected else {}
        if name := next((name for name in affected if name not in changed), ""):
            return name
    return None
