"""Ties a run's gates to the code that they saw. A *code state* is `{"commit": ID, "tree": ID}`.

The modules that start git are imported on first use, which a run without gates never reaches.
"""

import os
from collections.abc import Sequence

from ..base.json_types import JsonObject
from ..base.worktrees import find_worktree
from ..engine.chart import Chart
from ..engine.results import Step
from .base_run import BaseRun

GATE_EFFECT_KINDS = ("observation", "verdict", "action")
MAX_LISTED_PATHS = 10


def capture_code_state(workspace: str) -> JsonObject | None:
    """Return the code state of `workspace`, or None outside git."""
    if not find_worktree(workspace).common_directory:
        return None
    from ..effects import code_state

    return code_state.capture_code_state(workspace)


def find_diff_base(chart: Chart, workspace: str) -> str | None:
    """Return what the judges of a run that starts now compare the code with, if it has any."""
    judgments = filter(None, (each.judgment for each in chart.iter_transitions()))
    has_judgments = any("expression" not in each or "adapter_hint" in each for each in judgments)
    if not (has_judgments and find_worktree(workspace).common_directory):
        return None
    from ..effects import code_state

    return code_state.find_diff_base(workspace)


def find_step_code_state(run: BaseRun, step: Step) -> JsonObject | None:
    """Return the code state of the accepted `step`, which is not logged yet and ran no gate."""
    for leaf in run.list_open_gates():
        from .gate_choices import get_gate_signals

        decision = run.snapshot.get_leaf_metadata(leaf.path).decision or {}
        if "code_state" in decision and step.signal in get_gate_signals(leaf):
            return dict(decision["code_state"])
    if any(microstep.verdicts for microstep in step.list_microsteps()):
        run.store.release_write_lock()
        return capture_code_state(run.workspace)
    return None


def list_code_changes(runs: Sequence[BaseRun], code_state: JsonObject) -> list[str]:
    """Return the paths that differ from `code_state`, except attestations and outputs of `runs`.

    If the files cannot be determined, the result is `["."]`.
    """
    workspace = runs[0].workspace
    current = capture_code_state(workspace)
    if current is None or current["tree"] == code_state["tree"]:
        return [] if current else ["."]
    from ..effects.code_state import open_tree_store
    from ..effects.git import GitError
    from ..effects.outputs import (
        get_workspace_prefix,
        is_attestation_file,
        is_output,
        iter_output_patterns,
    )

    git = open_tree_store(workspace)
    try:
        paths = git.list_changed_paths(code_state["tree"], current["tree"])
    except GitError:
        return ["."]  # The tree was recorded in another clone.
    prefix = get_workspace_prefix(workspace, git.root)
    patterns = [
        each for run in runs for each in iter_output_patterns(run.chart, run.snapshot.context)
    ]
    return [
        path
        for path in paths
        if not is_output(path, prefix, patterns)
        and not is_attestation_file(os.path.join(git.root, path))
    ]


def format_paths(paths: Sequence[str]) -> str:
    """Return the first `MAX_LISTED_PATHS` of `paths`, and the number of the others."""
    hidden_count = len(paths) - MAX_LISTED_PATHS
    suffix = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return ", ".join(paths[:MAX_LISTED_PATHS]) + suffix


def describe_outdated_question(run: BaseRun, code_state: JsonObject | None) -> str | None:
    """Return why a question that was asked at `code_state` must be asked again, if it must."""
    if not code_state or not (paths := list_code_changes([run], code_state)):
        return None
    return f"the code changed after the question was asked ({format_paths(paths)})"
